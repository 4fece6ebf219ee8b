"""Elementwise functions that are not ufuncs."""

from __future__ import annotations

from typing import Any

import numpy as np

from fuser import ops
from fuser.errors import FuserValueError, UnsupportedError
from fuser.frontend import elementwise, primitives
from fuser.frontend.builder import BOOL, FLOAT64, Value
from fuser.frontend.numpy.numbers import TracedFloat
from fuser.frontend.numpy.operands import (
    as_dtype,
    as_int,
    as_operand,
    as_value,
    asking_numpy,
    check_cast,
    convert,
    is_weak,
    promote,
    stand_in,
)
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements
from fuser.frontend.numpy.traced import Traced, TracedArray, TracedScalar, call, gives_itself, view_of
from fuser.frontend.numpy.ufuncs import compute
from fuser.frontend.primitives import bitcast, cast


@implements(np.astype, gives="array")
def _astype(x: Any, dtype: Any, order: str = "K", casting: str = "unsafe", *, copy: bool = True) -> Any:
    value, dtype = as_value(x), as_dtype("astype", dtype)
    check_cast("astype", value.dtype, dtype, casting)
    if isinstance(x, np.generic):
        return TracedScalar(cast(value, dtype))
    if not copy and value.dtype == dtype:
        return x if order == "K" else view_of(x, value, may_be_copy=True)
    return cast(value, dtype)


@implements(np.ndarray.view, gives="view")
def _view(a: Any, dtype: Any = None) -> Value:
    x = as_value(a)
    dtype = x.dtype if dtype is None else as_dtype("view", dtype)
    if dtype != x.dtype and (dtype.itemsize != x.dtype.itemsize or dtype == BOOL):
        raise fail(UnsupportedError, f"view: {x.dtype} cannot be seen as {dtype}; the widths must be equal")
    return cast(x, dtype) if x.dtype == BOOL else bitcast(x, dtype)


@implements(np.result_type)
def _result_type(*operands: Any) -> Any:
    return np.result_type(*(stand_in(as_operand(x)) if isinstance(x, Traced) else x for x in operands))


@implements(np.where, gives="array")
def _where(condition: Any, *choices: Any) -> Value:
    if not choices:
        raise fail(UnsupportedError, "where: with one argument, the result's shape would depend on the data")
    if len(choices) != 2:
        raise fail(FuserValueError, "where: either both or neither of x and y should be given")
    operands = [as_operand(choice) for choice in choices]
    dtype = np.result_type(*map(stand_in, operands))
    with asking_numpy("where"):
        # A Python int that does not fit is refused since NumPy 2.5, and wraps before it.
        np.where(True, *(x if type(x) is int else stand_in(x) for x in operands))
    values = [convert("where", as_value(x) if dtype.kind in "iu" else x, dtype) for x in operands]
    return primitives.where(cast(as_value(condition), BOOL), *values)


@implements(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Value:
    x = as_value(a)
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if x.kind in "iu":
        # A Python int beyond the dtype's range is no limit.
        low = None if low.__class__ is int and low <= np.iinfo(x.dtype).min else low
        high = None if high.__class__ is int and high >= np.iinfo(x.dtype).max else high
    limits = [None if limit is None else as_operand(limit) for limit in (low, high)]
    with asking_numpy("clip"):
        dtype = np.clip(stand_in(x), *(None if limit is None else stand_in(limit) for limit in limits)).dtype
    x = cast(x, dtype)
    for name, limit in zip(("maximum", "minimum"), limits):
        if limit is not None:
            x = elementwise.apply(name, convert("clip", limit, dtype), x)
    return x


@implements(np.round, np.around)
def _round(a: Any, decimals: Any = 0) -> Any:
    x, digits = as_value(a), as_int("round", decimals)
    if x.kind in "iu" and digits >= 0:
        return a if gives_itself(np.round, x.dtype) else x
    if digits == 0:
        return compute(np.rint, x)
    there, back = (np.multiply, np.divide) if digits > 0 else (np.divide, np.multiply)
    scale = 10.0 ** abs(digits)
    scaled = compute(there, x, scale)
    if x.kind == "f":  # Before ml_dtypes 0.7, a bfloat16 times a float is a float32.
        scaled = cast(scaled, x.dtype)
    return cast(compute(back, compute(np.rint, scaled), scale), x.dtype)


@implements(np.nan_to_num)
def _nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Value:
    if not copy:
        raise fail(UnsupportedError, "nan_to_num: the option copy=False is not supported")
    original = result = as_value(x)
    if original.dtype.kind != "f":  # NumPy leaves bfloat16 alone too.
        return result
    largest = float(np.finfo(original.dtype).max)
    for found, replacement in (
        (compute(np.isnan, original), nan),
        (compute(np.equal, original, np.inf), largest if posinf is None else posinf),
        (compute(np.equal, original, -np.inf), -largest if neginf is None else neginf),
    ):
        result = primitives.where(found, convert("nan_to_num", replacement, original.dtype), result)
    return result


@implements(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    x: Any = a if is_weak(a) else TracedArray(as_value(a))
    y: Any = b * 1.0 if is_weak(b) else TracedArray(promote("isclose", [b, 1.0])[0])
    close = (abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y) | (x == y)
    return close | (np.isnan(x) & np.isnan(y)) if equal_nan else close


@implements(np.allclose)
def _allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    """NumPy gives a Python bool."""
    return TracedFloat(as_value(np.all(call(np.isclose, (a, b, rtol, atol, equal_nan), {}))))


@implements(np.array_equal)
def _array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    x, y = as_array(a1), as_array(a2)
    if x.shape != y.shape:
        return False
    equal = (x == y) | ((x != x) & (y != y)) if equal_nan else x == y
    return TracedFloat(as_value(np.all(equal)))


@implements(np.isposinf)
def _isposinf(x: Any) -> Value:
    return compute(np.equal, x, np.inf)


@implements(np.isneginf)
def _isneginf(x: Any) -> Value:
    return compute(np.equal, x, -np.inf)


@implements(np.sinc)
def _sinc(x: Any) -> Value:
    angle = np.pi * as_array(x)
    # The sine of a small enough angle is the angle itself.
    nonzero = np.where(angle == 0, np.finfo(angle.dtype).eps, angle)
    return as_value(np.sin(nonzero) / nonzero)


@implements(np.angle)
def _angle(z: Any, deg: Any = False) -> Value:
    angle = compute(np.arctan2, 0, as_value(z))
    return compute(np.multiply, angle, 180 / np.pi) if deg else angle


implements(np.iscomplexobj)(lambda x: False)
implements(np.isrealobj)(lambda x: True)


def as_array(operand: Any) -> Any:
    """The operand as a traced array, for a function that is written with NumPy's own operators."""
    return TracedArray(as_value(operand))


def as_floats(operand: Any) -> Value:
    """The operand, with bools and integers as float64."""
    x = as_value(operand)
    return x if x.kind == "f" else cast(x, FLOAT64)


for _function in (ops.rsqrt, ops.erf, ops.sigmoid):
    implements(_function)(lambda x, *, name=_function.__name__: elementwise.apply(name, as_floats(x)))
