"""Weighted means, covariances and medians."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from fuser.errors import (
    FuserError,
    FuserRuntimeError,
    FuserTypeError,
    FuserValueError,
    FuserZeroDivisionError,
)
from fuser.frontend import elementwise, movement, reductions
from fuser.frontend.builder import FLOAT64, INT64, Value
from fuser.frontend.checks import checked
from fuser.frontend.contractions import Factor, contract
from fuser.frontend.numpy.arithmetic import as_array, as_floats
from fuser.frontend.numpy.operands import as_axes, as_dtype, as_value, has_traced, promote
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements, refuse_options
from fuser.frontend.numpy.sorting import order_statistic
from fuser.frontend.ordering import any_nan, sort_few
from fuser.frontend.primitives import cast, compare, where

LONGEST_MEDIAN = 32
"""A sorting network for more would not fit in one kernel."""


def _require(x: Any, is_valid: Any, error: type[FuserError], message: str) -> Any:
    """`x`, checked now if the condition is known, and otherwise on each call."""
    if has_traced(is_valid):
        return as_array(checked(as_value(x), is_valid.value, error, message))
    if not np.all(is_valid):
        raise fail(error, message)
    return x


def _plain_or_traced(operand: Any) -> Any:
    return as_array(operand) if has_traced(operand) else np.asarray(operand)


@implements(np.average)
def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: Any = False, *, keepdims: Any = False
) -> Any:
    x = as_array(a)
    axes = tuple(as_axes("average", axis, x.ndim))
    if weights is None:
        mean = x.mean(axes, keepdims=keepdims)
        total = as_array(x.value.builder.size_value(reductions.count(x.value, axes))).astype(mean.dtype)
    else:
        spread = _spread_weights(x, _plain_or_traced(weights), None if axis is None else axes)
        dtype = np.result_type(x.dtype, spread.dtype, *([FLOAT64] if x.dtype.kind in "biu" else []))
        total = spread.sum(axes, dtype, keepdims=keepdims)
        total = _require(total, total != 0, FuserZeroDivisionError, "average: the weights sum to zero")
        mean = np.multiply(x, spread, dtype=dtype).sum(axes, keepdims=keepdims) / total
    return (mean, as_value(np.broadcast_to(as_array(total), mean.shape))) if returned else mean


def _spread_weights(x: Any, weights: Any, axes: tuple[int, ...] | None) -> Any:
    if weights.shape == x.shape:
        return weights
    shapes = (
        f"the weights have shape {as_value(weights).example_shape}, and the array {x.value.example_shape}"
    )
    if axes is None:
        raise fail(FuserTypeError, f"average: needs an axis, since {shapes}")
    if weights.shape != tuple(x.shape[axis] for axis in axes):
        raise fail(FuserValueError, f"average: {shapes}, which differ along the axes {axes}")
    others = tuple(axis for axis in range(x.ndim) if axis not in axes)
    return np.expand_dims(weights.transpose(np.argsort(axes).tolist()), others)


@implements(np.cov, gives="array")
def _cov(
    m: Any,
    y: Any = None,
    rowvar: Any = True,
    bias: Any = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Value:
    correction = int(not bias) if ddof is None else int(ddof)
    if ddof is not None and ddof != correction:
        raise fail(FuserValueError, f"cov: ddof must be an integer, not {ddof}")
    x = _variables(m, y, rowvar, FLOAT64 if dtype is None else as_dtype("cov", dtype))
    counts, importances = (
        _sample_weights(*pair, x) for pair in (("fweights", fweights), ("aweights", aweights))
    )
    if counts is not None:
        counts = _require(counts, counts == np.rint(counts), FuserTypeError, "cov: fweights must be integers")
    given = [each for each in (counts, importances) if each is not None]
    weights = reduce(np.multiply, given) if given else None
    deviations = (x - np.average(x, 1, weights, keepdims=True)).astype(x.dtype)
    total = as_array(x.shape[1]).astype(FLOAT64) if weights is None else weights.sum()
    lost = correction if importances is None else correction * (weights * importances).sum() / total
    left, right = promote("cov", [deviations, deviations if weights is None else deviations * weights])
    sums = as_array(contract("cov", [Factor(left, ("i", "k")), Factor(right, ("j", "k"))], "ij"))
    scale = 1 / np.maximum(as_array(total - lost), 0.0)
    return as_value((sums * scale).astype(sums.dtype).squeeze())


def _variables(m: Any, y: Any, rowvar: Any, dtype: Any) -> Any:
    """A row for each variable."""
    matrices: list[Any] = []
    for operand in (m,) if y is None else (m, y):
        x = as_array(operand)
        if x.ndim > 2:
            raise fail(FuserValueError, f"cov: needs vectors or matrices, not an array of rank {x.ndim}")
        is_one_row = x.ndim < 2 or (matrices and x.shape[0] == 1)
        matrices.append(np.atleast_2d(x if rowvar or is_one_row else x.T).astype(dtype))
    return np.concatenate(matrices)


def _sample_weights(name: str, weights: Any, x: Any) -> Any:
    if weights is None:
        return None
    vector = _plain_or_traced(weights).astype(FLOAT64)
    if vector.shape != x.shape[1:]:
        shapes = f"{as_value(vector).example_shape} for {x.value.example_shape[1]} samples"
        raise fail(FuserRuntimeError, f"cov: {name} has the shape {shapes}")
    return _require(vector, ~(vector < 0), FuserValueError, f"cov: {name} cannot be negative")


@implements(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: Any = True, *, dtype: Any = None) -> Any:
    covariances = as_array(_cov(x, y, rowvar, dtype=dtype))
    if covariances.ndim == 0:
        return covariances / covariances
    spreads = np.sqrt(covariances.diagonal())
    return np.clip(covariances / spreads[:, None] / spreads, -1, 1)


@implements(np.median)
def _median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: Any = False, keepdims: Any = False
) -> Any:
    refuse_options("median", out=out)
    x = as_value(a)
    axes = as_axes("median", axis, x.rank)
    if _is_long(x, axes):
        return order_statistic(np.median, x, axes, keepdims)
    elements = _elements(x, axes)
    if not elements:
        return reductions.mean(as_floats(x), axes, bool(keepdims))
    ordered = sort_few(elements)
    middle = as_floats(ordered[len(ordered) // 2])
    if len(ordered) % 2 == 0:
        middle = _halfway(as_floats(ordered[len(ordered) // 2 - 1]), middle)
    middle = elementwise.add(middle, middle.like(0))  # NumPy takes a mean, in which -0.0 loses its sign.
    if x.kind == "f":
        middle = where(any_nan(elements), middle.like(np.nan), middle)
    return _restored(middle, axes, keepdims)


@implements(np.nanmedian)
def _nanmedian(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: Any = False, keepdims: Any = False
) -> Any:
    refuse_options("nanmedian", out=out)
    x = as_value(a)
    axes = as_axes("nanmedian", axis, x.rank)
    if _is_long(x, axes):
        return order_statistic(np.nanmedian, x, axes, keepdims)
    elements = _elements(x, axes)
    if x.kind != "f" or not elements:
        return _median(x, axis, keepdims=keepdims)
    present = [compare("eq", element, element) for element in elements]
    count = reduce(elementwise.add, (cast(flag, INT64) for flag in present))
    ordered = sort_few([where(flag, element, x.like(np.inf)) for flag, element in zip(present, elements)])
    # Of n numbers, the middle ones are at (n - 1) // 2 and n // 2.
    lower = upper = x.like(np.nan)
    for at, element in enumerate(ordered[: len(ordered) // 2 + 1]):
        lower = where(compare("gt", count, count.like(2 * at)), element, lower)
        upper = where(compare("ge", count, count.like(2 * at)), element, upper)
    return _restored(_halfway(lower, upper), axes, keepdims)


def _is_long(x: Value, axes: list[int]) -> bool:
    return x.builder.decide(reductions.count(x, axes), "gt", LONGEST_MEDIAN)


def _elements(x: Value, axes: list[int]) -> list[Value]:
    """A value for each position on the axes, on the other axes of `x`."""
    positions = np.ndindex(*(x.builder.specialize(x.shape[axis]) for axis in axes))
    return [movement.window(x, {axis: (at, 1, 1) for axis, at in zip(axes, each)}) for each in positions]


def _halfway(a: Value, b: Value) -> Value:
    total = elementwise.add(reductions.widened(a), reductions.widened(b))
    return cast(elementwise.multiply(total, total.like(0.5)), a.dtype)


def _restored(result: Value, axes: list[int], keepdims: Any) -> Value:
    return result if keepdims else movement.squeeze(result, axes)
