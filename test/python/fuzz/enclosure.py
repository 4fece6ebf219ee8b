"""The reference: runs a NumPy function on intervals that hold every answer that fuser is allowed to give.

Where NumPy's answer is exact, the interval is that one value. A transcendental function or a floating-point
reduction widens it by what the semantics allow, and later ops carry the interval along, so an error that they
amplify needs no tolerance of its own. Intervals order -0.0 before 0.0.
"""

import itertools
import math

import ml_dtypes
import numpy as np
from agreement import converted
from numpy.lib.mixins import NDArrayOperatorsMixin

from fuser import ops

# The exact ops that are monotone in each operand, on each side of zero.
MONOTONE = {
    *(np.add, np.subtract, np.multiply, np.divide, np.negative, np.positive, np.absolute, np.fabs, np.sign),
    *(np.square, np.sqrt, np.reciprocal, np.floor, np.ceil, np.trunc, np.rint, np.copysign, np.signbit),
    *(np.maximum, np.minimum, np.fmax, np.fmin, np.less, np.less_equal, np.greater, np.greater_equal),
    *(np.isnan, np.isinf, np.isfinite, np.logical_and, np.logical_or, np.logical_not, np.where, np.clip),
}
MONOTONE_TRANSCENDENTAL = {
    *(np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.cbrt, np.hypot, np.arctan2),
    *(np.sinh, np.cosh, np.tanh, np.arcsin, np.arccos, np.arctan, np.arcsinh, np.arccosh, np.arctanh),
    *(np.deg2rad, np.rad2deg, np.radians, np.degrees),
    *(np.logaddexp, np.logaddexp2, ops.erf, ops.sigmoid, ops.rsqrt),
}
TRANSCENDENTAL = {*MONOTONE_TRANSCENDENTAL, np.sin, np.cos, np.tan, np.power, np.float_power}
ELEMENTWISE_FUNCTIONS = {np.where, np.clip, np.round, np.nan_to_num, np.isposinf, np.isneginf, np.isclose}
PICK_EITHER_ZERO = {np.maximum, np.minimum, np.fmax, np.fmin, np.clip}
ALIASES = {np.amax: np.max, np.amin: np.min, np.around: np.round}
REDUCED_BY = {np.add: np.sum, np.multiply: np.prod, np.maximum: np.max, np.logical_or: np.any}
ULPS = 4
CHEAPER_ERROR = 2.0**-12
"""Relative, of the routines that a value may take on its way to 16 bits."""


def is_float(dtype):
    return dtype.kind not in "biu"


def working_limits(dtype):
    """Of the type that `dtype` is computed in."""
    return np.finfo(np.float64 if dtype == np.float64 else np.float32)


def widened(x, dtype):
    """In a type whose rounding errors are negligible beside those of `dtype`."""
    x = np.asarray(x)
    if x.dtype == ml_dtypes.bfloat16:
        x = x.astype(np.float32)
    return x.astype(np.longdouble if dtype == np.float64 else np.float64)


def narrowed(x, dtype):
    return np.asarray(x).astype(working_limits(dtype).dtype).astype(dtype)


def precedes(a, b):
    """a <= b, with -0.0 before 0.0."""
    return (a < b) | ((a == b) & (np.signbit(a) >= np.signbit(b))) if is_float(a.dtype) else a <= b


class Enclosure(NDArrayOperatorsMixin):
    """An array of intervals. Two NaNs mean NaN; a NaN at `high` alone means that anything is allowed."""

    def __init__(self, low, high=None):
        self.low = np.asarray(low)
        self.high = self.low if high is None else np.asarray(high)
        self.dtype, self.shape, self.ndim, self.size = (
            getattr(self.low, name) for name in ("dtype", "shape", "ndim", "size")
        )

    @property
    def zeros(self):
        return np.zeros_like(self.low)

    @property
    def unknown(self):
        if is_float(self.dtype):
            return np.isnan(self.high) & ~np.isnan(self.low)
        return self.low != self.high

    @property
    def inexact(self):
        if self.low is self.high:
            return np.zeros(self.shape, bool)
        return ~precedes(self.high, self.low) & ~np.isnan(self.low)

    def holds(self, actual):
        inside = precedes(self.low, actual) & precedes(actual, self.high)
        return inside | self.unknown | (np.isnan(self.low) & np.isnan(actual))

    def forgetting(self, mask):
        """With anything allowed under the mask."""
        if not np.any(mask):
            return self
        if is_float(self.dtype):
            ends = -np.inf, np.nan
        else:
            ends = (
                (False, True) if self.dtype == bool else (np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
            )
        low, high = np.array(ends, self.dtype)
        return Enclosure(np.where(mask, low, self.low), np.where(mask, high, self.high))

    def with_either_zero(self, mask):
        """Under the mask, an end that is zero may have either sign."""
        if not np.any(mask):
            return self
        low, high = np.array([-0.0, 0.0], self.dtype)
        return Enclosure(
            np.where(mask & (self.low == 0), low, self.low),
            np.where(mask & (self.high == 0), high, self.high),
        )

    def extremes(self):
        """Arrays among which a function that is monotone on each side of zero has its extremes."""
        if self.low is self.high or not is_float(self.dtype):
            return [self.low]
        straddles = np.signbit(self.low) & ~np.signbit(self.high) & ~np.isnan(self.low)
        zeros = np.array([-0.0, 0.0], self.dtype) if straddles.any() else ()
        return [self.low, self.high, *(np.where(straddles, zero, self.low) for zero in zeros)]

    def __array_ufunc__(self, ufunc, method, *operands, out=None, **options):
        if method == "reduce":
            return REDUCED_BY[ufunc](*operands, **options)
        if method == "outer":
            return ufunc(operands[0][(..., *[None] * operands[1].ndim)], operands[1])
        if ufunc is np.divmod:
            return np.floor_divide(*operands), np.remainder(*operands)
        return elementwise(ufunc, operands)  # `+=` binds its name to this, so `out` need not change.

    def __array_function__(self, function, types, args, kwargs):
        from fuzz.reduction_bounds import REDUCTIONS

        function = ALIASES.get(function, function)
        if "where" in kwargs:
            neutral = kwargs.get("initial", function in (np.prod, np.all))
            args = [np.where(kwargs.pop("where"), args[0], np.array(neutral).astype(self.dtype))]
        if function in (np.shape, np.size, np.ndim, np.result_type):
            return function(*_end(args, "low"))
        if function is np.astype:
            return args[0].astype(args[1])
        if function in REDUCTIONS:
            return REDUCTIONS[function](*args, **kwargs)
        if function in ELEMENTWISE_FUNCTIONS or function in TRANSCENDENTAL:
            return elementwise(function, args)
        if function is np.outer:
            return np.ravel(args[0])[:, None] * np.ravel(args[1])
        if function is np.diff:
            x = np.moveaxis(args[0], kwargs["axis"], 0)
            return np.moveaxis(x[1:] != x[:-1] if x.dtype == bool else x[1:] - x[:-1], 0, kwargs["axis"])
        indices = args[1:2] if function in (np.take, np.take_along_axis) else ()
        return moved(lambda args: function(*args, **kwargs), args, indices)

    def __fuser_function__(self, function, args, kwargs):
        return self.__array_function__(function, (), args, kwargs)

    def __getitem__(self, key):
        return moved(lambda args: args[0][args[1]], (self, key), key if isinstance(key, tuple) else [key])

    def __setitem__(self, key, value):
        if isinstance(key, Enclosure):
            chosen = np.where(key, np.array(value, self.dtype), self)
            self.low, self.high = chosen.low, chosen.high
            return
        self.low, self.high = self.low.copy(), self.high.copy()
        self.low[key], self.high[key] = _end(value, "low"), _end(value, "high")

    def astype(self, dtype):
        is_halved = self.dtype == np.float32 and is_float(np.dtype(dtype)) and np.dtype(dtype).itemsize == 2
        source = self._from_cheaper_routines() if is_halved else self
        result = _enclose(lambda x: converted(x, dtype), [source], monotone=is_float(np.dtype(dtype)))
        if not is_float(self.dtype) or result.dtype.kind not in "iu":
            return result
        limits, whole = np.iinfo(dtype), np.trunc(widened(self.low, np.float64))
        return result.forgetting(~((whole >= limits.min) & (whole <= limits.max)))

    @np.errstate(all="ignore")
    def _from_cheaper_routines(self):
        """What is inexact may be less accurate on its way to 16 bits, by under half a float16's ulp."""
        low, high = (
            np.where(self.inexact, end * (1 + outwards * np.sign(end) * CHEAPER_ERROR), end)
            for end, outwards in ((self.low, -1), (self.high, 1))
        )
        return Enclosure(low, high) if self.inexact.any() else self

    def view(self, dtype):
        # A NaN's sign and payload are not specified.
        return Enclosure(self.low.view(dtype)).forgetting(self.inexact | np.isnan(self.low))


def _end(value, name):
    if isinstance(value, tuple | list):
        return type(value)(_end(part, name) for part in value)
    return getattr(value, name) if isinstance(value, Enclosure) else value


def _arrays(value):
    if isinstance(value, tuple | list):
        return [array for part in value for array in _arrays(part)]
    return [value] if isinstance(value, Enclosure) else []


def moved(function, args, indices):
    """An op that only copies elements does the same to both ends."""
    if any(index.inexact.any() for index in _arrays(indices)):
        return Enclosure(function(_end(args, "zeros"))).forgetting(True)
    low = function(_end(args, "low"))
    if all(array.low is array.high for array in _arrays(args)):
        return list(map(Enclosure, low)) if isinstance(low, list | tuple) else Enclosure(low)
    high = function(_end(args, "high"))
    return list(map(Enclosure, low, high)) if isinstance(low, list | tuple) else Enclosure(low, high)


def _enclose(function, operands, monotone):
    choices = [x.extremes() if monotone and isinstance(x, Enclosure) else [_end(x, "low")] for x in operands]
    low, *others = (np.asarray(function(*corner)) for corner in itertools.product(*choices))
    high, doubt = low, False
    for other in others:
        doubt = doubt | (np.isnan(other) != np.isnan(low))
        low, high = np.where(precedes(other, low), other, low), np.where(precedes(high, other), other, high)
    for x in _arrays(operands):
        if x.low is not x.high:
            # Both ends may give NaN though the middle does not, as in arcsin.
            doubt = doubt | (x.unknown | (x.inexact & np.isnan(low)) if monotone else x.inexact)
    if not is_float(low.dtype):
        doubt = doubt | (low != high)
    return Enclosure(low, high).forgetting(doubt)


def elementwise(function, operands):
    dtype = np.asarray(function(*_end(operands, "low"))).dtype
    if function in TRANSCENDENTAL and is_float(dtype):
        return _transcendental(function, operands, dtype)
    result = _enclose(function, operands, function in MONOTONE)
    if function in (np.copysign, np.signbit):
        return result.forgetting(np.isnan(_end(operands[-1], "low")))
    if function in PICK_EITHER_ZERO and is_float(dtype):
        zeros = sum((_end(x, "low") <= 0) & (_end(x, "high") >= 0) for x in operands)
        negative = sum(np.signbit(_end(x, "low")) for x in operands)
        return result.with_either_zero((zeros > 1) & (negative > 0))
    return result


def _transcendental(function, operands, dtype):
    truths = {
        ops.erf: lambda x: np.vectorize(math.erf, otypes=[x.dtype])(x),
        ops.sigmoid: lambda x: 1 / (1 + np.exp(-x)),
        ops.rsqrt: lambda x: 1 / np.sqrt(x),
    }

    def truth(*arrays):
        return truths.get(function, function)(*(widened(np.asarray(x).astype(dtype), dtype) for x in arrays))

    if function in (np.sin, np.cos) and operands[0].low is not operands[0].high:
        (x,) = operands
        value = truth(x.low)
        reach = np.where(x.inexact, widened(x.high, dtype) - widened(x.low, dtype), 0)  # No slope exceeds 1.
        true = Enclosure(np.where(x.inexact, value - reach, value), np.where(x.inexact, value + reach, value))
        true = true.forgetting(x.inexact & ~np.isfinite(reach)).with_either_zero(x.inexact)
    else:
        true = _enclose(truth, operands, function in MONOTONE_TRANSCENDENTAL)
    limits = working_limits(dtype)

    def loosened(end, direction):
        slack = ULPS * np.maximum(abs(end) * limits.eps, limits.smallest_subnormal)
        slack = np.maximum(slack, abs(end) * CHEAPER_ERROR) if dtype.itemsize == 2 else slack
        size = np.maximum(abs(end) + direction * np.sign(end) * slack, 0)
        return narrowed(np.where(np.isfinite(end), np.copysign(size, end), end), dtype)

    return Enclosure(loosened(true.low, -1), loosened(true.high, 1))
