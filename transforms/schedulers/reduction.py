"""Schedules kernels with reductions: "reduction", or "normalization" if they go over a row again.

Each block takes whole rows, so no partial result ever crosses blocks. `--decompose-reductions` has already
cut rows that were too few into chunks.
"""

from __future__ import annotations

from fuser.dialects.algebra import choose, example, product
from fuser.dialects.requirement import assumption
from fuser.dialects.schedule_ops import Loops
from fuser.transforms.analysis.kernel_space import ROW_THREADS, KernelSpace
from fuser.transforms.analysis.space import MAX_UNROLLED, Dim
from fuser.transforms.machine.target import Target
from fuser.transforms.schedulers.lanes import power_of_two
from fuser.transforms.schedulers.loop_builder import POINTWISE_THREADS, LoopBuilder, Style

CPU_COLUMNS = 4096
"""A run of columns whose accumulators stay in the first-level cache."""
GPU_COLUMN_THREADS = 256
ELEMENTS_PER_THREAD = 16
"""Enough work to pay for a thread's part in the shuffles."""


def schedule_reduction(space: KernelSpace, style: Style, shrink: int) -> Loops:
    builder = LoopBuilder(space, style)
    if runs_across_rows(space, style.target):
        _vectors_across_rows(space, builder, shrink)
    elif style.target.is_gpu:
        _threads_along_rows(space, builder)
    else:
        # Rows go one at a time, so that each is still in the first-level cache for its later passes.
        inner = builder.tile(space.looped, dict.fromkeys(_within_row(space)))
        builder.sweep(inner, builder.lanes(_within_row(space)[-1]) if inner else 1)
    return builder.finish(space.reference)


def runs_across_rows(space: KernelSpace, target: Target) -> bool:
    """Whether each lane should take a row, as rows lie side by side or (on a CPU) are very short."""
    if not space.rows:
        return False
    length = space.row_length
    return space.reduces_across_rows or (
        not target.is_gpu and isinstance(length, int) and length <= MAX_UNROLLED
    )


def _within_row(space: KernelSpace) -> list[Dim]:
    return [dim for dim in space.looped if dim not in space.rows]


def _vectors_across_rows(space: KernelSpace, builder: LoopBuilder, shrink: int) -> None:
    style = builder.style
    column = space.streaming_dim(space.rows, "load")
    assert column is not None
    length = example(space.row_length)
    for dim in reversed(_within_row(space)):
        dim.unrolled = isinstance(dim.extent, int) and dim.extent * space.copies <= MAX_UNROLLED
    if style.target.is_gpu:
        lanes = builder.lanes(column)
        height = 1 if length <= MAX_UNROLLED else min(power_of_two(length // 4), GPU_COLUMN_THREADS)
        width = max(style.target.warp_size, POINTWISE_THREADS // height) // shrink or 1
        width = min(width, power_of_two(-(-example(column.extent) // lanes)))
        style.row_threads = width
        style.threads = max(style.target.warp_size, width * min(height, GPU_COLUMN_THREADS // width))
        columns = width * lanes
    else:
        in_cache = style.target.tile_budget // (4 * length) if space.revisits_rows else CPU_COLUMNS
        others = example(product(dim.extent for dim in space.rows if dim is not column))
        shared_out = example(column.extent) // 8 if others < 8 else CPU_COLUMNS
        columns = max(1, max(64, power_of_two(min(in_cache, shared_out, CPU_COLUMNS))) // shrink)
    dims = [*(dim for dim in space.looped if dim is not column), column]
    inner = builder.tile(dims, {**dict.fromkeys(_within_row(space)), column: columns})
    builder.sweep(inner, min(columns, builder.lanes(column)))


def _length_class(length: int, warp: int) -> tuple[int, int]:
    """The run-time lengths that share a kernel: above the first and up to the second.

    A row's unused slots still cost their arithmetic, so long rows have two classes to each doubling.
    """
    high = max(warp, power_of_two(length))
    if high < 1024:
        return high // 2 if high > warp else 0, high
    middle = high * 3 // 4
    return (middle, high) if length > middle else (high // 2, middle)


def _threads_along_rows(space: KernelSpace, builder: LoopBuilder) -> None:
    style, length, within = builder.style, space.row_length, _within_row(space)
    warp = style.target.warp_size
    low, planned = _length_class(example(length), warp) if not isinstance(length, int) else (0, length)
    longest = space.register_capacity if space.revisits_rows else ROW_THREADS * ELEMENTS_PER_THREAD
    if not isinstance(length, int):
        short_enough = choose("le", length, planned, 1, 0) if planned <= longest else 1
        inside = choose("gt", length, min(low, longest), short_enough, 0)
        style.guards.append(
            assumption(inside, "eq", 1, f"whether a row's length is in the class of {planned}")
        )
    lanes = min(style.most_lanes, 4)
    threads = max(
        power_of_two(planned // ELEMENTS_PER_THREAD + 1) // 2, min(warp, power_of_two(-(-planned // lanes)))
    )
    style.row_threads = min(threads, ROW_THREADS)
    style.row_capacity = planned if space.keeps_rows_in_registers else None
    rows = max(1, POINTWISE_THREADS // style.row_threads) if space.rows else 1
    if space.rows and isinstance(space.rows[-1].extent, int):
        rows = min(rows, power_of_two(space.rows[-1].extent))
    style.threads = max(warp, rows * style.row_threads)
    inner = builder.tile(space.rows, dict.fromkeys(space.rows[-1:], rows))
    lanes = builder.lanes(within[-1]) if within else 1
    builder.sweep_rows(inner, [dim.axis for dim in within], lanes)
