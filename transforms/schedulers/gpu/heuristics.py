"""From a kernel and a GPU to the parameters of its schedule."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuser.dialects.algebra import example
from fuser.dialects.scatter_ops import Deposit
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.nest import MAX_LANES
from fuser.transforms.analysis.space import MAX_UNROLLED, SHORT_AXIS
from fuser.transforms.machine.gpu import Gpu
from fuser.transforms.schedulers.gpu.lanes import lanes_along
from fuser.transforms.schedulers.gpu.parameters import Columns, Flat, Rows, Tiled, Walked
from fuser.transforms.schedulers.gpu.row_length import RowLength
from fuser.transforms.schedulers.gpu.sweeps import RowSweep
from fuser.transforms.schedulers.gpu.tiles import GpuTiles
from fuser.transforms.schedulers.loop_builder import power_of_two, power_of_two_within, unroll_for_loads
from fuser.transforms.schedulers.parameters import Parameters, TileScheduler
from fuser.transforms.schedulers.staging import TILE_TO_HALO, StagedReads
from fuser.transforms.schedulers.transposition import Transposition

THREADS = 128
LONG_ROW_BLOCKS = 8
"""A row that fills so many blocks gets blocks of its own, which leaves no division in a thread."""
STAGED_ELEMENTS = 1024
MOST_COLUMN_THREADS = 256
ROWS_PER_COLUMN_THREAD = 4
ROW_WORDS_PER_THREAD = 64
"""Half of the 128 registers that each thread may have when a row takes a whole multiprocessor."""
ELEMENTS_PER_THREAD = 16
"""Enough work to pay for a thread's part in the shuffles."""
USUAL_LANES = 4


@dataclass(frozen=True)
class GpuHeuristics:
    gpu: Gpu

    longest_unrolled_axis = SHORT_AXIS

    def runs_across_rows(self, space: KernelSpace) -> bool:
        return bool(space.rows) and space.reduces_across_rows

    def pointwise(self, space: KernelSpace, unrolls: bool) -> Parameters:
        if not space.looped:
            return Flat(self.gpu, lanes=1, unroll=1, threads=1, merge_rows=False)
        last = space.looped[-1]
        lanes = lanes_along(space, last, self.gpu)
        unroll = max(1, unroll_for_loads(space) // lanes) if unrolls else 1
        row_vectors = -(-example(last.extent) // lanes)
        return Flat(
            self.gpu, lanes, unroll, THREADS, merge_rows=row_vectors < LONG_ROW_BLOCKS * THREADS * unroll
        )

    def staged(self, space: KernelSpace, shrink: int) -> Parameters:
        reads, last = StagedReads.of(space), space.looped[-1]
        shortest_row = max(THREADS, TILE_TO_HALO * reads.halos.get(last, 0))
        extents = reads.extents(space.looped, STAGED_ELEMENTS, shortest_row, shrink)
        most_lanes = 1 if reads.halos else MAX_LANES  # Shifted vectors would fall in the same banks.
        lanes = min(most_lanes, lanes_along(space, last, self.gpu), extents[last] or MAX_LANES)
        return Tiled(self.gpu, lanes, unroll_for_loads(space), THREADS, tuple(extents.values()), most_lanes)

    def along_rows(self, space: KernelSpace) -> Parameters:
        warp, most_threads = self.gpu.warp_size, self.gpu.row_registers // ROW_WORDS_PER_THREAD
        longest = space.register_capacity if space.revisits_rows else most_threads * ELEMENTS_PER_THREAD
        length = RowLength.of(space.row_length, warp, longest)
        kept_busy = power_of_two_within(length.planned // ELEMENTS_PER_THREAD)
        a_vector_each = min(warp, power_of_two(-(-length.planned // USUAL_LANES)))
        row_threads = min(max(kept_busy, a_vector_each), most_threads)
        rows = max(1, THREADS // row_threads) if space.rows else 1
        if space.rows and isinstance(space.rows[-1].extent, int):
            rows = min(rows, power_of_two(space.rows[-1].extent))
        persistent = space.keeps_rows_in_registers
        rough = Rows(self.gpu, 1, unroll_for_loads(space), rows, row_threads, persistent, MAX_LANES, length)
        within = space.within_row
        return replace(rough, lanes=rough.row_sweep.lanes(space, within[-1], self.gpu)) if within else rough

    def across_rows(self, space: KernelSpace, shrink: int) -> Parameters:
        column, length = space.column, example(space.row_length)
        lanes = lanes_along(space, column, self.gpu)
        deepest = min(power_of_two(length // ROWS_PER_COLUMN_THREAD), MOST_COLUMN_THREADS)
        height = 1 if length <= MAX_UNROLLED else deepest
        wanted_width = max(1, max(self.gpu.warp_size, THREADS // height) // shrink)
        width = min(wanted_width, power_of_two(-(-example(column.extent) // lanes)))
        height = min(height, MOST_COLUMN_THREADS // width)
        return Columns(self.gpu, lanes, unroll_for_loads(space), width, height, MAX_LANES)

    def in_order(self, space: KernelSpace) -> Parameters:
        last, warp = space.looped[-1], self.gpu.warp_size
        lanes = lanes_along(space, last, self.gpu)
        scans_along_rows = last in space.walked and not isinstance(space.frame.results[0], Deposit)
        row_threads = min(warp, power_of_two(-(-example(last.extent) // lanes))) if scans_along_rows else 1
        return Walked(self.gpu, lanes, unroll_for_loads(space), THREADS // row_threads, row_threads)

    def transpose_sides(self, space: KernelSpace, transposition: Transposition) -> tuple[int, int]:
        """A warp wide, with 8 bytes or 4 elements to each thread."""
        side = min(4, 8 // transposition.itemsize) * self.gpu.warp_size
        return side, side

    def transposed(
        self, space: KernelSpace, transposition: Transposition, sides: Sequence[int]
    ) -> Parameters:
        agreeing = space.without(transposition.staged)
        lanes = min(power_of_two(sides[0]), lanes_along(agreeing, transposition.inner, self.gpu))
        extents = tuple(transposition.extents(space.looped, sides).values())
        return Tiled(self.gpu, lanes, unroll_for_loads(space), THREADS, extents, lanes, transposes=True)

    def tiles_beside(self, threads: int, across: bool) -> TileScheduler:
        row_threads = threads if across else min(threads, self.gpu.warp_size)
        return GpuTiles(self.gpu, RowSweep(threads, row_threads), across=across)
