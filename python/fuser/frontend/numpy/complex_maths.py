"""Elementwise maths on complex numbers, as formulas on their parts. The names are those of NumPy's ufuncs.

Zeros keep their signs, so each side of a branch cut is NumPy's.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fuser.frontend.numpy.complex_arrays import Pair

LARGEST_MULTIPLIED_POWER = 99
"""As in NumPy."""


def multiply(z: Pair, w: Pair) -> Pair:
    (a, b), (c, d) = z, w
    return a * c - b * d, a * d + b * c


def divide(z: Pair, w: Pair) -> Pair:
    """Smith's method: dividing through by the divisor's larger part keeps its square from overflowing."""
    (a, b), (c, d) = z, w
    is_wide = abs(c) >= abs(d)
    larger: Any
    smaller: Any
    larger, smaller = np.where(is_wide, c, d), np.where(is_wide, d, c)
    ratio = smaller / larger
    scale = 1 / (larger + smaller * ratio)
    real = np.where(is_wide, a + b * ratio, a * ratio + b) * scale
    imag = np.where(is_wide, b - a * ratio, b * ratio - a) * scale
    by_zero = (c == 0) & (d == 0)
    return np.where(by_zero, a * np.inf, real), np.where(by_zero, b * np.inf, imag)


def _one(z: Pair) -> Pair:
    return np.ones_like(z[0]), np.zeros_like(z[0])


def _times(growth: Any, factor: Any) -> Any:
    """A product in which a factor of zero wins over one that has overflowed."""
    return np.where(factor == 0, factor * np.copysign(1, growth), growth * factor)


def exp(z: Pair) -> Pair:
    x, y = z
    # exp(x) overflows a little before its products with the cosine and the sine do.
    is_large = x > 80
    growth = np.exp(np.where(is_large, x / 2, x))
    again = np.where(is_large, growth, 1)
    angle = np.where(x == -np.inf, np.where(np.isfinite(y), y, 0), y)
    real, imag = growth * np.cos(angle) * again, growth * np.sin(angle) * again
    return np.where((x == np.inf) & ~np.isfinite(y), x, real), np.where(y == 0, y, imag)


def _scaled(z: Pair) -> tuple[Any, Any, Any]:
    """The parts times a power of four that keeps their magnitude normal, and that power's square root."""
    limits, larger = np.finfo(z[0].dtype), np.maximum(abs(z[0]), abs(z[1]))
    root = np.where(larger < float(limits.tiny) * 4, 2.0**32, np.ones_like(larger))
    root = np.where(larger > float(limits.max) / 4, 0.5, root)
    return z[0] * (root * root), z[1] * (root * root), root


def log(z: Pair) -> Pair:
    x, y, root = _scaled(z)
    length = np.hypot(x, y)
    larger, smaller = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
    # Near the unit circle, rounding the length would lose the digits of its logarithm.
    near_one = np.log1p((larger - 1) * (larger + 1) + smaller * smaller) / 2
    elsewhere = np.log(length) - np.log(root) * 2
    return np.where(abs(length - 1) < 0.25, near_one, elsewhere), np.arctan2(z[1], z[0])


def sqrt(z: Pair) -> Pair:
    x, y, root = _scaled(z)
    larger = np.sqrt((abs(x) + np.hypot(x, y)) / 2) / root
    smaller = np.where(larger == 0, 0, abs(z[1]) / (larger * 2))
    real, imag = np.where(x < 0, smaller, larger), np.copysign(np.where(x < 0, larger, smaller), y)
    return np.where(np.isinf(y), np.inf, real), np.where(np.isinf(y), y, imag)


def power(z: Pair, w: Pair) -> Pair:
    real, imag = exp(multiply(w, log(z)))
    of_zero, to_zero = (z[0] == 0) & (z[1] == 0), (w[0] == 0) & (w[1] == 0)
    vanishing = np.where(w[0] > 0, np.zeros_like(real), np.nan)
    real, imag = np.where(of_zero, vanishing, real), np.where(of_zero, vanishing, imag)
    return np.where(to_zero, 1, real), np.where(to_zero, 0, imag)


def whole_power(z: Pair, count: int) -> Pair:
    if count < 0:
        return divide(_one(z), whole_power(z, -count))
    if count < 2:
        return (z[0].copy(), z[1].copy()) if count else _one(z)
    squares = whole_power(multiply(z, z), count // 2)
    return multiply(z, squares) if count % 2 else squares


def sinh(z: Pair) -> Pair:
    x, y = z
    return np.sinh(x) * np.cos(y), _times(np.cosh(x), np.sin(y))


def cosh(z: Pair) -> Pair:
    x, y = z
    return np.cosh(x) * np.cos(y), _times(np.sinh(x), np.sin(y))


def tanh(z: Pair) -> Pair:
    # Past 20 the result is 1 to any precision, and further on the square would overflow.
    x, y = np.clip(z[0], -20, 20), z[1]
    sine, cosine = np.sinh(x), np.cos(y)
    divisor = sine * sine + cosine * cosine
    return sine * np.cosh(x) / divisor, np.sin(y) * cosine / divisor * np.exp((abs(x) - abs(z[0])) * 2)


def _rotated(function: Callable[[Pair], Pair]) -> Callable[[Pair], Pair]:
    """For an odd function f, f(iz) / i is f with the parts exchanged, before and after."""
    return lambda z: function((z[1], z[0]))[::-1]


def _in_base(base: float) -> Callable[[Pair], Pair]:
    def logarithm(z: Pair) -> Pair:
        real, imag = log(z)
        return real * (1 / math.log(base)), imag * (1 / math.log(base))

    return logarithm


COMPLEX_VALUED: dict[str, Callable[..., Pair]] = {
    **{formula.__name__: formula for formula in (exp, log, sqrt, sinh, cosh, tanh)},
    "add": lambda z, w: (z[0] + w[0], z[1] + w[1]),
    "subtract": lambda z, w: (z[0] - w[0], z[1] - w[1]),
    "multiply": multiply,
    "divide": divide,
    "power": power,
    "negative": lambda z: (-z[0], -z[1]),
    "positive": lambda z: (+z[0], +z[1]),
    "conjugate": lambda z: (+z[0], -z[1]),
    "rint": lambda z: (np.rint(z[0]), np.rint(z[1])),
    "square": lambda z: multiply(z, z),
    "reciprocal": lambda z: divide(_one(z), z),
    "log2": _in_base(2),
    "log10": _in_base(10),
    "sin": _rotated(sinh),
    "cos": lambda z: cosh((-z[1], z[0])),
    "tan": _rotated(tanh),
}
REAL_VALUED: dict[str, Callable[..., Any]] = {
    "absolute": lambda z: np.hypot(*z),
    "equal": lambda z, w: (z[0] == w[0]) & (z[1] == w[1]),
    "not_equal": lambda z, w: (z[0] != w[0]) | (z[1] != w[1]),
    "isnan": lambda z: np.isnan(z[0]) | np.isnan(z[1]),
    "isinf": lambda z: np.isinf(z[0]) | np.isinf(z[1]),
    "isfinite": lambda z: np.isfinite(z[0]) & np.isfinite(z[1]),
}
