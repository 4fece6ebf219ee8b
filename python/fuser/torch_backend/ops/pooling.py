"""Pooling and its gradients, one axis at a time. PyTorch itself spells pooling in 1d as pooling in 2d."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from fuser.dialects.algebra import Size, ceildiv, example, product
from fuser.frontend import movement, reductions, scatters
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import INT64, Builder, Value
from fuser.frontend.elementwise import add, apply, divide, multiply, subtract
from fuser.frontend.primitives import cast, compare, where
from fuser.frontend.windows import LONGEST_UNROLLED_WINDOW
from fuser.torch_backend.ops.table import Result, always, lowers
from fuser.torch_backend.ops.taps import Taps, along

_NOWHERE = -1
"""The position of padding."""
_MOST_COMPARED_WINDOWS = 9
"""Up to so many that overlap, each element asks them whether it won. Beyond, the gradients are scattered."""

Sizes = Sequence[int]


def _taps(rank: int, widths: Sizes, strides: Sizes, padding: Sizes, dilation: Sizes = (1,)) -> list[Taps]:
    """One number stands for every axis, and no strides for the widths."""
    options = (widths, strides or widths, padding, dilation)
    listed = ([option] if isinstance(option, int) else option for option in options)
    return [Taps(*own) for own in zip(*(list(option) * (rank // len(option)) for option in listed))]


def _on_last_axes(x: Value, per_axis: Sequence[Any]) -> dict[int, Any]:
    return dict(enumerate(per_axis, x.rank - len(per_axis)))


def _has_run_time_options(result: Any, *args: Any) -> str | None:
    options = (each for argument in args if isinstance(argument, list | tuple) for each in argument)
    return None if all(isinstance(each, int) for each in options) else "its windows change between calls"


def _lowest(x: Value) -> float:
    return -math.inf if x.kind == "f" else np.iinfo(x.dtype).min


def _flat_positions(x: Value, rank: int) -> Value:
    """Of each element, within its last `rank` axes. Vectors hold twice as many if they are int32."""
    extents = x.shape[-rank:]
    count = product(extents)
    dtype = np.dtype(np.int32) if x.builder.decide(count, "lt", 2**31) else INT64
    return broadcast_to(movement.reshape(cast(movement.iota(x.builder, count), dtype), extents), x.shape)


def _better(best: tuple[Value, Value], candidate: tuple[Value, Value]) -> tuple[Value, Value]:
    """Of two (element, position). The first of equal elements wins, but the last of NaNs."""
    (element, position), (other, elsewhere) = best, candidate
    wins = apply("logical_or", compare("gt", other, element), apply("isnan", other))
    moves = apply("logical_or", wins, compare("eq", position, position.like(_NOWHERE)))
    return where(wins, other, element), where(moves, elsewhere, position)


def _best_in_last_axis(elements: Value, positions: Value) -> tuple[Value, Value]:
    """As `_better`, for windows of any length, along which the positions rise."""
    last, nowhere = [elements.rank - 1], positions.like(_NOWHERE)
    top = reductions.reduce(elements, "max", last, keepdims=True)
    is_top = apply("logical_and", compare("eq", elements, top), compare("ne", positions, nowhere))
    beyond = positions.like(np.iinfo(positions.dtype).max)
    first_top = reductions.reduce(where(is_top, positions, beyond), "min", last)
    last_nan = reductions.reduce(where(apply("isnan", elements), positions, nowhere), "max", last)
    return movement.squeeze(top, last), where(compare("eq", first_top, beyond), last_nan, first_top)


def _best_in_windows(x: Value, positions: Value, axis: int, taps: Taps, count: Size) -> tuple[Value, Value]:
    if isinstance(taps.width, int) and taps.width <= LONGEST_UNROLLED_WINDOW:
        candidates = zip(taps.each(x, axis, count, _lowest(x)), taps.each(positions, axis, count, _NOWHERE))
        return reduce(_better, candidates)
    return _best_in_last_axis(
        taps.windows(x, axis, count, _lowest(x)), taps.windows(positions, axis, count, _NOWHERE)
    )


def _max_pool(rank: int, result: Result, x: Value, *options: Any) -> tuple[Value, Value]:
    *geometry, ceil_mode = options
    best, positions = reductions.widened(x), _flat_positions(x, rank)
    # The last axis goes first, so that ties fall as they would in row-major order.
    for axis, taps in reversed(_on_last_axes(x, _taps(rank, *geometry)).items()):
        best, positions = _best_in_windows(best, positions, axis, taps, taps.count(x.shape[axis], ceil_mode))
    return best, positions


def _overlaps_widely(rank: int, gradient: Any, x: Any, *options: Any) -> bool:
    return example(product(taps.overlap for taps in _taps(rank, *options[:4]))) > _MOST_COMPARED_WINDOWS


def _max_pool_gradient(rank: int, result: Result, gradient: Value, x: Value, *options: Any) -> Value:
    *geometry, _, winners = options
    if _overlaps_widely(rank, gradient, x, *geometry):
        return _sent_to_winners(rank, result, gradient, x, winners)
    axes, positions = _on_last_axes(x, _taps(rank, *geometry)), _flat_positions(x, rank)
    gradient, winners = reductions.widened(gradient), cast(winners, positions.dtype)
    shares = []
    for steps_back in itertools.product(*(reversed(range(taps.overlap)) for taps in axes.values())):
        share, winner = gradient, winners
        for (axis, taps), earlier in zip(axes.items(), steps_back):
            share = taps.spanning(share, axis, x.shape[axis], earlier, 0)
            winner = taps.spanning(winner, axis, x.shape[axis], earlier, _NOWHERE)
        shares.append(where(compare("eq", winner, positions), share, share.like(0)))
    return reduce(add, shares)


def _sent_to_winners(rank: int, result: Result, gradient: Value, x: Value, winners: Value) -> Value:
    def flat(tensor: Value) -> Value:
        return movement.reshape(tensor, [*tensor.shape[:-rank], product(tensor.shape[-rank:])])

    gradient = reductions.widened(gradient)
    zeros = flat(broadcast_to(gradient.like(0), x.shape))
    totals = scatters.put_along_axis(zeros, flat(winners), zeros.rank - 1, flat(gradient), "sum")
    return movement.reshape(totals, x.shape)


def _averaged(
    sums: Value, x: Value, axes: dict[int, Taps], ceil_mode: bool, counts_padding: bool, divisor: int | None
) -> Value:
    """Divides by the size of each window of `x`."""
    builder = x.builder

    def lengths(axis: int, taps: Taps) -> Value:
        if not ceil_mode and (counts_padding or not taps.padding):
            return builder.size_value(taps.width)
        margin = taps.padding if counts_padding else 0
        steps = movement.iota(builder, sums.shape[axis])
        starts = subtract(multiply(steps, steps.like(taps.stride)), steps.like(taps.padding))
        ends = add(starts, builder.size_value(taps.width))
        ends = apply("minimum", ends, builder.size_value(x.shape[axis] + margin))
        return along(subtract(ends, apply("maximum", starts, starts.like(-margin))), axis, x.rank)

    if divisor is not None:
        return divide(sums, cast(builder.size_value(divisor), sums.dtype))
    return divide(sums, reduce(multiply, (cast(lengths(*each), sums.dtype) for each in axes.items())))


def _average_pool(rank: int, result: Result, x: Value, *options: Any) -> Value:
    *geometry, ceil_mode, counts_padding, divisor = options
    axes, sums = _on_last_axes(x, _taps(rank, *geometry)), reductions.widened(x)
    for axis, taps in axes.items():
        sums = taps.sums(sums, axis, taps.count(x.shape[axis], ceil_mode))
    return _averaged(sums, x, axes, ceil_mode, counts_padding, divisor)


def _average_pool_gradient(rank: int, result: Result, gradient: Value, x: Value, *options: Any) -> Value:
    axes = _on_last_axes(x, _taps(rank, *options[:3]))
    shares = _averaged(reductions.widened(gradient), x, axes, *options[3:])
    for axis, taps in axes.items():
        shares = taps.spread(shares, axis, x.shape[axis])
    return shares


def _unless_averaged_as_floats(result: Any, x: Any, *options: Any) -> str | None:
    if not result.is_floating_point():
        return "PyTorch has its own rules for averages of integers"
    return _has_run_time_options(result, *options) or ("its divisor is 0" if options[-1] == 0 else None)


def _adaptive_bounds(builder: Builder, extent: Size, count: Size) -> tuple[Value, Value]:
    """Where each of `count` windows starts and ends: 5 positions in 3 windows are 0:2, 1:4 and 3:5.

    It is its own reverse. The windows that hold each of those 5 positions are 0:1, 0:2, 1:2, 1:3 and 2:3.
    """
    scaled, size = multiply(movement.iota(builder, count), builder.size_value(extent)), builder.size_value
    ends = add(scaled, size(extent + count - 1))
    return apply("trunc_divide", scaled, size(count)), apply("trunc_divide", ends, size(count))


def _adaptive_windows(x: Value, axis: int, count: Size, fill: float) -> Value:
    """Along a new last axis, filled up to the longest."""
    builder, extent = x.builder, x.shape[axis]
    starts, ends = (along(bound, 0, 2) for bound in _adaptive_bounds(builder, extent, count))
    longest = ceildiv(extent - 1, count) + 1
    positions = add(starts, movement.iota(builder, longest))
    is_inside = movement.expand_dims(compare("lt", positions, ends), range(2, x.rank - axis + 1))
    windows = where(is_inside, movement.take(x, {axis: positions}, axis, clamp=True), x.like(fill))
    return movement.permute(windows, [*range(axis + 1), *range(axis + 2, x.rank + 1), axis + 1])


def _even_taps(extent: Size, count: Size) -> Taps | None:
    """Adaptive windows as plain ones, if they are."""
    if isinstance(extent, int) and isinstance(count, int) and extent % count == 0:
        return Taps(extent // count, extent // count)
    return Taps(extent) if count == 1 else None


def _adaptive_sums(x: Value, axis: int, count: Size) -> Value:
    extent = x.shape[axis]
    if taps := _even_taps(extent, count):
        return taps.sums(x, axis, count)
    if isinstance(extent, int) and isinstance(count, int) and count % extent == 0:
        return movement.repeat(x, axis, count // extent)
    windows = _adaptive_windows(x, axis, count, 0)
    longest = windows.shape[-1]
    return movement.squeeze(Taps(longest).sums(windows, x.rank, 1), [x.rank])


def _adaptively_averaged(sums: Value, x: Value, rank: int) -> Value:
    def lengths(axis: int) -> Value:
        if taps := _even_taps(x.shape[axis], sums.shape[axis]):
            return x.builder.size_value(taps.width)
        starts, ends = _adaptive_bounds(x.builder, x.shape[axis], sums.shape[axis])
        return along(subtract(ends, starts), axis, x.rank)

    axes = range(x.rank - rank, x.rank)
    return divide(sums, reduce(multiply, (cast(lengths(axis), sums.dtype) for axis in axes)))


def _adaptive_average_pool(rank: int, result: Result, x: Value, counts: Sequence[Size]) -> Value:
    sums = reductions.widened(x)
    for axis, count in _on_last_axes(x, counts).items():
        sums = _adaptive_sums(sums, axis, count)
    return _adaptively_averaged(sums, x, rank)


def _adaptive_average_pool_gradient(rank: int, result: Result, gradient: Value, x: Value) -> Value:
    shares = _adaptively_averaged(reductions.widened(gradient), x, rank)
    for axis in range(x.rank - rank, x.rank):
        shares = _adaptive_sums(shares, axis, x.shape[axis])
    return shares


def _adaptive_max_pool(rank: int, result: Result, x: Value, counts: Sequence[Size]) -> tuple[Value, Value]:
    best, positions = reductions.widened(x), _flat_positions(x, rank)
    for axis, count in reversed(_on_last_axes(x, counts).items()):
        if taps := _even_taps(x.shape[axis], count):
            best, positions = _best_in_windows(best, positions, axis, taps, count)
        else:
            elements = _adaptive_windows(best, axis, count, _lowest(best))
            places = _adaptive_windows(positions, axis, count, _NOWHERE)
            best, positions = _best_in_last_axis(elements, places)
    return best, positions


def _has_no_windows(result: Any, x: Any, *others: Any) -> str | None:
    pooled = result[0] if isinstance(result, tuple) else result
    if not pooled.is_floating_point():
        return "eager pools only floats adaptively"
    return "it has no elements" if pooled.numel() == 0 or x.numel() == 0 else None


for _rank in 2, 3:
    _max, _average = f"max_pool{_rank}d", f"avg_pool{_rank}d"
    lowers(f"{_max}_with_indices", _has_run_time_options)(partial(_max_pool, _rank))
    lowers(f"{_max}_with_indices_backward", _has_run_time_options, partial(_overlaps_widely, _rank))(
        partial(_max_pool_gradient, _rank)
    )
    lowers(_average, _unless_averaged_as_floats)(partial(_average_pool, _rank))
    lowers(f"{_average}_backward", _unless_averaged_as_floats)(partial(_average_pool_gradient, _rank))
    lowers(f"adaptive_{_max}", _has_no_windows)(partial(_adaptive_max_pool, _rank))
    lowers(f"adaptive_{_max}_backward", _has_no_windows, always)(partial(_sent_to_winners, _rank))
    lowers(f"_adaptive_{_average}", _has_no_windows)(partial(_adaptive_average_pool, _rank))
    lowers(f"_adaptive_{_average}_backward", _has_no_windows)(partial(_adaptive_average_pool_gradient, _rank))
