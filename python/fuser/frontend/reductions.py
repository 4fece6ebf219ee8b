"""Reductions on values. Axes are distinct non-negative ints. Halves accumulate in float32."""

from collections.abc import Sequence

import numpy as np

from fuser.dialects.algebra import Size, product
from fuser.dialects.compute_ops import Reduce, Welford
from fuser.dialects.scan_ops import Scan
from fuser.frontend import elementwise
from fuser.frontend.builder import FLOAT32, INT64, Value, is_half
from fuser.frontend.movement import expand_dims, squeeze
from fuser.frontend.primitives import cast, where
from fuser.frontend.windows import combine_windows

COMBINERS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}


def widened(x: Value) -> Value:
    return cast(x, FLOAT32) if is_half(x.dtype) else x


def count(x: Value, axes: Sequence[int]) -> Size:
    """How many elements each result combines."""
    return product(x.shape[axis] for axis in axes)


def reduce(x: Value, kind: str, axes: Sequence[int], keepdims: bool = False) -> Value:
    """`sum`, `prod`, `max` or `min` in the dtype of `x`, or `argmax` or `argmin` as int64.

    On bool, `sum` and `max` are "any", and `prod` and `min` are "all".
    """
    finds_position = kind.startswith("arg")
    if not axes and not finds_position:
        return x
    if x.kind == "b":
        kind = {"sum": "max", "prod": "min"}.get(kind, kind)
    source = widened(x) if finds_position else combine_windows(widened(x), COMBINERS[kind], axes)
    unsigned = x.kind in "bu" and kind not in ("sum", "prod")
    dtype = INT64 if finds_position else source.dtype
    result = x.builder.emit(dtype, Reduce, source.tensor, tuple(axes), kind, unsigned)
    return _restore(result if finds_position else cast(result, x.dtype), axes, keepdims)


def scan(x: Value, kind: str, axis: int) -> Value:
    """The running total along an axis, in the dtype of `x`. The kinds are the dialect's plain ones."""
    return x.derive(Scan, axis, kind, x.kind in "bu" and kind in ("max", "min"))


def mean(x: Value, axes: Sequence[int], keepdims: bool = False) -> Value:
    """The mean of floats, in their dtype."""
    total = reduce(widened(x), "sum", axes, keepdims)
    return cast(elementwise.divide(total, cast(x.builder.size_value(count(x, axes)), total.dtype)), x.dtype)


def welford(x: Value, axes: Sequence[int], keepdims: bool = False) -> tuple[Value, Value, Value]:
    """The mean of floats, the sum of squared deviations, and the int64 count. Halves give float32."""
    source = widened(x)

    def part(name: str) -> Value:
        dtype = INT64 if name == "count" else source.dtype
        return _restore(x.builder.emit(dtype, Welford, source.tensor, tuple(axes), name), axes, keepdims)

    return part("mean"), part("deviations"), part("count")


def var_mean(x: Value, axes: Sequence[int], ddof: Value, keepdims: bool = False) -> tuple[Value, Value]:
    """The variance and mean of floats. Halves give float32. `ddof` is an int64 or float64 of rank 0."""
    centre, deviations, _ = welford(x, axes, keepdims)
    return _variance(deviations, x.builder.size_value(count(x, axes)), ddof), centre


def count_where(chosen: Value, axes: Sequence[int], keepdims: bool = False) -> Value:
    """How many are true. It is an int32 wherever that is enough, since vectors hold twice as many."""
    fits = chosen.builder.decide(count(chosen, axes), "lt", 2**31)
    return reduce(cast(chosen, np.dtype(np.int32) if fits else INT64), "sum", axes, keepdims)


def var_mean_where(
    x: Value, chosen: Value, axes: Sequence[int], ddof: Value, keepdims: bool = False
) -> tuple[Value, Value]:
    """As `var_mean`, of the elements at which `chosen`, of the same shape, is true."""
    wide, number = widened(x), count_where(chosen, axes, keepdims=True)

    def total(terms: Value) -> Value:
        return reduce(where(chosen, terms, wide.like(0)), "sum", axes, keepdims=True)

    centre = elementwise.divide(total(wide), cast(number, wide.dtype))
    deviations = total(elementwise.apply("square", elementwise.subtract(wide, centre)))
    dropped = [] if keepdims else axes
    return squeeze(_variance(deviations, number, ddof), dropped), squeeze(centre, dropped)


def _variance(deviations: Value, number: Value, ddof: Value) -> Value:
    freedom = elementwise.subtract(cast(number, ddof.dtype), ddof)
    divisor = cast(elementwise.apply("maximum", freedom, freedom.like(0)), deviations.dtype)
    return elementwise.divide(deviations, divisor)


def softmax(x: Value, axes: Sequence[int]) -> Value:
    """The softmax of floats, in their dtype."""
    if any(x.builder.decide(x.shape[axis], "eq", 0) for axis in axes):
        return x
    wide = widened(x)
    weights = elementwise.apply("exp", elementwise.subtract(wide, reduce(wide, "max", axes, keepdims=True)))
    return cast(elementwise.divide(weights, reduce(weights, "sum", axes, keepdims=True)), x.dtype)


def _restore(result: Value, axes: Sequence[int], keepdims: bool) -> Value:
    return expand_dims(result, axes) if keepdims else result
