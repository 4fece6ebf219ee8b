"""The reference for the functions that the front end composes.

Their operands are first made small whole numbers, whose sums and products are exact in any order. NumPy's
own answer is then the reference, and no function needs an enclosure of its own.
"""

import numpy as np

from fuzz.enclosure import Enclosure, is_float

LOOSE_ULPS = 256
"""For a formula that divides or takes logarithms: enough to find a wrong element, not to measure accuracy."""


def _small_sample(enclosure):
    """A bound may lie far outside the small numbers that the functions are written for."""
    low = enclosure.low
    is_uncertain = (enclosure.unknown | (low < enclosure.high)).any()
    return np.clip(low, -4, 4).astype(low.dtype) if is_uncertain and is_float(low.dtype) else low


def composed(function, *operands, rounds=False):
    """`function(*operands)`, which the reference computes with NumPy, unless an operand is uncertain."""
    if not any(isinstance(x, Enclosure) for x in operands):
        return function(*operands)
    enclosures = [x if isinstance(x, Enclosure) else Enclosure(x) for x in operands]
    low = high = np.asarray(function(*map(_small_sample, enclosures)))
    if rounds and is_float(low.dtype):
        finite = np.isfinite(low)
        slack = np.where(finite, LOOSE_ULPS * np.finfo(low.dtype).eps * np.maximum(abs(low), 4), 0)
        low, high = low - slack.astype(low.dtype), high + slack.astype(low.dtype)
    result = Enclosure(low, high).with_either_zero(is_float(low.dtype))
    return result.forgetting(any((x.unknown | (x.low < x.high)).any() for x in enclosures))
