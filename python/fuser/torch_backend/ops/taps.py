"""Windows that step along one axis, as pooling has them, and the way back that its gradients take."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from fuser.dialects.algebra import Size, ceildiv, example, minimum, product
from fuser.frontend import movement, reductions
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import Builder, Value
from fuser.frontend.elementwise import add, apply, multiply, subtract
from fuser.frontend.primitives import compare, stored
from fuser.frontend.windows import LONGEST_UNROLLED_WINDOW
from fuser.torch_backend.ops.table import Result

Sizes = Sequence[int]


def along(vector: Value, axis: int, rank: int) -> Value:
    """The vector, shaped to broadcast along one axis of a tensor."""
    return movement.expand_dims(vector, range(1, rank - axis))


def positions_along(x: Value, axis: int) -> Value:
    return along(movement.iota(x.builder, x.shape[axis]), axis, x.rank)


def placed(x: Value, axis: int, start: Size, extent: Size, fill: float = 0) -> Value:
    """`x` from `start` of an axis of this extent. What falls outside is cropped, and the rest is filled."""
    widths = movement.with_axis([(0, 0)] * x.rank, axis, (start, extent - start - x.shape[axis]))
    return movement.pad(x, widths, x.like(fill))


@dataclass(frozen=True)
class Taps:
    """Window w holds the positions `w * stride - padding + tap * dilation`, for each tap below `width`."""

    width: Size
    stride: int = 1
    padding: int = 0
    dilation: int = 1

    @property
    def span(self) -> Size:
        return (self.width - 1) * self.dilation + 1

    def count(self, extent: Size, ceil_mode: bool) -> Size:
        """With `ceil_mode` the last window may hang over the padding's end, if it starts inside the axis."""
        slack = extent + 2 * self.padding - self.span
        if ceil_mode:
            slack += minimum(self.stride - 1, self.span - self.padding - 1)
        return slack // self.stride + 1

    def padded(self, x: Value, axis: int, count: Size, fill: float) -> Value:
        """All that `count` windows span."""
        return placed(x, axis, self.padding, (count - 1) * self.stride + self.span, fill)

    def windows(self, x: Value, axis: int, count: Size, fill: float) -> Value:
        """The taps run along a new last axis."""
        spans = movement.sliding_windows(self.padded(x, axis, count, fill), axis, self.span)
        return movement.window(spans, {axis: (0, self.stride, count), x.rank: (0, self.dilation, self.width)})

    def sums(self, x: Value, axis: int, count: Size) -> Value:
        return reductions.reduce(self.windows(x, axis, count, 0), "sum", [x.rank])

    def starts(self, builder: Builder, count: Size) -> Value:
        steps = movement.iota(builder, count)
        return subtract(multiply(steps, steps.like(self.stride)), steps.like(self.padding))

    def skipped(self, builder: Builder, count: Size) -> Value:
        """How far into each window its first tap that is not padding lies."""
        starts = self.starts(builder, count)
        if not self.padding:
            return broadcast_to(starts.like(0), [count])
        first = (
            apply("remainder", starts, starts.like(self.dilation)) if self.dilation > 1 else starts.like(0)
        )
        return subtract(apply("maximum", starts, first), starts)

    @property
    def shifts(self) -> range:
        """See `WayBack`."""
        first = ceildiv(self.padding - self.span + 1, self.stride)
        return range(example(first), (self.padding + self.stride - 1) // self.stride + 1)

    def reach(self, builder: Builder, shift: int) -> tuple[Value, Value]:
        """For each phase, how far into the window at that shift it lies, and whether that is in its span."""
        phases = movement.iota(builder, self.stride)
        reach = add(phases, phases.like(self.padding - shift * self.stride))
        is_before_end = compare("lt", reach, builder.size_value(self.span))
        return reach, apply("logical_and", compare("ge", reach, reach.like(0)), is_before_end)


@dataclass(frozen=True)
class WayBack:
    """From windows to the positions that they hold, on last axes of these `extents`.

    Position p is phase `p % stride` of step `p // stride`, and each axis is split into those two. With a
    width of 3, a stride of 2 and padding of 1, step s lies in window s, and its odd phase also in s + 1.
    """

    geometry: Sequence[Taps]
    extents: Sequence[Size]

    @property
    def shifts(self) -> list[tuple[int, ...]]:
        """From a step to each window that may hold some of it."""
        return list(itertools.product(*(taps.shifts for taps in self.geometry)))

    def shifted(self, per_window: Value, shifts: Sequence[int]) -> Value:
        """For each step and phase, the value of the window at these shifts, or 0 if there is none."""
        first = per_window.rank - len(shifts)
        shape = list(per_window.shape[:first])
        for axis, (taps, extent, shift) in enumerate(zip(self.geometry, self.extents, shifts), first):
            per_window = placed(per_window, axis, -shift, ceildiv(extent, taps.stride))
            shape += per_window.shape[axis], taps.stride
        return broadcast_to(movement.expand_dims(per_window, range(first + 1, len(shape), 2)), shape)

    def reaches(self, builder: Builder, shifts: Sequence[int]) -> tuple[list[Value], Value]:
        """How far each phase lies into the window at these shifts on each axis, and whether it spans it."""
        rank = 2 * len(shifts)
        pairs = (taps.reach(builder, shift) for taps, shift in zip(self.geometry, shifts))
        reaches, spans = zip(
            *([along(each, 2 * n + 1, rank) for each in pair] for n, pair in enumerate(pairs))
        )
        return list(reaches), reduce(partial(apply, "logical_and"), spans)

    def total(self, result: Result, shares: Iterable[Value]) -> Value:
        """Adds what each window gives, and makes one axis of each pair."""
        total = result.convert(reduce(add, shares))
        if not result.is_on_gpu:
            reason = "a loop of its own takes each phase in turn, where its users' loops would divide"
            total = stored(total, reason)
        first = total.rank - 2 * len(self.extents)
        joined = map(operator.mul, total.shape[first::2], total.shape[first + 1 :: 2])
        whole = movement.reshape(total, [*total.shape[:first], *joined])
        return movement.window(whole, {axis: (0, 1, n) for axis, n in enumerate(self.extents, first)})


def taps_of(rank: int, widths: Sizes, strides: Sizes, padding: Sizes, dilation: Sizes = (1,)) -> list[Taps]:
    """From a pooling op's options. One number stands for every axis, and no strides for the widths."""
    options = (widths, strides or widths, padding, dilation)
    listed = ([option] if isinstance(option, int) else option for option in options)
    return [Taps(*own) for own in zip(*(list(option) * (rank // len(option)) for option in listed))]


def on_last_axes(x: Value, per_axis: Sequence[Any]) -> dict[int, Any]:
    return dict(enumerate(per_axis, x.rank - len(per_axis)))


def window_sums(x: Value, axes: Mapping[int, Taps], counts: Mapping[int, Size]) -> Value:
    """Large windows that do not overlap are one reduction. Others are stencils, an axis at a time."""
    is_large = example(product(taps.width for taps in axes.values())) > LONGEST_UNROLLED_WINDOW
    if not (is_large and all(counts[a] == 1 or taps.width == taps.stride for a, taps in axes.items())):
        for axis, taps in axes.items():
            x = taps.sums(x, axis, counts[axis])
        return x
    for axis, taps in reversed([*axes.items()]):
        x = taps.padded(x, axis, counts[axis], 0)
        x = movement.reshape(x, movement.with_axis(x.shape, axis, counts[axis], taps.width))
    return reductions.reduce(x, "sum", [axis + number for number, axis in enumerate(axes, 1)])
