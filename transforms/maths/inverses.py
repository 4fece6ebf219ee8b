"""The inverse trigonometric and hyperbolic functions, from `atan2` and `log1p`.

A fused multiply-add gives 1 - x^2 with one rounding, so none of these cancels near 0 or 1.
"""

import math

from fuser.transforms.maths.arctangent import atan2
from fuser.transforms.maths.elementary import sqrt
from fuser.transforms.maths.lanes import Lanes, fma, select
from fuser.transforms.maths.logarithm import log1p


def asin(x: Lanes) -> Lanes:
    return atan2(x, sqrt(fma(-x, x, 1.0)))


def acos(x: Lanes) -> Lanes:
    return atan2(sqrt(fma(-x, x, 1.0)), x)


def atanh(x: Lanes) -> Lanes:
    size = abs(x)
    return (log1p((size + size) / (1.0 - size)) * 0.5).apply("math.copysign", x)


def asinh(x: Lanes) -> Lanes:
    size = abs(x)
    root_less_one = x * x / (sqrt(fma(x, x, 1.0)) + 1.0)
    return _log_of_sum(size, size + root_less_one).apply("math.copysign", x)


def acosh(x: Lanes) -> Lanes:
    return select(x < 1.0, math.nan, _log_of_sum(x, (x - 1.0) + sqrt(fma(x, x, -1.0))))


def _log_of_sum(x: Lanes, sum_less_one: Lanes) -> Lanes:
    """log(x + sqrt(x^2 ± 1)). Well before the square overflows, that is log x + log 2."""
    is_huge = x > 2.0 ** (x.fraction_bits + 2)
    return log1p(select(is_huge, x, sum_less_one)) + select(is_huge, math.log(2), x.like(0.0))
