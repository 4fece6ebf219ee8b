"""Ops that give a tensor's elements other positions, and those that read its shape."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import torch

from fuser.dialects.algebra import Size
from fuser.frontend import elementwise, movement
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import Value
from fuser.nvfuser.dtypes import DataType
from fuser.nvfuser.graph import As, Rule, TensorView, Typed, Val, View, ops
from fuser.nvfuser.recording import (
    Scalar,
    axes_of,
    axis_of,
    check,
    composite,
    constant,
    op,
    shape_of,
    sizes_of,
)


def moved(
    arg: TensorView,
    repeats: Sequence[bool] | int,
    build: Callable[..., Any],
    reference: Callable[..., Any],
    others: Sequence[Any] = (),
    **more: Any,
) -> Rule:
    """A rule for an op that only moves elements. An int for `repeats` is the result's rank."""
    flags = [False] * repeats if isinstance(repeats, int) else repeats
    return Rule([arg, *others], [Typed(arg.dtype(), flags)], build, reference, by_parts=True, **more)


@op
def _size(arg: TensorView, dim: int) -> Rule:
    axis = axis_of(dim, arg.ndim)
    return Rule(
        [arg],
        [Typed(DataType.Index, None)],
        lambda x: x.builder.size_value(x.shape[axis]),
        lambda x: torch.tensor(x.shape[axis], device="cpu"),
        by_parts=True,
        on_sizes=lambda _, x: x.shape[axis],
    )


@composite
def _shape(arg: TensorView) -> list[Val]:
    return arg.shape()


@composite
def _at(arg: list[Scalar], index: int) -> Val:
    return arg[axis_of(index, len(arg))]


@op
def _reshape(arg: TensorView, new_shape: list[Scalar]) -> Rule:
    check([extent.number for extent in new_shape].count(-1) <= 1, "only one extent may be -1")

    def build(x: Value, shape: list[Size]) -> Value:
        return movement.reshape(x, [-1 if x.builder.decide(n, "eq", -1) else n for n in shape])

    repeats = [extent.number == 1 for extent in new_shape]
    return moved(arg, repeats, build, torch.reshape, others=[shape_of(new_shape)], view=View.REGROUPS)


@op
def _permute(arg: TensorView, dims: list[int]) -> Rule:
    check(len(dims) == arg.ndim, f"{dims} must have one entry for each of {arg.ndim} axes")
    order = axes_of(dims, arg.ndim)
    repeats = [arg.repeats[axis] for axis in order]
    return moved(
        arg, repeats, lambda x: movement.permute(x, order), lambda x: x.permute(order), view=View.REORDERS
    )


@op
def _stride_order(arg: TensorView, stride_order: list[int]) -> Rule:
    check(
        len(stride_order) in (0, arg.ndim), f"{stride_order} must have one entry for each of {arg.ndim} axes"
    )
    ranks = axes_of(stride_order, arg.ndim) or None
    return moved(arg, arg.repeats, lambda x: x, lambda x: x, stride_order=ranks)


def _with_new_axes(items: Sequence[Any], is_new: Sequence[bool], filler: Any) -> list[Any]:
    old = iter(items)
    return [filler if new else next(old) for new in is_new]


@op
def _broadcast(arg: TensorView, is_broadcast_dim: list[bool]) -> Rule:
    kept = is_broadcast_dim.count(False)
    check(kept == arg.ndim, f"{is_broadcast_dim} keeps {kept} axes, but the tensor has {arg.ndim}")
    return moved(
        arg,
        _with_new_axes(arg.repeats, is_broadcast_dim, True),
        lambda x: movement.reshape(x, _with_new_axes(x.shape, is_broadcast_dim, 1)),
        lambda x: x.reshape(_with_new_axes(x.shape, is_broadcast_dim, 1)),
        view=View.KEEPS_ORDER,
    )


def _expanding(arg: TensorView, shape: list[Val], is_new: Sequence[bool]) -> Rule:
    def build(x: Value, extents: list[Size]) -> Value:
        x = movement.reshape(x, _with_new_axes(x.shape, is_new, 1))
        return broadcast_to(
            x, [old if x.builder.decide(n, "eq", -1) else n for old, n in zip(x.shape, extents)]
        )

    def reference(x: torch.Tensor, extents: list[int]) -> torch.Tensor:
        return x.reshape(_with_new_axes(x.shape, is_new, 1)).expand(extents)

    return moved(arg, _with_new_axes(arg.repeats, is_new, True), build, reference, others=[shape_of(shape)])


@op
def _broadcast_in_dim(arg: TensorView, shape: list[Scalar], broadcast_dims: list[int]) -> Rule:
    check(len(shape) >= arg.ndim, f"a tensor of rank {arg.ndim} cannot be broadcast to rank {len(shape)}")
    check(
        len(broadcast_dims) == arg.ndim, f"{broadcast_dims} must have one entry for each of {arg.ndim} axes"
    )
    occupied = axes_of(broadcast_dims, len(shape))
    return _expanding(arg, shape, [axis not in occupied for axis in range(len(shape))])


@op
def _expand(arg: TensorView, shape: list[Scalar]) -> Rule:
    check(len(shape) >= arg.ndim, f"a tensor of rank {arg.ndim} cannot be expanded to rank {len(shape)}")
    return _expanding(arg, shape, [axis < len(shape) - arg.ndim for axis in range(len(shape))])


@op
def _squeeze(arg: TensorView, dims: list[int], squeeze_expanded: bool = False) -> Rule:
    axes = sorted(axes_of(dims, arg.ndim))
    expanded = [axis for axis in axes if squeeze_expanded and arg.repeats[axis]]
    return moved(
        arg,
        [repeats for axis, repeats in enumerate(arg.repeats) if axis not in axes],
        lambda x: movement.squeeze(movement.window(x, dict.fromkeys(expanded, (0, 1, 1))), axes),
        lambda x: x[tuple(0 if axis in axes else builtins.slice(None) for axis in range(x.ndim))],
        view=View.KEEPS_ORDER,
        shown={"dims": axes},
    )


def _span(x: Value, axis: int, start: Size, end: Size) -> tuple[Size, int, Size]:
    """Constant bounds nearly always lie inside. Guarding that makes the slice's extent a constant too."""
    if isinstance(start, int) and isinstance(end, int) and x.builder.decide(end, "le", x.shape[axis]):
        if 0 <= start <= end:
            return start, 1, end - start
    elif isinstance(end, int) and x.builder.decide(end, "ge", x.shape[axis]):
        return movement.slice_span(x, axis, start, None, 1)
    return movement.slice_span(x, axis, start, end, 1)


@op
def _slice(
    arg: TensorView,
    start_indices: list[Scalar],
    end_indices: list[Scalar],
    strides: list[Scalar] | None = None,
    manual_normalization: bool = False,
) -> Rule:
    for name, entries in ("start_indices", start_indices), ("end_indices", end_indices), ("strides", strides):
        if entries is not None:
            check(
                len(entries) == arg.ndim, f"{name} has {len(entries)} entries for a tensor of rank {arg.ndim}"
            )
    starts, ends = sizes_of(start_indices), sizes_of(end_indices)
    for axis, (start, end) in enumerate(zip(start_indices, end_indices)):
        if start.number is not None:
            first = start.number.real
            check(first >= 0, f"axis {axis} starts at {first}, which is below 0")
            is_ordered = end.number is None or end.number.real >= first
            check(is_ordered, f"axis {axis} ends at {end.number}, before its start at {first}")
    for stride in strides or ():
        check(stride.number == 1, f"a stride must be the constant 1, not {stride!r}")

    def build(x: Value, starts: list[Size], ends: list[Size]) -> Value:
        spans = [
            (start, 1, end - start) if manual_normalization else _span(x, axis, start, end)
            for axis, (start, end) in enumerate(zip(starts, ends))
        ]
        return movement.window(x, dict(enumerate(spans)))

    def reference(x: torch.Tensor, starts: list[int], ends: list[int]) -> torch.Tensor:
        return x[tuple(map(builtins.slice, starts, ends))]

    return moved(arg, arg.repeats, build, reference, others=[starts, ends])


@op
def _pad(arg: TensorView, pad_widths: list[Scalar], value: Scalar | None = None) -> Rule:
    count, dtype = len(pad_widths), arg.dtype()
    check(count % 2 == 0, f"the widths come in pairs, but there are {count}")
    check(count <= 2 * arg.ndim, f"there are {count} widths for a tensor of rank {arg.ndim}")
    if value is not None:
        check(value.dtype().kind == dtype.kind, f"a tensor of {dtype} cannot be padded with {value.dtype()}")

    def build(x: Value, widths: list[Size], fill: Value) -> Value:
        pairs = [*zip(widths[::2], widths[1::2])]
        return movement.pad(x, [(0, 0)] * (x.rank - len(pairs)) + pairs[::-1], fill)

    def reference(x: torch.Tensor, widths: list[int], fill: torch.Tensor) -> torch.Tensor:
        # PyTorch crops first, and so refuses to crop what it has added at the other end.
        grown = [max(width, 0) for width in widths]
        is_inside = torch.constant_pad_nd(torch.ones_like(x, dtype=torch.bool), grown)
        padded = torch.where(is_inside, torch.constant_pad_nd(x, grown), fill)
        return torch.constant_pad_nd(padded, [min(width, 0) for width in widths])

    return moved(
        arg, arg.ndim, build, reference, others=[sizes_of(pad_widths), As(value or constant(0), dtype)]
    )


@op
def _cat(tensors: list[TensorView], dim: int = 0, manual_padding: bool = False) -> Rule:
    check(tensors, "needs at least one tensor")
    first = tensors[0]
    for tensor in tensors:
        check(tensor.ndim == first.ndim, f"the tensors have the ranks {first.ndim} and {tensor.ndim}")
        check(tensor.dtype() == first.dtype(), f"the tensors are of {first.dtype()} and {tensor.dtype()}")
    axis, results = axis_of(dim, first.ndim), [Typed(first.dtype(), [False] * first.ndim)]
    if manual_padding:  # Each is zero outside its own part.
        return Rule(
            [[As(tensor, first.dtype().widened) for tensor in tensors]],
            results,
            lambda pieces: reduce(elementwise.add, pieces),
            lambda pieces: reduce(torch.add, pieces),
            by_parts=True,
        )
    return Rule(
        [tensors],
        results,
        lambda pieces: movement.concatenate(pieces, axis),
        lambda pieces: torch.cat(pieces, axis),
        by_parts=True,
    )


@composite
def _triu(arg: TensorView, diagonal: Scalar | None = None) -> Any:
    check(arg.ndim >= 2, f"needs a tensor of rank 2 or more, not {arg.ndim}")
    rows = ops.broadcast(ops.iota(arg.size(-2), diagonal), [False, True])
    return ops.where(ops.le(rows, ops.iota(arg.size(-1))), arg, constant(0, arg.dtype()))
