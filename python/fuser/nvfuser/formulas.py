"""Casts and elementwise maths on the builder's values, with PyTorch's answers at the edges.

A complex value is a `Pair` of real ones. Its formulas are those of the NumPy front end, and a few more.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fuser.frontend import elementwise, primitives
from fuser.frontend import special as special  # It adds `erfinv` and `gammaln` to `elementwise`.
from fuser.frontend.broadcasting import broadcast_to, broadcast_together
from fuser.frontend.builder import BOOL, FLOAT8_DTYPES, FLOAT32, FLOAT64, DType, Value
from fuser.frontend.numpy import complex_maths
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.operands import as_value
from fuser.frontend.primitives import bitcast, where
from fuser.nvfuser.dtypes import DataType, Kind

_E8M0, _INT32 = DataType.Float8_e8m0fnu.in_kernels, DataType.Int32.in_kernels


class Pair(NamedTuple):
    real: Value
    imag: Value


def convert(x: Value | Pair, dtype: DataType) -> Value | Pair:
    stored = dtype.in_kernels
    if not isinstance(x, Pair):
        real = _cast(x, stored)
        return Pair(real, broadcast_to(real.like(0), real.shape)) if dtype.kind == Kind.COMPLEX else real
    if dtype.kind == Kind.COMPLEX:
        return Pair(*(_cast(part, stored) for part in x))
    return _with("logical_or", *x) if dtype == DataType.Bool else _cast(x.real, stored)


def _cast(x: Value, dtype: DType) -> Value:
    if x.dtype == dtype:
        return x
    if x.dtype == _E8M0:
        return _cast(_from_exponent(x), dtype)
    if dtype == _E8M0:
        return _to_exponent(_cast(x, FLOAT32))
    if x.dtype not in FLOAT8_DTYPES and dtype not in FLOAT8_DTYPES:
        return primitives.cast(x, dtype)
    from fuser.torch_backend.ops import float8  # Its package loads PyTorch's compiler, which takes seconds.

    return float8.cast(x, dtype)


def _from_exponent(x: Value) -> Value:
    """An e8m0 is the exponent field of a float32, except that 0 is a power of two as well and 255 is NaN."""
    field = primitives.cast(x, _INT32)
    is_at_an_end = _with("logical_or", _with("equal", field, 0), _with("equal", field, 255))
    top_of_fraction = where(is_at_an_end, field.like(1 << 22), field.like(0))
    return bitcast(_with("bitwise_or", _with("left_shift", field, 23), top_of_fraction), FLOAT32)


def _to_exponent(x: Value) -> Value:
    bits = _with("minimum", _with("bitwise_and", bitcast(x, _INT32), 0x7FFF_FFFF), 255 << 23)
    # Halves round up, but for the denormal 2^-127, which is exact.
    half = where(_with("less", bits, 1 << 23), bits.like((1 << 22) - 1), bits.like(1 << 22))
    return primitives.cast(_with("right_shift", _with("add", bits, half), 23), _E8M0)


def _with(name: str, x: Value, *others: Value | float) -> Value:
    return elementwise.apply(name, x, *(y if isinstance(y, Value) else x.like(y) for y in others))


def apply(name: str, *operands: Value | Pair) -> Value | Pair:
    """The names are those of `elementwise`, and of the tables below. The operands have one dtype."""
    pairs = [operand for operand in operands if isinstance(operand, Pair)]
    if not pairs:
        return _REAL[name](*operands) if name in _REAL else _with(name, *operands)  # type: ignore[arg-type]
    result = COMPLEX[name](*((as_array(z.real), as_array(z.imag)) for z in pairs))
    if isinstance(result, tuple):
        return Pair(*broadcast_together(name, [as_value(part) for part in result]))
    return as_value(result)


def _unsigned(x: Value) -> Value:
    return bitcast(x, np.dtype(f"u{x.dtype.itemsize}"))


def _sign(x: Value) -> Value:
    """Unlike NumPy's, it is 0 for NaN."""
    return where(_with("isnan", x), x.like(0), _with("sign", x))


def _gcd(a: Value, b: Value) -> Value:
    dtype = a.dtype
    a, b = (_unsigned(_with("absolute", x)) for x in (a, b))
    # Euclid's algorithm is slowest on Fibonacci numbers, which grow by the golden ratio.
    steps = math.ceil(8 * dtype.itemsize / math.log2((1 + math.sqrt(5)) / 2))
    for _ in range(steps):
        a, b = where(_with("equal", b, 0), a, b), _with("fmod", a, b)  # A remainder by zero is zero.
    return bitcast(a, dtype)


def _ceildiv(a: Value, b: Value) -> Value:
    if a.kind == "f":
        return _with("ceil", _with("divide", a, b))
    is_inexact = _with("not_equal", _with("fmod", a, b), 0)
    return _with("add", _with("floor_divide", a, b), primitives.cast(is_inexact, a.dtype))


def _nextafter(a: Value, b: Value) -> Value:
    bits = _unsigned(a)
    grows = _with("equal", _with("less", a, b), _with("greater", a, 0))
    moved = bitcast(where(grows, _with("add", bits, 1), _with("subtract", bits, 1)), a.dtype)
    moved = where(_with("equal", a, 0), _with("copysign", bitcast(bits.like(1), a.dtype), b), moved)
    has_nan = _with("logical_or", _with("isnan", a), _with("isnan", b))
    return where(has_nan, a.like(math.nan), where(_with("equal", a, b), b, moved))


def _erfcinv(x: Value) -> Value:
    """1 - x loses a small x. So Newton's method on log erfc refines that guess, or an asymptotic one."""
    wide = as_array(primitives.cast(x, FLOAT64))
    tail = np.minimum(wide, 2 - wide)
    log_tail = np.log(tail)
    asymptote = np.sqrt(-log_tail - np.log(-math.pi * log_tail) / 2)
    y: Any = np.where(tail < 1e-10, asymptote, as_array(_with("erfinv", as_value(1 - tail))))
    for _ in range(2):
        log_erfc = np.log(as_array(_with("erfc", as_value(y))))
        step = (log_erfc - log_tail) * np.exp(y * y + log_erfc) * (math.sqrt(math.pi) / 2)
        y = np.where((tail < 0.5) & np.isfinite(step), y + step, y)
    y = np.where(tail == 0, np.inf, np.where(tail < 0, np.nan, y))
    return as_value(np.where(wide > 1, -y, y))


def _power(base: Value, exponent: Value) -> Value:
    if base.kind != "i" or (primitives.constant_number(exponent) or -1) > 0:
        return _with("power", base, exponent)
    # A negative power of an integer truncates to 0, unless the base is 1 or -1.
    is_negative = _with("less", exponent, 0)
    power = _with("power", base, where(is_negative, _with("bitwise_and", exponent, 1), exponent))
    vanishes = _with("logical_and", is_negative, _with("not_equal", _with("absolute", base), 1))
    return where(vanishes, base.like(0), power)


_REAL: dict[str, Callable[..., Value]] = {
    "div": lambda a, b: _with("divide" if a.kind == "f" else "trunc_divide", a, b),
    "frac": lambda x: _with("subtract", x, _with("trunc", x)),
    "relu": lambda x: where(_with("less", x, 0), x.like(0), x),
    "silu": lambda x: _with("multiply", x, _with("sigmoid", x)),
    "isneginf": lambda x: _with("logical_and", _with("isinf", x), _with("less", x, 0)),
    "isposinf": lambda x: _with("logical_and", _with("isinf", x), _with("greater", x, 0)),
    "isreal": lambda x: broadcast_to(x.builder.constant(True, BOOL), x.shape),
    "lgamma": lambda x: where(_with("isinf", x), x.like(math.inf), _with("gammaln", x)),
    "logical_right_shift": lambda a, b: bitcast(_with("right_shift", _unsigned(a), _unsigned(b)), a.dtype),
    **{formula.__name__[1:]: formula for formula in (_sign, _gcd, _ceildiv, _nextafter, _erfcinv, _power)},
}

_Parts = tuple[Any, Any]
_reciprocal, _sqrt, _log, _exp = (
    complex_maths.COMPLEX_VALUED[name] for name in ("reciprocal", "sqrt", "log", "exp")
)
_is_infinite = complex_maths.REAL_VALUED["isinf"]


def _one_plus(z: _Parts, sign: int = 1) -> _Parts:
    return 1 + sign * z[0], sign * z[1]


# The inverse functions are Kahan's ("Branch Cuts for Complex Elementary Functions", 1987).
def _arcsin(z: _Parts) -> _Parts:
    (a, b), (c, d) = _sqrt(_one_plus(z, -1)), _sqrt(_one_plus(z))
    return np.arctan2(z[0], a * c - b * d), np.arcsinh(a * d - b * c)


def _arccos(z: _Parts) -> _Parts:
    (a, b), (c, d) = _sqrt(_one_plus(z, -1)), _sqrt(_one_plus(z))
    angle = np.where(_is_infinite(z), np.arctan2(abs(z[1]), z[0]), 2 * np.arctan2(a, c))
    return angle, np.where(_is_infinite(z), -np.copysign(np.inf, z[1]), np.arcsinh(c * b - d * a))


def _arccosh(z: _Parts) -> _Parts:
    angle, growth = _arccos(z)
    return abs(growth), np.copysign(angle, z[1])


def _log1p(z: _Parts) -> _Parts:
    x, y = z
    real, imag = _log(_one_plus(z))
    return np.where(np.hypot(x, y) < 0.5, np.log1p(x * (2 + x) + y * y) / 2, real), imag


def _expm1(z: _Parts) -> _Parts:
    x, y = z
    real, imag = _exp(z)
    return np.where(abs(x) < 1, np.expm1(x) * np.cos(y) - 2 * np.sin(y / 2) ** 2, real - 1), imag


def _arctanh(z: _Parts) -> _Parts:
    (a, b), (c, d) = _log1p(z), _log1p((-z[0], -z[1]))
    real = np.where(_is_infinite(z), np.copysign(0, z[0]), (a - c) / 2)
    return real, np.where(np.isinf(z[1]), np.copysign(math.pi / 2, z[1]), (b - d) / 2)


def _sigmoid(z: _Parts) -> _Parts:
    return _reciprocal(_one_plus(_exp((-z[0], -z[1]))))


COMPLEX: dict[str, Callable[..., Any]] = {
    **complex_maths.COMPLEX_VALUED,
    **complex_maths.REAL_VALUED,
    **{f.__name__[1:]: f for f in (_arcsin, _arccos, _arccosh, _arctanh, _log1p, _expm1, _sigmoid)},
    "arcsinh": lambda z: _arcsin(z[::-1])[::-1],
    "arctan": lambda z: _arctanh(z[::-1])[::-1],
    "div": complex_maths.divide,
    "exp2": lambda z: _exp((z[0] * math.log(2), z[1] * math.log(2))),
    "rsqrt": lambda z: _reciprocal(_sqrt(z)),
    "silu": lambda z: complex_maths.multiply(z, _sigmoid(z)),
    "isreal": lambda z: z[1] == 0,
    "real": lambda z: z[0],
    "imag": lambda z: z[1],
}
