"""Windows that step along one axis, as pooling has them, and the way back that its gradients take."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from fuser.dialects.algebra import Size, ceildiv, minimum
from fuser.frontend import movement, reductions
from fuser.frontend.builder import Value
from fuser.frontend.elementwise import add
from fuser.frontend.primitives import compare, where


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

    @property
    def overlap(self) -> Size:
        """How many windows may span one position."""
        return ceildiv(self.span, self.stride)

    def count(self, extent: Size, ceil_mode: bool) -> Size:
        """With `ceil_mode` the last window may hang over the padding's end, if it starts inside the axis."""
        slack = extent + 2 * self.padding - self.span
        if ceil_mode:
            slack += minimum(self.stride - 1, self.span - self.padding - 1)
        return slack // self.stride + 1

    def padded(self, x: Value, axis: int, count: Size, fill: float) -> Value:
        """All that `count` windows span."""
        return placed(x, axis, self.padding, (count - 1) * self.stride + self.span, fill)

    def each(self, x: Value, axis: int, count: Size, fill: float) -> Iterator[Value]:
        """For each tap, its element of every window."""
        padded = self.padded(x, axis, count, fill)
        for tap in range(x.builder.specialize(self.width)):
            yield movement.window(padded, {axis: (tap * self.dilation, self.stride, count)})

    def windows(self, x: Value, axis: int, count: Size, fill: float) -> Value:
        """The taps run along a new last axis."""
        spans = movement.sliding_windows(self.padded(x, axis, count, fill), axis, self.span)
        return movement.window(spans, {axis: (0, self.stride, count), x.rank: (0, self.dilation, self.width)})

    def sums(self, x: Value, axis: int, count: Size) -> Value:
        return reductions.reduce(self.windows(x, axis, count, 0), "sum", [x.rank])

    def spanning(self, per_window: Value, axis: int, extent: Size, earlier: int, fill: float) -> Value:
        """For each position, the value of the last window that starts by then, or of one so many earlier."""
        strides = ceildiv(self.padding + extent, self.stride)
        return self._stretched(placed(per_window, axis, earlier, strides, fill), axis, extent)

    def spread(self, per_window: Value, axis: int, extent: Size) -> Value:
        """The reverse of `sums` with no dilation: for each position, the total of the windows that hold it.

        With a width of 5 and a stride of 2, each position is in the last two windows that start by then. The
        first position of each stride is in a third.
        """
        whole, rest = divmod(per_window.builder.specialize(self.width), self.stride)
        total = per_window.like(0)
        if whole:
            strides = ceildiv(self.padding + extent, self.stride)
            totals = Taps(whole, padding=whole - 1).sums(per_window, axis, strides)
            total = self._stretched(totals, axis, extent)
        if rest:
            phases = movement.iota(per_window.builder, self.stride)
            reaches = compare("lt", phases, phases.like(rest))
            reaches = movement.tile(reaches, [ceildiv(self.padding + extent, self.stride)])
            reaches = along(movement.narrow(reaches, 0, self.padding, extent), axis, per_window.rank)
            partial = where(reaches, self.spanning(per_window, axis, extent, whole, 0), total.like(0))
            total = add(total, partial) if whole else partial
        return total

    def _stretched(self, per_stride: Value, axis: int, extent: Size) -> Value:
        return movement.narrow(movement.repeat(per_stride, axis, self.stride), axis, self.padding, extent)
