"""Splits and merges that every scheduler needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fuser.dialects.algebra import Size, ceildiv, example
from fuser.dialects.axis_ops import Axis, merge, split
from fuser.dialects.requirement import Requirement, assumption
from fuser.dialects.schedule_ops import Loops
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.space import Dim, Space
from fuser.transforms.machine.target import Target
from fuser.transforms.schedulers.lanes import lanes_along

POINTWISE_THREADS = 128
LOADS_IN_FLIGHT = 4
"""A GPU thread issues this many independent loads before it needs the first."""
LONG_BODY = 48


@dataclass
class Style:
    """What the nests of one kernel have in common."""

    target: Target
    threads: int = POINTWISE_THREADS
    most_lanes: int = 64
    unrolls: bool = True
    transposes: bool = False
    row_threads: int | None = None
    """On a GPU, how many threads share a row."""
    row_capacity: int | None = None
    """If rows stay in registers, the length that they are unrolled for when it is not static."""
    row_lanes: set[int] = field(default_factory=set)
    """The widths of the vectors that the passes over a row have used so far."""
    guards: list[Requirement] = field(default_factory=list)


class LoopBuilder:
    """Collects one tensor's loops, outermost first."""

    def __init__(self, space: Space, style: Style) -> None:
        self.space, self.style = space, style
        self._bound: list[tuple[Axis, str]] = []
        self._units = list(space.units)

    def lanes(self, dim: Dim) -> int:
        style = self.style
        masks_every_vector = style.row_capacity is not None and not isinstance(dim.extent, int)
        return min(style.most_lanes, lanes_along(self.space, dim, style.target, not masks_every_vector))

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

    def tile(
        self, dims: Sequence[Dim], extents: Mapping[Dim, int | None], last: Sequence[Dim] = ()
    ) -> list[Axis]:
        """Gives each block a tile, and returns the axes within it. An extent of None takes the whole dim.

        Consecutive blocks differ in the `last` dims.
        """
        outer: dict[Dim, Axis] = {}
        inner = []
        for dim in dims:
            extent = extents.get(dim, 1)
            if extent is None or (isinstance(dim.extent, int) and extent >= dim.extent):
                inner.append(dim.axis)
            elif extent == 1:
                outer[dim] = dim.axis
            else:
                outer[dim], inside = split(dim.axis, extent)
                inner.append(inside)
        self.block([outer[dim] for dim in sorted(outer, key=lambda dim: dim in last)])
        return inner

    def sweep(self, axes: Sequence[Axis], lanes: int) -> None:
        """Has a whole block run over the axes, in vectors along the last."""
        if not axes:
            return
        rest = [*axes[:-1], self.peel(axes[-1], lanes, "vector")]
        if self.style.target.is_gpu:
            self._repeat(self.peel(merge(rest), self.style.threads, "thread"))
        else:
            self.serial(rest)

    def sweep_rows(self, rows: Sequence[Axis], along: Sequence[Axis], lanes: int) -> None:
        """On a GPU: `row_threads` threads run along each row, and as many rows as fit share the block."""
        style = self.style
        assert style.row_threads is not None
        if rows:
            self.serial([self.peel(merge(list(rows)), style.threads // style.row_threads, "thread_y")])
        if not along:
            return
        style.row_lanes.add(lanes)
        vectors = merge([*along[:-1], self.peel(along[-1], lanes, "vector")])
        slots = self.peel(vectors, style.row_threads, "thread")
        most = ceildiv(style.row_capacity or 1, lanes * style.row_threads)
        # A staged tile may be far longer than the rows that the registers were shared out for.
        if style.row_capacity is None or example(slots.extent) > 4 * example(most):
            self._repeat(slots)
            return
        self.bind(slots, "unroll")
        if not isinstance(slots.extent, int):
            if not example(most) // 2 < example(slots.extent) <= example(most):  # Unlike the longest row.
                most = example(slots.extent)
            style.guards.append(assumption(slots.extent, "le", most, "the number of vectors in a thread"))

    @property
    def repeats(self) -> int:
        """How far to unroll so that loads overlap. A long body has enough of them, or hides them anyway."""
        loads = sum(access.kind == "load" for access in self.space.accesses) * self.space.copies
        if not loads or not self.style.unrolls or self.space.survey.arithmetic > LONG_BODY:
            return 1
        return max(1, LOADS_IN_FLIGHT // self.space.copies)

    def _repeat(self, axis: Axis) -> None:
        if isinstance(axis.extent, int) and axis.extent <= self.repeats:
            self.bind(axis, "unroll")
        else:
            self.serial([self.peel(axis, self.repeats, "unroll")])

    def finish(self, tensor: Tensor) -> Loops:
        bound = [*((axis, "serial") for axis in self._units), *self._bound]
        bound += ((dim.axis, "unroll") for dim in self.space.unrolled)
        depth = {"block": 0, "serial": 1, "unroll": 2, "thread_y": 3, "thread": 4, "vector": 5}
        bound.sort(key=lambda entry: depth[entry[1]])
        loops = Loops(tensor, tuple(axis for axis, _ in bound), tuple(binding for _, binding in bound))
        return loops.moved_to(tensor)
