"""Enclosures of reductions, which hold whatever the order in which the elements are combined."""

import functools

import numpy as np

from fuser import ops
from fuzz.enclosure import Enclosure, is_float, narrowed, widened, working_limits

QUANTUM = 2.0**-6
"""Multiples of this add exactly, in any order, while the sum of their magnitudes fits the significand."""
CLOSE_ERROR = 2.0**-16
"""Relative, of an exponential that reaches only 16-bit results."""


def _exact(function, x, **options):
    result = Enclosure(function(x.low, **options))
    return result.forgetting(x.inexact.any(**_along(options)))


def _along(options):
    return {"axis": options.get("axis"), "keepdims": options.get("keepdims", False)}


def _extreme(function, x, **options):
    if not is_float(x.dtype):
        return _exact(function, x, **options)
    low, high = (function(widened(end, x.dtype), **options) for end in (x.low, x.high))
    both_zeros = (np.signbit(x.low) & (x.high >= 0)).any(**_along(options))
    result = Enclosure(narrowed(low, x.dtype), narrowed(high, x.dtype)).with_either_zero(both_zeros)
    return result.forgetting(x.unknown.any(**_along(options)))


class _Rows:
    """The elements of a floating-point reduction, widened, and what every bound needs to know of them."""

    def __init__(self, function, x, options):
        self.dtype = np.asarray(function(x.low, **options)).dtype
        self.along = _along(options)
        if is_float(self.dtype):
            x = x.astype(self.dtype)
            self.limits = working_limits(self.dtype)
            self.low, self.high = widened(x.low, self.dtype), widened(x.high, self.dtype)
            self.count = np.ones(x.shape, self.low.dtype).sum(**self.along)
            self.inexact = x.inexact.any(**self.along)
            finite = np.isfinite(self.low) & np.isfinite(self.high)
            self.doubt = (x.inexact & ~finite).any(**self.along)
            self.magnitudes = np.where(finite, np.maximum(abs(self.low), abs(self.high)), 0)
            self.width = np.where(finite, self.high - self.low, 0).max(initial=0, **self.along)

    def enclosure(self, low, high, doubt=False):
        result = Enclosure(narrowed(low, self.dtype), narrowed(high, self.dtype))
        return result.forgetting(self.doubt | doubt | (np.isnan(low) != np.isnan(high)))


def _sum(function, x, **options):
    rows = _Rows(function, x, options)
    if not is_float(rows.dtype):
        return _exact(function, x, **options)
    mass, eps = rows.magnitudes.sum(**rows.along), rows.limits.eps
    whole = (np.rint(rows.low / QUANTUM) * QUANTUM == rows.low).all(**rows.along)
    exact = (whole & ~rows.inexact & (mass * eps < QUANTUM)) | (rows.count <= 1)
    error = np.where(exact, 0, rows.count * eps * mass)
    low, high = rows.low.sum(**rows.along), rows.high.sum(**rows.along)
    low, high = np.where(error, low - error, low), np.where(error, high + error, high)
    if function is np.mean:
        low, high = (narrowed(end, rows.limits.dtype) / np.float64(rows.count) for end in (low, high))
    return rows.enclosure(low, high, mass + error > rows.limits.max)


def _prod(x, **options):
    rows = _Rows(np.prod, x, options)
    if not is_float(rows.dtype):
        return _exact(np.prod, x, **options)
    sizes = np.where(rows.magnitudes, rows.magnitudes, 1)
    overflows = np.maximum(sizes, 1).prod(**rows.along) > rows.limits.max / 2
    underflows = np.minimum(sizes, 1).prod(**rows.along) < rows.limits.tiny * 2
    true, growth = rows.low.prod(**rows.along), (1 + rows.limits.eps) ** rows.count
    ends = true / growth, true * growth
    return rows.enclosure(np.minimum(*ends), np.maximum(*ends), rows.inexact | overflows | underflows)


def _spread(function, x, ddof=0, summed=False, **options):
    """Moving each element, or the mean, by at most d moves the root mean square deviation by at most d."""
    rows = _Rows(function, x, options)
    largest, error = rows.magnitudes.max(initial=0, **rows.along), (rows.count + 8) * rows.limits.eps
    shift = rows.width + error * largest + np.sqrt(rows.limits.tiny)
    deviation = rows.low.std(**rows.along)
    scale = rows.count if summed else rows.count / np.maximum(rows.count - ddof, 0)
    low = np.maximum(deviation - shift, 0) ** 2 * scale * (1 - error)
    high = (deviation + shift) ** 2 * scale * (1 + error)
    overflows = 4 * rows.count * largest**2 > rows.limits.max
    ends = (np.sqrt(low), np.sqrt(high)) if function is np.std else (low, high)
    return rows.enclosure(*ends, overflows | np.isinf(scale))


def _var_mean(x, ddof=0, **options):
    x = x if is_float(x.dtype) else x.astype(np.float64)
    return _spread(np.var, x, ddof, **options), _sum(np.mean, x, **options)


def _welford(x, **options):
    x = x if is_float(x.dtype) else x.astype(np.float64)
    deviations = _spread(np.var, x, summed=True, **options).forgetting(x.size == 0)
    return _sum(np.mean, x, **options), deviations, Enclosure(ops.welford(x.low, **options)[2])


def _softmax(x, axis):
    rows = _Rows(lambda x, axis, keepdims: ops.softmax(x, axis), x, {"axis": axis, "keepdims": True})
    gaps = rows.low - rows.low.max(initial=-np.inf, **rows.along)
    true = np.exp(gaps) / np.exp(gaps).sum(**rows.along)
    # Rounding a gap is a relative error in its exponential. Past 1,000, the exponential is zero.
    growth = np.exp(2 * rows.width + (2 * rows.count + 16 + np.minimum(-gaps, 1000)) * rows.limits.eps)
    if rows.dtype.itemsize == 2:  # Both the weight and the sum may come from the cheaper exponential.
        growth *= 1 + 2 * CLOSE_ERROR
    tiny = rows.limits.tiny
    return rows.enclosure(np.maximum(true / growth - tiny, 0), true * growth + tiny, np.isinf(growth))


REDUCTIONS = {
    **{f: functools.partial(_exact, f) for f in (np.any, np.all, np.argmax, np.argmin, np.count_nonzero)},
    **{f: functools.partial(_extreme, f) for f in (np.max, np.min)},
    **{f: functools.partial(_sum, f) for f in (np.sum, np.mean)},
    **{f: functools.partial(_spread, f) for f in (np.var, np.std)},
    np.prod: _prod,
    np.ptp: lambda x, **options: np.max(x, **options) - np.min(x, **options),
    ops.var_mean: _var_mean,
    np.linalg.norm: lambda x, **options: np.sqrt(np.sum(np.square(x), **options)),
    ops.welford: _welford,
    ops.softmax: _softmax,
}
