"""Ops that copy elements into a new tensor: casts, joins, pads and lookups."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from fuser.dialects.algebra import Size
from fuser.frontend import movement, reductions
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import INT64, Value
from fuser.frontend.elementwise import add, subtract
from fuser.frontend.primitives import compare, where
from fuser.torch_backend.ops.float8 import cast
from fuser.torch_backend.ops.table import Operand, Result, axis_of, lowers
from fuser.torch_backend.ops.taps import Taps, placed
from fuser.torch_backend.ops.views import slice_span


@lowers("clone lift_fresh_copy _to_copy prims::convert_element_type")
def _clone(result: Result, x: Value, dtype: object = None) -> Value:
    # PyTorch takes a float to uint8 by way of int64, so negative numbers wrap.
    return cast(x, INT64) if x.kind == "f" and result.dtype.name == "uint8" else x


@lowers("copy")
def _copy(result: Result, destination: Value, source: Value, non_blocking: bool) -> Value:
    return broadcast_to(_clone(result, source), destination.shape)


@lowers("cat")
def _concatenate(result: Result, tensors: Sequence[Value], dim: int) -> Value:
    # A tensor of shape (0,) may be joined to any other. Key caches start as one.
    rank = max(tensor.rank for tensor in tensors)
    pieces = [result.convert(tensor) for tensor in tensors if tensor.rank == rank]
    return movement.concatenate(pieces, axis_of(pieces[0], dim))


def pad_widths(x: Value, padding: Sequence[Size]) -> dict[int, tuple[Size, Size]]:
    """PyTorch lists (left, right) from the last axis backwards."""
    return dict(zip(reversed(range(x.rank)), zip(padding[::2], padding[1::2])))


@lowers("constant_pad_nd")
def _pad(result: Result, x: Value, padding: Sequence[Size], fill: Operand) -> Value:
    widths = pad_widths(x, padding)
    return movement.pad(x, [widths.get(axis, (0, 0)) for axis in range(x.rank)], result.convert(fill))


def _extension(name: str, mode: str) -> None:
    @lowers(f"{name}_pad1d {name}_pad2d {name}_pad3d")
    def build(result: Result, x: Value, padding: Sequence[Size]) -> Value:
        for axis, widths in pad_widths(x, padding).items():
            left, right = (width if x.builder.decide(width, "ge", 0) else 0 for width in widths)
            x = movement.extend(x, axis, left, right, mode)
            x = movement.narrow(x, axis, left - widths[0], x.shape[axis] - left - right + sum(widths))
        return x


def _extension_gradient(name: str, folded: Callable[[Value, int], Value], skipped: int) -> None:
    """`folded` turns a margin into the gradient of what it copied, which is `skipped` in from the edge."""

    @lowers(" ".join(f"{name}_pad{rank}d_backward" for rank in (1, 2, 3)))
    def build(result: Result, gradient: Value, x: Value, padding: Sequence[Size]) -> Value:
        total = reductions.widened(gradient)
        for axis, widths in pad_widths(x, padding).items():
            left, right = (width if x.builder.decide(width, "ge", 0) else 0 for width in widths)
            extent = x.shape[axis]
            extended = placed(total, axis, left - widths[0], left + extent + right)
            total = movement.narrow(extended, axis, left, extent)
            if x.builder.decide(left, "gt", 0):
                margin = folded(movement.narrow(extended, axis, 0, left), axis)
                total = add(total, placed(margin, axis, skipped, extent))
            if x.builder.decide(right, "gt", 0):
                margin = folded(movement.narrow(extended, axis, left + extent, right), axis)
                total = add(total, placed(margin, axis, extent - skipped - margin.shape[axis], extent))
        return total


_extension("reflection", "reflect")
_extension("replication", "edge")
_extension_gradient("reflection", lambda margin, axis: movement.flip(margin, [axis]), 1)
_extension_gradient("replication", lambda margin, axis: Taps(margin.shape[axis]).sums(margin, axis, 1), 0)


@lowers("flip")
def _flip(result: Result, x: Value, dims: Sequence[int]) -> Value:
    return movement.flip(x, [axis_of(x, dim) for dim in dims if x.rank])


@lowers("roll")
def _roll(result: Result, x: Value, shifts: Sequence[Size], dims: Sequence[int]) -> Value:
    if not dims:
        return movement.roll(x, None, shifts[0])
    for shift, dim in zip(shifts, dims):
        x = movement.roll(x, axis_of(x, dim), shift)
    return x


@lowers("repeat")
def _repeat(result: Result, x: Value, counts: Sequence[Size]) -> Value:
    return movement.tile(x, counts)


@lowers("slice_scatter")
def _slice_scatter(
    result: Result, x: Value, source: Value, dim: int, start: "Size | None", end: "Size | None", step: Size
) -> Value:
    axis = axis_of(x, dim)
    first, step, count = slice_span(x, axis, start, end, step)
    if x.builder.decide(count, "eq", 0):
        return x
    new = movement.narrow(cast(source, x.dtype), axis, 0, count)
    return movement.replace_window(x, {axis: (first, step, count)}, new)


@lowers("select_scatter")
def _select_scatter(result: Result, x: Value, source: Value, dim: int, index: Size) -> Value:
    axis = axis_of(x, dim)
    new = movement.expand_dims(cast(source, x.dtype), [axis])
    return movement.replace_window(x, {axis: movement.element_span(x, axis, index)}, new)


def without_wrapping(indices: Value, extent: Size) -> Value:
    """Moves negative indices out of range, for the ops in which PyTorch does not count from the end."""
    indices = cast(indices, INT64)
    beyond = subtract(indices, indices.builder.size_value(extent))
    return where(compare("lt", indices, indices.like(0)), beyond, indices)


@lowers("embedding")
def _embedding(result: Result, table: Value, indices: Value, *gradient_options: object) -> Value:
    return movement.take(table, {0: without_wrapping(indices, table.shape[0])}, 0)


def with_an_axis(x: Value) -> Value:
    return x if x.rank else movement.reshape(x, [1])


@lowers("index_select")
def _index_select(result: Result, x: Value, dim: int, indices: Value) -> Value:
    table, axis = with_an_axis(x), axis_of(x, dim)
    taken = movement.take(table, {axis: without_wrapping(with_an_axis(indices), table.shape[axis])}, axis)
    return taken if x.rank else movement.reshape(taken, [])


@lowers("gather")
def _gather(result: Result, x: Value, dim: int, indices: Value, sparse_grad: bool) -> Value:
    if x.builder.decide(indices.size, "eq", 0):
        return broadcast_to(x.like(0), indices.shape)
    table, positions, axis = with_an_axis(x), with_an_axis(indices), axis_of(x, dim)
    # On the other axes, the indices may cover only a corner of the table.
    corner = {other: (0, 1, extent) for other, extent in enumerate(positions.shape) if other != axis}
    positions = without_wrapping(positions, table.shape[axis])
    taken = movement.take_along_axis(movement.window(table, corner), positions, axis)
    return movement.reshape(taken, indices.shape)


def _has_a_mask(result: torch.Tensor, x: torch.Tensor, indices: Sequence[Any]) -> str | None:
    masked = any(index is not None and index.dtype in (torch.bool, torch.uint8) for index in indices)
    return "it is indexed by a mask" if masked else None


@lowers("index.Tensor _unsafe_index.Tensor", unless=_has_a_mask)
def _index(result: Result, x: Value, indices: Sequence[Value | None]) -> Value:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    adjacent = max(given) - min(given) == len(given) - 1
    return movement.take(x, given, min(given) if adjacent else 0)
