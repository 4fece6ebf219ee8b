"""The loops that fill one block's tile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fuser.dialects.algebra import example, greatest, product
from fuser.dialects.axis_ops import split
from fuser.dialects.schedule_ops import Loops
from fuser.dialects.tensor import ELEMENT_BYTES
from fuser.transforms.analysis.nest import MAX_LANES
from fuser.transforms.analysis.schedule_rules import MAX_ACCUMULATOR_BYTES
from fuser.transforms.analysis.space import MAX_UNROLLED, Dim
from fuser.transforms.machine.cpu import Cpu
from fuser.transforms.schedulers.cpu.lanes import lanes_along
from fuser.transforms.schedulers.loop_builder import LoopBuilder, power_of_two_within, unroll_for_loads
from fuser.transforms.schedulers.parameters import Guards
from fuser.transforms.schedulers.tile_space import TileSpace

LONGEST_ROW_IN_A_LANE = 16
"""Along a shorter row, combining the lanes would cost more than turning the rows to lie across them."""
SQUARE_SIDE = 8
"""Of the squares that are transposed in registers. Larger ones were no quicker."""


def _is_short(dims: Sequence[Dim]) -> bool:
    length = product(dim.extent for dim in dims)
    return isinstance(length, int) and length <= LONGEST_ROW_IN_A_LANE


@dataclass(frozen=True)
class CpuTiles:
    """`across` says that vectors run across the rows of a reduction, rather than along them.

    With `unrolls_rows`, each step along the rows takes a vector from every row of the tile.
    """

    cpu: Cpu
    most_lanes: int = MAX_LANES
    across: bool = False
    transposes: bool = False
    unrolls_rows: bool = False

    def loops(self, tile: TileSpace, guards: Guards) -> Loops | None:
        builder = LoopBuilder(tile)
        if tile.tensor.reduces and self.across and tile.rows:
            self._reduce_across_rows(tile, builder)
        elif tile.tensor.reduces:
            self._reduce_along_rows(tile, builder)
        elif self.transposes and tile.is_read_across:
            self._transpose(tile, builder)
        elif self.across and tile.rows and _is_short(tile.along) and tile.dims[-1] in tile.along:
            tile.unroll_while_few(tile.along, LONGEST_ROW_IN_A_LANE)
            builder.serial(builder.vectors([dim.axis for dim in tile.rows], self._lanes(tile, tile.rows[-1])))
        elif tile.dims:
            lanes = self._lanes(tile, tile.dims[-1])
            if tile.can_follow(lanes):
                return None
            builder.serial(builder.vectors([dim.axis for dim in tile.dims], lanes))
        return builder.finish(tile.tensor)

    def _lanes(self, tile: TileSpace, dim: Dim) -> int:
        return min(self.most_lanes, lanes_along(tile, dim, self.cpu))

    def _transpose(self, tile: TileSpace, builder: LoopBuilder) -> None:
        """Reads vectors along the input's innermost dim, from as many rows as it takes to write vectors."""
        *others, read, written = tile.dims
        itemsize = tile.tensor.itemsize
        rows = lanes = min(SQUARE_SIDE, self.cpu.vector_bytes // itemsize)
        if itemsize < 4:  # Such squares would not fill the registers, so several go side by side.
            rows, lanes = self.cpu.segment_bytes // itemsize, self.cpu.vector_bytes // itemsize
            lanes = max(rows, min(lanes, power_of_two_within(example(read.extent))))
        groups, vectors = builder.peel(written.axis, rows, "unroll"), builder.peel(read.axis, lanes, "vector")
        builder.serial([*(dim.axis for dim in others), groups, vectors])

    def _reduce_along_rows(self, tile: TileSpace, builder: LoopBuilder) -> None:
        along = tile.along_in_memory_order()
        lanes = self._reducing_lanes(tile, along[-1]) if along else 1
        if self.unrolls_rows:
            tile.unroll_while_few(tile.rows)
        looped = [dim.axis for dim in (*tile.rows, *along) if not dim.unrolled]
        builder.serial(builder.vectors(looped, lanes))

    def _reducing_lanes(self, tile: TileSpace, dim: Dim) -> int:
        """Wider vectors share out the cost of a compensated sum, and cover the latency of the other kinds."""
        lanes = self._lanes(tile, dim)
        register_holds_a_line = self.cpu.vector_bytes >= self.cpu.cache_line
        has_registers_to_spare = register_holds_a_line or 4 * lanes <= MAX_LANES
        vectors = example(dim.extent) // lanes if has_registers_to_spare else 1
        widening = 4 if vectors >= 64 and register_holds_a_line else 2 if vectors >= 16 else 1
        return min(self.most_lanes, lanes * widening)

    def _reduce_across_rows(self, tile: TileSpace, builder: LoopBuilder) -> None:
        """A few rows at a time stream through memory, and are added to accumulators that stay in cache."""
        column = tile.column()
        is_turned = not any(access.streams_along(column.variable) for access in tile.moving(column))
        tile.unroll_while_few(tile.along, LONGEST_ROW_IN_A_LANE if is_turned else MAX_UNROLLED)
        looped = [dim.axis for dim in tile.along if not dim.unrolled]
        builder.serial([dim.axis for dim in tile.rows if dim is not column])
        columns = column.axis
        widest_item = max(ELEMENT_BYTES.values())
        if greatest(column.extent) * widest_item > MAX_ACCUMULATOR_BYTES:
            runs, columns = split(columns, self.cpu.column_run)
            builder.serial([runs])
        vectors = builder.peel(columns, self._lanes(tile, column), "vector")
        overlapping = unroll_for_loads(tile)
        rows_at_once = 2 * overlapping if overlapping > 1 else 1
        builder.serial([*looped[:-1], *(builder.peel(axis, rows_at_once, "unroll") for axis in looped[-1:])])
        builder.serial([vectors])
