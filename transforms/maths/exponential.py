"""The exponentials, and the hyperbolic and error functions that are built on them."""

import math

from mlir import ir

from fuser.transforms.maths import coefficients
from fuser.transforms.maths.lanes import Lanes, fma, polynomial, round_product, select, sum_and_error

_LOG2_E = 1 / math.log(2)

# By float width: ln 2 rounded, and what that rounding lost.
LN2 = {32: (0.6931471824645996, -1.9046542121259336e-09), 64: (0.6931471805599453, 2.3190468138462996e-17)}

# An argument past which the function rounds to its limit.
_TANH64_IS_ONE = 20.0
_ERF64_IS_ONE = 6.0
_EXPM1_IS_MINUS_ONE = -40.0
_ERFC32_IS_ZERO = 10.5

# `_scale` applies 2^n as two factors that are both normal, one of which is 2^+-_SPLIT.
_SPLIT = 64


def exp(x: Lanes) -> Lanes:
    lowest, highest = _exponent_range(x)
    x = x.at_least(lowest / _LOG2_E).at_most(highest / _LOG2_E)
    r, exponent = _reduce(x, 2 * x.bias)
    return _scale(x, r, polynomial(r, coefficients.EXP[x.width]), exponent)


def exp_of_sum(high: Lanes, low: Lanes) -> Lanes:
    """exp(high + low), where `low` is a rounding error. A result that a float holds comes out exact."""
    lowest, highest = _exponent_range(high)
    x = high.at_least(lowest / _LOG2_E).at_most(highest / _LOG2_E)
    n, exponent = round_product(x, _LOG2_E, 2 * x.bias)
    r = fma(n, -LN2[x.width][0], x)
    r_low = fma(n, -LN2[x.width][1], select(x.equals(high), low, 0.0))
    # exp(r) = (1 + r) + curve. Only the last addition rounds by as much as half an ulp.
    leading, lost = sum_and_error(x.like(1.0), r)
    curve = r * r * polynomial(r, coefficients.EXPM1[x.width])
    inner, outer = _factors(x, exponent)
    return (leading + (fma(r_low, leading + curve, lost) + curve)) * inner * outer


def exp2(x: Lanes) -> Lanes:
    lowest, highest = _exponent_range(x)
    x = x.at_least(lowest).at_most(highest)
    n, exponent = round_product(x, 1.0, 2 * x.bias)
    r = x - n
    return _scale(x, r, polynomial(r, coefficients.EXP2[x.width]), exponent)


def expm1(x: Lanes) -> Lanes:
    clamped = x.at_least(_EXPM1_IS_MINUS_ONE).at_most(_exponent_range(x)[1] / _LOG2_E)
    return select(_is_tiny(x), x, _scaled_expm1(clamped, -2) * 4.0)


def tanh_float64(x: Lanes) -> Lanes:
    a = abs(x).at_most(_TANH64_IS_ONE)
    e = _scaled_expm1(a + a, 0)
    return (e / (e + 2.0)).flip_sign(x.sign_bit())


def sinh(x: Lanes) -> Lanes:
    # With e = expm1(|x|), 2 sinh |x| = e + e / (e + 1), which does not cancel.
    quarter = _quarter_expm1_of_magnitude(x)
    magnitude = fma(quarter, 2.0, quarter / (quarter + 0.25) * 0.5)
    return select(_is_tiny(x), x, magnitude.flip_sign(x.sign_bit()))


def cosh(x: Lanes) -> Lanes:
    quarter_exp = _quarter_expm1_of_magnitude(x) + 0.25
    return fma(quarter_exp, 2.0, 0.125 / quarter_exp)


def erf_float64(x: Lanes) -> Lanes:
    # -log(1 - erf a) is close to a polynomial, both near 0 and in the tail, so one formula serves all.
    a = abs(x).at_most(_ERF64_IS_ONE)
    log_erfc = fma(-a, polynomial(a, coefficients.ERF[x.width]), -a)
    return _scaled_expm1(log_erfc, 0).apply("math.copysign", x)


def erfc_float32(x: Lanes) -> Lanes:
    """Works in float64, because an error in x^2 is magnified 100 times in the tail."""
    a = abs(x).at_most(_ERFC32_IS_ZERO).cast("arith.extf", ir.F64Type.get())
    t = 2.0 / (a + 2.0)
    tail = (t * exp(fma(-a, a, polynomial(t, coefficients.ERFC[64])))).cast("arith.truncf", x.element)
    return select(x < 0.0, 2.0 - tail, tail)


def _exponent_range(x: Lanes) -> tuple[int, int]:
    """Powers of two that surely round to zero, and that overflow even when halved."""
    return -x.bias - x.fraction_bits - 8, x.bias + 2


def _is_tiny(x: Lanes) -> Lanes:
    """Where x^2 is lost beside x. Scaling such an x down could drop its bits, or the sign of zero."""
    return abs(x) < math.ldexp(1.0, -x.fraction_bits - 2)


def _reduce(x: Lanes, offset: int) -> tuple[Lanes, Lanes]:
    """Splits x into n ln 2 + r. Returns r, and an integer whose low bits hold `n + offset`."""
    n, exponent = round_product(x, _LOG2_E, offset)
    high, low = LN2[x.width]
    return fma(n, -low, fma(n, -high, x)), exponent


def _scale(x: Lanes, r: Lanes, p: Lanes, exponent: Lanes) -> Lanes:
    """2^n (1 + r p), where `exponent` holds n + 2 bias and n has the sign of x.

    Only the last product can overflow or be denormal, so those cases need no branch and round once.
    """
    inner, outer = _factors(x, exponent)
    return fma(inner * r, p, inner) * outer


def _factors(x: Lanes, exponent: Lanes) -> tuple[Lanes, Lanes]:
    outer = select(x.bits() < 0, x.like(2.0**-_SPLIT), 2.0**_SPLIT)
    return ((exponent << x.fraction_bits) - outer.bits()).as_float(), outer


def _scaled_expm1(x: Lanes, shift: int) -> Lanes:
    """2^shift expm1(x), for x such that 2^shift exp(x) is normal."""
    r, exponent = _reduce(x, x.bias + shift)
    reduced = fma(r * r, polynomial(r, coefficients.EXPM1[x.width]), r)
    power = (exponent << x.fraction_bits).as_float()
    return fma(reduced, power, power - 2.0**shift)


def _quarter_expm1_of_magnitude(x: Lanes) -> Lanes:
    """expm1(|x|) / 4, which stays finite up to and beyond where sinh and cosh overflow."""
    return _scaled_expm1(abs(x).at_most((_exponent_range(x)[1] + 0.25) / _LOG2_E), -2)
