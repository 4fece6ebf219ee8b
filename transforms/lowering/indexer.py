"""Emits index expressions and the conditions on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mlir import ir

from fuser.dialects.algebra import (
    Atom,
    Expr,
    Extreme,
    Quotient,
    Remainder,
    Size,
    Symbol,
    Variable,
    coefficient,
    example,
    least,
    leaves,
    partition,
    recombine,
    slope,
    substitute,
    variables,
)
from fuser.dialects.algebra.indices import Predicate, unwrapper
from fuser.dialects.gather_ops import lookups_in
from fuser.transforms.lowering.code import Code, lanes_of

MASK_REACH = 1 << 24
"""A condition's value is clamped to this before lanes are added to it, so that masks are made in 32 bits."""


@dataclass(frozen=True)
class Guard:
    """A predicate as values: the part that all lanes share, and the part that differs. None always holds."""

    uniform: ir.Value | None = None
    mask: ir.Value | None = None
    prefix: int | None = None
    """Set if the mask is known to be just so many first lanes."""
    by_lane: Predicate = ()
    """The plain conditions that the mask stands for."""


def _step(size: Expr, atom: Atom) -> float:
    """How far the atom moves the sum. One that is known only at run time counts as the longest."""
    return max(abs(c) if len(atoms) == 1 else math.inf for atoms, c in size.terms if atom in atoms)


class Indexer:
    """Loop variables and lookups are found in the code's scopes. Launch-time sizes are `parameter`s."""

    def __init__(
        self,
        code: Code,
        dtype: str,
        parameter: Callable[[Size], ir.Value],
        any_lane: Callable[[Code, ir.Value], ir.Value],
    ) -> None:
        self.code, self.dtype, self.parameter, self._any_lane = code, dtype, parameter, any_lane
        self.lane: Variable | None = None
        self.swept: Symbol | None = None
        """The counter of a loop that the kernel runs itself. Unlike other symbols, it is no parameter."""
        self._unwrap = unwrapper()
        self._pinned: dict[Atom, int] = {}

    @contextmanager
    def pinning(self, loop: Variable, position: int) -> Iterator[None]:
        """For code that runs at just one position of a loop, where a mask may be a constant."""
        self._pinned = {loop: position}
        yield
        self._pinned = {}

    def plain(self, size: Size) -> Size:
        """The expression in terms of the loops alone."""
        return recombine(self._unwrap(size))

    @property
    def lanes(self) -> int | None:
        return example(self.lane.extent) if self.lane else None

    def across_lanes(self, size: Size) -> tuple[Size, Size | None]:
        """A plain expression in the first lane, and its step from lane to lane: None if that is uneven."""
        step = slope(size, self.lane) if self.lane else 0
        return (size, None) if step is None else (substitute(size, {self.lane: 0}), step)

    def value(self, size: Size) -> ir.Value:
        """Of a plain expression: a vector if it depends on the lane."""
        code = self.code
        if not isinstance(size, Expr):
            return code.integer(size, self.dtype)
        known = code.recall(size)
        if known is not None:
            return known
        if not size.varying and self.swept not in size.leaves:
            return code.in_prologue(size, lambda: self._fixed(size))
        if size is self.lane:
            return code.integers(range(example(self.lane.extent)), self.dtype)
        loops = self._loops_in(size)
        if lookups_in(size):
            return self._compute(size)  # A lookup may be bound again, under another predicate.
        if isinstance(size, Quotient | Remainder):
            # LLVM will not move a division that might trap out of a loop, so it is placed well here.
            depths = (code.depth_of(loop) for loop in loops if loop is not self.lane)
            with code.hoisted(max(depths, default=0)):
                return code.remember(size, self._compute(size))
        return code.remember(size, self._compute(size))

    def _loops_in(self, size: Expr) -> frozenset[Atom]:
        return size.leaves & (variables(size) | {self.swept}) if self.swept else variables(size)

    def as_data(self, size: Size) -> ir.Value:
        """A size as an `i64`, whatever the width of indices."""
        if self.swept is None or self.swept not in leaves(size):
            return self.parameter(size)
        code, first = self.code, self.parameter(substitute(size, {self.swept: 0}))
        counter = code.resized(self.value(self.swept), "i64")
        return code.apply(
            "arith.addi",
            first,
            code.apply("arith.muli", counter, self.parameter(coefficient(size, self.swept))),
        )

    def _fixed(self, size: Expr) -> ir.Value:
        return (
            self.code.resized(self.parameter(size), self.dtype)
            if isinstance(size, Atom)
            else self._compute(size)
        )

    def _compute(self, size: Expr) -> ir.Value:
        code = self.code
        if isinstance(size, Quotient):
            return self._quotient(size.dividend, size.divisor)
        if isinstance(size, Remainder):
            a, b = size.dividend, size.divisor
            if isinstance(b, int) and b & b - 1 == 0:
                return code.apply("arith.andi", self.value(a), self.value(b - 1))
            whole = code.apply("arith.muli", self.value(Quotient(a, b)), self.value(b))
            return code.apply("arith.subi", self.value(a), whole)
        if isinstance(size, Extreme):
            return code.apply(f"arith.{size.kind}si", self.value(size.lhs), self.value(size.rhs))
        assert not isinstance(size, Atom), f"{size} has no value here"
        # The innermost variable goes in last, so that the rest of the sum can leave its loop.
        # Of equals it is the one with the longest step, whose multiplication can then absorb the addition.
        last = max(size.atoms, key=lambda atom: (self._depth(atom), _step(size, atom)))
        inner, outer = partition(size, lambda atom: atom is last)
        if outer != 0:
            return code.apply("arith.addi", self.value(outer), self.value(inner))
        scale = coefficient(size, last)
        return code.apply("arith.muli", self.value(scale), self.value(last))

    def _depth(self, atom: Atom) -> int:
        depths = (1 << 20 if loop is self.lane else self.code.depth_of(loop) for loop in self._loops_in(atom))
        return max(depths, default=-1)

    def _quotient(self, a: Size, b: Size) -> ir.Value:
        code, dividend = self.code, self.value(a)
        if isinstance(b, int) and b & b - 1 == 0:
            return code.apply("arith.shrsi", dividend, self.value(b.bit_length() - 1))
        if least(a) >= 0:
            return self._divide(dividend, b)
        # For a < 0, a // b = ~(~a // b).
        sign = code.apply("arith.shrsi", dividend, self.value(int(self.dtype[1:]) - 1))
        return code.apply("arith.xori", self._divide(code.apply("arith.xori", dividend, sign), b), sign)

    def _divide(self, dividend: ir.Value, divisor: Size) -> ir.Value:
        code = self.code
        if isinstance(divisor, int) or self.dtype == "i64":
            return code.apply("arith.divui", dividend, self.value(divisor))
        # With m = 2^62 // d + 1, (n * m) >> 62 is n // d for all n and d below 2^31.
        # It is multiplied by halves: LLVM's loop passes can turn a 128-bit product into a 128-bit division,
        # which PTX does not have.
        multiplier, half = self.parameter((1 << 62) // divisor + 1), code.integer(32, "i64")
        low = code.apply("arith.andi", multiplier, code.integer((1 << 32) - 1, "i64"))
        high = code.apply("arith.shrui", multiplier, half)
        wide = code.resized(dividend, "i64", signed=False)
        carry = code.apply("arith.shrui", code.apply("arith.muli", wide, low), half)
        upper = code.apply("arith.addi", code.apply("arith.muli", wide, high), carry)
        return code.resized(code.apply("arith.shrui", upper, code.integer(30, "i64")), "i32")

    def guard(self, predicate: Predicate) -> Guard:
        uniform = mask = None
        ends, by_lane = [], []
        for condition in map(self.coarsened, map(self._where_pinned, map(self.plain, predicate))):
            if self.lane in leaves(condition):
                mask = self.code.both(mask, self._holds(condition))
                by_lane.append(condition)
                first, step = self.across_lanes(condition)
                ends.append(first + 1 if isinstance(first, int) and first >= 0 and step == -1 else 0)
            else:
                uniform = self.code.both(uniform, self._holds(condition))
        prefix = min(ends) if ends and 0 < min(ends) <= (self.lanes or 0) else None
        return Guard(uniform, mask, prefix, tuple(by_lane))

    def _where_pinned(self, condition: Size) -> Size:
        is_static = self._pinned and leaves(condition) <= {*self._pinned, self.lane}
        return substitute(condition, self._pinned) if is_static else condition

    def coarsened(self, condition: Size) -> Size:
        """The same condition without the lane, if it is the same in every lane: e >= 0 where e // n >= 0."""
        step = self.across_lanes(condition)[1]
        if not isinstance(step, int) or step == 0 or self.lanes is None:
            return condition
        coarse = condition // (abs(step) * self.lanes)
        return condition if self.lane in leaves(coarse) else self.across_lanes(condition)[0]

    def condition(self, predicate: Predicate) -> ir.Value | None:
        guard = self.guard(predicate)
        return self.code.both(guard.uniform, guard.mask)

    def anywhere(self, guard: Guard) -> ir.Value | None:
        """Whether the guard holds in any lane."""
        return self.code.both(guard.uniform, None if guard.mask is None else self.any_lane(guard.mask))

    def any_lane(self, mask: ir.Value) -> ir.Value:
        return self._any_lane(self.code, mask) if lanes_of(mask) else mask

    def _holds(self, condition: Size) -> ir.Value:
        code, key = self.code, ("holds", condition)
        known = code.recall(key)
        if known is not None:
            return known
        first, step = self.across_lanes(condition)
        if self.lanes and isinstance(step, int) and 0 < abs(step) * self.lanes < MASK_REACH:
            start = self.value(first)
            if self.dtype == "i64":
                start = code.apply("arith.minsi", start, self.value(MASK_REACH))
                start = code.resized(code.apply("arith.maxsi", start, self.value(-MASK_REACH)), "i32")
            holds = code.compare("sge", start, code.integers([-step * k for k in range(self.lanes)], "i32"))
        else:
            moving, fixed = partition(condition, lambda atom: atom.varying)
            negated = isinstance(moving, Expr) and moving.terms[0][1] < 0
            pair = (fixed, -moving) if negated else (moving, -fixed)
            holds = code.compare("sge", *map(self.value, pair))
        looks_up = lookups_in(condition)
        return holds if looks_up else code.remember(key, holds)
