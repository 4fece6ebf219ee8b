"""Reductions that skip NaN."""

from __future__ import annotations

from typing import Any

import numpy as np

from fuser.errors import FuserTypeError, FuserValueError
from fuser.frontend.builder import Value
from fuser.frontend.checks import checked
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.operands import as_dtype, as_value
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements, refuse_options


def _can_be_nan(x: Any) -> bool:
    """NumPy does not look for NaN in bfloat16."""
    return bool(x.dtype.kind == "f")


def _replaced(x: Any, fill: float) -> Any:
    return np.where(np.isnan(x), fill, x) if _can_be_nan(x) else x


def _counted(name: str, x: Any, dtype: Any, where: Any) -> Any:
    """The elements that a mean or a variance takes."""
    if not _can_be_nan(x):
        return where
    if dtype is not None and as_dtype(name, dtype).kind != "f":
        raise fail(FuserTypeError, f"{name}: the dtype must be floating-point, not {np.dtype(dtype)}")
    return x == x if where is True else (x == x) & where


@implements(np.nansum)
def _nansum(a: Any, *args: Any, **options: Any) -> Any:
    return np.sum(_replaced(as_array(a), 0), *args, **options)


@implements(np.nanprod)
def _nanprod(a: Any, *args: Any, **options: Any) -> Any:
    return np.prod(_replaced(as_array(a), 1), *args, **options)


@implements(np.nanmean)
def _nanmean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
) -> Any:
    x = as_array(a)
    return np.mean(x, axis, dtype, out, keepdims, where=_counted("nanmean", x, dtype, where))


def _spread(function: Any, plain: Any) -> None:
    @implements(function)
    def build(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: Any = False,
        *,
        where: Any = True,
        correction: Any = None,
    ) -> Any:
        refuse_options(function.__name__, out=out)
        x, lost = as_array(a), ddof if correction is None else correction
        counted = _counted(function.__name__, x, dtype, where)
        spread = plain(x, axis, dtype, ddof=lost, keepdims=keepdims, where=counted)
        if not _can_be_nan(x) or (type(lost) is int and lost in (0, 1)):  # Then it is 0 / 0 already.
            return spread
        return as_value(np.where(counted.sum(axis, keepdims=keepdims) > lost, spread, np.nan))


def _extreme(function: Any, plain: Any, loser: float) -> None:
    @implements(function)
    def build(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        refuse_options(function.__name__, out=out)
        x = as_array(a)
        if x.value.kind != "f":
            return plain(x, axis, keepdims=keepdims, initial=initial, where=where)
        is_number = x == x
        best = plain(np.where(is_number, x, x.dtype.type(loser)), axis, None, keepdims, initial, where)
        if initial is not None:
            return best
        return as_value(np.where(is_number.any(axis, keepdims=keepdims), best, x.dtype.type(np.nan)))


def _position(function: Any, plain: Any, loser: float) -> None:
    @implements(function)
    def build(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Value:
        refuse_options(function.__name__, out=out)
        x = as_array(a)
        position = as_value(plain(_replaced(x, loser), axis, keepdims=keepdims))
        if not _can_be_nan(x):
            return position
        has_number = (x == x).any(axis, keepdims=keepdims).value
        return checked(
            position, has_number, FuserValueError, f"{function.__name__}: All-NaN slice encountered"
        )


_spread(np.nanvar, np.var)
_spread(np.nanstd, np.std)
_extreme(np.nanmax, np.max, -np.inf)
_extreme(np.nanmin, np.min, np.inf)
_position(np.nanargmax, np.argmax, -np.inf)
_position(np.nanargmin, np.argmin, np.inf)
