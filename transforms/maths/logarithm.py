"""The logarithms, and the power function."""

import math

import numpy as np
from mlir import ir

from fuser.transforms.maths import coefficients
from fuser.transforms.maths.exponential import LN2, exp2, exp_of_sum
from fuser.transforms.maths.lanes import (
    Lanes,
    fma,
    polynomial,
    product_and_error,
    select,
    sum_and_error,
)

# By float width: each constant rounded, and what that rounding lost.
_LOG2_E = {32: (1.4426950216293335, 1.925963033500011e-08), 64: (1.4426950408889634, 2.0355273740931033e-17)}
_LOG10_E = {
    32: (0.4342944920063019, -1.0103049952192578e-08),
    64: (0.4342944819032518, 1.098319650216765e-17),
}
_LOG10_2 = {
    32: (0.3010300099849701, -1.432098883924482e-08),
    64: (0.3010299956639812, -2.8037281277851704e-18),
}

_TWO_THIRDS = 0.6666666666666666, 3.700743415417188e-17
_ATANH_TAIL = [2 / power for power in range(5, 25, 2)]  # For |s| < 0.172 the next term is below 2^-66.


def log(x: Lanes) -> Lanes:
    k, r = _reduce(x)
    return _with_special_values(x, _natural(k, r, k * LN2[x.width][1]))


def log1p(x: Lanes) -> Lanes:
    # 1 + x = u + lost exactly, and log(u + lost) is very nearly log u + lost / u.
    u = x + 1.0
    lost = x - (u - 1.0)
    k, r = _reduce(u)
    result = _natural(k, r, fma(k, LN2[x.width][1], lost / u))
    return select(x.equals(0.0), x, _with_special_values(u, result))


def coarse_log(x: Lanes) -> Lanes:
    """To 16 bits, in float32."""
    k, r = _reduce(x)
    return _with_special_values(x, _coarse_natural(k, r))


def coarse_log1p(x: Lanes) -> Lanes:
    # Where k is 0, r is x but for the rounding of the sum. Elsewhere that rounding is of no account.
    u = x + 1.0
    k, r = _reduce(u)
    result = _coarse_natural(k, select(k.equals(0.0), x, r))
    return select(x.equals(0.0), x, _with_special_values(u, result))


def _coarse_natural(k: Lanes, r: Lanes) -> Lanes:
    return fma(k, LN2[32][0], r * polynomial(r, (1.0, *coefficients.COARSE_LOG1P[32])))


def log2(x: Lanes) -> Lanes:
    k, r = _reduce(x)
    high, low = _LOG2_E[x.width]
    return _with_special_values(x, k + fma(r, high, fma(_curvature(r), high, r * low)))


def log10(x: Lanes) -> Lanes:
    # Carrying the low halves makes the result exact at powers of ten.
    k, r = _reduce(x)
    (e_high, e_low), (two_high, two_low) = _LOG10_E[x.width], _LOG10_2[x.width]
    small = fma(_curvature(r), e_high, fma(k, two_low, r * e_low))
    return _with_special_values(x, fma(k, two_high, fma(r, e_high, small)))


def pow_float32(x: Lanes, y: Lanes) -> Lanes:
    """Works in float64, because y magnifies the error of log2 x."""
    base, exponent = (value.cast("arith.extf", ir.F64Type.get()) for value in (abs(x), y))
    return _signed_power(x, y, exp2(exponent * log2(base)).cast("arith.truncf", x.element))


def pow_float64(x: Lanes, y: Lanes) -> Lanes:
    """y log x may reach 745, so log x is needed to ten more bits than a float has."""
    high, low = _log_in_two_parts(abs(x))
    product, lost = product_and_error(y, _with_special_values(abs(x), high))
    return _signed_power(x, y, exp_of_sum(product, fma(y, low, lost)))


def _log_in_two_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """log(1 + r) = 2 s + 2/3 s^3 + 2/5 s^5 + ... with s = r / (2 + r). Two terms keep their errors."""
    k, r = _reduce(x)
    divisor, divisor_low = sum_and_error(r.like(2.0), r)
    inverse = 1.0 / divisor
    s = r * inverse
    s_low = fma(-s, divisor_low, fma(-s, divisor, r)) * inverse
    square, square_low = product_and_error(s, s)
    cube, cube_low = product_and_error(s, square)
    cubic, cubic_low = product_and_error(cube, _TWO_THIRDS[0])
    cubic_low = fma(fma(s, square_low, cube_low), _TWO_THIRDS[0], fma(cube, _TWO_THIRDS[1], cubic_low))
    # The series has the slope 2 / (1 - s^2).
    small = fma(s_low + s_low, fma(square, square, square) + 1.0, cubic_low)
    series, series_low = sum_and_error(s + s, cubic)
    octaves, octaves_low = product_and_error(k, LN2[64][0])
    total, total_low = sum_and_error(octaves, series)
    small = fma(k, LN2[64][1], octaves_low) + (small + series_low + total_low)
    return sum_and_error(total, fma(cube * square, polynomial(square, _ATANH_TAIL), small))


def _signed_power(x: Lanes, y: Lanes, magnitude: Lanes) -> Lanes:
    """x^y from |x|^y. Special values are those of C's `pow`."""
    is_whole = y.apply("math.floor").equals(y)
    half = y * 0.5
    is_odd = is_whole & half.apply("math.floor").differs(half)
    magnitude = select(y.equals(0.0) | x.equals(1.0) | (x.equals(-1.0) & is_whole), 1.0, magnitude)
    signed = select(is_odd, magnitude.flip_sign(x.sign_bit()), magnitude)
    return select(is_whole, signed, select((x < 0.0) & (x > -math.inf), math.nan, magnitude))


def _reduce(x: Lanes) -> tuple[Lanes, Lanes]:
    """Splits a positive, finite x into 2^k (1 + r), with 1 + r between sqrt(1/2) and sqrt(2)."""
    places = x.fraction_bits
    is_denormal = x < math.ldexp(1.0, 1 - x.bias)
    normal = select(is_denormal, x * 2.0**places, x).bits()
    one = x.bias << places
    root_half = int(np.array(math.sqrt(0.5), f"float{x.width}").view(f"int{x.width}"))
    # The addition carries into the exponent just when the significand reaches sqrt(2).
    carried = normal + (one - root_half)
    r = ((carried & ((1 << places) - 1)) + root_half).as_float() - 1.0
    # An integer placed in the fraction of 2^places converts for free; AVX2 cannot convert 64-bit lanes.
    offset_k = ((carried >> places) | ((x.bias + places) << places)).as_float()
    offset = 2.0**places + x.bias
    return offset_k - select(is_denormal, x.like(offset + places), offset), r


def _curvature(r: Lanes) -> Lanes:
    """log1p(r) - r."""
    return r * r * polynomial(r, coefficients.LOG1P[r.width])


def _natural(k: Lanes, r: Lanes, small: Lanes) -> Lanes:
    """k ln 2 + log1p(r), where `small` makes up for the rounding of ln 2."""
    return fma(k, LN2[r.width][0], r + fma(r * r, polynomial(r, coefficients.LOG1P[r.width]), small))


def _with_special_values(x: Lanes, logarithm: Lanes) -> Lanes:
    not_positive = select(x.equals(0.0), x.like(-math.inf), math.nan)
    return select(x > 0.0, select(x < math.inf, logarithm, x), not_positive)
