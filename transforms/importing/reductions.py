"""Recognizes how a body joins each term to its accumulator, and writes that as a `reduce`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuser.dialects.algebra.indices import Shape
from fuser.dialects.compute_ops import COMBINING_KINDS, Elementwise, Reduce, combining_op, neutral
from fuser.dialects.source_ops import Constant, Undefined
from fuser.dialects.tensor import Tensor, View, is_float, topological
from fuser.dialects.view_ops import Broadcast
from fuser.transforms.importing.elements import (
    after_checks,
    apply,
    compared,
    never_empty,
    positions,
    reshaped,
    select,
    stretched,
)
from fuser.transforms.importing.lookups import looked_up
from fuser.transforms.importing.site import Body

ACCEPTED = (
    "a reduction must join its accumulator to a term by a sum, product, maximum, minimum, and, or or xor, "
    "or along one loop select where another result's maximum or minimum is first met"
)

_NUMBER_EXTREMES = {"arith.maxnumf": "max", "arith.minnumf": "min"}
_KINDS = {
    combining_op(kind, dtype, unsigned): kind
    for dtype in ("f32", "i32")
    for kind in COMBINING_KINDS[is_float(dtype)]
    for unsigned in (False, True)
} | _NUMBER_EXTREMES
# On one bit a sum wraps, and a signed 1 is -1.
_KINDS_ON_BITS = {"arith.addi": "xor", "arith.maxsi": "and", "arith.minsi": "or"}


@dataclass(frozen=True)
class Accumulator:
    """The body is given `stand_in` for it. `initial` is a value of the body, with 1 on each of `axes`."""

    stand_in: Tensor
    initial: Tensor
    axes: tuple[int, ...]


@dataclass(frozen=True)
class _Step:
    """What one iteration does: `accumulator = op(accumulator, term)`."""

    op: str
    term: Tensor
    skips_nan: bool = False

    @property
    def kind(self) -> str:
        return (_KINDS_ON_BITS.get(self.op) if self.term.dtype == "i1" else None) or _KINDS[self.op]

    @property
    def unsigned(self) -> bool:
        return self.op.endswith("ui")

    @property
    def neutral(self) -> Constant:
        return neutral(self.kind, self.term.dtype, self.unsigned)

    def counted(self) -> Tensor:
        """The terms, with the neutral element for those that are skipped."""
        return (
            select(apply("math.isnan", self.term), self.neutral, self.term) if self.skips_nan else self.term
        )


def reduced(terms: Tensor, axes: tuple[int, ...], kind: str, unsigned: bool = False) -> Tensor:
    """Keeps the axes, with extent 1. Reducing no elements gives the neutral one, for an extreme too."""
    kept = [1 if axis in axes else extent for axis, extent in enumerate(terms.shape)]
    if kind.endswith(("max", "min")):
        terms = never_empty(terms, axes, neutral(kind.removeprefix("arg"), terms.dtype, unsigned))
    return reshaped(Reduce(terms, axes, kind, unsigned), kept)


def _bare(tensor: Tensor) -> Tensor:
    while isinstance(tensor, Broadcast):
        tensor = tensor.source
    return tensor


def _ordering(test: Tensor) -> tuple[Tensor, Tensor, str] | None:
    """If it compares by size: what is the greater where it is true, what is the lesser, and its predicate."""
    test = _bare(test)
    if not isinstance(test, Elementwise) or not test.predicate or test.predicate[1:2] not in ("g", "l"):
        return None
    a, b = test.inputs
    return (a, b, test.predicate) if test.predicate[1] == "g" else (b, a, test.predicate)


class Reductions:
    """The results of one body. Each is None unless it is computed in a way that `ACCEPTED` names."""

    def __init__(
        self, body: Body, arguments: Sequence[Tensor], accumulators: dict[int, Accumulator], loops: Shape
    ) -> None:
        self._body, self._accumulators, self._loops = body, accumulators, loops
        self._running: set[Tensor] = {each.stand_in for each in accumulators.values()}
        for tensor in topological([*body.yields, *body.checks], set(arguments).__contains__):
            if not self._running.isdisjoint(tensor.operands):
                self._running.add(tensor)

    def result(self, number: int) -> Tensor | None:
        value, accumulator = self._body.yields[number], self._accumulators.get(number)
        if not self._running.isdisjoint(self._body.checks):
            return None
        if accumulator is None:
            return None if value in self._running else after_checks(value, self._body.checks)
        if _bare(value) is accumulator.stand_in:
            return accumulator.initial
        step = self._step(number)
        return self._total(step, accumulator) if step else self._search(value, accumulator)

    def _step(self, number: int) -> _Step | None:
        """`(acc + a) + b` is one step, whose term is `a + b`."""
        value, step = self._body.yields[number], None
        while _bare(value) is not self._accumulators[number].stand_in:
            last = self._last_step(_bare(value))
            if last is None or last[1].term in self._running:
                return None
            value, inner = last
            if step and (step.op, step.skips_nan) != (inner.op, inner.skips_nan):
                return None
            if step:
                joined = (
                    each.term if step.op in _NUMBER_EXTREMES else each.counted() for each in (inner, step)
                )
                inner = replace(inner, term=apply(step.op, *joined))
            step = inner
        return step

    def _last_step(self, value: Tensor) -> tuple[Tensor, _Step] | None:
        """The step that gave a value, and the running value that it started from."""
        if not isinstance(value, Elementwise):
            return None
        a, b = value.inputs[0], value.inputs[-1]
        if value.op in _KINDS:
            running, term = (a, b) if a in self._running else (b, a)
            return running, _Step(value.op, term, value.op in _NUMBER_EXTREMES)
        if b not in self._running and value.op == "arith.subf":
            return a, _Step("arith.addf", apply("arith.negf", b))
        if b not in self._running and value.op == "arith.subi":
            return a, _Step("arith.addi", apply("arith.subi", Constant.of(0, b.dtype), b))
        if value.op == "math.fma" and self._running.isdisjoint(value.inputs[:2]):
            return b, _Step("arith.addf", apply("arith.mulf", *value.inputs[:2]))
        return self._selected_extreme(*value.inputs) if value.op == "arith.select" else None

    def _selected_extreme(self, *operands: Tensor) -> tuple[Tensor, _Step] | None:
        test, if_true, if_false = operands
        ordering = _ordering(test)
        if ordering is None or set(map(_bare, ordering[:2])) != {_bare(if_true), _bare(if_false)}:
            return None
        greater, _, predicate = ordering
        kind = "max" if _bare(greater) is _bare(if_true) else "min"
        running, term = (if_true, if_false) if if_true in self._running else (if_false, if_true)
        if not is_float(term.dtype):
            return running, _Step(f"arith.{kind}{predicate[0]}i", term)
        beside_nan = if_true if predicate[0] == "u" else if_false
        return running, _Step(combining_op(kind, term.dtype, False), term, skips_nan=beside_nan is running)

    def _terms(self, term: Tensor) -> Tensor:
        return stretched(after_checks(term, self._body.checks), self._loops)

    def _total(self, step: _Step, accumulator: Accumulator) -> Tensor:
        initial, axes = accumulator.initial, accumulator.axes
        total = reduced(self._terms(step.counted()), axes, step.kind, step.unsigned)
        uniform = initial
        while isinstance(uniform, View):
            uniform = uniform.source
        if isinstance(uniform, Undefined) or uniform.identity() == step.neutral.identity():
            return total
        is_number = isinstance(uniform, Constant) and (uniform.array == uniform.array).all()
        if step.op in _NUMBER_EXTREMES and not is_number:  # If all are NaN, so is the result.
            has_number = reduced(self._terms(compared("ord", step.term, step.term)), axes, "or")
            total = select(has_number, total, Constant.of(math.nan, total.dtype))
        return apply(step.op, initial, total)

    def _search(self, value: Tensor, found: Accumulator) -> Tensor | None:
        """`found = term > best ? mark : found`, beside `best = max(best, term)`; likewise for a minimum."""
        value = _bare(value)
        if not isinstance(value, Elementwise) or value.op != "arith.select" or len(found.axes) != 1:
            return None
        test, mark, otherwise = value.inputs
        ordering = _ordering(test)
        if ordering is None or mark in self._running or _bare(otherwise) is not found.stand_in:
            return None
        greater, lesser, predicate = ordering
        for number, best in self._accumulators.items():
            step = self._step(number)
            if step is None or step.op in _NUMBER_EXTREMES or step.kind not in ("max", "min"):
                continue
            sides = (greater, lesser) if step.kind == "max" else (lesser, greater)
            sign = "o" if is_float(step.term.dtype) else "u" if step.unsigned else "s"
            is_strict = predicate[0] == sign and predicate[2] == "t"
            if (
                is_strict
                and best.axes == found.axes
                and [*map(_bare, sides)] == [_bare(step.term), best.stand_in]
            ):
                beats = f"{sign}gt" if step.kind == "max" else f"{sign}lt"
                extreme, marked = self._first_extreme(step, mark, found.axes[0])
                return select(compared(beats, extreme, best.initial), marked, found.initial)
        return None

    def _first_extreme(self, step: _Step, mark: Tensor, axis: int) -> tuple[Tensor, Tensor]:
        """The extreme of the terms that are compared, and the mark at its first position."""
        terms = self._terms(step.counted())
        if is_float(terms.dtype) and not step.skips_nan:  # Once the best is NaN, no term beats it.
            position = positions(self._loops, axis)
            first_nan = reduced(
                select(apply("math.isnan", terms), position, self._loops[axis]), (axis,), "min"
            )
            terms = select(compared("slt", position, first_nan), terms, step.neutral)
        extreme = reduced(terms, (axis,), step.kind, step.unsigned)
        indices = [positions(extreme.shape, loop) for loop in range(extreme.rank)]
        indices[axis] = reduced(terms, (axis,), f"arg{step.kind}", step.unsigned)
        return extreme, looked_up(stretched(mark, self._loops), indices, extreme.shape, may_stray=True)
