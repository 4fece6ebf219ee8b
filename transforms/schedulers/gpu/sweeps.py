"""How a block's threads share out elements: all together, one to each column, or a few to each row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fuser.dialects.algebra import example
from fuser.dialects.axis_ops import Axis, merge
from fuser.dialects.requirement import assumption
from fuser.transforms.analysis.space import Dim, Space
from fuser.transforms.machine.gpu import Gpu
from fuser.transforms.schedulers.gpu.lanes import lanes_along
from fuser.transforms.schedulers.gpu.unrolling import dividing
from fuser.transforms.schedulers.loop_builder import LoopBuilder
from fuser.transforms.schedulers.parameters import Guards

TALLEST_COLUMN = 32
"""Rows of a tile that are unrolled."""


def sweep(builder: LoopBuilder, axes: Sequence[Axis], lanes: int, threads: int, unroll: int) -> None:
    """Has a whole block run over the axes, in vectors along the last."""
    if axes:
        builder.repeat(builder.peel(merge(builder.vectors(axes, lanes)), threads, "thread"), unroll)


def sweep_columns(builder: LoopBuilder, axes: Sequence[Axis], lanes: int, threads: int) -> None:
    """Each thread goes down a column, and so keeps in registers the rows that a stencil wants again."""
    if len(axes) < 2:
        sweep(builder, axes, lanes, threads, unroll=1)
        return
    *planes, rows, columns = builder.vectors(axes, lanes)
    builder.serial([*planes, builder.peel(columns, threads, "thread")])
    builder.repeat(rows, TALLEST_COLUMN if example(rows.extent) <= TALLEST_COLUMN else TALLEST_COLUMN // 4)


@dataclass(frozen=True)
class RowSweep:
    """`row_threads` threads run along each row, and as many rows as fit share the block."""

    threads: int
    row_threads: int
    persistent_length: int | None = None
    """If rows stay in registers between passes, the length that the loops are unrolled for."""
    stack: int = 1
    adjacent: int = 1
    """A thread takes a stack of rows at once, in runs of so many neighbours."""

    def lanes(self, space: Space, dim: Dim, gpu: Gpu) -> int:
        masks_every_vector = self.persistent_length is not None and not isinstance(dim.extent, int)
        return lanes_along(space, dim, gpu, allow_ragged=not masks_every_vector)

    def apply(
        self,
        builder: LoopBuilder,
        rows: Sequence[Axis],
        along: Sequence[Axis],
        lanes: int,
        unroll: int,
        guards: Guards,
    ) -> None:
        if rows:
            runs = builder.peel(merge(rows), self.adjacent, "unroll")
            turns = builder.peel(runs, self.threads // self.row_threads, "thread_y")
            builder.serial([builder.peel(turns, self.stack // self.adjacent, "unroll")])
        if not along:
            return
        slots = builder.peel(merge(builder.vectors(along, lanes)), self.row_threads, "thread")
        needed = example(slots.extent)
        planned = -(-(self.persistent_length or 0) // (lanes * self.row_threads))
        # A staged tile may be far longer than the rows that the registers were shared out for.
        if needed > 4 * planned:
            builder.repeat(slots, dividing(slots.extent, unroll))
            return
        builder.bind(slots, "unroll")
        if not isinstance(slots.extent, int):
            like_the_longest_row = planned // 2 < needed <= planned
            most = planned if like_the_longest_row else needed
            guards.append(assumption(slots.extent, "le", most, "the number of vectors in a thread"))
