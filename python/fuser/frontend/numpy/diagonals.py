"""Functions that read, make and fill diagonals."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any

import numpy as np

from fuser.dialects.algebra import Size, maximum
from fuser.errors import FuserValueError, UnsupportedError
from fuser.frontend import elementwise, movement
from fuser.frontend.builder import Value
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.operands import along, as_axes, as_size, as_value, convert
from fuser.frontend.numpy.recording import builder, fail
from fuser.frontend.numpy.registry import implements, refuse_options
from fuser.frontend.numpy.traced import TracedArray
from fuser.frontend.primitives import compare, where


def _diagonal_of(name: str, a: Any, offset: Any, axes: tuple[Any, Any]) -> Value:
    x = as_value(a)
    if x.rank < 2:
        raise fail(FuserValueError, f"{name}: needs an array of at least two dimensions, not {x.rank}")
    first, second = as_axes(name, axes, x.rank)
    return movement.diagonal(x, first, second, as_size(name, offset))


@implements(np.diagonal, gives="read-only view")
def _diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Value:
    return _diagonal_of("diagonal", a, offset, (axis1, axis2))


@implements(np.trace)
def _trace(
    a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None, out: Any = None
) -> Any:
    refuse_options("trace", out=out)
    return as_array(_diagonal_of("trace", a, offset, (axis1, axis2))).sum(-1, dtype)


implements(np.linalg.diagonal, gives="read-only view")(lambda x, *, offset=0: _diagonal(x, offset, -2, -1))
implements(np.linalg.trace)(lambda x, *, offset=0, dtype=None: _trace(x, offset, -2, -1, dtype))


@implements(np.diag, gives="read-only view")
def _diag(v: Any, k: Any = 0) -> Any:
    x = as_value(v)
    if x.rank not in (1, 2):
        raise fail(FuserValueError, f"diag: needs a vector or a matrix, not an array of rank {x.rank}")
    return _diagonal(x, k) if x.rank == 2 else TracedArray(_diagflat(x, k))


@implements(np.diagflat)
def _diagflat(v: Any, k: Any = 0) -> Value:
    x, offset = along("diagflat", v, None)[0], as_size("diagflat", k)
    by_column = movement.pad(x, [(maximum(offset, 0), maximum(-offset, 0))], x.like(0))
    side = by_column.shape[0]
    shifted_rows = elementwise.add(_places((side, side), 0), x.builder.size_value(offset))
    return where(compare("eq", shifted_rows, _places((side, side), 1)), by_column, x.like(0))


def _places(shape: tuple[Size, ...], axis: int) -> Value:
    """Each element's position on one axis."""
    return movement.expand_dims(movement.iota(builder(), shape[axis]), range(1, len(shape) - axis))


@implements(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any, wrap: Any = False) -> None:
    if not isinstance(a, TracedArray):
        raise fail(UnsupportedError, "fill_diagonal: a traced value cannot be written into a plain array")
    x = a.value
    if x.rank < 2:
        raise fail(FuserValueError, f"fill_diagonal: needs an array of at least two dimensions, not {x.rank}")
    for extent in x.shape[1:] if x.rank > 2 else ():
        message = "fill_diagonal: all axes must have one length, but {lhs} is not {rhs}"
        x.builder.require(extent, "eq", x.shape[0], message)
    fills = convert("fill_diagonal", val, x.dtype)
    if x.builder.decide(fills.size * x.size, "eq", 0):
        return
    row, *columns = (_places(x.shape, axis) for axis in range(x.rank))
    turn = row
    if wrap and x.rank == 2:
        # In a tall matrix the diagonal starts again, after a row that it skips.
        period = x.builder.size_value(x.shape[1] + 1)
        turn = elementwise.subtract(row, elementwise.apply("floor_divide", row, period))
        row = elementwise.apply("remainder", row, period)
    chosen = reduce(partial(elementwise.apply, "logical_and"), (compare("eq", row, at) for at in columns))
    a[...] = as_array(where(chosen, movement.take_wrapped(movement.reshape(fills, [fills.size]), turn), x))
