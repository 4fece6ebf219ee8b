"""From a kernel and a GPU to the parameters of its schedule."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuser.dialects.algebra import constant_part, example, product
from fuser.dialects.function import Function
from fuser.dialects.scatter_ops import Deposit
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.nest import MAX_LANES
from fuser.transforms.analysis.space import MAX_UNROLLED, SHORT_AXIS, Dim
from fuser.transforms.machine.gpu import Gpu
from fuser.transforms.schedulers.gpu.lanes import lanes_along
from fuser.transforms.schedulers.gpu.odd_rows import realignment
from fuser.transforms.schedulers.gpu.parameters import Columns, Flat, Rows, Tiled, Walked
from fuser.transforms.schedulers.gpu.row_length import RowLength
from fuser.transforms.schedulers.gpu.row_threads import ELEMENTS_PER_THREAD, RowThreads
from fuser.transforms.schedulers.gpu.short_rows import with_staged_rows
from fuser.transforms.schedulers.gpu.sweeps import RowSweep
from fuser.transforms.schedulers.gpu.tiles import GpuTiles
from fuser.transforms.schedulers.gpu.unrolling import (
    MOST_COPIES,
    Stack,
    copies_in_flight,
    loop_unroll,
    spare_threads,
)
from fuser.transforms.schedulers.loop_builder import power_of_two, power_of_two_within, unroll_for_loads
from fuser.transforms.schedulers.parameters import Parameters, TileScheduler
from fuser.transforms.schedulers.staging import TILE_TO_HALO, StagedReads, filled, trimmed
from fuser.transforms.schedulers.transposition import Transposition

THREADS = 128
LONG_ROW_BLOCKS = 8
"""A row that fills so many blocks gets blocks of its own, which leaves no division in a thread."""
STAGED_ELEMENTS = 1024
BROADCAST_POINTS_PER_THREAD = 64
"""A thread reads a stage that is broadcast once for all of its rows, so it should have many."""
STENCIL_ROWS = 16
"""Of a tile whose threads go down its columns. More would leave shared memory for too few blocks."""
MOST_COLUMN_THREADS = 256
ROWS_PER_COLUMN_THREAD = 4
ROW_WORDS_PER_THREAD = 64
"""Half of the 128 registers that each thread may have when a row takes a whole multiprocessor."""
TRANSPOSED_VECTORS_PER_THREAD = 32
MOST_TRANSPOSE_THREADS = 512


@dataclass(frozen=True)
class GpuHeuristics:
    gpu: Gpu

    longest_unrolled_axis = SHORT_AXIS
    longest_unrolled_row = MAX_UNROLLED

    def runs_across_rows(self, space: KernelSpace) -> bool:
        return bool(space.rows) and space.reduces_across_rows

    def pointwise(self, space: KernelSpace, unrolls: bool) -> Parameters:
        if not space.looped:
            return Flat(self.gpu, lanes=1, unroll=1, threads=1, merge_rows=False)
        gpu, last = self.gpu, space.looped[-1]
        lanes, align = realignment(space, gpu) or (lanes_along(space, last, gpu), False)
        spare = spare_threads(product(dim.extent for dim in space.looped) // lanes, gpu) if unrolls else 1
        most_copies = power_of_two_within(int(min(spare, MOST_COPIES)))
        copies = min(most_copies, copies_in_flight(space, lanes, gpu))
        is_short = -(-example(last.extent) // lanes) < LONG_ROW_BLOCKS * THREADS * copies
        flat = Flat(gpu, lanes, copies, THREADS, merge_rows=is_short, align=align)
        # What the rows share takes registers from other threads, and more rows have less of it each.
        most_rows = min(most_copies, copies_in_flight(space, lanes, gpu, surplus=2))
        stack = None if align else Stack.best(space, most_rows, gpu)
        if stack is None or not (stack.shared_loads or is_short):
            return flat
        rows, dim = stack.rows if stack.shared_loads else min(stack.rows, copies), stack.dim
        return replace(flat, unroll=max(1, copies // rows), stack=rows, stacked_dim=space.looped.index(dim))

    def staged(self, space: KernelSpace, shrink: int) -> Parameters:
        reads, last = StagedReads.of(space), space.looped[-1]
        shortest_row = max(THREADS, TILE_TO_HALO * reads.halos.get(last, 0))
        extents = reads.extents(space.looped, STAGED_ELEMENTS, shortest_row, shrink)
        if columns := self._stencil_columns(space, reads):
            rows = space.looped[-2]
            extents |= {rows: max(1, STENCIL_ROWS // shrink), last: columns}
            return Tiled(self.gpu, 1, 1, THREADS, tuple(extents.values()), 1, by_columns=True)
        points = product(dim.extent for dim in space.looped)
        if (
            not reads.halos
            and shrink == 1
            and spare_threads(points // BROADCAST_POINTS_PER_THREAD, self.gpu) >= 1
        ):
            extents = _repeated_further(extents, reads, THREADS * BROADCAST_POINTS_PER_THREAD)
        extents = trimmed(extents, THREADS * BROADCAST_POINTS_PER_THREAD)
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

    def with_staged_rows(self, space: KernelSpace) -> Function:
        is_staged = RowThreads.of(space, self._row_length(space).planned, self.gpu).staged
        return with_staged_rows(space) if is_staged else space.kernel

    def along_rows(self, space: KernelSpace) -> Parameters:
        length = self._row_length(space)
        shared = RowThreads.of(space, length.planned, self.gpu)
        row_threads = min(shared.threads, self._most_row_threads)
        rows = max(1, THREADS // row_threads)
        if shared.staged:
            rows = min(rows, power_of_two_within(self.gpu.tile_budget // 2 // shared.bytes_staged(space)))
        if isinstance(all_rows := product(dim.extent for dim in space.rows), int):
            rows = min(rows, power_of_two(all_rows))
        persistent, tile_lanes = space.keeps_rows_in_registers or shared.staged, MAX_LANES
        if shared.staged:  # Every pass takes the vectors that each row of each tile is aligned for.
            widest = max(access.itemsize for access in space.heavy("load", "store"))
            tile_lanes = math.gcd(length.planned, self.gpu.vector_bytes // widest)
        rough = Rows(
            self.gpu,
            1,
            1,
            rows,
            row_threads,
            persistent,
            tile_lanes,
            shared.stack,
            length,
            shared.staged,
            shared.adjacent,
        )
        lanes = rough.row_sweep.lanes(space, space.within_row[-1], self.gpu) if space.within_row else 1
        return replace(rough, lanes=lanes, unroll=loop_unroll(space, lanes, self.gpu))

    @property
    def _most_row_threads(self) -> int:
        return self.gpu.row_registers // ROW_WORDS_PER_THREAD

    def _row_length(self, space: KernelSpace) -> RowLength:
        one_pass = self._most_row_threads * ELEMENTS_PER_THREAD
        longest = space.register_capacity if space.revisits_rows else one_pass
        return RowLength.of(space.row_length, self.gpu.warp_size, longest)

    def across_rows(self, space: KernelSpace, shrink: int) -> Parameters:
        column, length = space.column, example(space.row_length)
        # Wider vectors of partial results would meet in the banks, and double the accumulators' registers.
        most_lanes = self.gpu.vector_bytes // max(reduce.itemsize for reduce in space.survey.reductions)
        lanes = min(most_lanes, lanes_along(space, column, self.gpu))
        deepest = min(power_of_two(length // ROWS_PER_COLUMN_THREAD), MOST_COLUMN_THREADS)
        height = 1 if length <= MAX_UNROLLED else deepest
        wanted_width = max(1, max(self.gpu.warp_size, THREADS // height) // shrink)
        width = min(wanted_width, power_of_two(-(-example(column.extent) // lanes)))
        # Long columns that are too few to fill the machine go to narrower, deeper blocks, down to a sector.
        threads_across = example(product(dim.extent for dim in space.rows)) // lanes
        filling = power_of_two_within(threads_across // self.gpu.blocks_to_fill)
        itemsize = next((load.itemsize for load in space.heavy("load")), 4)
        # Shifted loads touch one more sector than they use, so a block keeps two.
        is_shifted = any(constant_part(load.address) % self.gpu.sector_bytes for load in space.heavy("load"))
        run = self.gpu.sector_bytes * (2 if is_shifted else 1)
        narrowest = max(run // (lanes * itemsize), MOST_COLUMN_THREADS // height)
        width = min(width, max(filling, narrowest))
        height = min(height, MOST_COLUMN_THREADS // width)
        return Columns(self.gpu, lanes, loop_unroll(space, lanes, self.gpu), width, height, most_lanes)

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


def _repeated_further(extents: dict[Dim, int], reads: StagedReads, points: int) -> dict[Dim, int]:
    """A tile of about so many points, grown along the last dim that a stage is broadcast over."""
    repeating = [dim for dim in extents if reads.settled.get(dim)]
    return extents | {
        dim: extents[dim] * power_of_two_within(points // filled(extents)) for dim in repeating[-1:]
    }
