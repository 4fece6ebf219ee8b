"""The loops that fill one block's tile of a staged tensor, a reduction or a transposed result."""

from __future__ import annotations

from collections.abc import Mapping

from fuser.dialects.algebra import Role, example, greatest, variable, variables
from fuser.dialects.algebra.indices import dense_strides, offset
from fuser.dialects.axis_ops import axes_of, merge, split
from fuser.dialects.compute_ops import Reduce
from fuser.dialects.schedule_ops import Loops
from fuser.dialects.tensor import ELEMENT_BYTES, Tensor
from fuser.transforms.analysis.demands import Use, is_tiled
from fuser.transforms.analysis.footprint import Tile
from fuser.transforms.analysis.nests import box_tensor, tile_box
from fuser.transforms.analysis.space import MAX_UNROLLED, Dim, Space
from fuser.transforms.analysis.survey import Access, Survey
from fuser.transforms.schedulers.lanes import lanes_along, power_of_two
from fuser.transforms.schedulers.loop_builder import LoopBuilder, Style
from fuser.transforms.schedulers.reduction import CPU_COLUMNS


def tile_loops(tensor: Tensor, tile: Tile, order: Mapping[Tensor, int], style: Style, across: bool) -> Loops:
    """`across` says that vectors run across the rows of a reduction, rather than along them."""
    box = tile_box(tensor, tile)
    local = tuple(variable(Role.AXIS, extent, axis) for axis, extent in enumerate(box.extents))
    index = tuple(origin + at for origin, at in zip(box.origin, local))
    value = Use(tensor.operands[0] if is_tiled(tensor) else tensor, index, ())
    survey = Survey(order, [value], through_tiles=False)
    reduced = tensor.axes if isinstance(tensor, Reduce) else ()
    along = reduced or [axis for axis, at in enumerate(box.origin) if not variables(at)]
    # Pinning the two kinds of axis keeps them from being merged with each other.
    flat = [offset([local[axis] for axis in along], dense_strides([box.extents[axis] for axis in along]))]
    stores = [] if is_tiled(tensor) else [Access.of(value, "store")]
    space = Space(axes_of(box_tensor(box.extents)), local, stores, survey, flat)
    builder = LoopBuilder(space, style)
    if reduced:
        space.refine()
        space.coalesce()
        within = space.dims_in(space.pinned)
        rows = [dim for dim in space.dims if dim not in within]
        if across and rows:
            _reduce_across_rows(builder, rows, within)
        else:
            _reduce_along_rows(builder, rows, within)
    elif space.dims:
        _fill(builder, tensor, space.dims_in(space.pinned))
    return builder.finish(tensor)


def _fill(builder: LoopBuilder, tensor: Tensor, whole: list[Dim]) -> None:
    space, style = builder.space, builder.style
    last = space.dims[-1]
    streaming = space.streaming_dim(space.dims, "load")
    if style.transposes and is_tiled(tensor) and space.dims[-2:-1] == [streaming] and not space.heavy("tile"):
        _fill_transposed(builder, ELEMENT_BYTES[tensor.dtype])
    elif style.row_capacity is not None and last in whole:
        rows = [dim.axis for dim in space.dims if dim not in whole]
        builder.sweep_rows(rows, [dim.axis for dim in whole], builder.lanes(last))
    else:
        builder.sweep([dim.axis for dim in space.dims], builder.lanes(last))


def _fill_transposed(builder: LoopBuilder, itemsize: int) -> None:
    """Reads vectors along the input's innermost dim, from as many rows as it takes to write vectors."""
    space, style = builder.space, builder.style
    *others, read, written = space.dims
    if style.target.is_gpu:
        lanes, rows = lanes_along(space, read, style.target), style.most_lanes
    else:
        lanes = rows = min(8, style.target.vector_bytes // itemsize)
    builder.serial([dim.axis for dim in others])
    groups, vectors = builder.peel(written.axis, rows, "unroll"), builder.peel(read.axis, lanes, "vector")
    if style.target.is_gpu:
        width = min(power_of_two(example(vectors.extent)), style.target.warp_size)
        vectors = builder.peel(vectors, width, "thread")
        groups = builder.peel(groups, style.threads // width, "thread_y")
    builder.serial([groups, vectors])


def _reduce_along_rows(builder: LoopBuilder, rows: list[Dim], within: list[Dim]) -> None:
    space, style = builder.space, builder.style
    last = space.streaming_dim(within, "load", "tile")
    along = [dim.axis for dim in within if dim is not last] + ([last.axis] if last else [])
    lanes = builder.lanes(last) if last else 1
    if style.target.is_gpu:
        style.row_threads = style.row_threads or style.target.warp_size
        builder.sweep_rows([dim.axis for dim in rows], along, lanes)
    else:
        # Wider vectors share out the cost of a compensated sum, and cover the latency of the other kinds.
        vectors = example(last.extent) // lanes if last and lanes <= 16 else 1
        factor = 4 if vectors >= 64 and style.target.vector_bytes >= 64 else 2 if vectors >= 16 else 1
        builder.serial([dim.axis for dim in rows])
        builder.sweep(along, lanes * factor)


def _reduce_across_rows(builder: LoopBuilder, rows: list[Dim], within: list[Dim]) -> None:
    space, style = builder.space, builder.style
    column = space.streaming_dim(rows, "load", "tile")
    assert column is not None
    for dim in reversed(within):
        dim.unrolled = isinstance(dim.extent, int) and dim.extent * space.copies <= MAX_UNROLLED
    looped = [dim.axis for dim in within if not dim.unrolled]
    builder.serial([dim.axis for dim in rows if dim is not column])
    columns = column.axis
    if not style.target.is_gpu and greatest(column.extent) > 2 * CPU_COLUMNS:
        # Each column has an accumulator, and more than this may pass MAX_ACCUMULATOR_BYTES.
        runs, columns = split(columns, CPU_COLUMNS)
        builder.serial([runs])
    vectors = builder.peel(columns, builder.lanes(column), "vector")
    repeats = builder.repeats
    if style.target.is_gpu:
        width = style.row_threads or style.threads
        builder.serial([builder.peel(vectors, width, "thread")])
        if looped:
            each = builder.peel(merge(looped), style.threads // width, "thread_y")
            builder.serial([builder.peel(each, repeats, "unroll")])
    else:
        # A few rows at a time stream through memory, and are added to accumulators that stay in cache.
        repeats *= 2 if repeats > 1 else 1
        builder.serial([*looped[:-1], *(builder.peel(axis, repeats, "unroll") for axis in looped[-1:])])
        builder.serial([vectors])
