"""Sorting, partitioning and quantiles, as library steps."""

from __future__ import annotations

from typing import Any

import numpy as np

from fuser.dialects.algebra import product
from fuser.frontend import movement
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.library_calls import (
    call_library,
    implements_in_library,
    is_empty,
    on_nothing,
    probe,
    shape_of,
    traced,
)
from fuser.frontend.numpy.operands import as_axes, as_axis, as_int, as_items, as_value, is_weak
from fuser.frontend.numpy.recording import builder
from fuser.frontend.numpy.registry import implements, refuse_options


def _along(name: str, a: Any, axis: Any) -> tuple[Any, int]:
    x = traced(a)
    return (x.ravel(), 0) if axis is None else (x, as_axis(name, axis, x.ndim))


def _sorting(function: Any) -> None:
    @implements_in_library(function)
    def build(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
        x, number = _along(function.__name__, a, axis)
        like = probe(function, x, kind=kind, stable=stable)
        if is_empty(x):
            return np.zeros_like(x, like.dtype)
        options = {"kind": "stable"} if stable or kind in ("stable", "mergesort") else {}
        return call_library(function.__name__, [x], like, shape_of(x), axis=number, **options)


def _partitioning(function: Any) -> None:
    @implements_in_library(function)
    def build(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> Any:
        name = function.__name__
        x, number = _along(name, a, axis)
        like = probe(function, x, kth=0, kind=kind)
        if is_empty(x):
            return np.zeros_like(x, like.dtype)
        positions = [as_int(name, position) for position in as_items(kth)]
        for position in positions:
            message = f"{name}: kth({position}) is out of bounds for size {{lhs}}"
            builder().require(shape_of(x)[number], "gt", max(position, ~position), message)
        return call_library(name, [x], like, shape_of(x), kth=positions, axis=number)


def order_statistic(function: Any, a: Any, axis: Any, keepdims: Any, **options: Any) -> Any:
    """A median, or with `q` among the options, some quantiles."""
    name, x = function.__name__, as_value(a)
    axes = as_axes(name, axis, x.rank)
    if is_empty(as_array(x)):
        return on_nothing(function, as_array(x), axis=tuple(axes), keepdims=keepdims, **options)
    kept = [number for number in range(x.rank) if number not in axes]
    kept_shape = [x.shape[number] for number in kept]
    rows = as_array(
        movement.reshape(movement.permute(x, kept + axes), [*kept_shape, product(x.shape[n] for n in axes)])
    )
    like, first = probe(function, rows, axis=-1, **options), np.shape(options.get("q", 0))
    if "q" in options and not is_weak(options["q"]):
        options["q"] = np.ravel(options["q"]).tolist()
    unit_axes = [1 if number in axes else extent for number, extent in enumerate(x.shape)]
    return call_library(
        name, [rows], like, [*first, *(unit_axes if keepdims else kept_shape)], axis=-1, **options
    )


def _quantiles(function: Any) -> None:
    @implements(function)
    def build(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: Any = False,
        method: Any = "linear",
        keepdims: Any = False,
    ) -> Any:
        refuse_options(function.__name__, out=out)
        known = q.__class__(q) if is_weak(q) else np.asarray(q)
        return order_statistic(function, a, axis, keepdims, q=known, method=method)


_function: Any
for _function in np.sort, np.argsort:
    _sorting(_function)
for _function in np.partition, np.argpartition:
    _partitioning(_function)
for _function in np.percentile, np.quantile, np.nanpercentile, np.nanquantile:
    _quantiles(_function)
