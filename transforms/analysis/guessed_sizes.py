"""Makes up an example call for a function with run-time sizes, when nobody has given one."""

from __future__ import annotations

from typing import Any

from fuser.dialects.algebra import Fact, Size, example, leaves, substitute
from fuser.dialects.function import Function
from fuser.dialects.requirement import error_at
from fuser.dialects.source_ops import Argument
from fuser.errors import FuserValueError
from fuser.transforms.analysis.argument_facts import ArrayFacts, Facts

GUESSED_INTEGER = 2
"""The least value that, as an extent, stays a run-time one."""


def guessed_facts(function: Function, extent: int) -> list[Facts]:
    """Each unknown extent is `extent`, unless a rule says that it equals something else."""
    shapes = [each.shape if isinstance(each, Argument) else (each,) for each in function.arguments]
    unknowns = (size for shape in shapes for size in shape if isinstance(size, Fact))
    values: dict[Any, int] = {fact: extent if fact.kind == "extent" else GUESSED_INTEGER for fact in unknowns}
    every_rule = (*function.requirements, *(rule for tensor in function.tensors() for rule in tensor.rules()))
    rules = [rule for rule in every_rule if leaves(rule.lhs, rule.rhs) <= values.keys()]

    def value(size: Size) -> int:
        return example(substitute(size, values))

    guessed = set(values)
    for _ in values:  # Each round settles an unknown, or nothing is left to settle.
        for rule in (rule for rule in rules if rule.predicate == "eq"):
            for size, other in (rule.lhs, rule.rhs), (rule.rhs, rule.lhs):
                is_free = isinstance(size, Fact) and size in guessed
                if is_free and other not in guessed and value(size) != value(other):
                    values[size] = value(other)
                    guessed.discard(size)
    for rule in (rule.with_sizes(value) for rule in rules):
        if not rule.holds():
            reason = vars(rule.failure())["reason"]
            message = f"concretize: give an example in args=, as guessed sizes break a rule: {reason}"
            raise error_at(FuserValueError, message, rule.location)
    return [
        ArrayFacts(tuple(map(value, each.shape))) if isinstance(each, Argument) else values[each]
        for each in function.arguments
    ]
