"""Functions that NumPy lacks. Inside `fuser.jit` they fuse like any other; outside it they run on NumPy.

Except in `pad`, bools and integers count as float64, and halves are computed in float32 and rounded once.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, NDArray

from fuser.errors import FuserValueError
from fuser.runtime.dtypes import supported_dtype

__all__ = ["erf", "pad", "rsqrt", "sigmoid", "softmax", "var_mean", "welford"]

_Array: TypeAlias = NDArray[Any]
_Axes: TypeAlias = int | tuple[int, ...] | None
_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def _traceable(eager: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Hands a call with a traced argument to the tracer, as NumPy does for its own functions."""

    @functools.wraps(eager)
    def public(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        for argument in *args, *kwargs.values():
            if hasattr(type(argument), "__fuser_function__"):
                traced: _Result = argument.__fuser_function__(public, args, kwargs)  # type: ignore[attr-defined]
                return traced
        with np.errstate(all="ignore"):
            return eager(*args, **kwargs)

    return public


def _widened(x: ArrayLike) -> tuple[_Array, np.dtype[Any]]:
    """The array in the dtype to compute in, and the dtype of the result."""
    array = np.asarray(x)
    dtype = np.dtype(np.float64) if supported_dtype(array.dtype).kind in "biu" else array.dtype
    return array.astype(np.float32 if dtype.itemsize == 2 else dtype, copy=False), dtype


def _rounded(result: Any, dtype: np.dtype[Any]) -> Any:
    return np.asarray(result, dtype)[()]


@_traceable
def pad(x: ArrayLike, pad_width: Any, constant_values: Any = 0) -> Any:
    """`np.pad` with one constant, where a negative width crops that side."""
    array = np.asarray(x)
    if np.ndim(constant_values):
        raise FuserValueError("pad: constant_values must be one number")
    widths = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    shape, sources, targets = [], [], []
    for axis, (n, (left, right)) in enumerate(zip(array.shape, widths)):
        if n + left + right < 0:
            raise FuserValueError(f"pad: axis {axis} of extent {n} cannot lose {-left - right}")
        kept = max(n + min(left, 0) + min(right, 0), 0)
        shape.append(n + left + right)
        sources.append(slice(max(-left, 0), max(-left, 0) + kept))
        targets.append(slice(max(left, 0), max(left, 0) + kept))
    result = np.full(shape, np.asarray(constant_values).astype(array.dtype))
    result[tuple(targets)] = array[tuple(sources)]
    return result


@_traceable
def rsqrt(x: ArrayLike) -> Any:
    """1 / sqrt(x)."""
    wide, dtype = _widened(x)
    return _rounded(1 / np.sqrt(wide), dtype)


@_traceable
def erf(x: ArrayLike) -> Any:
    """The error function."""
    wide, dtype = _widened(x)
    return _rounded(np.fromiter(map(math.erf, wide.flat), np.float64, wide.size).reshape(wide.shape), dtype)


@_traceable
def sigmoid(x: ArrayLike) -> Any:
    """1 / (1 + exp(-x)), without overflow."""
    wide, dtype = _widened(x)
    small = np.exp(-abs(wide))
    return _rounded(np.where(wide >= 0, 1, small) / (1 + small), dtype)


@_traceable
def softmax(x: ArrayLike, axis: _Axes = -1) -> Any:
    """exp(x) scaled to sum to 1 over `axis`, without overflow."""
    wide, dtype = _widened(x)
    weights = np.exp(wide - wide.max(axis, keepdims=True, initial=-np.inf))
    return _rounded(weights / weights.sum(axis, keepdims=True), dtype)


@_traceable
def welford(x: ArrayLike, axis: _Axes = None, keepdims: bool = False) -> tuple[Any, Any, Any]:
    """The mean, the sum of squared deviations from it, and the int64 count, all of one shape."""
    wide, dtype = _widened(x)
    mean, deviations, count = _moments(wide, axis, keepdims)
    return _rounded(mean, dtype), _rounded(deviations, dtype), np.full(mean.shape, count, np.int64)[()]


@_traceable
def var_mean(x: ArrayLike, axis: _Axes = None, ddof: float = 0, keepdims: bool = False) -> tuple[Any, Any]:
    """The variance and the mean, from one pass over `x`."""
    wide, dtype = _widened(x)
    mean, deviations, count = _moments(wide, axis, keepdims)
    return _rounded(deviations / max(count - ddof, 0), dtype), _rounded(mean, dtype)


def _moments(x: _Array, axis: _Axes, keepdims: bool) -> tuple[_Array, _Array, int]:
    axes = normalize_axis_tuple(tuple(range(x.ndim)) if axis is None else axis, x.ndim)
    count = math.prod(x.shape[number] for number in axes)
    mean = x.sum(axes, np.float64, keepdims=True) / count
    deviations = np.square(x - mean).sum(axes, keepdims=keepdims)
    return mean.reshape(deviations.shape), deviations, count
