"""The loops that fill one block's tile."""

from __future__ import annotations

from dataclasses import dataclass

from fuser.dialects.algebra import example
from fuser.dialects.axis_ops import merge
from fuser.dialects.schedule_ops import Loops, is_copy_of_input
from fuser.transforms.analysis.nest import MAX_LANES
from fuser.transforms.analysis.space import Dim
from fuser.transforms.machine.gpu import Gpu
from fuser.transforms.schedulers.gpu.lanes import lanes_along
from fuser.transforms.schedulers.gpu.sweeps import RowSweep, sweep, sweep_columns
from fuser.transforms.schedulers.gpu.unrolling import MOST_COPIES, dividing, loop_unroll
from fuser.transforms.schedulers.loop_builder import LoopBuilder, power_of_two
from fuser.transforms.schedulers.parameters import Guards
from fuser.transforms.schedulers.tile_space import TileSpace


@dataclass(frozen=True)
class GpuTiles:
    """`across` says that vectors run across the rows of a reduction, rather than along them."""

    gpu: Gpu
    rows: RowSweep
    most_lanes: int = MAX_LANES
    across: bool = False
    transposes: bool = False
    by_columns: bool = False
    copies_runs: bool = False
    """Whether the stages of inputs are runs of short rows."""

    def loops(self, tile: TileSpace, guards: Guards) -> Loops | None:
        builder, tensor = LoopBuilder(tile), tile.tensor
        if tensor.reduces and self.across and tile.rows:
            self._reduce_across_rows(tile, builder)
        elif tensor.reduces:
            self._sweep_rows(tile, builder, tile.along_in_memory_order(), guards)
        elif self.copies_runs and is_copy_of_input(tensor):
            lanes = lanes_along(tile, tile.dims[-1], self.gpu)
            sweep(builder, [dim.axis for dim in tile.dims], lanes, self.rows.threads, MOST_COPIES)
        elif self.transposes and tile.is_read_across:
            self._transpose(tile, builder)
        elif self.rows.persistent_length is not None and tile.along[-1:] == tile.dims[-1:]:
            self._sweep_rows(tile, builder, tile.along, guards)
        elif self.by_columns and len(tile.dims) > 1:
            axes = [dim.axis for dim in tile.dims]
            sweep_columns(builder, axes, self._lanes(tile, tile.dims[-1]), self.rows.threads)
        elif tile.dims:
            lanes = self._lanes(tile, tile.dims[-1])
            unroll = loop_unroll(tile, lanes, self.gpu)
            if tile.can_follow(lanes, unroll):
                return None
            sweep(builder, [dim.axis for dim in tile.dims], lanes, self.rows.threads, unroll)
        return builder.finish(tensor)

    def _lanes(self, tile: TileSpace, dim: Dim) -> int:
        return min(self.most_lanes, self.rows.lanes(tile, dim, self.gpu))

    def _sweep_rows(self, tile: TileSpace, builder: LoopBuilder, along: list[Dim], guards: Guards) -> None:
        lanes = self._lanes(tile, along[-1]) if along else 1
        rows = [dim.axis for dim in tile.rows]
        unroll = loop_unroll(tile, lanes, self.gpu)
        self.rows.apply(builder, rows, [dim.axis for dim in along], lanes, unroll, guards)

    def _transpose(self, tile: TileSpace, builder: LoopBuilder) -> None:
        """Reads vectors along the input's innermost dim, from as many rows as it takes to write vectors."""
        *others, read, written = tile.dims
        groups = builder.peel(written.axis, self.most_lanes, "unroll")
        lanes = lanes_along(tile, read, self.gpu)
        vectors = builder.peel(read.axis, lanes, "vector")
        width = min(power_of_two(example(vectors.extent)), self.gpu.warp_size, self.rows.threads)
        vectors = builder.peel(vectors, width, "thread")
        groups = builder.peel(groups, self.rows.threads // width, "thread_y")
        builder.serial([dim.axis for dim in others])
        builder.repeat(
            merge([groups, vectors]), max(1, loop_unroll(tile, lanes, self.gpu) // self.most_lanes)
        )

    def _reduce_across_rows(self, tile: TileSpace, builder: LoopBuilder) -> None:
        column, width = tile.column(), self.rows.row_threads
        tile.unroll_while_few(tile.along)
        builder.serial([dim.axis for dim in tile.rows if dim is not column])
        lanes = self._lanes(tile, column)
        vectors = builder.peel(column.axis, lanes, "vector")
        builder.serial([builder.peel(vectors, width, "thread")])
        if looped := [dim.axis for dim in tile.along if not dim.unrolled]:
            each = builder.peel(merge(looped), self.rows.threads // width, "thread_y")
            builder.repeat(each, dividing(each.extent, loop_unroll(tile, lanes, self.gpu)))
