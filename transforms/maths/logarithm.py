"""The logarithms, and the power function."""

import math

import numpy as np
from mlir import ir

from fuser.transforms.maths import coefficients
from fuser.transforms.maths.exponential import LN2, exp2
from fuser.transforms.maths.lanes import Lanes, fma, polynomial, select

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
    """Works in float64, because y magnifies the error of log2 x. Special values are those of C's `pow`."""
    base, exponent = (value.cast("arith.extf", ir.F64Type.get()) for value in (abs(x), y))
    magnitude = exp2(exponent * log2(base)).cast("arith.truncf", x.element)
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
