"""Starts each row of a result early enough that its vectors fill whole cache lines, as streaming stores need.

In rows of 100 floats and vectors of 16, row 1 begins 4 floats into a line. Its loops then run from position
-4, on an axis that `iterdomain.align` has resized, and the positions before the row are masked.
"""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.algebra import Variable, divides, example, slope, substitute
from fuser.dialects.axis_ops import Align, Axis, Split, split, substituted
from fuser.dialects.schedule_ops import Loops
from fuser.transforms.analysis.frame import Frame
from fuser.transforms.analysis.nest import Nest, position_in_first_result
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.analysis.scratch import transposes

LONG_ROW_VECTORS = 16
"""Starting a row early costs a masked step, which a shorter row does not earn back."""


def with_aligned_rows(nests: KernelNests, loops: Loops) -> Loops:
    nest, row = nests.results[0], _vectorized_axis(loops)
    if row is None or nest.lane is None or not nest.serial or nests.results[1:]:
        return loops
    if not _rows_start_inside_vectors(nests.frame, nest, nest.lane):
        return loops
    lanes = nest.lanes
    if example(nest.serial[-1].extent) < LONG_ROW_VECTORS:
        is_side_of_tile = isinstance(row, Split) and row.inner and divides(lanes, row.factor)
        if not (is_side_of_tile and nests.tiles and all(map(transposes, nests.tiles))):
            return loops
        # Its rows are too short for masked ends, so the borders between tiles move, and tiles get a halo.
        (row,) = row.sources
    return replace(loops, axes=tuple(substituted(axis, row, Align(row, lanes)) for axis in loops.axes))


def _vectorized_axis(loops: Loops) -> Axis | None:
    """The axis that the innermost serial loop and the vector are the two parts of, if they are."""
    last = dict(zip(loops.bindings, loops.axes))
    vector = last.get("vector")
    if isinstance(vector, Split) and split(vector.axis, vector.factor) == (last.get("serial"), vector):
        return vector.axis
    return None


def _rows_start_inside_vectors(frame: Frame, nest: Nest, lane: Variable) -> bool:
    """Whether some rows of the first result do, and by as much in each of their vectors."""
    position, loop = position_in_first_result(frame, nest.points[0].at), nest.serial[-1]
    if slope(position, lane) != 1:
        return False
    return substitute(position, {lane: 0, loop: 0}) % lane.extent != 0
