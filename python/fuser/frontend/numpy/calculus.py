"""Derivatives and integrals of sampled functions, and polynomials.

Each takes its steps in the order that NumPy does, and so rounds as NumPy does.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fuser.errors import FuserTypeError, FuserValueError
from fuser.frontend import movement
from fuser.frontend.builder import FLOAT64, Value
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.operands import as_axes, as_axis, as_int, as_value, has_traced, is_weak
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements
from fuser.frontend.primitives import cast


def _part(x: Any, axis: int, start: int | None, stop: int | None) -> Any:
    return as_array(movement.slice_axis(as_value(x), axis, start, stop))


def _along(vector: Any, axis: int, rank: int) -> Any:
    return as_array(movement.expand_dims(as_value(vector), [other for other in range(rank) if other != axis]))


@implements(np.gradient)
def _gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    x, order = as_value(f), as_int("gradient", edge_order)
    axes = as_axes("gradient", axis, x.rank)
    spacings = list(varargs or [1.0])
    if len(spacings) == 1 and as_value(spacings[0]).rank == 0:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise fail(FuserTypeError, f"gradient: got {len(spacings)} spacings for {len(axes)} axes")
    if order > 2:
        raise fail(FuserValueError, f"gradient: edge_order must be 1 or 2, not {order}")
    dtype = x.dtype if x.dtype.kind == "f" else FLOAT64
    samples = as_array(cast(x, dtype) if x.kind in "iu" else x)
    derivatives = []
    for number, spacing in zip(axes, spacings):
        message = f"gradient: axis {number} has {{lhs}} elements, and edge_order={order} needs {{rhs}}"
        x.builder.require(x.shape[number], "ge", max(order, 1) + 1, message)
        pieces = _derivative(samples, number, spacing, order)
        derivatives.append(movement.concatenate([cast(as_value(piece), dtype) for piece in pieces], number))
    return derivatives[0] if len(axes) == 1 else tuple(derivatives)


def _derivative(f: Any, axis: int, spacing: Any, order: int) -> list[Any]:
    """At the first position, in the interior, and at the last."""
    coordinates = as_value(spacing)
    if coordinates.rank == 0:
        return _evenly_spaced(f, axis, spacing, order)
    if coordinates.rank > 1:
        raise fail(FuserValueError, "gradient: a spacing must be a number or a vector of coordinates")
    message = f"gradient: got {{lhs}} coordinates for axis {axis}, which has {{rhs}} elements"
    coordinates.builder.require(coordinates.size, "eq", f.value.shape[axis], message)
    points = as_array(coordinates) if has_traced(spacing) else np.asarray(spacing)
    steps = np.diff(points.astype(np.float64) if coordinates.kind in "iu" else points)
    are_even = (steps == steps[0]).all()
    even = _evenly_spaced(f, axis, steps[0], order)
    uneven = _unevenly_spaced(f, axis, _along(steps, axis, f.ndim), order)
    if not has_traced(are_even):
        return even if are_even else uneven
    return [np.where(are_even, *pair) for pair in zip(even, uneven)]


def _triples(f: Any, axis: int) -> list[list[Any]]:
    """Three neighbours: the first three, those around each interior position, and the last three."""
    bounds = [(0, 1), (1, 2), (2, 3)], [(0, -2), (1, -1), (2, None)], [(-3, -2), (-2, -1), (-1, None)]
    return [[_part(f, axis, *pair) for pair in triple] for triple in bounds]


def _weighted(triple: list[Any], a: Any, b: Any, c: Any) -> Any:
    return a * triple[0] + b * triple[1] + c * triple[2]


def _evenly_spaced(f: Any, axis: int, h: Any, order: int) -> list[Any]:
    head, around, tail = _triples(f, axis)
    interior = (around[2] - around[0]) / (2.0 * h)
    if order == 1:
        return [(head[1] - head[0]) / h, interior, (tail[2] - tail[1]) / h]
    return [
        _weighted(head, -1.5 / h, 2.0 / h, -0.5 / h),
        interior,
        _weighted(tail, 0.5 / h, -2.0 / h, 1.5 / h),
    ]


def _unevenly_spaced(f: Any, axis: int, steps: Any, order: int) -> list[Any]:
    """The slopes of the parabola through three points, whose gaps are g and h."""
    head, around, tail = _triples(f, axis)
    g, h = _part(steps, axis, 0, -1), _part(steps, axis, 1, None)
    interior = _weighted(around, -h / (g * (g + h)), (h - g) / (g * h), g / (h * (g + h)))
    first_step, last_step = _part(steps, axis, 0, 1), _part(steps, axis, -1, None)
    if order == 1:
        return [(head[1] - head[0]) / first_step, interior, (tail[2] - tail[1]) / last_step]
    g, h = first_step, _part(steps, axis, 1, 2)
    first = _weighted(head, -(2.0 * g + h) / (g * (g + h)), (g + h) / (g * h), -g / (h * (g + h)))
    g, h = _part(steps, axis, -2, -1), last_step
    last = _weighted(tail, h / (g * (g + h)), -(g + h) / (g * h), (2.0 * h + g) / (h * (g + h)))
    return [first, interior, last]


@implements(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    heights = as_array(y)
    number = as_axis("trapezoid", axis, heights.ndim)
    if x is None:
        widths = dx if is_weak(dx) else as_array(dx)
    elif (points := as_array(x)).ndim == 1:
        widths = _along(np.diff(points), number, heights.ndim)
    else:
        widths = np.diff(points, axis=axis)
    return (widths * (_part(heights, number, 1, None) + _part(heights, number, 0, -1)) / 2.0).sum(axis)


@implements(np.polyval)
def _polyval(p: Any, x: Any) -> Value:
    at = as_array(x)
    result = np.zeros_like(at)
    for coefficient in as_array(p) if has_traced(p) else np.asarray(p):
        result = result * at + coefficient
    return as_value(result)
