"""`np.einsum`: reads its subscripts, in either spelling."""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fuser.errors import UnsupportedError
from fuser.frontend.builder import Value
from fuser.frontend.contractions import Factor, Label, contract
from fuser.frontend.numpy.operands import as_dtype, as_int, as_value, asking_numpy
from fuser.frontend.numpy.registry import implements
from fuser.frontend.numpy.traced import view_of
from fuser.frontend.primitives import cast


@implements(np.einsum)
def _einsum(*arguments: Any, dtype: Any = None, casting: str = "safe", optimize: Any = False) -> Any:
    """The factors are always taken in pairs, in an order that keeps intermediates small."""
    with asking_numpy("einsum"):
        subscripts, operands = _subscripts_and_operands(arguments)
        values = [as_value(operand) for operand in operands]
        # With one element in each operand, NumPy checks the subscripts and the casts at no cost.
        units = [np.zeros((1,) * value.rank, value.dtype) for value in values]
        options: dict[str, Any] = {"dtype": dtype, "casting": casting}
        unit = np.einsum(subscripts, *units, **options)
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    factors = [
        Factor(cast(value, as_dtype("einsum", unit.dtype)), _labels(term, value.rank))
        for value, term in zip(values, inputs.split(","))
    ]
    result = contract("einsum", factors, _labels(output if arrow else _implied_output(inputs), unit.ndim))
    return _as_view(operands[0], result) if np.shares_memory(unit, units[0]) else result


def _subscripts_and_operands(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    if isinstance(arguments[0], str):
        return arguments[0], arguments[1:]
    paired = len(arguments) // 2 * 2
    inputs = ",".join(map(_letters, arguments[1:paired:2]))
    return "->".join([inputs, *map(_letters, arguments[paired:])]), arguments[:paired:2]


def _letters(numbers: Sequence[Any]) -> str:
    alphabet = dict(enumerate(string.ascii_uppercase + string.ascii_lowercase))
    letters = [
        "..." if number is Ellipsis else alphabet.get(as_int("einsum", number), "") for number in numbers
    ]
    if not all(letters):
        raise ValueError(f"the subscripts {numbers} are not all within [0, {len(alphabet)})")
    return "".join(letters)


def _implied_output(inputs: str) -> str:
    counts = Counter(re.findall("[A-Za-z]", inputs))
    return "..." + "".join(sorted(letter for letter, count in counts.items() if count == 1))


def _labels(term: str, rank: int) -> tuple[Label, ...]:
    """The axes of an ellipsis are numbered from its end, since that is how they broadcast."""
    before, _, after = term.partition("...")
    return *before, *range(len(before) + len(after) - rank, 0), *after


def _as_view(operand: Any, value: Value) -> Any:
    return view_of(operand, value).read_only(UnsupportedError, "einsum: its view cannot be written through")
