"""The cheaper float32 routines, for ops that have a `Shortcut`.

Each keeps the bound that its `Shortcut` states, unless the result is denormal.
Zeros, infinities and NaN come out as they do from the exact routines.
"""

import math
from collections.abc import Sequence
from functools import partial

from fuser.dialects.compute_ops import Shortcut
from fuser.transforms.maths import coefficients, logarithm, nvvm, saturating
from fuser.transforms.maths.exponential import LN2
from fuser.transforms.maths.lanes import Formula, Lanes, fma, horner, round_product, select

_LOG2_E = 1 / math.log(2)
_LEAST_NORMAL = 2.0**-126

# exp has rounded to zero, or overflowed, by these arguments.
_EXP_RANGE = -105.0, 89.0
# A power of two is kept normal by this many doublings, which the polynomial beside it undoes.
_RAISED = 32
_LAMBERT = (34459425, 4729725, 135135, 990, 1), (34459425, 16216200, 945945, 13860, 45)
_LAMBERT_IS_ONE = 6.28
_POLYNOMIAL, _HARDWARE = saturating.PolynomialTails(), saturating.HardwareTails()
# Below these magnitudes, a short Taylor series replaces a difference that would cancel.
_SERIES_UP_TO = {"tanh": 2.0**-4, "expm1": 2.0**-4, "log1p": 2.0**-5}


def _exp(x: Lanes) -> Lanes:
    """The square of exp(x / 2), which is always normal. So only the last product overflows or underflows."""
    x = x.at_least(_EXP_RANGE[0]).at_most(_EXP_RANGE[1])
    n, exponent = round_product(x, _LOG2_E / 2, x.bias)
    fraction = horner(fma(x, _LOG2_E / 2, -n), (1.0, *coefficients.COARSE_EXP2[32]))
    root = fraction * (exponent << x.fraction_bits).as_float()
    return root * root


def _exp_beside_one(x: Lanes) -> Lanes:
    """Never below 2^-116, which is lost beside 1. The power is halved, so only the product overflows."""
    x = x.at_least(-80.0).at_most(_EXP_RANGE[1])
    n, exponent = round_product(x, _LOG2_E, x.bias - 1)
    doubled = horner(fma(x, _LOG2_E, -n), [2 * term for term in (1.0, *coefficients.SHORT_EXP2[32])])
    return doubled * (exponent << x.fraction_bits).as_float()


def _exp_of_negative(x: Lanes) -> Lanes:
    x, n, power = _split_negative(x)
    high, low = LN2[32]
    return _lowered_polynomial(fma(n, -low, fma(n, -high, x)), coefficients.EXP[32]) * power


def _exp_in_sum(x: Lanes) -> Lanes:
    """The rounding of ln 2 only shows in terms that are too small to count."""
    x, n, power = _split_negative(x)
    return _lowered_polynomial(fma(n, -LN2[32][0], x), coefficients.EXP[32]) * power


def _close_exp_of_negative(x: Lanes) -> Lanes:
    x, n, power = _split_negative(x)
    return _lowered_polynomial(fma(x, _LOG2_E, -n), coefficients.COARSE_EXP2[32]) * power


def _split_negative(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """x clamped, the whole number n nearest to x / ln 2, and 2^(n + _RAISED), which is normal."""
    x = x.at_least(_EXP_RANGE[0])
    n, exponent = round_product(x, _LOG2_E, x.bias + _RAISED)
    return x, n, (exponent << x.fraction_bits).as_float()


def _lowered_polynomial(r: Lanes, terms: Sequence[float]) -> Lanes:
    """2^-_RAISED (1 + r P(r))."""
    return horner(r, [math.ldexp(term, -_RAISED) for term in (1.0, *terms)])


def _hardware_exp_in_sum(x: Lanes) -> Lanes:
    """2^t (1 + x - t ln 2), where the second factor makes up for the rounding of t.

    t is a little low, so that the correction is never negative. Saturating it then only turns the NaN that
    -inf gives into 0.
    """
    t = x * (_LOG2_E * (1 + 2.0**-22))
    power = nvvm.exp2_flushed(t)
    return fma(power, nvvm.saturated_fma(t, t.like(-LN2[32][0]), x), power)


def _tanh(x: Lanes) -> Lanes:
    """Lambert's continued fraction x / (1 + x^2 / (3 + x^2 / (5 + ...))), cut off at 17."""
    x = x.at_least(-_LAMBERT_IS_ONE).at_most(_LAMBERT_IS_ONE)
    above, below = (horner(x * x, [term / terms[0] for term in terms]) for terms in _LAMBERT)
    return x * above / below


def _hardware_tanh(x: Lanes) -> Lanes:
    square = x * x
    return select(square < _SERIES_UP_TO["tanh"] ** 2, x * fma(square, -1 / 3, 1.0), _HARDWARE.tanh(x))


def _hardware_expm1(x: Lanes) -> Lanes:
    series = x * horner(x, (1.0, 1 / 2, 1 / 6, 1 / 24))
    return select(abs(x) < _SERIES_UP_TO["expm1"], series, nvvm.exp2_flushed(x * _LOG2_E) - 1.0)


def _hardware_log(x: Lanes, less_one: Lanes) -> Lanes:
    series = less_one * horner(less_one, (1.0, -1 / 2, 1 / 3))
    return select(abs(less_one) < _SERIES_UP_TO["log1p"], series, nvvm.log2(x) * math.log(2))


def _by_repeated_divisor(divide: Formula, a: Lanes, b: Lanes) -> Lanes:
    """All but two products depend on b alone, and leave the loop. A denormal's reciprocal would overflow."""
    scale = select(abs(b) < _LEAST_NORMAL, b.like(2.0**64), 1.0)
    return a * divide(b.like(1.0), b * scale) * scale


def _by_positive_divisor(a: Lanes, b: Lanes) -> Lanes:
    """The reciprocal of a large b would be denormal, which the hardware needs help with. Its root is not."""
    root = nvvm.reciprocal_sqrt_flushed(b)
    return a * root * root


ON_A_CPU: dict[tuple[str, Shortcut], Formula] = {
    ("math.exp", Shortcut.CLOSE): _exp,
    ("math.exp", Shortcut.PLUS_ONE): _exp_beside_one,
    ("math.exp", Shortcut.NOT_POSITIVE): _exp_of_negative,
    ("math.exp", Shortcut.CLOSE_NOT_POSITIVE): _close_exp_of_negative,
    ("math.exp", Shortcut.SUMMED_WITH_ONE): _exp_in_sum,
    ("math.log", Shortcut.CLOSE): logarithm.coarse_log,
    ("math.log1p", Shortcut.CLOSE): logarithm.coarse_log1p,
    ("math.tanh", Shortcut.CLOSE): _tanh,
    ("math.tanh", Shortcut.PLUS_ONE): _POLYNOMIAL.tanh,
    ("math.erf", Shortcut.PLUS_ONE): partial(saturating.erf_tail, _POLYNOMIAL),
    ("arith.divf", Shortcut.REPEATED_DIVISOR): partial(_by_repeated_divisor, Lanes.__truediv__),
}
"""Approximate instructions differ between processors, so these use none. What is missing stays exact."""

ON_A_GPU: dict[tuple[str, Shortcut], Formula] = {
    ("math.exp", Shortcut.CLOSE): lambda x: nvvm.exp2(x * _LOG2_E),
    ("math.exp", Shortcut.PLUS_ONE): lambda x: nvvm.exp2_flushed(x * _LOG2_E),
    ("math.exp", Shortcut.CLOSE_NOT_POSITIVE): lambda x: nvvm.exp2(x * _LOG2_E),
    ("math.exp", Shortcut.SUMMED_WITH_ONE): _hardware_exp_in_sum,
    ("math.expm1", Shortcut.CLOSE): _hardware_expm1,
    ("math.log", Shortcut.CLOSE): lambda x: _hardware_log(x, x - 1.0),
    ("math.log1p", Shortcut.CLOSE): lambda x: _hardware_log(x + 1.0, x),
    ("math.tanh", Shortcut.CLOSE): _hardware_tanh,
    ("math.tanh", Shortcut.PLUS_ONE): _HARDWARE.tanh,
    ("math.erf", Shortcut.PLUS_ONE): partial(saturating.erf_tail, _HARDWARE),
    ("math.rsqrt", Shortcut.CLOSE): nvvm.reciprocal_sqrt,
    ("arith.divf", Shortcut.CLOSE): nvvm.divide,
    ("arith.divf", Shortcut.POSITIVE_DIVISOR): _by_positive_divisor,
    ("arith.divf", Shortcut.REPEATED_DIVISOR): partial(_by_repeated_divisor, nvvm.divide),
}
