"""From a kernel and a CPU to the parameters of its schedule."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from fuser.dialects.algebra import Size, divides, example, product
from fuser.dialects.function import Function
from fuser.dialects.tensor import topological
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.nest import MAX_LANES
from fuser.transforms.analysis.space import MAX_UNROLLED, Dim
from fuser.transforms.machine.cpu import Cpu
from fuser.transforms.schedulers.cpu.alignment import LONG_ROW_VECTORS
from fuser.transforms.schedulers.cpu.lanes import lanes_along
from fuser.transforms.schedulers.cpu.pointwise import BLOCK_ELEMENTS, block_shape
from fuser.transforms.schedulers.cpu.row_values import with_staged_row_values
from fuser.transforms.schedulers.cpu.tiles import LONGEST_ROW_IN_A_LANE, CpuTiles
from fuser.transforms.schedulers.cpu.tiling import Tiling
from fuser.transforms.schedulers.loop_builder import WHOLE, power_of_two, power_of_two_within, tile_of_columns
from fuser.transforms.schedulers.parameters import Parameters, TileScheduler
from fuser.transforms.schedulers.staging import StagedReads
from fuser.transforms.schedulers.transposition import Transposition

STAGED_ELEMENTS = 2048
SHORTEST_STAGED_ROW = 256
MOST_ROWS_TO_A_STAGE = 256
FEWEST_COLUMNS = 64
FEWEST_COLUMN_BLOCKS = 8
"""A reduction down columns is shared out into at least so many, where it has the columns."""
SHORT_ROWS_BYTES = 4096
"""Of a block of short rows: its passes stay in the first cache, and are long enough to hide their latency."""
FEWEST_STAGED_ROWS = 4
SPARE_BLOCKS, MOST_ROWS_OF_UNKNOWN_LENGTH = 64, 4
FEWEST_STRIPS = 4
"""Of a walk down columns. Each writes as well as reads, and long runs matter more than to a reduction."""
STREAMS = 8
"""That a reduction reads at once. Eight were a quarter quicker than one, and a twentieth than four."""
STREAM_GAP_BYTES = 2048
"""Rows that start closer than this are one stream to the processor."""
LIGHT_ARITHMETIC = 12
"""Instructions for each element. A reduction with more does not wait for memory."""
SWEPT_LINES = 8
"""Of each array, for a block that walks along them together. The first cache has as many ways."""
SWEPT_RUN_BYTES = 4096
TRANSPOSED_ROW_BYTES = 256
"""Of a tile, in the result and in the input, while the tile should stay in the first cache."""
STREAMED_TILE_BYTES, MOST_STREAMED_ROWS = 64 << 10, 128
"""Of a tile that comes from memory. Reading under 512 bytes of each input row, or twice as much in all, took
a sixth longer."""


def _rows_fit_lanes(space: KernelSpace) -> bool:
    return isinstance(space.row_length, int) and space.row_length <= LONGEST_ROW_IN_A_LANE


@dataclass(frozen=True)
class CpuHeuristics:
    """`streams` says whether the results bypass the cache: 0, 1, or a size that is one of these."""

    cpu: Cpu
    streams: Size

    longest_unrolled_axis = MAX_UNROLLED - 1
    longest_unrolled_row = LONGEST_ROW_IN_A_LANE

    def runs_across_rows(self, space: KernelSpace) -> bool:
        return bool(space.rows) and (space.reduces_across_rows or _rows_fit_lanes(space))

    def _tiling(
        self,
        space: KernelSpace,
        extents: Mapping[Dim, int],
        lanes: int,
        fastest: Collection[Dim] = (),
        across: bool = False,
    ) -> Tiling:
        # A call that is too small to stream says little about the rows of those that will.
        row = example([*extents][-1].extent) if extents else 0
        align = self.streams != 0 and (not example(self.streams) or row >= LONG_ROW_VECTORS * lanes)
        return Tiling.of(space, extents, lanes, CpuTiles(self.cpu, across=across), align, fastest)

    def pointwise(self, space: KernelSpace, unrolls: bool) -> Parameters:
        if not space.looped:
            return self._tiling(space, {}, lanes=1)
        if space.kernel.sweep:
            return self._swept(space)
        extents, fastest = block_shape(space, self.cpu)
        return self._tiling(space, extents, lanes_along(space, space.looped[-1], self.cpu), fastest)

    def _swept(self, space: KernelSpace) -> Parameters:
        """A block comes back to its points in each iteration, so it takes few: each may be a stream."""
        last = space.looped[-1]
        lanes, accesses = lanes_along(space, last, self.cpu), space.moving(last)
        if all(access.streams_along(last.variable) for access in accesses):
            width = max(lanes, SWEPT_RUN_BYTES // max((access.itemsize for access in accesses), default=1))
        else:
            lanes = width = min(lanes, SWEPT_LINES)
        return self._tiling(space, dict.fromkeys(space.looped, 1) | {last: width}, lanes)

    def staged(self, space: KernelSpace, shrink: int) -> Parameters:
        last = space.looped[-1]
        reads = StagedReads.of(space)
        extents = reads.extents(space.looped, STAGED_ELEMENTS, SHORTEST_STAGED_ROW, shrink)
        if len(space.looped) > 1 and extents[last] >= example(last.extent):
            rows = space.looped[-2]
            if reads.settled.get(rows):  # No stage depends on them, and whole rows are one run of memory.
                to_spare = example(rows.extent) // (SPARE_BLOCKS * self.cpu.blocks_to_fill)
                extents[rows] = max(extents[rows], power_of_two_within(min(to_spare, MOST_ROWS_TO_A_STAGE)))
        return self._tiling(
            space, extents, min(lanes_along(space, last, self.cpu), extents[last] or MAX_LANES)
        )

    def with_staged_rows(self, space: KernelSpace) -> Function:
        """A block's short rows work out together what follows from their reductions."""
        is_plain = bool(space.within_row) and not space.turn and not space.kernel.loops
        if is_plain and self._short_rows_in_a_block(space) >= FEWEST_STAGED_ROWS:
            return with_staged_row_values(space.kernel)
        return space.kernel

    def along_rows(self, space: KernelSpace) -> Parameters:
        """Long rows with later passes go one at a time, so that each stays in the first cache for those."""
        within = space.within_row
        extents = {dim: WHOLE if dim in within else 1 for dim in space.looped}
        if (together := self._rows_read_together(space)) > 1:
            extents[space.rows[-1]] = together
            return Tiling.of(space, extents, 1, CpuTiles(self.cpu, unrolls_rows=True), align=False)
        if (together := self._short_rows_in_a_block(space)) > 1:
            extents[space.rows[-1]] = together
        if within:
            return self._tiling(space, extents, lanes_along(space, within[-1], self.cpu))
        lanes = min(together, lanes_along(space, space.rows[-1], self.cpu)) if together > 1 else 1
        return self._tiling(space, extents, lanes)

    def _short_rows_in_a_block(self, space: KernelSpace) -> int:
        """Each pass waits for the total of the one before. With several rows, those waits overlap."""
        if not space.rows:
            return 1
        fitting = SHORT_ROWS_BYTES // (4 * example(space.row_length))
        rows = example(product(dim.extent for dim in space.rows))
        to_spare = min(rows // self.cpu.blocks_to_fill, example(space.rows[-1].extent))
        if not isinstance(space.row_length, int):  # Later calls may bring rows that are long and few.
            to_spare = min(to_spare // SPARE_BLOCKS, MOST_ROWS_OF_UNKNOWN_LENGTH)
        return power_of_two_within(min(fitting, to_spare))

    def _rows_read_together(self, space: KernelSpace) -> int:
        """Several streams come from memory sooner than one, and the rows share the loads of any weights."""
        if not space.rows or space.within_row or space.revisits_rows:
            return 1
        row = space.rows[-1]
        streams = [load for load in space.heavy("load") if load.step(row.variable) != 0]
        are_apart = all(abs(example(load.step(row.variable) or 0)) >= STREAM_GAP_BYTES for load in streams)
        terms = topological([reduction.looped_over for reduction in space.survey.reductions])
        if not streams or not are_apart or sum(op.cost for op in terms if op.computes) > LIGHT_ARITHMETIC:
            return 1
        for_each_row = max(len(streams), len(space.survey.reductions))
        rows = example(product(dim.extent for dim in space.rows))
        to_spare = min(rows // self.cpu.blocks_to_fill, example(row.extent))
        return power_of_two_within(min(STREAMS // for_each_row, to_spare))

    def across_rows(self, space: KernelSpace, shrink: int) -> Parameters:
        column, run = space.column, self.cpu.column_run
        column_bytes = 4 * example(space.row_length)
        staying_in_cache = self.cpu.tile_budget // column_bytes if space.revisits_rows else run
        if not space.reduces_across_rows:
            staying_in_cache = SHORT_ROWS_BYTES // column_bytes
        other_blocks = example(product(dim.extent for dim in space.rows if dim is not column))
        few_blocks = other_blocks < FEWEST_COLUMN_BLOCKS
        shared_out = example(column.extent) // FEWEST_COLUMN_BLOCKS if few_blocks else run
        if not isinstance(column.extent, int):  # A block pays for all of its tile, however few columns come.
            run = min(run, power_of_two(example(column.extent)))
        wanted = max(
            FEWEST_COLUMNS, min(power_of_two_within(staying_in_cache), power_of_two(shared_out), run)
        )
        columns = max(1, wanted // shrink)
        lanes = min(columns, lanes_along(space, column, self.cpu))
        return self._tiling(space, tile_of_columns(space, columns), lanes, across=True)

    def in_order(self, space: KernelSpace) -> Parameters:
        """A block takes a strip of columns if those are free, or else as many rows as make it worth while."""
        walked, last = space.walked, space.looped[-1]
        extents = {dim: WHOLE if dim in walked else 1 for dim in space.looped}
        if last not in walked:
            shared_out = power_of_two(example(last.extent) // FEWEST_STRIPS)
            extents[last] = min(max(shared_out, self.cpu.walked_columns), self.cpu.column_run)
        if outside := space.looped[: space.looped.index(walked[0])]:
            taken = math.prod(min(n or math.inf, example(dim.extent)) for dim, n in extents.items())
            extents[outside[-1]] = power_of_two_within(BLOCK_ELEMENTS // int(taken))
        return Tiling.of(space, extents, lanes_along(space, last, self.cpu), CpuTiles(self.cpu), align=False)

    def transpose_sides(self, space: KernelSpace, transposition: Transposition) -> tuple[int, int]:
        side = TRANSPOSED_ROW_BYTES // transposition.itemsize
        if not example(self.streams):
            return side, side
        side = min(side, MOST_STREAMED_ROWS)
        if not divides(self.cpu.cache_line, transposition.inner.extent * transposition.itemsize):
            side *= 2  # Aligning such rows adds a line to each row of a tile.
        # Each tile is fetched while the one before is written, so they should be alike.
        length = example(transposition.across.extent)
        longest = STREAMED_TILE_BYTES // (side * transposition.itemsize) // len(transposition.staged)
        count = -(-length // longest)
        return side, -(-length // (count * side)) * side

    def transposed(
        self, space: KernelSpace, transposition: Transposition, sides: Sequence[int]
    ) -> Parameters:
        agreeing = space.without(transposition.staged)
        lanes = min(power_of_two(sides[0]), lanes_along(agreeing, transposition.inner, self.cpu))
        extents, tiles = (
            transposition.extents(space.looped, sides),
            CpuTiles(self.cpu, lanes, transposes=True),
        )
        # Consecutive blocks go on along the same rows of the input.
        return Tiling.of(space, extents, lanes, tiles, bool(example(self.streams)), [transposition.across])

    def tiles_beside(self, threads: int, across: bool) -> TileScheduler:
        return CpuTiles(self.cpu, across=across)
