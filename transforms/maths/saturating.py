"""`tanh` and `erf` on float32, in two pieces: a polynomial near zero, and a tail that is built on 2^x.

A tail alone has a small absolute error everywhere, and so serves for `1 + tanh(x)` and `1 + erf(x)`. Where
those sums cancel, it gives the bits of the whole routine, of which it is a part.
"""

import math
from typing import Protocol

from fuser.transforms.maths import coefficients, nvvm
from fuser.transforms.maths.lanes import Lanes, Operand, fma, horner, round_product, select

TANH_TAIL_FROM, ERF_TAIL_FROM = 0.6, 0.9
_ERF_IS_ONE = 4.0
_TANH_IS_ONE = 10.0
_TANH_RATE = -2 / math.log(2)


class Tails(Protocol):
    def tanh(self, x: Lanes, may_be_positive: bool = True) -> Lanes:
        """2 / (1 + exp(-2 x)) - 1. For a negative x it rounds only once by as much as a quarter of an ulp."""

    def one_less_exp2(self, a: Lanes, b: Lanes) -> Lanes:
        """1 - 2^(a b), for a product between -126 and 0."""


class PolynomialTails:
    def tanh(self, x: Lanes, may_be_positive: bool = True) -> Lanes:
        x = x.at_least(-_TANH_IS_ONE)
        power, fraction = _exp2_factors(x.at_most(_TANH_IS_ONE) if may_be_positive else x, _TANH_RATE)
        return 2.0 / fma(power, fraction, 1.0) - 1.0

    def one_less_exp2(self, a: Lanes, b: Lanes) -> Lanes:
        power, fraction = _exp2_factors(a, b)
        return fma(-power, fraction, 1.0)


class HardwareTails:
    def tanh(self, x: Lanes, may_be_positive: bool = True) -> Lanes:
        return fma(nvvm.reciprocal_flushed(nvvm.exp2_flushed(x * _TANH_RATE) + 1.0), 2.0, -1.0)

    def one_less_exp2(self, a: Lanes, b: Lanes) -> Lanes:
        return 1.0 - nvvm.exp2_flushed(a * b)


def tanh(tails: Tails, x: Lanes) -> Lanes:
    negative, square = (x.bits() | x.sign_mask).as_float(), x * x
    near_zero = x * horner(square, (1.0, *coefficients.TANH_NEAR_ZERO[32]))
    tail = tails.tanh(negative, may_be_positive=False).flip_sign(x.bits() ^ negative.bits())
    return select(square < TANH_TAIL_FROM**2, near_zero, tail)


def erf(tails: Tails, x: Lanes) -> Lanes:
    near_zero = fma(x, horner(x * x, coefficients.ERF_NEAR_ZERO[32]), x)
    return select(abs(x) < ERF_TAIL_FROM, near_zero, erf_tail(tails, x))


def erf_tail(tails: Tails, x: Lanes) -> Lanes:
    a = abs(x).at_most(_ERF_IS_ONE)
    return tails.one_less_exp2(a, horner(a, coefficients.ERF_TAIL[32])).apply("math.copysign", x)


def _exp2_factors(a: Lanes, b: Operand) -> tuple[Lanes, Lanes]:
    """A normal power of two and a number near 1, whose product is 2^(a b)."""
    n, exponent = round_product(a, b, a.bias)
    fraction = horner(fma(a, b, -n), (1.0, *coefficients.SHORT_EXP2[32]))
    return (exponent << a.fraction_bits).as_float(), fraction
