"""IEEE arithmetic that NumPy lacks: fused multiply-add, and rounding in a chosen direction.

An exact result is carried as the nearest float64 and its `excess`, the exact result less that float, of which
only the sign matters. Modes have PTX's names: `rn` (nearest), `rz` (to zero), `rm` (down) and `rp` (up).
"""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from fuser.simulator.values import BF16, F32, F64, U32, U64, Array, DType, unsigned

MODES = ("rn", "rz", "rm", "rp")


def narrow(value: Array, dtype: DType, mode: str) -> Array:
    """Rounds a float to `dtype`, once."""
    if dtype == BF16 and value.dtype == F64:
        # ml_dtypes goes by way of float32, which would round twice.
        single = value.astype(F32)
        nearest = _to_odd(single, value - single).astype(BF16)
    else:
        nearest = value.astype(dtype)
    return nearest if mode == "rn" else _direct(nearest, value.astype(F64) - nearest.astype(F64), mode)


def from_integer(value: Array, dtype: DType, mode: str) -> Array:
    if value.itemsize < 8:
        return narrow(value.astype(F64), dtype, mode)
    return _round(
        *_two_sum((value >> 32).astype(F64) * 2.0**32, (value & 0xFFFFFFFF).astype(F64)), dtype, mode
    )


def add(a: Array, b: Array, mode: str) -> Array:
    return _round_sum(a.astype(F64), b.astype(F64), a.dtype, mode)


def multiply(a: Array, b: Array, mode: str) -> Array:
    if a.dtype != F64:
        return narrow(a.astype(F64) * b.astype(F64), a.dtype, mode)
    return _redo_exactly(a * b, _is_regular(a) & _is_regular(b), lambda x, y: x * y, (a, b), mode)


def divide(a: Array, b: Array, mode: str) -> Array:
    if a.dtype != F64:
        # With over twice the digits, an inexact quotient or root never lands on a narrow float or a tie.
        return narrow(a.astype(F64) / b.astype(F64), a.dtype, mode)
    return _redo_exactly(a / b, _is_regular(a) & _is_regular(b), lambda x, y: x / y, (a, b), mode)


def square_root(a: Array, mode: str) -> Array:
    if a.dtype != F64:
        return narrow(np.sqrt(a.astype(F64)), a.dtype, mode)
    root = np.sqrt(a)
    excess = np.zeros_like(root)
    for index in np.flatnonzero(_is_regular(root)):
        excess[index] = _sign(Fraction(a[index]) - Fraction(root[index]) ** 2)
    return _direct(root, excess, mode)


def fused_multiply_add(a: Array, b: Array, c: Array, mode: str) -> Array:
    if a.dtype == F64:
        return _fused_doubles(a, b, c, mode)
    product = a.astype(F64) * b.astype(F64)  # Exact: at most 48 bits.
    if c.dtype != F32 or mode != "rn":
        return _round_sum(product, c.astype(F64), c.dtype, mode)
    total = product + c
    result: Array = total.astype(F32)
    # Rounding twice goes wrong only from a tie, which has this bit pattern unless the result is subnormal.
    doubtful = (total.astype(F64, copy=False).view(U64).astype(U32) << 3 == 1 << 31) | (
        abs(result) <= 2.0**-126
    )
    if doubtful.any():
        product, c = (np.broadcast_to(each, result.shape)[doubtful] for each in (product, c))
        result[doubtful] = _round_sum(product, c.astype(F64), F32, mode)
    return result


def _fused_doubles(a: Array, b: Array, c: Array, mode: str) -> Array:
    """Boldo and Melquiond's emulation where nothing overflows or underflows; fractions elsewhere."""
    product = a * b
    regular = _is_regular(a) & _is_regular(b)
    # A finite product cannot cancel an infinite addend, even if it overflows on its own.
    plain = np.where(regular, c, _round_sum(product, c, F64, mode))
    regular = regular & np.isfinite(c)
    if mode == "rn":
        (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
        product_excess = (a_high * b_high - product + a_high * b_low + a_low * b_high) + a_low * b_low
        total, total_excess = _two_sum(c, product)
        emulated = total + _to_odd(*_two_sum(total_excess, product_excess))
        safe = regular & np.isfinite(emulated) & (abs(product) > 2.0**-900)
        plain, regular = np.where(safe, emulated, plain), regular & ~safe
    return _redo_exactly(plain, regular, lambda x, y, z: x * y + z, (a, b, c), mode)


def _redo_exactly(
    result: Array, chosen: Array, formula: Callable[..., Fraction], operands: tuple[Array, ...], mode: str
) -> Array:
    """Replaces the chosen elements of a float64 `result`, one at a time."""
    if not chosen.any():
        return result
    excess = np.zeros_like(result)
    columns = (np.broadcast_to(each, result.shape)[chosen].tolist() for each in operands)
    for index, *row in zip(np.flatnonzero(chosen), *columns):
        exact = formula(*map(Fraction, row))
        try:
            result[index] = -0.0 if mode == "rm" and not exact else float(exact)
            excess[index] = _sign(exact - Fraction(result[index]))
        except OverflowError:
            result[index], excess[index] = math.inf * _sign(exact), -_sign(exact)
    return _direct(result, excess, mode)


def _sign(value: Fraction) -> int:
    return (value > 0) - (value < 0)


def _is_regular(value: Array) -> Array:
    regular: Array = np.isfinite(value) & (value != 0)
    return regular


def _halves(value: Array) -> tuple[Array, Array]:
    """Veltkamp's split into two parts of 26 bits, whose products are exact."""
    scaled = value * (2.0**27 + 1)
    high = scaled - (scaled - value)
    return high, value - high


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _round_sum(a: Array, b: Array, dtype: DType, mode: str) -> Array:
    if dtype == F64 and mode == "rn":
        total: Array = a + b
        return total
    total, excess = _two_sum(a, b)
    if dtype == F64:
        excess = np.where(np.isinf(total) & np.isfinite(a) & np.isfinite(b), -total, excess)
    if mode == "rm":  # The one mode in which x - x is -0.
        total = np.where(total == 0, -(-a - b), total)
    return _round(total, excess, dtype, mode)


def _round(nearest: Array, excess: Array, dtype: DType, mode: str) -> Array:
    return _direct(nearest, excess, mode) if dtype == F64 else narrow(_to_odd(nearest, excess), dtype, mode)


def _to_odd(nearest: Array, excess: Array) -> Array:
    """Of the two floats around an inexact result, the odd one: it can be narrowed as if it were exact."""
    inexact = abs(excess) > 0
    bits = _direct(nearest, excess, "rz").view(unsigned(nearest.itemsize))
    odd: Array = (bits | inexact).view(nearest.dtype)
    return odd


def _direct(nearest: Array, excess: Array, mode: str) -> Array:
    """Steps to the neighbouring float where `nearest` lies on the wrong side of the exact result."""
    if mode == "rn":
        return nearest
    negative = np.signbit(nearest)
    below, above = excess < 0, excess > 0
    too_large = (negative & above) | (~negative & below)
    bits = nearest.view(unsigned(nearest.itemsize))
    stepped: Array
    if mode == "rz":
        stepped = bits - too_large
    else:
        wrong = below if mode == "rm" else above
        stepped = bits - (wrong & too_large) + (wrong & ~too_large)
    return stepped.view(nearest.dtype)
