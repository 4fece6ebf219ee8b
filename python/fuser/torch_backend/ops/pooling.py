"""Average pooling and its gradients, one axis at a time. Adaptive windows are here too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from fuser.dialects.algebra import Size, ceildiv, example
from fuser.frontend import movement, reductions
from fuser.frontend.builder import INT64, Builder, Value
from fuser.frontend.elementwise import add, apply, divide, multiply, subtract
from fuser.frontend.primitives import cast, compare, stored, where
from fuser.frontend.windows import LONGEST_UNROLLED_WINDOW
from fuser.torch_backend.ops.table import Result, lowers
from fuser.torch_backend.ops.taps import Taps, WayBack, along, on_last_axes, taps_of, window_sums


def has_run_time_options(result: Any, *args: Any) -> str | None:
    options = (each for argument in args if isinstance(argument, list | tuple) for each in argument)
    return None if all(isinstance(each, int) for each in options) else "its windows change between calls"


def _divided(sums: Value, lengths: Sequence[Value]) -> Value:
    return divide(sums, reduce(multiply, (cast(length, sums.dtype) for length in lengths)))


def _averaged(
    sums: Value, x: Value, axes: dict[int, Taps], ceil_mode: bool, counts_padding: bool, divisor: int | None
) -> Value:
    """Divides by the size of each window of `x`."""
    builder = x.builder

    def lengths(axis: int, taps: Taps) -> Value:
        if not ceil_mode and (counts_padding or not taps.padding):
            return builder.size_value(taps.width)
        margin = taps.padding if counts_padding else 0
        starts = taps.starts(builder, sums.shape[axis])
        ends = add(starts, builder.size_value(taps.width))
        ends = apply("minimum", ends, builder.size_value(x.shape[axis] + margin))
        return along(subtract(ends, apply("maximum", starts, starts.like(-margin))), axis, x.rank)

    return _divided(
        sums, [lengths(*each) for each in axes.items()] if divisor is None else [builder.size_value(divisor)]
    )


def _average_pool(rank: int, result: Result, x: Value, *options: Any) -> Value:
    *geometry, ceil_mode, counts_padding, divisor = options
    axes, sums = on_last_axes(x, taps_of(rank, *geometry)), reductions.widened(x)
    sums = window_sums(
        sums, axes, {axis: taps.count(x.shape[axis], ceil_mode) for axis, taps in axes.items()}
    )
    return _averaged(sums, x, axes, ceil_mode, counts_padding, divisor)


def _unless_spread_simply(rank: int, result: Any, gradient: Any, x: Any, *options: Any) -> str | None:
    if reason := _unless_averaged_as_floats(result, gradient, *options):
        return reason
    back = WayBack(taps_of(rank, *options[:3]), ())
    is_wide = any(taps.stride > 1 for taps in back.geometry) and len(back.shifts) > LONGEST_UNROLLED_WINDOW
    return "too many of its windows overlap" if is_wide else None


def _average_pool_gradient(rank: int, result: Result, gradient: Value, x: Value, *options: Any) -> Value:
    axes = on_last_axes(x, taps_of(rank, *options[:3]))
    shares = _averaged(reductions.widened(gradient), x, axes, *options[3:])
    back = WayBack([*axes.values()], x.shape[-rank:])
    if all(taps.stride == 1 for taps in axes.values()):
        reverse = {axis: Taps(t.width, padding=example(t.width) - 1 - t.padding) for axis, t in axes.items()}
        return window_sums(shares, reverse, on_last_axes(x, back.extents))

    if len(back.shifts) > 1 and not result.is_on_gpu:
        shares = stored(shares, "each window's share is divided once, and read by several steps")

    def share(shifts: Sequence[int]) -> Value:
        return where(back.reaches(x.builder, shifts)[1], back.shifted(shares, shifts), shares.like(0))

    return back.total(result, map(share, back.shifts))


def _unless_averaged_as_floats(result: Any, x: Any, *options: Any) -> str | None:
    if not result.is_floating_point():
        return "PyTorch has its own rules for averages of integers"
    return has_run_time_options(result, *options) or ("its divisor is 0" if options[-1] == 0 else None)


def _adaptive_bounds(builder: Builder, extent: Size, count: Size) -> tuple[Value, Value]:
    """Where each of `count` windows starts and ends: 5 positions in 3 windows are 0:2, 1:4 and 3:5.

    It is its own reverse. The windows that hold each of those 5 positions are 0:1, 0:2, 1:2, 1:3 and 2:3.
    """
    if isinstance(extent, int) and isinstance(count, int):
        scaled = np.arange(count) * extent
        return builder.constant(scaled // count, INT64), builder.constant(
            -(-(scaled + extent) // count), INT64
        )
    size = builder.size_value
    starts = multiply(movement.iota(builder, count), size(extent))
    ends = add(starts, size(extent + count - 1))
    return apply("trunc_divide", starts, size(count)), apply("trunc_divide", ends, size(count))


def adaptive_windows(x: Value, counts: Mapping[int, Size], fill: float) -> Value:
    """For each of some neighbouring axes, a new last one runs along a window, filled up to the longest."""
    builder, first, rank = x.builder, min(counts), len(counts)
    positions, insides = {}, []
    for number, (axis, count) in enumerate(counts.items()):
        starts, ends = (
            along(each, number, 2 * rank) for each in _adaptive_bounds(builder, x.shape[axis], count)
        )
        taps = movement.iota(builder, ceildiv(x.shape[axis] - 1, count) + 1)
        positions[axis] = add(starts, along(taps, rank + number, 2 * rank))
        insides.append(compare("lt", positions[axis], ends))
    is_inside, later = reduce(partial(apply, "logical_and"), insides), x.rank - first - rank
    is_inside = movement.expand_dims(is_inside, range(is_inside.rank, is_inside.rank + later))
    windows = where(is_inside, movement.take(x, positions, first, clamp=True), x.like(fill))
    within = range(first + rank, first + 2 * rank)
    return movement.permute(windows, [*(axis for axis in range(windows.rank) if axis not in within), *within])


def even_taps(extent: Size, count: Size) -> Taps | None:
    """Adaptive windows as plain ones, if they are."""
    if isinstance(extent, int) and isinstance(count, int) and extent % count == 0:
        return Taps(extent // count, extent // count)
    return Taps(extent) if count == 1 else None


def _adaptive_sums(x: Value, axis: int, count: Size) -> Value:
    extent = x.shape[axis]
    if taps := even_taps(extent, count):
        return taps.sums(x, axis, count)
    if isinstance(extent, int) and isinstance(count, int) and count % extent == 0:
        return movement.repeat(x, axis, count // extent)
    windows = adaptive_windows(x, {axis: count}, 0)
    longest = windows.shape[-1]
    return movement.squeeze(Taps(longest).sums(windows, x.rank, 1), [x.rank])


def _adaptively_averaged(sums: Value, x: Value, rank: int) -> Value:
    def lengths(axis: int) -> Value:
        if taps := even_taps(x.shape[axis], sums.shape[axis]):
            return x.builder.size_value(taps.width)
        starts, ends = _adaptive_bounds(x.builder, x.shape[axis], sums.shape[axis])
        return along(subtract(ends, starts), axis, x.rank)

    return _divided(sums, [lengths(axis) for axis in range(x.rank - rank, x.rank)])


def _adaptive_average_pool(rank: int, result: Result, x: Value, counts: Sequence[Size]) -> Value:
    wanted = on_last_axes(x, counts)
    even = {axis: taps for axis, count in wanted.items() if (taps := even_taps(x.shape[axis], count))}
    wide = reductions.widened(x)
    if len(even) == rank:
        sums = window_sums(wide, even, wanted)
    else:
        sums = reductions.reduce(adaptive_windows(wide, wanted, 0), "sum", range(x.rank, x.rank + rank))
    return _adaptively_averaged(sums, x, rank)


def _adaptive_average_pool_gradient(rank: int, result: Result, gradient: Value, x: Value) -> Value:
    shares = _adaptively_averaged(reductions.widened(gradient), x, rank)
    for axis in range(x.rank - rank, x.rank):
        shares = _adaptive_sums(shares, axis, x.shape[axis])
    return shares


def has_no_windows(result: Any, x: Any, *others: Any) -> str | None:
    pooled = result[0] if isinstance(result, tuple) else result
    if not pooled.is_floating_point():
        return "eager pools only floats adaptively"
    return "it has no elements" if pooled.numel() == 0 or x.numel() == 0 else None


for _rank in 2, 3:
    _average = f"avg_pool{_rank}d"
    lowers(_average, _unless_averaged_as_floats)(partial(_average_pool, _rank))
    lowers(f"{_average}_backward", partial(_unless_spread_simply, _rank))(
        partial(_average_pool_gradient, _rank)
    )
    lowers(f"_adaptive_{_average}", has_no_windows)(partial(_adaptive_average_pool, _rank))
    lowers(f"_adaptive_{_average}_backward", has_no_windows)(partial(_adaptive_average_pool_gradient, _rank))
