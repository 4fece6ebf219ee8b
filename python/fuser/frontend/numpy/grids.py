"""Coordinates: for sampling a function, and of a position in a flattened array."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fuser.errors import FuserTypeError, FuserValueError, UnsupportedError
from fuser.frontend import movement
from fuser.frontend.broadcasting import broadcast_together
from fuser.frontend.builder import FLOAT64, INT64, Value
from fuser.frontend.checks import checked
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.numbers import python_int
from fuser.frontend.numpy.operands import along, as_dtype, as_size, as_value, promote
from fuser.frontend.numpy.recording import builder, fail
from fuser.frontend.numpy.registry import implements
from fuser.frontend.numpy.traced import TracedArray, view_of
from fuser.frontend.primitives import cast


@implements(np.meshgrid)
def _meshgrid(*xi: Any, copy: Any = True, sparse: Any = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise fail(FuserValueError, f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    grids = [
        movement.expand_dims(along("meshgrid", x, None)[0], [other for other in axes if other != axis])
        for x, axis in zip(xi, axes)
    ]
    grids = grids if sparse else broadcast_together("meshgrid", grids)
    if copy:
        return tuple(map(TracedArray, grids))
    message = "meshgrid: with copy=False, its grids cannot be written to"
    views = [view_of(x, grid).read_only(UnsupportedError, message) for x, grid in zip(xi, grids)]
    return views if sparse else tuple(views)


@implements(np.linspace)
def _linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
    axis: Any = 0,
) -> Any:
    count = as_size("linspace", num)
    builder().require(count, "ge", 0, "linspace: the number of samples is negative, {lhs}")
    intervals: Any = python_int(count - 1 if endpoint else count)
    ends = promote("linspace", [start, stop])
    first, last = (as_array(end if end.kind == "f" else cast(end, FLOAT64)) for end in ends)
    span = last - first
    numbers = as_array(movement.expand_dims(movement.iota(builder(), count), range(1, span.ndim + 1)))
    positions = numbers.astype(span.dtype)
    if intervals > 0:
        step = span / intervals
        # A step may underflow though the span does not.
        samples = np.where((step == 0).any(), positions / intervals * span, positions * step) + first
        samples = np.where(numbers == intervals, last, samples) if endpoint else samples
    else:
        step, samples = np.nan, positions * span + first
    wanted = span.dtype if dtype is None else as_dtype("linspace", dtype)
    samples = np.moveaxis(np.floor(samples) if wanted.kind in "iu" else samples, 0, axis).astype(wanted)
    return (samples, step) if retstep else samples


@implements(np.unravel_index)
def _unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[Value, ...]:
    given = as_value(indices)
    if given.kind not in "biu":
        raise fail(FuserTypeError, f"unravel_index: the indices must be integers, not {given.dtype}")
    if order not in ("C", "F"):
        raise fail(FuserValueError, f"unravel_index: order must be 'C' or 'F', not {order!r}")
    listed = shape if np.iterable(shape) else [shape]
    extents: list[Any] = [python_int(as_size("unravel_index", extent)) for extent in listed]
    flat = as_array(cast(given, INT64))
    is_inside = as_value((flat >= 0) & (flat < math.prod(extents)))
    message = "unravel_index: an index is out of bounds for the shape"
    rest = as_array(checked(flat.value, is_inside, FuserValueError, message))
    direction, coordinates = -1 if order == "C" else 1, []
    for extent in extents[::direction]:
        rest, coordinate = np.divmod(rest, extent)
        coordinates.append(as_value(coordinate))
    return tuple(coordinates[::direction])
