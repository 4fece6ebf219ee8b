"""From a kernel and a GPU to the parameters of its schedule."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuser.dialects.algebra import common_factor, example, product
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
from fuser.transforms.schedulers.gpu.unrolling import (
    Stack,
    copies_in_flight,
    fresh_bytes,
    loop_unroll,
    spare_threads,
)
from fuser.transforms.schedulers.loop_builder import power_of_two, power_of_two_within, unroll_for_loads
from fuser.transforms.schedulers.parameters import Parameters, TileScheduler
from fuser.transforms.schedulers.staging import TILE_TO_HALO, StagedReads
from fuser.transforms.schedulers.transposition import Transposition

THREADS = 128
LONG_ROW_BLOCKS = 8
"""A row that fills so many blocks gets blocks of its own, which leaves no division in a thread."""
STAGED_ELEMENTS = 1024
STENCIL_ROWS = 16
"""Of a tile whose threads go down its columns. More would leave shared memory for too few blocks."""
MOST_COLUMN_THREADS = 256
ROWS_PER_COLUMN_THREAD = 4
ROW_WORDS_PER_THREAD = 64
"""Half of the 128 registers that each thread may have when a row takes a whole multiprocessor."""
ELEMENTS_PER_THREAD = 16
"""Enough work to pay for a thread's part in the shuffles."""
TRANSPOSED_VECTORS_PER_THREAD = 32
MOST_TRANSPOSE_THREADS = 512


@dataclass(frozen=True)
class GpuHeuristics:
    gpu: Gpu

    longest_unrolled_axis = SHORT_AXIS
    longest_unrolled_row = MAX_UNROLLED

    def runs_across_rows(self, space: KernelSpace) -> bool:
        return bool(space.rows) and space.reduces_across_rows

    def stages_row_values(self, space: KernelSpace) -> bool:
        return False  # Other warps hide the wait.

    def pointwise(self, space: KernelSpace, unrolls: bool) -> Parameters:
        if not space.looped:
            return Flat(self.gpu, lanes=1, unroll=1, threads=1, merge_rows=False)
        last = space.looped[-1]
        lanes = lanes_along(space, last, self.gpu)
        vectors = product(dim.extent for dim in space.looped) // lanes
        most_copies = (
            power_of_two_within(int(min(spare_threads(vectors, self.gpu), THREADS))) if unrolls else 1
        )
        copies = min(most_copies, copies_in_flight(space, lanes, self.gpu))
        row_vectors = -(-example(last.extent) // lanes)
        flat = Flat(
            self.gpu, lanes, copies, THREADS, merge_rows=row_vectors < LONG_ROW_BLOCKS * THREADS * copies
        )
        # What the rows share takes registers from other threads, and the more rows the less of it.
        stack = Stack.best(
            space, min(most_copies, copies_in_flight(space, lanes, self.gpu, surplus=2)), self.gpu
        )
        if stack is None or not (stack.shared_loads or flat.merge_rows):
            return flat
        rows = stack.rows if stack.shared_loads else min(stack.rows, copies)
        return replace(
            flat, unroll=max(1, copies // rows), stack=rows, stacked_dim=space.looped.index(stack.dim)
        )

    def staged(self, space: KernelSpace, shrink: int) -> Parameters:
        reads, last = StagedReads.of(space), space.looped[-1]
        shortest_row = max(THREADS, TILE_TO_HALO * reads.halos.get(last, 0))
        extents = reads.extents(space.looped, STAGED_ELEMENTS, shortest_row, shrink)
        if columns := self._stencil_columns(space, reads):
            rows = space.looped[-2]
            extents |= {rows: max(1, STENCIL_ROWS // shrink), last: columns}
            return Tiled(self.gpu, 1, 1, THREADS, tuple(extents.values()), 1, by_columns=True)
        most_lanes = 1 if reads.halos else MAX_LANES  # Shifted vectors would fall in the same banks.
        lanes = min(most_lanes, lanes_along(space, last, self.gpu), extents[last] or MAX_LANES)
        unroll = loop_unroll(space, lanes, self.gpu)
        return Tiled(self.gpu, lanes, unroll, THREADS, tuple(extents.values()), most_lanes)

    def _stencil_columns(self, space: KernelSpace, reads: StagedReads) -> int | None:
        """For stages that are shifted along the last two dims only: a width that leaves threads for the halo.

        It is a whole number of sectors, so that no two blocks write to one.
        """
        *_, rows, last = None, *space.looped
        if rows not in reads.halos or set(reads.halos) - {rows, last} or {rows, last} & set(reads.settled):
            return None
        sector = self.gpu.sector_bytes // min(result.itemsize for result in space.frame.results)
        columns = (THREADS - reads.halos.get(last, 0)) // sector * sector
        fills_block = min(columns, example(last.extent)) >= THREADS * 3 // 4
        return columns if fills_block and reads.halos[rows] <= STENCIL_ROWS // 2 else None

    def along_rows(self, space: KernelSpace) -> Parameters:
        warp, most_threads = self.gpu.warp_size, self.gpu.row_registers // ROW_WORDS_PER_THREAD
        longest = space.register_capacity if space.revisits_rows else most_threads * ELEMENTS_PER_THREAD
        length = RowLength.of(space.row_length, warp, longest)
        row_threads = min(self._row_threads(space, length.planned), most_threads)
        rows = max(1, THREADS // row_threads) if space.rows else 1
        if space.rows and isinstance(space.rows[-1].extent, int):
            rows = min(rows, power_of_two(space.rows[-1].extent))
        persistent = space.keeps_rows_in_registers
        rough = Rows(self.gpu, 1, 1, rows, row_threads, persistent, MAX_LANES, length)
        lanes = rough.row_sweep.lanes(space, space.within_row[-1], self.gpu) if space.within_row else 1
        return replace(rough, lanes=lanes, unroll=loop_unroll(space, lanes, self.gpu))

    def _row_threads(self, space: KernelSpace, length: int) -> int:
        """As few as keep enough bytes in flight, while each access of a row still takes two whole sectors."""
        gpu, itemsize = self.gpu, next((load.itemsize for load in space.heavy("load")), 4)
        vector_bytes = math.gcd(common_factor(space.row_length) * itemsize, gpu.vector_bytes)
        vectors = power_of_two(-(-length * itemsize // vector_bytes))
        # A row's loads are in flight for only part of its time. Rounding down the threads adds up to half.
        in_flight = int(1.5 * gpu.bytes_in_flight_per_thread / max(2, fresh_bytes(space)) + 0.5)
        kept_busy = power_of_two_within(length // max(ELEMENTS_PER_THREAD, in_flight))
        coalesced = min(vectors, gpu.warp_size, 2 * gpu.sector_bytes // vector_bytes)
        threads = max(kept_busy, coalesced)
        if spare_threads(product(dim.extent for dim in space.rows) * threads, gpu) < 1:
            return max(power_of_two_within(length // ELEMENTS_PER_THREAD), min(vectors, gpu.warp_size))
        return threads

    def across_rows(self, space: KernelSpace, shrink: int) -> Parameters:
        column, length = space.column, example(space.row_length)
        lanes = lanes_along(space, column, self.gpu)
        deepest = min(power_of_two(length // ROWS_PER_COLUMN_THREAD), MOST_COLUMN_THREADS)
        height = 1 if length <= MAX_UNROLLED else deepest
        wanted_width = max(1, max(self.gpu.warp_size, THREADS // height) // shrink)
        width = min(wanted_width, power_of_two(-(-example(column.extent) // lanes)))
        # Long columns that are too few to fill the machine go to narrower, deeper blocks, down to a sector.
        threads_across = example(product(dim.extent for dim in space.rows)) // lanes
        filling = power_of_two_within(threads_across // self.gpu.blocks_to_fill)
        itemsize = next((load.itemsize for load in space.heavy("load")), 4)
        narrowest = max(self.gpu.sector_bytes // (lanes * itemsize), MOST_COLUMN_THREADS // height)
        width = min(width, max(filling, narrowest))
        height = min(height, MOST_COLUMN_THREADS // width)
        return Columns(self.gpu, lanes, loop_unroll(space, lanes, self.gpu), width, height, MAX_LANES)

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
        narrow_threads = math.prod(sides) // (lanes * TRANSPOSED_VECTORS_PER_THREAD)
        threads = min(max(THREADS, power_of_two_within(narrow_threads)), MOST_TRANSPOSE_THREADS)
        unroll = loop_unroll(space, lanes, self.gpu)
        return Tiled(self.gpu, lanes, unroll, threads, extents, lanes, transposes=True)

    def tiles_beside(self, threads: int, across: bool) -> TileScheduler:
        row_threads = threads if across else min(threads, self.gpu.warp_size)
        return GpuTiles(self.gpu, RowSweep(threads, row_threads), across=across)
