"""Loops over tensors: `scf.for` and `scf.while`.

A body is no separate graph. It is whatever depends on the loop's counter or on a `Carried` tensor, so passes
rewrite it as they do any other ops, and what does not change from one iteration to the next is outside.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from fuser.dialects.algebra import (
    Atom,
    Expr,
    Fact,
    Quotient,
    Remainder,
    Role,
    Size,
    Substitution,
    Variable,
    bounds,
    choose,
    coefficient,
    compare,
    leaves,
    maximum,
    minimum,
    nested_atoms,
    slope,
    split_multiples,
    substitute,
)
from fuser.dialects.algebra.indices import Shape
from fuser.dialects.requirement import Requirement, error_at
from fuser.dialects.tensor import Tensor, topological
from fuser.errors import UnsupportedError

Counts: TypeAlias = "Mapping[Size, Size | None]"
"""The number of iterations for each counter, outer loops first. None is for a loop with a condition."""

UNBOUNDED = 1 << 62


def new_counter(number: int) -> Fact:
    """It counts from 0, and tells its loop from the function's others."""
    return Fact("counter", number, 0)


def is_counter(size: Size) -> bool:
    return isinstance(size, Fact) and size.kind == "counter"


@dataclass(eq=False, repr=False)
class Carried(Tensor):
    """Entry `number` of a loop's state, as an iteration finds it. It takes over the memory of `initial`."""

    initial: Tensor
    counter: Size
    number: int
    _home: Tensor = field(init=False, kw_only=True)

    def infer(self) -> tuple[Shape, str]:
        self._home = self.initial.home
        return self.initial.shape, self.initial.dtype

    @property
    def in_memory(self) -> bool:
        return True

    @property
    def home(self) -> Tensor:
        return self._home

    @property
    def stored_operands(self) -> tuple[Tensor, ...]:
        return self.operands


@dataclass(eq=False, repr=False)
class Loop(Tensor):
    """Replaces the `state` with what the body `yields`, over and over. A `Final` stands for each result.

    It runs `count` times. If that is None, it runs while the last entry of the state, one bool, is true.
    """

    counter: Size
    count: Size | None
    state: tuple[Carried, ...]
    yields: tuple[Tensor, ...]

    def infer(self) -> tuple[Shape, str]:
        for number, (old, new) in enumerate(zip(self.state, self.yields, strict=True)):
            same = (old.dtype, old.rank) == (new.dtype, new.rank)
            self.check(same, f"entry {number} of the state changes from {old!r} to {new!r}")
        if self.count is None:
            condition = self.state[-1]
            self.check(condition.dtype == "i1" and not condition.rank, "the condition must be one i1")
        return (), "i1"

    def rules(self) -> Iterator[Requirement]:
        for number, (old, new) in enumerate(zip(self.state, self.yields)):
            for axis, extents in enumerate(zip(old.shape, new.shape)):
                message = f"axis {axis} of entry {number} of the state changes from {{lhs}} to {{rhs}}"
                yield self.rule(extents[0], "eq", extents[1], message)

    @property
    def in_memory(self) -> bool:
        return True

    @property
    def taken_over(self) -> tuple[Tensor, ...]:
        return tuple(carried.initial for carried in self.state)

    @property
    def stored_operands(self) -> tuple[Tensor, ...]:
        return self.operands

    def finals(self) -> list[Final]:
        return [Final(self, number, location=self.location) for number in range(len(self.state))]


@dataclass(eq=False, repr=False)
class Final(Tensor):
    """The entry at `position` of a loop's state, after the last iteration."""

    loop: Loop
    position: int

    def infer(self) -> tuple[Shape, str]:
        return self.carried.shape, self.carried.dtype

    @property
    def carried(self) -> Carried:
        return self.loop.state[self.position]

    @property
    def in_memory(self) -> bool:
        return True

    @property
    def home(self) -> Tensor:
        return self.carried.home

    @property
    def stored_operands(self) -> tuple[Tensor, ...]:
        return self.operands


class Nesting:
    """Which loops the tensors of a graph are in. They come in topological order."""

    def __init__(self, tensors: list[Tensor]) -> None:
        self.loops = {tensor.counter: tensor for tensor in reversed(tensors) if isinstance(tensor, Loop)}
        """By counter, outer loops first."""
        self._counters = _counters_of(tensors, self.loops.__contains__) if self.loops else {}
        self._depths: dict[Size | None, int] = {None: 0}
        for counter, loop in self.loops.items():
            self._depths[counter] = 1 + self._depths[self.scope(loop)]

    @property
    def counts(self) -> Counts:
        return {counter: loop.count for counter, loop in self.loops.items()}

    def scope(self, tensor: Tensor) -> Size | None:
        """The counter of the innermost loop that the tensor changes in, if there is one."""
        return max(self._counters.get(tensor, ()), key=self._depths.__getitem__, default=None)

    def changes_in(self, tensor: Tensor, counter: Size) -> bool:
        return counter in self._counters[tensor]


def _counters_of(tensors: list[Tensor], counts: Callable[[Size], bool]) -> dict[Tensor, frozenset[Size]]:
    """Those of the loops that each tensor changes in."""
    counters: dict[Tensor, frozenset[Size]] = {}
    for tensor in tensors:
        own = frozenset(filter(counts, tensor.unknowns))
        used = own.union(*(counters[operand] for operand in tensor.operands))
        counters[tensor] = used - {tensor.counter} if isinstance(tensor, Loop) else used
    return counters


def open_counters(results: list[Tensor]) -> frozenset[Size]:
    """Those that the results depend on outside any loop. A valid function has none."""
    counters = _counters_of(topological(results), is_counter)
    return frozenset[Size]().union(*map(counters.__getitem__, results))


def in_every_iteration(requirement: Requirement, counts: Counts) -> list[Requirement]:
    """Requirements that mention no counter, and that imply this one throughout its loops.

    They are exact where it is linear in the counters, since it then holds if it does at both ends.
    """
    gap = requirement.lhs - requirement.rhs
    counter = next((each for each in reversed([*counts]) if each in leaves(gap)), None)
    if counter is None:
        at_start = dict.fromkeys(counts, 0)
        return [requirement.with_sizes(lambda side: substitute(side, at_start))]
    count = UNBOUNDED if counts[counter] is None else counts[counter]
    assert count is not None and isinstance(counter, Atom)
    step = slope(gap, counter)
    if requirement.predicate == "ne":
        message = "a size that changes from one iteration to the next is compared for inequality"
        raise error_at(UnsupportedError, message, requirement.location)
    if step is not None:
        ends = [_at(requirement, counter, position) for position in (0, count - 1)]
    else:
        ends = [
            replace(requirement, lhs=requirement.rhs + end)
            for end in _extremes(_with_remainders(gap), counter, count)
        ]
        ends = [_at(end, counter, 0) for end in ends]
    return [each for end in ends for each in in_every_iteration(_unless_skipped(end, count), counts)]


def most_in_any_iteration(size: Size, counts: Counts) -> Size:
    """An upper bound that mentions no counter."""
    for counter, count in reversed([*counts.items()]):
        if isinstance(counter, Atom) and counter in leaves(size):
            size = _extremes(
                _with_remainders(size), counter, UNBOUNDED if count is None else maximum(count, 1)
            )[1]
    return size


def _with_remainders(size: Size) -> Size:
    """IR spells the remainder of a number that may be negative as a - a // b * b, hiding its range."""
    for atom in size.atoms if isinstance(size, Expr) else ():
        if isinstance(atom, Quotient):
            times, rest = split_multiples(coefficient(size, atom), atom.divisor)
            if rest == 0:
                size += times * (atom.dividend - atom.dividend % atom.divisor - atom * atom.divisor)
    return size


def _extremes(size: Size, counter: Atom, count: Size) -> tuple[Size, Size]:
    """Bounds over a loop. Knowing the count can turn a remainder into terms whose own bounds are wider."""
    position = Variable(Role.SERIAL, (), count)
    remainders: dict[Atom, Size] = {
        atom: Variable(Role.SERIAL, (number,), atom.divisor)
        for number, atom in enumerate(nested_atoms(size))
        if isinstance(atom, Remainder) and counter in atom.leaves and counter not in leaves(atom.divisor)
    }
    spellings = (Substitution({counter: position, **more}.get)(size) for more in ({}, remainders))
    lows, highs = zip(*map(bounds, spellings))
    return maximum(*lows), minimum(*highs)


def _at(requirement: Requirement, counter: Size, position: Size) -> Requirement:
    return requirement.with_sizes(lambda side: substitute(side, {counter: position}))


def _unless_skipped(requirement: Requirement, count: Size) -> Requirement:
    """A loop of no iterations requires nothing. One inside another is taken to have some."""
    if any(map(is_counter, leaves(count))) or compare("gt", count, 0):
        return requirement
    satisfying = requirement.rhs + {"lt": -1, "gt": 1}.get(requirement.predicate, 0)
    return replace(requirement, lhs=choose("gt", count, 0, requirement.lhs, satisfying))
