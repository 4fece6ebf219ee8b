"""The arctangent, of one argument and of two."""

import math

import numpy as np

from fuser.transforms.maths.lanes import Lanes, fma, polynomial, select

# By float width: how many terms after the first reach full precision for |t| <= 1/4.
_TERMS = {32: 5, 64: 12}

# Each angle in float64, and what that rounding lost.
_ATAN_HALF = 0.4636476090008061, 2.2698777452961687e-17
_QUARTER_PI = 0.7853981633974483, 3.061616997868383e-17


def atan(x: Lanes) -> Lanes:
    return atan2(x, x.like(1.0))


def atan2(y: Lanes, x: Lanes) -> Lanes:
    is_steep = abs(y) > abs(x)
    angle = _within_octant(select(is_steep, abs(x), abs(y)), select(is_steep, abs(y), abs(x)))
    is_left = x.bits() < 0
    # In the upper half-plane the octants give: angle, pi/2 - angle, pi/2 + angle, pi - angle.
    eighths = select(is_steep, 2.0, select(is_left, x.like(4.0), 0.0))
    high, low = _in_two_parts(_QUARTER_PI, x.width)
    turned = fma(eighths, high, fma(eighths, low, select(is_steep ^ is_left, -angle, angle)))
    return turned.apply("math.copysign", y)


def _within_octant(rise: Lanes, run: Lanes) -> Lanes:
    """atan r = atan c + atan t, where r is rise / run, c is 0, 1/2 or 1, and t = (r - c) / (1 + c r)."""
    # Two infinities lie on the diagonal, and two zeros on the axis.
    ratio = select(rise.equals(run), select(rise.equals(0.0), 0.0, rise.like(1.0)), rise / run)
    is_low, is_high = ratio < 0.25, ratio > 0.71875
    c = select(is_low, 0.0, select(is_high, ratio.like(1.0), 0.5))
    t = (ratio - c) / fma(c, ratio, 1.0)
    high, low = (
        select(is_low, 0.0, select(is_high, ratio.like(of_one), of_half))
        for of_half, of_one in zip(
            _in_two_parts(_ATAN_HALF, run.width), _in_two_parts(_QUARTER_PI, run.width)
        )
    )
    square = t * t
    series = polynomial(square, [(-1) ** k / (2 * k + 1) for k in range(1, _TERMS[run.width] + 1)])
    return high + (t + fma(t * square, series, low))


def _in_two_parts(angle: tuple[float, float], width: int) -> tuple[float, float]:
    high = float(np.dtype(f"float{width}").type(angle[0]))
    return high, math.fsum([*angle, -high])
