"""Respells work on channels-last tensors with the channels as the last axis, where they are in memory.

The compiler lays its tiles out, and cuts its reductions, by the order of a tensor's axes. So a batch norm of
(N, C, H, W) with strides (HWC, 1, WC, C) becomes one of (N, H, W, C). Where an op cannot follow, it reads a
transposed view, so the choice never changes a result.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from fuser.dialects.algebra import product
from fuser.dialects.compute_ops import Elementwise, Reduce, Reduction
from fuser.dialects.folding import fold
from fuser.dialects.function import Function
from fuser.dialects.gather_ops import Gather
from fuser.dialects.resize_ops import Concat, Pad, Slice
from fuser.dialects.scatter_ops import Scatter
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.tensor import Tensor, topological
from fuser.dialects.view_ops import Broadcast, Permute, Reshape, Window


class _Moved(NamedTuple):
    """Stands for the tensor that has the last axis of `tensor` at `channels`."""

    tensor: Tensor
    channels: int

    def restored(self) -> Tensor:
        order = _places(range(self.tensor.rank), self.channels, self.tensor.rank)
        return fold(Permute(self.tensor, order, location=self.tensor.location))


def _moved(per_axis: Sequence[Any], channels: int) -> tuple[Any, ...]:
    return *per_axis[:channels], *per_axis[channels + 1 :], per_axis[channels]


def _places(axes: Sequence[int], channels: int, rank: int) -> tuple[int, ...]:
    """Where the axes go when the channels move to the end. A gather's -1 stays."""
    return tuple(rank - 1 if axis == channels else axis - (axis > channels) for axis in axes)


def _transposed(tensor: Tensor, channels: int) -> Tensor:
    return fold(Permute(tensor, _moved(range(tensor.rank), channels), location=tensor.location))


def is_channels_last(argument: object) -> bool:
    """Whether it is a batch of images or volumes, whose axis 1 is the innermost in memory."""
    if not isinstance(argument, torch.Tensor) or argument.dim() not in (4, 5):
        return False
    return argument.stride(1) == 1 and argument.shape[1] > 1 and math.prod(argument.shape[2:]) > 1


def with_channels_last(function: Function, arguments: Collection[Tensor]) -> Function:
    """`arguments` are those that are channels-last. Plain elementwise work needs no help."""
    if not arguments or not any(
        t.needs_tile or t.shifts or isinstance(t, Scatter) for t in function.tensors()
    ):
        return function
    new: dict[Tensor, Tensor] = {}
    moved: dict[Tensor, _Moved] = {}
    for old in function.tensors():
        leader = next((moved[operand] for operand in old.operands if operand in moved), None)
        new[old] = tensor = old.updated(new.__getitem__)
        if old in arguments:
            moved[tensor] = _Moved(_transposed(tensor, 1), 1)
        elif leader and (followed := _followed(tensor, leader.channels, moved)):
            for fresh in topological([followed.tensor], lambda each: each.location is not None):
                fresh.location = fresh.location or old.location
            new[old] = followed.restored()
            if followed.channels < old.rank - 1:
                moved[old] = moved[new[old]] = followed
    return function.with_tensors(new)


def _followed(op: Tensor, channels: int, moved: dict[Tensor, _Moved]) -> _Moved | None:
    """The op with the channels last, if it can be. They are at `channels` of its first moved operand."""

    def operand(tensor: Tensor) -> Tensor:
        known = moved.get(tensor)
        return known.tensor if known and known.channels == channels else _transposed(tensor, channels)

    match op:
        case Elementwise() | Stage():
            return _Moved(op.updated(operand), channels)
        case Concat():
            (axis,) = _places([op.axis], channels, op.rank)
            return _Moved(Concat(tuple(map(operand, op.pieces)), axis), channels)
        case Pad():
            return _Moved(Pad(operand(op.source), op.fill, _moved(op.widths, channels)), channels)
        case Slice():
            starts, steps, extents = (_moved(each, channels) for each in (op.starts, op.steps, op.extents))
            return _Moved(Slice(operand(op.source), starts, steps, extents), channels)
        case Broadcast():
            place = channels + op.rank - op.source.rank
            return _Moved(Broadcast(operand(op.source), _moved(op.shape, place)), place)
        case Permute():
            place = op.order.index(channels)
            order = _places(_moved(op.order, place), channels, op.rank)
            return _Moved(fold(Permute(operand(op.source), order)), place)
        case Window():
            *others, width = op.shape
            (axis,) = _places([op.axis], channels, op.source.rank)
            windows = Window(operand(op.source), (*_moved(others, channels), width), axis)
            return _Moved(_transposed(windows, op.rank - 2), channels)
        case Reshape():
            return _reshaped(op, operand(op.source), channels)
        case Reduction() if not (isinstance(op, Reduce) and op.kind.startswith("arg")):
            axes = tuple(sorted(_places(op.axes, channels, op.source.rank)))
            place = op.rank - 1 if channels in op.axes else channels - sum(a < channels for a in op.axes)
            reduced = replace(op, source=operand(op.source), axes=axes)
            return _Moved(reduced, place)
        case Gather() if op.table in moved:
            return _gathered(op, operand(op.table), channels)
        case Scatter() if op.value in moved and isinstance(op.target, Broadcast):
            return _scattered(op, operand(op.value), channels)
    return None


def _reshaped(op: Reshape, source: Tensor, channels: int) -> _Moved | None:
    """It must leave the channels an axis of their own."""
    before, extent = product(op.source.shape[:channels]), op.source.shape[channels]
    for place in range(op.rank):
        if op.shape[place] == extent and product(op.shape[:place]) == before:
            return _Moved(Reshape(source, _moved(op.shape, place)), place)
    return None


def _gathered(op: Gather, table: Tensor, channels: int) -> _Moved | None:
    place = op.table_axes[channels]
    if place == -1 or place in op.index_axes:
        return None
    table_axes = _places(_moved(op.table_axes, channels), place, op.rank)
    index_axes = _places(op.index_axes, place, op.rank)
    return _Moved(replace(op, table=table, table_axes=table_axes, index_axes=index_axes), place)


def _scattered(op: Scatter, value: Tensor, channels: int) -> _Moved | None:
    if op.apart or channels not in op.target_axes or channels in op.index_axes:
        return None
    place = op.target_axes.index(channels)
    scatter = replace(
        op,
        target=_transposed(op.target, place),
        value=value,
        target_axes=_places(_moved(op.target_axes, place), channels, value.rank),
        index_axes=_places(op.index_axes, channels, value.rank),
    )
    return _Moved(scatter, place)
