"""Starts each row of a result early enough that its vectors fill whole cache lines, as streaming stores need.

In rows of 100 floats and vectors of 16, row 1 begins 4 floats into a line. Its loops then run from position
-4, on an axis that is resized to hold any such head start, and the positions before the row are masked.
"""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.algebra import Size, divides, example, leaves, recombine, slope, substitute
from fuser.dialects.algebra.indices import dense_strides, offset, unwrapper
from fuser.dialects.axis_ops import Axis, Merge, Resize, Split, split
from fuser.dialects.schedule_ops import Loops
from fuser.transforms.analysis.nests import KernelNests, Nest
from fuser.transforms.analysis.scratch import transposes

LONG_ROW_VECTORS = 16
"""Starting a row early costs a masked step, which a shorter row does not earn back."""


def align_stores(nests: KernelNests, streams: Size) -> KernelNests:
    """`streams` says whether results bypass the cache: 0, 1, or a size that is one of these at run time."""
    nest = nests.results[0]
    row = _vectorized_axis(nest.loops)
    if streams == 0 or row is None or nest.lane is None or not nest.serial or _head_start(nest) == 0:
        return nests
    lanes = example(nest.lane.extent)
    if example(nest.serial[-1].extent) >= LONG_ROW_VECTORS:
        rebuilt = nests.with_reference
    elif example(streams) and _is_transposed_tile(nests, row, lanes):
        # Its rows are too short for masked ends, so the borders between tiles move, and tiles get a halo.
        assert isinstance(row, Split)
        row, rebuilt = row.axis, nests.with_blocks
    else:
        return nests

    def started(early: Size) -> KernelNests:
        return rebuilt(_replaced(nest.loops, row, Resize(row, early, lanes - 1 - early)))

    # Resizing changes the loops' extents, and so their variables, of which the head start is a function.
    return started(_head_start(started(0).results[0]))


def _vectorized_axis(loops: Loops) -> Axis | None:
    """The axis that the innermost serial loop and the vector are the two parts of, if they are."""
    last = dict(zip(loops.bindings, loops.axes))
    vector = last.get("vector")
    if isinstance(vector, Split) and split(vector.axis, vector.factor) == (last.get("serial"), vector):
        return vector.axis
    return None


def _is_transposed_tile(nests: KernelNests, row: Axis, lanes: int) -> bool:
    only_transposes = len(nests.results) == 1 and bool(nests.tiles) and all(map(transposes, nests.tiles))
    return only_transposes and isinstance(row, Split) and row.inner and divides(lanes, row.factor)


def _head_start(nest: Nest) -> Size:
    """How far into a vector of the first result each row begins, or 0 if no head start can align it."""
    assert nest.lane is not None
    write, loop = nest.writes[0], nest.serial[-1]
    position = recombine(unwrapper()(offset(write.local, dense_strides(write.value.tensor.shape))))
    if write.result != 0 or slope(position, nest.lane) != 1:
        return 0
    early = substitute(position, {nest.lane: 0, loop: 0}) % nest.lane.extent
    return 0 if loop in leaves(early) else early


def _replaced(loops: Loops, old: Axis, new: Axis) -> Loops:
    def visit(axis: Axis) -> Axis:
        if axis == old:
            return new
        if isinstance(axis, Merge):
            return Merge(visit(axis.outer), visit(axis.inner))
        return replace(axis, axis=visit(axis.axis)) if isinstance(axis, Split) else axis

    return replace(loops, axes=tuple(map(visit, loops.axes)))
