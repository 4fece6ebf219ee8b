"""Sine, cosine and tangent.

Each subtracts a multiple of pi that is held in three floats. That keeps enough bits for arguments below
`_LIMIT`; a lane at or beyond it takes its result from `for_huge`.
"""

import math

from fuser.transforms.maths import coefficients
from fuser.transforms.maths.lanes import (
    Formula,
    Lanes,
    fma,
    horner,
    polynomial,
    replace_rare_lanes,
    round_product,
    select,
)

# The parts are all positive, so that subtracting none of each from -0.0 leaves it negative.
_PI = {
    32: (3.141592502593994, 1.5099578831723193e-07, 1.0780605906948477e-14),
    64: (3.141592653589793, 1.224646799147353e-16, 2.165713347843828e-32),
}
_LIMIT = {32: 2.0**20, 64: 2.0**30}


def sin(x: Lanes, for_huge: Formula, sine: Formula | None = None) -> Lanes:
    n, parity = round_product(x, 1 / math.pi)
    result = (sine or _sine)(_subtract_multiple(x, n, 1.0)).flip_sign(parity << (x.width - 1))
    return _unless_huge(x, result, for_huge)


def cos(x: Lanes, for_huge: Formula, sine: Formula | None = None) -> Lanes:
    # cos a = (-1)^n sin(a - (n - 1/2) pi)
    a = abs(x)
    n, parity = round_product(fma(a, 1 / math.pi, 0.5), 1.0)
    result = (sine or _sine)(_subtract_multiple(a, n - 0.5, 1.0)).flip_sign(parity << (x.width - 1))
    return _unless_huge(x, result, for_huge)


def coarse_sin(x: Lanes, for_huge: Formula) -> Lanes:
    """To 16 bits, in float32."""
    return sin(x, for_huge, _coarse_sine)


def coarse_cos(x: Lanes, for_huge: Formula) -> Lanes:
    return cos(x, for_huge, _coarse_sine)


def tan(x: Lanes, for_huge: Formula) -> Lanes:
    # tan(r + n pi / 2) is tan r for even n, and -1 / tan r for odd n.
    a = abs(x)
    n, parity = round_product(a, 2 / math.pi)
    r = _subtract_multiple(a, n, 0.5)
    square = r * r
    tangent = fma(r * square, polynomial(square, coefficients.TAN[x.width]), r)
    result = select((parity << (x.width - 1)) < 0, -1.0 / tangent, tangent).flip_sign(x.sign_bit())
    return _unless_huge(x, result, for_huge)


def _subtract_multiple(a: Lanes, n: Lanes, fraction_of_pi: float) -> Lanes:
    for part in _PI[a.width]:
        a = fma(n, -part * fraction_of_pi, a)
    return a


def _sine(r: Lanes) -> Lanes:
    square = r * r
    # Adding 0.0 makes a zero correction positive, and so keeps sin(-0.0) negative.
    correction = fma(square, polynomial(square, coefficients.SIN[r.width]), 0.0)
    sine = fma(r, correction, r)
    return sine.at_most(1.0).at_least(-1.0)  # One ulp too many would make acos(cos(x)) NaN.


def _coarse_sine(r: Lanes) -> Lanes:
    return r * horner(r * r, (1.0, *coefficients.COARSE_SIN[32]))


def _unless_huge(x: Lanes, result: Lanes, for_huge: Formula) -> Lanes:
    return replace_rare_lanes(result, abs(x) >= _LIMIT[x.width], lambda: for_huge(x))
