"""Schedules kernels with no reduction and no transpose: "pointwise", or "resize" if they resize."""

from __future__ import annotations

from fuser.dialects.algebra import example, leaves, product, variables
from fuser.dialects.axis_ops import merge
from fuser.dialects.schedule_ops import Loops
from fuser.dialects.tensor import ELEMENT_BYTES
from fuser.transforms.analysis.conflicts import BROADCAST_TILE
from fuser.transforms.analysis.frame import is_frame_variable
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.space import Dim
from fuser.transforms.schedulers.lanes import power_of_two
from fuser.transforms.schedulers.loop_builder import LoopBuilder, Style

CPU_BLOCK = 8192
"""Elements: enough to forget a block's index arithmetic, and few enough to share evenly among threads."""
CPU_RUN = 2048
"""Elements: memory takes writes at full speed in runs of this length."""
MOST_STREAMS = 2
"""Reading 4 rows of an input in turn took a tenth longer than reading 2, and 16 a third longer."""
TLB_REACH = 64 << 20
"""Bytes that can be read at random before most reads need a page walk."""
NARROWEST_STRIP = 64
CPU_STAGED_BLOCK = 2048
GPU_STAGED_BLOCK = 1024


def schedule_pointwise(space: KernelSpace, style: Style, shrink: int) -> Loops:
    """`shrink` divides the size of staged tiles, for when they did not fit."""
    builder = LoopBuilder(space, style)
    if not space.looped:
        builder.block([])
    elif space.survey.tiles:
        _tile_for_stages(space, builder, shrink)
    elif style.target.is_gpu:
        _spread_over_threads(space, builder)
    else:
        _stream_rows(space, builder)
    return builder.finish(space.reference)


def _spread_over_threads(space: KernelSpace, builder: LoopBuilder) -> None:
    *outer, last = space.looped
    lanes = builder.lanes(last)
    threads = builder.style.threads
    repeats = max(1, builder.repeats // lanes)
    vectors = builder.peel(last.axis, lanes, "vector")
    # A long row is divided among blocks of its own, which leaves no division in a thread.
    long_rows = example(vectors.extent) >= 8 * threads * repeats
    rows = [dim.axis for dim in outer]
    flat = vectors if long_rows else merge([*rows, vectors])
    blocks = builder.peel(builder.peel(flat, threads, "thread"), repeats, "unroll")
    builder.block([*rows, blocks] if long_rows else [blocks])


def _stream_rows(space: KernelSpace, builder: LoopBuilder) -> None:
    *outer, last = space.looped
    row = example(last.extent) * space.copies
    extents: dict[Dim, int | None] = {last: CPU_BLOCK if row > 2 * CPU_BLOCK or leaves(last.extent) else None}
    fastest: list[Dim] = []
    if outer and (strip := _strip_of_tables(space, last)):
        extents, fastest = {last: strip, outer[-1]: CPU_BLOCK // strip}, outer
    elif outer:
        written, read = outer[-1], _next_in_main_input(space, outer)
        if read is not written and row < CPU_RUN:
            # Short rows in another order: a few at a time make runs of the result, as the input streams by.
            extents |= {written: min(MOST_STREAMS, power_of_two(CPU_RUN // row)), read: CPU_BLOCK // 128}
            outer, fastest = [*(dim for dim in outer if dim not in (read, written)), read, written], [read]
        else:
            extents[written] = max(1, power_of_two(CPU_BLOCK // row + 1) // 2)
            fastest = _revisiting(space, outer, builder.style.target.tile_budget)
    builder.sweep(builder.tile([*outer, last], extents, fastest), builder.lanes(last))


def _strip_of_tables(space: KernelSpace, last: Dim) -> int | None:
    """If a row takes a short piece from each of several large tables, the columns to finish before others.

    That keeps one table's page entries in cache at a time, and made 3 GB of tables 1.4 times as quick.
    """
    tables = {row.tensor for row in space.looked_up_rows(last)}
    side_by_side = any(last.variable in variables(condition) for condition in space.conditions)
    reach = sum(example(table.size) * ELEMENT_BYTES[table.dtype] for table in tables)
    if len(tables) < 3 or not side_by_side or reach < TLB_REACH:
        return None
    strip = max(NARROWEST_STRIP, *(power_of_two(example(table.shape[-1])) for table in tables))
    return strip if strip <= 4 * NARROWEST_STRIP and 2 * strip < example(last.extent) else None


def _next_in_main_input(space: KernelSpace, outer: list[Dim]) -> Dim:
    """The dim along which the heaviest input's rows lie closest."""
    load = next(iter(space.heavy("load")), None)
    steps = {dim: load.step(dim.variable) if load else None for dim in outer}
    return min(outer, key=lambda dim: abs(example(steps[dim] or 0))) if all(steps.values()) else outer[-1]


def _revisiting(space: KernelSpace, outer: list[Dim], cache_bytes: int) -> list[Dim]:
    """The dims over which an input that outgrows the cache is broadcast, to run while its tile stays."""
    for load in (access for access in space.accesses if access.kind == "load"):
        dims = [dim for dim in outer[:-1] if load.step(dim.variable) == 0]
        if dims and load.weight > cache_bytes and load.step(outer[-1].variable) != 0:
            return dims
    return []


def _tile_for_stages(space: KernelSpace, builder: LoopBuilder, shrink: int) -> None:
    """Makes the tile much larger than its halo, and takes whole any dim that a stage needs whole."""
    style, dims = builder.style, space.looped
    extents: dict[Dim, int | None] = {}
    halos: dict[Dim, int] = {}
    repeats: dict[Dim, int] = {}
    for access in (access for access in space.accesses if access.kind == "tile"):
        tile = space.survey.tiles[access.tensor]
        for at, origin, extent in zip(access.index, tile.origin, tile.extents):
            for dim in space.dims_in([at]):
                if not any(map(is_frame_variable, variables(origin))):
                    extents[dim] = None
                elif extent != 1:
                    halos[dim] = max(halos.get(dim, 0), example(extent) - 1)
        repeating = [dim for dim in dims[:-1] if dim not in space.dims_in(access.index)]
        for dim in reversed(repeating):
            shared = example(product(min(repeats[d], example(d.extent)) for d in repeating if d in repeats))
            repeats.setdefault(dim, max(1, BROADCAST_TILE // shared))
    extents = repeats | extents
    if halos and style.target.is_gpu:
        style.most_lanes = 1  # Shifted vectors would fall in the same banks.
    wanted = (GPU_STAGED_BLOCK if style.target.is_gpu else CPU_STAGED_BLOCK) // shrink
    for dim in dims[:-1]:
        if dim in halos and dim not in extents:
            extents[dim] = max(1, power_of_two(8 * halos[dim]) // shrink)
    for dim in reversed(dims):
        taken = example(product(min(n or example(d.extent), example(d.extent)) for d, n in extents.items()))
        least = 8 * halos.get(dim, 0) if dim is not dims[-1] or style.target.is_gpu else 256
        extents.setdefault(
            dim, power_of_two(max(wanted // taken, least // shrink, 128 * (dim is dims[-1]) // shrink))
        )
    lanes = builder.lanes(dims[-1])
    builder.sweep(builder.tile(dims, extents), min(lanes, extents[dims[-1]] or lanes))
