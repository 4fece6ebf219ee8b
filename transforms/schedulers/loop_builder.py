"""Splits and merges that every scheduler needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from fuser.dialects.algebra import Size
from fuser.dialects.axis_ops import Axis, merge, split
from fuser.dialects.schedule_ops import Bound, Loops
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.space import Dim, Space

WHOLE = 0
"""As the extent of a tile: all of the dim."""
LOADS_IN_FLIGHT = 4
"""Independent loads to issue before the first is needed."""
LONG_BODY = 48
"""Instructions. A longer body has enough loads of its own, or hides them anyway."""

_NESTING = ("block", "serial", "unroll", "thread_y", "thread", "vector")


def power_of_two(count: int) -> int:
    """The least one that is at least `count`."""
    return 1 << max(0, count - 1).bit_length()


def power_of_two_within(count: int) -> int:
    """The greatest one that is at most `count`, or 1."""
    return 1 << max(0, count.bit_length() - 1)


def unroll_for_loads(space: Space) -> int:
    """How far to unroll so that loads overlap."""
    if space.survey.arithmetic > LONG_BODY or not any(access.kind == "load" for access in space.accesses):
        return 1
    return max(1, LOADS_IN_FLIGHT // space.copies)


def tile_of_columns(space: KernelSpace, columns: int) -> dict[Dim, int]:
    """The extents of a tile that takes so many whole rows of a reduction, side by side and innermost."""
    within, column = space.within_row, space.column
    return {dim: WHOLE if dim in within else 1 for dim in space.looped if dim is not column} | {
        column: columns
    }


class LoopBuilder:
    """Collects one tensor's loops. Those of one binding nest in the order that they are given."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._bound: list[Bound] = []
        self._units = list(space.units)

    def bind(self, axis: Axis, binding: str) -> None:
        self._bound.append((axis, binding))

    def serial(self, axes: Sequence[Axis]) -> None:
        self._bound += ((axis, "serial") for axis in axes)

    def peel(self, axis: Axis, factor: Size, binding: str) -> Axis:
        """Binds the inner `factor` positions of an axis, and gives back the rest."""
        if factor == 1:
            return axis
        outer, inner = split(axis, factor)
        self.bind(inner, binding)
        return outer

    def block(self, axes: Sequence[Axis]) -> None:
        if [*self._units, *axes]:
            self.bind(merge([*self._units, *axes]), "block")
            self._units = []

    def tile(self, extents: Mapping[Dim, Size], block_order: Sequence[Dim] = ()) -> list[Axis]:
        """Gives each block a tile of these dims, and returns the axes within it.

        Consecutive blocks differ in the last dim of `block_order`, which by default is that of `extents`.
        """
        outer: dict[Dim, Axis] = {}
        inner = []
        for dim, extent in extents.items():
            covers = isinstance(extent, int) and isinstance(dim.extent, int) and extent >= dim.extent
            if extent == WHOLE or covers:
                inner.append(dim.axis)
            elif extent == 1:
                outer[dim] = dim.axis
            else:
                outer[dim], inside = split(dim.axis, extent)
                inner.append(inside)
        self.block([outer[dim] for dim in block_order or extents if dim in outer])
        return inner

    def vectors(self, axes: Sequence[Axis], lanes: int) -> list[Axis]:
        """Binds a vector along the last axis, and gives back what is left of them all."""
        return [*axes[:-1], *(self.peel(axis, lanes, "vector") for axis in axes[-1:])]

    def repeat(self, axis: Axis, unroll: int) -> None:
        """A serial loop, unrolled so many times."""
        if isinstance(axis.extent, int) and axis.extent <= unroll:
            self.bind(axis, "unroll")
        else:
            self.serial([self.peel(axis, unroll, "unroll")])

    def finish(self, tensor: Tensor) -> Loops:
        bound = [*((axis, "serial") for axis in self._units), *self._bound]
        bound += ((dim.axis, "unroll") for dim in self._space.unrolled)
        return Loops.of(tensor, sorted(bound, key=lambda loop: _NESTING.index(loop[1])))
