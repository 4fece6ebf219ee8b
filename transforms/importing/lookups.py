"""Reads a tensor at indices that are values of a body, with a gather only where no view will do.

Front ends spell flips, strided slices and dynamic broadcasts as `tensor.extract`. A view moves whole vectors.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from fuser.dialects.algebra import Choice, Role, Size, choose, coefficient, compare, variable, variables
from fuser.dialects.algebra.indices import Index, Shape
from fuser.dialects.gather_ops import Gather
from fuser.dialects.resize_ops import Slice
from fuser.dialects.source_ops import Constant, Undefined
from fuser.dialects.tensor import Tensor
from fuser.transforms.importing.elements import (
    Meaning,
    never_empty,
    onto_loops,
    reshaped,
    stretched,
    together,
)
from fuser.transforms.importing.sizes import size_at


class _Run(NamedTuple):
    """Evenly spaced positions of an axis, which follow a loop. One position may stand for the whole loop."""

    loop: int | None
    start: Size
    step: int
    length: Size

    def is_within(self, extent: Size) -> bool:
        ends = self.start, self.start + (self.length - 1) * self.step
        low, high = ends if self.step > 0 else reversed(ends)
        return bool(compare("ge", low, 0) and compare("lt", high, extent))


def looked_up(table: Tensor, indices: Sequence[Meaning], loops: Shape, *, may_stray: bool = False) -> Tensor:
    """An index out of range is an error, unless it `may_stray` where the element is not used."""
    if 0 in loops:
        return Undefined(loops, table.dtype)
    point = tuple(variable(Role.AXIS, extent, loop) for loop, extent in enumerate(loops))
    runs: dict[int, _Run] = {}
    for axis, index in enumerate(indices):
        run = _run_of(index, point, loops)
        if run is None or (may_stray and not run.is_within(table.shape[axis])):
            continue
        if run.loop is None or all(run.loop != other.loop for other in runs.values()):
            runs[axis] = run
    table = _narrowed(table, runs, loops)
    if len(runs) == table.rank:
        return onto_loops(table, [run.loop for run in runs.values()], len(loops))
    kept = [axis for axis in range(table.rank) if axis not in runs or runs[axis].loop is not None]
    table = reshaped(table, [table.shape[axis] for axis in kept])
    follows = [runs[axis].loop if axis in runs else None for axis in kept]
    lookups = together([index for axis, index in enumerate(indices) if axis not in runs])
    return _gathered(table, follows, lookups, len(loops), may_stray)


def _run_of(index: Meaning, point: Index, loops: Shape) -> _Run | None:
    if isinstance(index, Tensor):
        found = size_at(index, tuple(0 if extent == 1 else at for at, extent in zip(point, index.shape)))
        if found is None or found[1]:
            return None
        index = found[0]
    if not variables(index):
        return _Run(None, index, 1, 1)
    if len(variables(index)) > 1:
        return None
    (moving,) = variables(index)
    loop = point.index(moving)
    if isinstance(index, Choice):  # `n == 1 ? 0 : i` is how an axis is broadcast if it turns out to be 1.
        is_decided = index.predicate in ("eq", "ne") and not variables(index.lhs, index.rhs)
        if not is_decided or {index.if_true, index.if_false} != {0, moving}:
            return None
        lengths = (1 if arm == 0 else loops[loop] for arm in (index.if_true, index.if_false))
        return _Run(loop, 0, 1, choose(index.predicate, index.lhs, index.rhs, *lengths))
    step = coefficient(index, moving)
    start = index - step * moving
    return _Run(loop, start, step, loops[loop]) if isinstance(step, int) and not variables(start) else None


def _narrowed(table: Tensor, runs: dict[int, _Run], loops: Shape) -> Tensor:
    every = [runs.get(axis, _Run(None, 0, 1, extent)) for axis, extent in enumerate(table.shape)]
    starts, steps = tuple(run.start for run in every), tuple(run.step for run in every)
    window = Slice(table, starts, steps, tuple(run.length for run in every))
    table = table if all(map(window.keeps, range(table.rank))) else window
    return stretched(table, tuple(run.length if run.loop is None else loops[run.loop] for run in every))


def _gathered(
    table: Tensor, follows: list[int | None], indices: list[Tensor], count: int, clamp: bool
) -> Tensor:
    """`follows` has the loop for each axis of the table, or None for those that the indices look up."""
    shape = indices[0].shape
    spanned = [loop for loop, extent in enumerate(shape) if extent != 1]
    used = sorted({*spanned, *(loop for loop in follows if loop is not None)})
    if clamp:
        axes = [axis for axis, loop in enumerate(follows) if loop is None]
        table = never_empty(table, axes, Constant.of(0, table.dtype))
    gather = Gather(
        table,
        tuple(reshaped(index, [shape[loop] for loop in spanned]) for index in indices),
        tuple(-1 if loop is None else used.index(loop) for loop in follows),
        tuple(map(used.index, spanned)),
        clamp,
    )
    return onto_loops(gather, used, count)
