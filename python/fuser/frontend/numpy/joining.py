"""Functions that join, split, pad and repeat arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from fuser import ops
from fuser.dialects.algebra import Size, total
from fuser.errors import FuserValueError, UnsupportedError
from fuser.frontend import movement
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import Value
from fuser.frontend.numpy.operands import (
    along,
    as_axis,
    as_dtype,
    as_int,
    as_items,
    as_shape,
    as_size,
    as_value,
    asking_numpy,
    check_cast,
    is_sequence,
    promote,
)
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements
from fuser.frontend.numpy.shapes import at_least
from fuser.frontend.numpy.ufuncs import compute
from fuser.frontend.primitives import cast


@implements(np.concatenate)
def _concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None, casting: str = "same_kind") -> Value:
    if dtype is None:
        pieces = promote("concatenate", list(arrays))
    else:
        dtype, pieces = as_dtype("concatenate", dtype), [as_value(array) for array in arrays]
        for piece in pieces:
            check_cast("concatenate", piece.dtype, dtype, casting)
        pieces = [cast(piece, dtype) for piece in pieces]
    if axis is None:
        return movement.concatenate([movement.reshape(piece, [piece.size]) for piece in pieces], 0)
    if pieces[0].rank == 0:
        raise fail(FuserValueError, "concatenate: zero-dimensional arrays cannot be concatenated")
    number = as_axis("concatenate", axis, pieces[0].rank)
    try:
        return movement.concatenate(pieces, number)
    except FuserValueError:
        shapes = " and ".join(dict.fromkeys(str(piece.example_shape) for piece in pieces))
        message = f"to join along axis {number} the other axes must match, but the shapes are {shapes}"
        raise fail(FuserValueError, f"concatenate: {message}") from None


@implements(np.stack)
def _stack(arrays: Any, axis: Any = 0, *, dtype: Any = None, casting: str = "same_kind") -> Value:
    pieces = [as_value(array) for array in arrays]
    number = as_axis("stack", axis, pieces[0].rank + 1)
    try:
        layers = [movement.expand_dims(piece, [min(number, piece.rank)]) for piece in pieces]
        return _concatenate(layers, number, dtype=dtype, casting=casting)
    except FuserValueError:
        shapes = " and ".join(dict.fromkeys(str(piece.example_shape) for piece in pieces))
        raise fail(FuserValueError, f"stack: the arrays must have one shape, not {shapes}") from None


def _stacker(prepare: Callable[[Any], Value], axis: int) -> Callable[..., Value]:
    def stack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Value:
        pieces = [prepare(array) for array in tup]
        return _concatenate(pieces, min(axis, pieces[0].rank - 1), dtype=dtype, casting=casting)

    return stack


def _as_column(array: Any) -> Value:
    x = at_least(1, array)
    return movement.expand_dims(x, [1]) if x.rank == 1 else x


implements(np.vstack)(_stacker(lambda array: at_least(2, array), 0))
implements(np.hstack)(_stacker(lambda array: at_least(1, array), 1))
implements(np.dstack)(_stacker(lambda array: at_least(3, array), 2))
implements(np.column_stack)(_stacker(_as_column, 1))


@implements(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Value:
    return _concatenate([as_value(arr), as_value(values)], axis)


def _cut(name: str, ary: Any, places: Any, axis: Any) -> list[Value]:
    x = as_value(ary)
    number = as_axis(name, axis, x.rank)
    if is_sequence(places):
        bounds = [None, *(as_size(name, place) for place in places), None]
        return [movement.slice_axis(x, number, start, stop) for start, stop in pairwise(bounds)]
    n, count = x.shape[number], as_int(name, places)
    if count <= 0:
        raise fail(FuserValueError, f"{name}: the number of sections must be positive, not {count}")
    if name == "array_split":
        extents = [(n + count - 1 - section) // count for section in range(count)]
    else:
        message = f"{name}: an extent of {{lhs}} does not divide into {count} equal sections"
        x.builder.require(n, "eq", n // count * count, message)
        extents = [n // count] * count
    return [movement.narrow(x, number, *span) for span in zip(accumulate(extents, initial=0), extents)]


@implements(np.split, gives="view")
def _split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Value]:
    return _cut("split", ary, indices_or_sections, axis)


@implements(np.array_split, gives="view")
def _array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Value]:
    return _cut("array_split", ary, indices_or_sections, axis)


@implements(np.hsplit, gives="view")
def _hsplit(ary: Any, indices_or_sections: Any) -> list[Value]:
    return _cut("hsplit", ary, indices_or_sections, int(as_value(ary).rank > 1))


@implements(np.vsplit, gives="view")
def _vsplit(ary: Any, indices_or_sections: Any) -> list[Value]:
    if as_value(ary).rank < 2:
        raise fail(FuserValueError, "vsplit: needs an array of 2 or more dimensions")
    return _cut("vsplit", ary, indices_or_sections, 0)


@implements(np.dsplit, gives="view")
def _dsplit(ary: Any, indices_or_sections: Any) -> list[Value]:
    return _cut("dsplit", ary, indices_or_sections, 2)


if hasattr(np, "unstack"):  # New in NumPy 2.1.

    @implements(np.unstack)
    def _unstack(x: Any, *, axis: Any = 0) -> tuple[Any, ...]:
        before = (slice(None),) * as_axis("unstack", axis, x.ndim)
        return tuple(x[*before, at] for at in range(x.shape[len(before)]))


def _spread(items: Any, count: int, what: str) -> list[Any]:
    listed = as_items(items)
    if len(listed) not in (1, count):
        raise fail(FuserValueError, f"pad: {what} has {len(listed)} entries where 1 or {count} are needed")
    return listed * count if len(listed) == 1 else listed


def _pairs(spelled: Any, rank: int, what: str) -> list[list[Any]]:
    """A (before, after) for each axis, from any of NumPy's shorter spellings."""
    if isinstance(spelled, dict):
        by_axis = {as_axis("pad", axis, rank): pair for axis, pair in spelled.items()}
        return [_spread(by_axis.get(axis, 0), 2, what) for axis in range(rank)]
    rows = spelled if any(map(is_sequence, as_items(spelled))) else [spelled]
    return [_spread(row, 2, what) for row in _spread(rows, rank, what)]


def _widths(pad_width: Any, rank: int) -> list[tuple[Size, Size]]:
    return [
        (as_size("pad", left), as_size("pad", right)) for left, right in _pairs(pad_width, rank, "pad_width")
    ]


def _fill(x: Value, widths: Sequence[tuple[Size, Size]], constant_values: Any) -> Value:
    def element(fill: Any) -> Value:
        return cast(as_value(fill), x.dtype)

    if not is_sequence(constant_values):
        return movement.pad(x, widths, element(constant_values))
    nowhere = [(0, 0)] * x.rank
    for axis, fills in enumerate(_pairs(constant_values, x.rank, "constant_values")):
        left, right = widths[axis]
        for side, fill in zip([(left, 0), (0, right)], fills):
            x = movement.pad(x, movement.with_axis(nowhere, axis, side), element(fill))
    return x


@implements(np.pad, gives="array")
def _pad(
    array: Any,
    pad_width: Any,
    mode: Any = "constant",
    *,
    constant_values: Any = None,
    reflect_type: str = "even",
) -> Value:
    x = as_value(array)
    widths = _widths(pad_width, x.rank)
    for width in (width for pair in widths for width in pair):
        x.builder.require(width, "ge", 0, "pad: a width is negative, {lhs}; fuser.ops.pad can crop")
    if mode in ("constant", "empty"):
        return _fill(x, widths, 0 if constant_values is None else constant_values)
    if mode not in ("edge", "reflect", "symmetric", "wrap"):
        raise fail(UnsupportedError, f"pad: the mode {mode!r} is not supported")
    if reflect_type != "even":
        raise fail(UnsupportedError, f"pad: reflect_type {reflect_type!r} is not supported")
    if constant_values is not None:
        raise fail(FuserValueError, f"pad: the mode '{mode}' takes no constant_values")
    for axis, (left, right) in enumerate(widths):
        x = movement.extend(x, axis, left, right, mode)
    return x


@implements(ops.pad, gives="array")
def _pad_or_crop(x: Any, pad_width: Any, constant_values: Any = 0) -> Value:
    value = as_value(x)
    if is_sequence(constant_values):
        raise fail(FuserValueError, "pad: constant_values must be one number")
    return _fill(value, _widths(pad_width, value.rank), constant_values)


@implements(np.roll, gives="array")
def _roll(a: Any, shift: Any, axis: Any = None) -> Value:
    x = as_value(a)
    if axis is None:
        return movement.roll(x, None, total(as_size("roll", each) for each in as_items(shift)))
    shifts, axes = as_items(shift), as_items(axis)
    with asking_numpy("roll"):
        (count,) = np.broadcast_shapes(len(shifts), len(axes))
    totals: dict[int, Size] = {}
    for at in range(count):
        number = as_axis("roll", axes[at % len(axes)], x.rank)
        totals[number] = totals.get(number, 0) + as_size("roll", shifts[at % len(shifts)])
    for number, distance in totals.items():
        x = movement.roll(x, number, distance)
    return x


@implements(np.tile, gives="array")
def _tile(A: Any, reps: Any) -> Value:
    return movement.tile(as_value(A), as_shape("tile", reps))


@implements(np.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Value:
    x, number = along("repeat", a, axis)
    counts = as_shape("repeat", repeats)
    if len(counts) == 1:
        return movement.repeat(x, number, counts[0])
    message = "repeat: the axis has extent {lhs}, but there are {rhs} counts"
    x.builder.require(x.shape[number], "eq", len(counts), message)
    positions = np.repeat(np.arange(len(counts)), [x.builder.specialize(count) for count in counts])
    return movement.take(x, {number: as_value(positions)}, number, clamp=True)


@implements(np.diff)
def _diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    x, order = as_value(a), as_int("diff", n)
    if order < 0:
        raise fail(FuserValueError, f"diff: the order must not be negative, but is {order}")
    if order == 0:
        return a
    number = as_axis("diff", axis, x.rank)
    pieces = [as_value(piece) for piece in (prepend, x, append) if piece is not None]
    border = movement.with_axis(x.shape, number, 1)
    x = _concatenate([piece if piece.rank else broadcast_to(piece, border) for piece in pieces], number)
    for _ in range(order):
        later, earlier = movement.slice_axis(x, number, 1, None), movement.slice_axis(x, number, None, -1)
        x = compute(np.not_equal if x.kind == "b" else np.subtract, later, earlier)
    return x
