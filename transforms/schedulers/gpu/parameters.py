"""The parameters of each GPU schedule, and the loops that they give."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

from fuser.dialects.algebra import example
from fuser.dialects.axis_ops import Align, merge
from fuser.dialects.schedule_ops import Loops
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.space import Dim
from fuser.transforms.machine.gpu import Gpu
from fuser.transforms.schedulers.gpu.row_length import RowLength
from fuser.transforms.schedulers.gpu.sweeps import RowSweep, sweep, sweep_columns
from fuser.transforms.schedulers.gpu.tiles import GpuTiles
from fuser.transforms.schedulers.gpu.unrolling import MOST_COPIES
from fuser.transforms.schedulers.loop_builder import LoopBuilder, tile_of_columns
from fuser.transforms.schedulers.parameters import Guards, Parameters, TileScheduler


@dataclass(frozen=True)
class _GpuParameters(Parameters):
    gpu: Gpu = field(repr=False)
    lanes: int
    unroll: int


@dataclass(frozen=True)
class Flat(_GpuParameters):
    """Each of a block's `threads` takes `unroll` vectors of `lanes` from one run.

    The run is part of one row, or with `merge_rows`, of all the rows end to end. A thread takes the same
    vectors from each of `stack` neighbouring rows. With `align`, each row starts early, so that the vectors
    of the first result are aligned.
    """

    threads: int
    merge_rows: bool
    stack: int = 1
    align: bool = False
    stacked_dim: int = field(default=-2, repr=False)
    """Which of the looped dims those rows are neighbours along."""

    @property
    def block_size(self) -> int:
        return self.threads

    def reference_loops(self, space: KernelSpace, guards: Guards) -> Loops:
        builder = LoopBuilder(space)
        axes = [dim.axis for dim in space.looped]
        if self.align and axes:
            axes[-1] = Align(axes[-1], self.lanes)
        axes = builder.vectors(axes, self.lanes)
        if len(axes) > 1:
            axes[self.stacked_dim] = builder.peel(axes[self.stacked_dim], self.stack, "unroll")
        if axes:
            *rows, vectors = [merge(axes)] if self.merge_rows else axes
            axes = [*rows, builder.peel(builder.peel(vectors, self.threads, "thread"), self.unroll, "unroll")]
        builder.block(axes)
        return builder.finish(space.reference)

    def tiles(self) -> TileScheduler:
        return GpuTiles(self.gpu, RowSweep(self.threads, self.threads))


@dataclass(frozen=True)
class Tiled(_GpuParameters):
    """Each block takes a tile, and all its threads sweep it.

    `extents` are the tile's for each looped dim, where 0 takes one whole. `tile_lanes` limits the vectors of
    stages that have loops of their own.
    """

    threads: int
    extents: tuple[int, ...]
    tile_lanes: int
    transposes: bool = field(default=False, repr=False)
    by_columns: bool = field(default=False, repr=False)
    """Whether each thread goes down a column of the tile, and of each stage's."""

    @property
    def block_size(self) -> int:
        return self.threads

    def reference_loops(self, space: KernelSpace, guards: Guards) -> Loops:
        builder = LoopBuilder(space)
        inner = builder.tile(dict(zip(space.looped, self.extents)))
        if self.by_columns:
            sweep_columns(builder, inner, self.lanes, self.threads)
        else:
            sweep(builder, inner, self.lanes, self.threads, self.unroll)
        return builder.finish(space.reference)

    def tiles(self) -> TileScheduler:
        return GpuTiles(
            self.gpu,
            RowSweep(self.threads, self.threads),
            self.tile_lanes,
            transposes=self.transposes,
            by_columns=self.by_columns,
        )


@dataclass(frozen=True)
class Columns(_GpuParameters):
    """Reductions whose rows lie side by side: `width` threads take a vector of rows each, `height` deep.

    `tile_lanes` limits the vectors of the reductions themselves.
    """

    width: int
    height: int
    tile_lanes: int

    @property
    def block_size(self) -> int:
        return _in_whole_warps(self.width * self.height, self.gpu)

    def reference_loops(self, space: KernelSpace, guards: Guards) -> Loops:
        builder = LoopBuilder(space)
        inner = builder.tile(tile_of_columns(space, self.width * self.lanes))
        sweep(builder, inner, self.lanes, self.block_size, self.unroll)
        return builder.finish(space.reference)

    def tiles(self) -> TileScheduler:
        return GpuTiles(self.gpu, RowSweep(self.block_size, self.width), self.tile_lanes, across=True)


@dataclass(frozen=True)
class Rows(_GpuParameters):
    """Reductions along memory: each block takes so many whole `rows`, with `row_threads` on each.

    A `persistent` row stays in registers between the passes over it. `tile_lanes` limits their vectors.
    With a `stack`, a block takes that many times the rows, and each thread has so many at once.
    """

    rows: int
    row_threads: int
    persistent: bool
    tile_lanes: int
    stack: int
    length: RowLength = field(repr=False)
    staged: bool = field(default=False, repr=False)
    """Whether the rows come and go through shared memory."""
    adjacent: int = field(default=1, repr=False)

    @property
    def block_size(self) -> int:
        return _in_whole_warps(self.rows * self.row_threads, self.gpu)

    @property
    def row_sweep(self) -> RowSweep:
        unrolled_length = self.length.planned if self.persistent else None
        return RowSweep(
            self.block_size,
            self.row_threads,
            unrolled_length,
            self.stack,
            math.gcd(self.stack, self.adjacent),
        )

    def reference_loops(self, space: KernelSpace, guards: Guards) -> Loops:
        guards += self.length.guards
        builder = LoopBuilder(space)
        inner = builder.tile(_tile_of_rows(space, self.rows * self.stack))
        along = [dim.axis for dim in space.within_row]
        if self.staged:
            sweep(builder, [*inner, *along], self.lanes, self.block_size, MOST_COPIES)
        else:
            self.row_sweep.apply(builder, inner, along, min(self.lanes, self.tile_lanes), self.unroll, guards)
        return builder.finish(space.reference)

    def tiles(self) -> TileScheduler:
        return GpuTiles(self.gpu, self.row_sweep, self.tile_lanes, copies_runs=self.staged)

    def reconsidered(self, schedule: Collection[Loops]) -> Self:
        """Rows stay in registers only if every pass over them uses vectors of one width."""
        widths = {example(loops.extent_of("vector")) for loops in schedule if "thread" in loops.bindings}
        if self.staged or not self.persistent or len(widths) < 2 or min(widths) >= self.tile_lanes:
            return self
        return replace(self, lanes=min(self.lanes, *widths), tile_lanes=min(widths))


def _tile_of_rows(space: KernelSpace, rows: int) -> dict[Dim, int]:
    """Where the last dim has too few, as the heads of a token may be, the dim before it makes them up."""
    extents = dict.fromkeys(space.rows, 1)
    for dim in reversed(space.rows):
        extents[dim] = rows
        rows = max(1, rows // dim.extent) if isinstance(dim.extent, int) else 1
    return extents


def _in_whole_warps(threads: int, gpu: Gpu) -> int:
    return -(-threads // gpu.warp_size) * gpu.warp_size


@dataclass(frozen=True)
class Walked(_GpuParameters):
    """A block walks along `rows` rows in order. Each has `row_threads` of one warp, which take neighbours."""

    rows: int
    row_threads: int

    @property
    def block_size(self) -> int:
        return self.rows * self.row_threads

    def reference_loops(self, space: KernelSpace, guards: Guards) -> Loops:
        builder, dims = LoopBuilder(space), space.looped
        axes = dict(zip(dims, builder.vectors([dim.axis for dim in dims], self.lanes)))
        *outer, along = (axes.pop(dim) for dim in space.walked)
        builder.serial(outer)
        builder.repeat(builder.peel(along, self.row_threads, "thread"), self.unroll)
        rows = merge(list(axes.values())) if axes else None
        builder.block([builder.peel(rows, self.rows, "thread_y")] if rows else [])
        return builder.finish(space.reference)

    def tiles(self) -> TileScheduler:
        return GpuTiles(self.gpu, RowSweep(self.block_size, self.row_threads))
