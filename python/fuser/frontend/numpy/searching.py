"""Functions that find where values fall in a sorted vector."""

from __future__ import annotations

from typing import Any

import numpy as np

from fuser.errors import FuserValueError, UnsupportedError
from fuser.frontend import movement
from fuser.frontend.builder import FLOAT64, Value
from fuser.frontend.checks import checked
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.operands import as_value, asking_numpy, has_traced, promote
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements
from fuser.frontend.ordering import count_before
from fuser.frontend.primitives import cast


def _as_vector(name: str, role: str, operand: Any) -> Value:
    x = as_value(operand)
    if x.rank != 1:
        raise fail(FuserValueError, f"{name}: {role} must have one dimension, not {x.rank}")
    return x


@implements(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Value:
    if side not in ("left", "right"):
        raise fail(FuserValueError, f"searchsorted: the side must be 'left' or 'right', not {side!r}")
    table, keys = promote("searchsorted", [_as_vector("searchsorted", "the sorted array", a), as_value(v)])
    if sorter is not None:
        order = _as_vector("searchsorted", "the sorter", sorter)
        message = "searchsorted: the sorter has {lhs} elements, and the array {rhs}"
        table.builder.require(order.size, "eq", table.size, message)
        table = as_value(np.take(as_array(table), as_array(order)))
    return count_before(table, keys, or_equal=side == "right")


@implements(np.digitize)
def _digitize(x: Any, bins: Any, right: Any = False) -> Value:
    side, edges = "left" if right else "right", as_array(_as_vector("digitize", "the bins", bins))
    if not has_traced(bins):
        with asking_numpy("digitize"):
            np.digitize([], bins)
    if edges.size < 2:
        return _searchsorted(edges, x, side)
    ends = edges if has_traced(bins) else np.asarray(bins)
    descends = ends[0] > ends[-1]
    ascending = _choose(descends, edges[::-1], edges)
    counts = as_array(_searchsorted(ascending, x, side))
    numbers = as_value(_choose(descends, edges.size - counts, counts))
    if not has_traced(bins):
        return numbers
    is_monotonic = ~(ascending[:-1] > ascending[1:]).any()
    message = "digitize: the bins must be monotonically increasing or decreasing"
    return checked(numbers, is_monotonic.value, FuserValueError, message)


def _choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    if has_traced(condition):
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


@implements(np.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Value:
    knots, heights = _as_vector("interp", "xp", xp), _as_vector("interp", "fp", fp)
    knots.builder.require(knots.size, "eq", heights.size, "interp: xp has {lhs} elements, and fp has {rhs}")
    knots.builder.require(knots.size, "gt", 0, "interp: the array of sample points is empty")
    at, xs, ys = (as_array(cast(value, FLOAT64)) for value in (as_value(x), knots, heights))
    if period is not None:
        at, xs, ys = _within_period(at, xp, ys, period)
        left = right = None
    result = _between_knots(at, xs, ys) if xs.size > 1 else ys[0]
    result = np.where(at == xs[-1], ys[-1], result)
    result = np.where(at > xs[-1], ys[-1] if right is None else right, result)
    return as_value(np.where(at < xs[0], ys[0] if left is None else left, result))


def _between_knots(at: Any, xs: Any, ys: Any) -> Any:
    interval = count_before(xs[1:-1].value, at.value, or_equal=True)
    x0, x1, y0, y1 = (
        as_array(movement.take(table.value, {0: interval}, 0, clamp=True))
        for table in (xs[:-1], xs[1:], ys[:-1], ys[1:])
    )
    slope = (y1 - y0) / (x1 - x0)
    from_left, from_right = slope * (at - x0) + y0, slope * (at - x1) + y1
    # Where an end is infinite, the line may still be known from the other end, or be level.
    from_right = np.where(np.isnan(from_right) & (y0 == y1) & (at == at), y0, from_right)
    return np.where(at == x0, y0, np.where(np.isnan(from_left), from_right, from_left))


def _within_period(at: Any, xp: Any, ys: Any, period: Any) -> tuple[Any, Any, Any]:
    """The knots of one period in order, and one more beyond each end."""
    if has_traced(xp):
        raise fail(UnsupportedError, "interp: with a period, xp has to be sorted, so it must be a constant")
    length = abs(float(period))
    if length == 0:
        raise fail(FuserValueError, "interp: the period must not be zero")
    wrapped = np.asarray(xp, np.float64) % length
    order = np.pad(np.argsort(wrapped), 1, "wrap")
    turns = np.pad(np.zeros(len(wrapped)), 1, constant_values=(-length, length))
    return at % length, as_array(wrapped[order] + turns), ys[order]
