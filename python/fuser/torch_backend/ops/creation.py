"""Ops that make a tensor from numbers and sizes."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from fuser.dialects.algebra import Size, maximum
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import FLOAT64, INT64, Value
from fuser.frontend.elementwise import add, multiply
from fuser.frontend.movement import iota
from fuser.torch_backend.ops.table import Operand, Result, lowers


@lowers("full")
def _full(result: Result, shape: Sequence[Size], fill: Operand) -> Value:
    return broadcast_to(result.convert(fill), shape)


@lowers("full_like fill.Scalar fill.Tensor")
def _full_like(result: Result, x: Value, fill: Operand) -> Value:
    return _full(result, x.shape, fill)


def _filled_with(name: str, number: int) -> None:
    lowers(name)(lambda result, shape: _full(result, shape, number))
    lowers(f"{name}_like")(lambda result, x: _full(result, x.shape, number))
    lowers(f"new_{name}")(lambda result, x, shape: _full(result, shape, number))


_filled_with("zeros", 0)
_filled_with("ones", 1)
lowers("new_full")(lambda result, x, shape, fill: _full(result, shape, fill))
lowers("scalar_tensor prims::scalar_tensor")(lambda result, number: result.convert(number))


def _has_inexact_length(result: torch.Tensor, *bounds: Any) -> str | None:
    if all(isinstance(bound, int | torch.SymInt) for bound in bounds):
        return None
    if result.is_floating_point() and all(isinstance(bound, int | float) for bound in bounds):
        return None
    return "its length depends on how floats are rounded"


@lowers("arange.start arange.start_step", unless=_has_inexact_length)
def _arange(result: Result, start: Any, end: Any, step: Any = 1) -> Value:
    builder = result.builder
    if any(isinstance(bound, float) for bound in (start, end, step)):
        length, dtype = math.ceil((end - start) / step), FLOAT64
    else:
        length, dtype = maximum(-builder.divmod(start - end, step)[0], 0), INT64
    positions = result.convert(iota(builder, length), dtype)
    return add(multiply(positions, result.convert(step, dtype)), result.convert(start, dtype))


lowers("arange", unless=_has_inexact_length)(lambda result, end: _arange(result, 0, end))
