"""Ops whose result shares its operand's memory. In a kernel they are index maps; outside, PyTorch's views."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from fuser.dialects.algebra import Size
from fuser.frontend import movement
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import Value
from fuser.torch_backend.ops.table import Result, axis_of, lowers

_TO_THE_END = (1 << 63) - 1


@lowers("alias")
def _alias(result: Result, x: Value) -> Value:
    return x


@lowers("view _unsafe_view")
def _view(result: Result, x: Value, shape: Sequence[Size]) -> Value:
    return movement.reshape(x, shape)


def _is_no_reshape(
    result: torch.Tensor, x: torch.Tensor, shape: Any, strides: Any, offset: Any
) -> str | None:
    is_whole = offset is None and statically_known_true(result.numel() == x.numel())
    return None if is_whole and result.is_contiguous() and x.is_contiguous() else "it depends on the layout"


@lowers("as_strided", unless=_is_no_reshape)
def _as_strided(result: Result, x: Value, shape: Sequence[Size], strides: Any, offset: None) -> Value:
    """Decompositions spell some reshapes so, as that of `group_norm` does."""
    return movement.reshape(x, shape)


@lowers("permute")
def _permute(result: Result, x: Value, dims: Sequence[int]) -> Value:
    return movement.permute(x, [axis_of(x, dim) for dim in dims])


@lowers("t transpose.int")
def _transpose(result: Result, x: Value, first: int = 0, second: int = -1) -> Value:
    return movement.swap_axes(x, axis_of(x, first), axis_of(x, second))


@lowers("expand")
def _expand(result: Result, x: Value, shape: Sequence[Size], implicit: bool) -> Value:
    added = len(shape) - x.rank
    return broadcast_to(x, [x.shape[axis - added] if n == -1 else n for axis, n in enumerate(shape)])


@lowers("prims::broadcast_in_dim")
def _broadcast_in_dim(result: Result, x: Value, shape: Sequence[Size], kept: Sequence[int]) -> Value:
    return broadcast_to(movement.expand_dims(x, [a for a in range(len(shape)) if a not in kept]), shape)


@lowers("unsqueeze")
def _unsqueeze(result: Result, x: Value, dim: int) -> Value:
    return movement.expand_dims(x, [dim % (x.rank + 1)])


@lowers("squeeze squeeze.dim squeeze.dims")
def _squeeze(result: Result, x: Value, dims: int | Sequence[int] | None = None) -> Value:
    named = range(x.rank) if dims is None else [dims] if isinstance(dims, int) else dims
    axes = [axis_of(x, dim) for dim in named if x.rank]
    return movement.squeeze(x, [axis for axis in axes if x.builder.decide(x.shape[axis], "eq", 1)])


def slice_span(
    x: Value, axis: int, start: "Size | None", end: "Size | None", step: Size
) -> tuple[Size, int, Size]:
    # With an open end spelled as such, a run-time extent needs no clamping.
    stop = None if end == _TO_THE_END else end
    return movement.slice_span(x, axis, start, stop, x.builder.specialize(step))


@lowers("slice.Tensor")
def _slice(result: Result, x: Value, dim: int, start: "Size | None", end: "Size | None", step: Size) -> Value:
    axis = axis_of(x, dim)
    return movement.window(x, {axis: slice_span(x, axis, start, end, step)})


@lowers("select.int")
def _select(result: Result, x: Value, dim: int, index: Size) -> Value:
    return movement.select(x, axis_of(x, dim), index)


@lowers("split_with_sizes")
def _split_with_sizes(result: Result, x: Value, sizes: Sequence[Size], dim: int) -> list[Value]:
    starts = accumulate(sizes, initial=0)
    return [movement.narrow(x, axis_of(x, dim), start, size) for start, size in zip(starts, sizes)]


@lowers("split.Tensor")
def _split(result: Result, x: Value, size: Size, dim: int) -> list[Value]:
    whole = len(result.dtypes) - 1
    return _split_with_sizes(result, x, [size] * whole + [x.shape[dim] - size * whole], dim)


@lowers("unbind.int")
def _unbind(result: Result, x: Value, dim: int) -> list[Value]:
    return [_select(result, x, dim, index) for index in range(len(result.dtypes))]
