"""Max pooling and its gradients. PyTorch itself spells pooling in 1d as pooling in 2d.

A window's winner is known by its *offset*: its flat position, less that of the window's first corner. In an
image 112 wide, the offsets of a 3 x 3 window run from 0 to 226. So the backward pass needs one byte for
each window, where eager keeps an int64 and the whole input.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch._prims_common import suggest_memory_format
from torch.fx.experimental.symbolic_shapes import statically_known_true

from fuser.dialects.algebra import Size, example, product
from fuser.dialects.algebra.indices import dense_strides
from fuser.frontend import movement, reductions, scatters
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import INT64, Builder, DType, Value
from fuser.frontend.elementwise import add, apply, multiply
from fuser.frontend.primitives import cast, compare, where
from fuser.frontend.windows import LONGEST_UNROLLED_WINDOW
from fuser.torch_backend.ops.pooling import adaptive_windows, even_taps, has_no_windows, has_run_time_options
from fuser.torch_backend.ops.table import Result, always, lowers
from fuser.torch_backend.ops.taps import Taps, WayBack, along, on_last_axes, taps_of

aten = torch.ops.aten

_NOWHERE = -1
"""The position of padding."""
_MOST_COMPARED_WINDOWS = 9
"""Up to so many that overlap, each element asks them whether it won. Beyond, the gradients are scattered."""


def _lowest(x: Value) -> float:
    return -math.inf if x.kind == "f" else np.iinfo(x.dtype).min


def _position_dtype(builder: Builder, extents: Sequence[Size]) -> DType:
    """Vectors hold twice as many int32. The bound leaves room for padding."""
    return np.dtype(np.int32) if builder.decide(product(extents), "lt", 2**28) else INT64


def _flat_positions(x: Value, rank: int) -> Value:
    """Of each element, within its last `rank` axes."""
    extents = x.shape[-rank:]
    positions = cast(movement.iota(x.builder, product(extents)), _position_dtype(x.builder, extents))
    return broadcast_to(movement.reshape(positions, extents), x.shape)


def _flattened(per_axis: Sequence[Value], extents: Sequence[Size]) -> Value:
    """The flat positions of a grid, from the positions along each of its axes."""
    builder, rank = per_axis[0].builder, len(extents)
    scaled = map(multiply, per_axis, map(builder.size_value, dense_strides(extents)))
    narrow = (cast(each, _position_dtype(builder, extents)) for each in scaled)
    return reduce(add, (along(each, axis, rank) for axis, each in enumerate(narrow)))


def _corners(pooled: Value, extents: Sequence[Size], geometry: Sequence[Taps]) -> Value:
    counts = pooled.shape[-len(extents) :]
    return _flattened([taps.starts(pooled.builder, n) for taps, n in zip(geometry, counts)], extents)


def _each_tap(x: Value, axes: dict[int, Taps], counts: dict[int, Size]) -> Iterator[tuple[Value, Size]]:
    """In row-major order, each tap's element of every window, and its offset."""
    padded = x
    for axis, taps in axes.items():
        padded = taps.padded(padded, axis, counts[axis], _lowest(x))
    steps = (range(0, example(taps.span), taps.dilation) for taps in axes.values())
    for tap in itertools.product(*steps):
        spans = {axis: (at, axes[axis].stride, counts[axis]) for axis, at in zip(axes, tap)}
        offset = sum(at * pitch for at, pitch in zip(tap, dense_strides(x.shape[-len(axes) :])))
        yield movement.window(padded, spans), offset


def _best_of_few(x: Value, axes: dict[int, Taps], counts: dict[int, Size]) -> tuple[Value, Value]:
    """The first of equal elements wins, but the last of NaNs. Padding never does."""
    builder, extents = x.builder, x.shape[-len(axes) :]
    (best, _), *others = _each_tap(x, axes, counts)
    offsets = _flattened([taps.skipped(builder, counts[axis]) for axis, taps in axes.items()], extents)
    for element, offset in others:
        wins = apply("logical_or", compare("gt", element, best), apply("isnan", element))
        best = where(wins, element, best)
        offsets = where(wins, cast(builder.size_value(offset), offsets.dtype), offsets)
    return best, broadcast_to(add(offsets, _corners(best, extents, [*axes.values()])), best.shape)


def _best_in_last_axis(elements: Value, positions: Value) -> tuple[Value, Value]:
    """As `_best_of_few`, for windows of any length, along which the positions rise."""
    last, nowhere = [elements.rank - 1], positions.like(_NOWHERE)
    top = reductions.reduce(elements, "max", last, keepdims=True)
    is_top = apply("logical_and", compare("eq", elements, top), compare("ne", positions, nowhere))
    beyond = positions.like(np.iinfo(positions.dtype).max)
    first_top = reductions.reduce(where(is_top, positions, beyond), "min", last)
    last_nan = reductions.reduce(where(apply("isnan", elements), positions, nowhere), "max", last)
    return movement.squeeze(top, last), where(compare("eq", first_top, beyond), last_nan, first_top)


def _best_in_windows(x: Value, axes: dict[int, Taps], counts: dict[int, Size]) -> tuple[Value, Value]:
    size = product(taps.width for taps in axes.values())
    if isinstance(size, int) and size <= LONGEST_UNROLLED_WINDOW:
        return _best_of_few(x, axes, counts)
    best, positions = x, _flat_positions(x, len(axes))
    if all(taps == Taps(x.shape[axis], taps.stride) for axis, taps in axes.items()):
        flat = (
            movement.reshape(each, [*x.shape[: min(axes)], *counts.values(), size]) for each in (x, positions)
        )
        return _best_in_last_axis(*flat)
    # The last axis goes first, so that ties fall as they would in row-major order.
    for axis, taps in reversed(axes.items()):
        best, positions = _best_in_last_axis(
            taps.windows(best, axis, counts[axis], _lowest(x)),
            taps.windows(positions, axis, counts[axis], _NOWHERE),
        )
    return best, positions


def _max_pool(rank: int, result: Result, x: Value, *options: Any) -> tuple[Value, Value]:
    *geometry, ceil_mode = options
    axes = on_last_axes(x, taps_of(rank, *geometry))
    counts = {axis: taps.count(x.shape[axis], ceil_mode) for axis, taps in axes.items()}
    return _best_in_windows(reductions.widened(x), axes, counts)


def _adaptive_max_pool(result: Result, x: Value, counts: Sequence[Size]) -> tuple[Value, Value]:
    best, wanted = reductions.widened(x), on_last_axes(x, counts)
    even = {axis: taps for axis, count in wanted.items() if (taps := even_taps(x.shape[axis], count))}
    if len(even) == len(wanted):
        return _best_in_windows(best, even, wanted)
    positions = _flat_positions(x, len(counts))
    for axis, count in reversed(wanted.items()):
        best, positions = _best_in_last_axis(
            adaptive_windows(best, {axis: count}, _lowest(best)),
            adaptive_windows(positions, {axis: count}, _NOWHERE),
        )
    return best, positions


def _sent_to_winners(gradient: Value, extents: Sequence[Size], winners: Value) -> Value:
    leading = gradient.shape[: -len(extents)]
    flat_shape = [*leading, product(gradient.shape[-len(extents) :])]
    gradient, winners = (movement.reshape(each, flat_shape) for each in (gradient, cast(winners, INT64)))
    zeros = broadcast_to(gradient.like(0), [*leading, product(extents)])
    totals = scatters.put_along_axis(zeros, winners, len(leading), gradient, "sum")
    return movement.reshape(totals, [*leading, *extents])


def _adaptive_gradient(rank: int, result: Result, gradient: Value, x: Value, winners: Value) -> Value:
    return _sent_to_winners(reductions.widened(gradient), x.shape[-rank:], winners)


def _traced_corners(pooled: torch.Tensor, extents: Sequence[Any], geometry: Sequence[Taps]) -> torch.Tensor:
    """`_corners` in PyTorch's ops."""
    corners = pooled.new_zeros((), dtype=torch.int64)
    for taps, count, extent in zip(geometry, pooled.shape[-len(extents) :], extents):
        starts = torch.arange(count, device=pooled.device) * taps.stride - taps.padding
        corners = corners.unsqueeze(-1) * extent + starts
    return corners


def gradient_by_offsets(rank: int, gradient: torch.Tensor, x: torch.Tensor, *others: Any) -> Any:
    """A decomposition of `max_pool_with_indices_backward`. The partitioner then saves the offsets."""
    *options, ceil_mode, winners = others
    if has_run_time_options(None, *options):
        return NotImplemented
    geometry, extents = taps_of(rank, *options), x.shape[-rank:]
    last: Any = 0
    for taps, extent in zip(geometry, extents):
        last = last * extent + taps.span - 1
    fitting = (
        each for each in (torch.uint8, torch.int16) if statically_known_true(last <= torch.iinfo(each).max)
    )
    offsets = (winners - _traced_corners(winners, extents, geometry)).to(next(fitting, torch.int64))
    is_channels_last = x.dim() == rank + 2 and suggest_memory_format(x) != torch.contiguous_format
    listed = ([option] if isinstance(option, int) else option for option in options)
    return torch.ops.fuser.max_pool_gradient(gradient, offsets, extents, *listed, ceil_mode, is_channels_last)


def _blank_input(gradient: torch.Tensor, extents: Sequence[int], is_channels_last: bool) -> torch.Tensor:
    layout = (torch.channels_last, torch.channels_last_3d)[len(extents) - 2]
    return torch.empty(
        [*gradient.shape[: -len(extents)], *extents],
        dtype=gradient.dtype,
        device=gradient.device,
        memory_format=layout if is_channels_last else torch.contiguous_format,
    )


@torch.library.custom_op("fuser::max_pool_gradient", mutates_args=())
def max_pool_gradient(
    gradient: torch.Tensor,
    offsets: torch.Tensor,
    extents: Sequence[int],
    widths: Sequence[int],
    strides: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
    is_channels_last: bool,
) -> torch.Tensor:
    """This runs only where the op is left to PyTorch."""
    options = widths, strides, padding, dilation
    winners = offsets + _traced_corners(offsets, extents, taps_of(len(extents), *options))
    backward = getattr(aten, f"max_pool{len(extents)}d_with_indices_backward")
    x = _blank_input(gradient, extents, is_channels_last)
    return x.copy_(backward(gradient, x, *options, ceil_mode, winners))


@max_pool_gradient.register_fake
def _traced_gradient(gradient: torch.Tensor, offsets: Any, extents: Any, *options: Any) -> torch.Tensor:
    return _blank_input(gradient, extents, is_channels_last=options[-1])


def _overlaps_widely(gradient: Any, offsets: Any, extents: Any, *options: Any) -> bool:
    return len(WayBack(taps_of(len(extents), *options[:4]), extents).shifts) > _MOST_COMPARED_WINDOWS


@lowers("fuser::max_pool_gradient", scatters_sums=_overlaps_widely)
def _gradient(
    result: Result, gradient: Value, offsets: Value, extents: Sequence[Size], *options: Any
) -> Value:
    builder, geometry = result.builder, taps_of(len(extents), *options[:4])
    gradient, offsets = reductions.widened(gradient), cast(offsets, _position_dtype(builder, extents))
    if _overlaps_widely(gradient, offsets, extents, *options):
        return _sent_to_winners(gradient, extents, add(offsets, _corners(offsets, extents, geometry)))
    back, pitches = WayBack(geometry, extents), list(map(builder.size_value, dense_strides(extents)))

    def share(shifts: Sequence[int]) -> Value:
        reaches, is_spanned = back.reaches(builder, shifts)
        own = cast(reduce(add, map(multiply, reaches, pitches)), offsets.dtype)
        won = apply("logical_and", is_spanned, compare("eq", back.shifted(offsets, shifts), own))
        return where(won, back.shifted(gradient, shifts), gradient.like(0))

    return back.total(result, map(share, back.shifts))


for _rank in 2, 3:
    lowers(f"max_pool{_rank}d_with_indices", has_run_time_options)(partial(_max_pool, _rank))
    lowers(f"adaptive_max_pool{_rank}d", has_no_windows)(_adaptive_max_pool)
    lowers(f"adaptive_max_pool{_rank}d_backward", has_no_windows, always)(partial(_adaptive_gradient, _rank))
