"""Matrix products. Those that are not bound by memory become library steps."""

from __future__ import annotations

from typing import Any

import torch

from fuser.errors import UnsupportedError
from fuser.frontend import movement
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import Value
from fuser.frontend.contractions import Factor, contract
from fuser.frontend.elementwise import add, subtract
from fuser.nvfuser import refusals
from fuser.nvfuser.dtypes import DataType
from fuser.nvfuser.formulas import Pair
from fuser.nvfuser.graph import As, Rule, TensorView, Typed, ops
from fuser.nvfuser.recording import check, composite, op


def _real_product(name: str, a: Value, b: Value) -> Value:
    cores = "mk"[-a.rank :], "kn"[: b.rank]
    left, right = (Factor(x, (*range(len(core) - x.rank, 0), *core)) for x, core in zip((a, b), cores))
    message = f"{name}: the first operand's rows have {{lhs}} elements, but the second one takes {{rhs}}"
    a.builder.require(left.extents["k"], "eq", right.extents["k"], message)
    batch = range(min(2 - a.rank, 2 - b.rank), 0)
    return contract(name, [left, right], [*batch, *"".join(cores).replace("k", "")])


def _product(name: str, a: Any, b: Any) -> Value | Pair:
    if not isinstance(a, Pair):
        return _real_product(name, a, b)
    (rr, ri), (ir, ii) = ([_real_product(name, x, y) for y in b] for x in a)
    return Pair(subtract(rr, ii), add(ri, ir))


def _factors(*tensors: TensorView) -> list[As]:
    dtype = tensors[0].dtype()
    for tensor in tensors:
        check(tensor.dtype() == dtype, f"the operands are of {dtype} and {tensor.dtype()}")
    for tensor in tensors[:2]:
        check(tensor.ndim, "a factor needs at least one axis")
    return [As(tensor, dtype.widened) for tensor in tensors]


def _row_length(a: torch.Tensor, *_: torch.Tensor) -> int:
    return a.shape[-1]


@op
def _matmul(arg1: TensorView, arg2: TensorView) -> Rule:
    ranks = arg1.ndim, arg2.ndim
    results = [Typed(arg1.dtype(), [False] * (max(ranks) - (1 in ranks)))]
    return Rule(
        _factors(arg1, arg2), results, lambda a, b: _product("matmul", a, b), torch.matmul, terms=_row_length
    )


@op
def _linear(arg1: TensorView, arg2: TensorView, bias: TensorView | None = None) -> Rule:
    check(arg2.ndim <= 2, f"the weight must have rank 1 or 2, not {arg2.ndim}")

    def each(function: Any, *values: Any) -> Any:
        return Pair(*map(function, *values)) if isinstance(values[0], Pair) else function(*values)

    def build(x: Any, weight: Any, *biases: Any) -> Any:
        y = _product("linear", x, each(lambda w: movement.swap_axes(w, 0, w.rank - 1), weight))
        return each(lambda part, b: add(part, broadcast_to(b, part.shape)), y, *biases) if biases else y

    operands = _factors(arg1, arg2, *([bias] if bias else []))
    results = [Typed(arg1.dtype(), [False] * (arg1.ndim + arg2.ndim - 2))]
    return Rule(operands, results, build, torch.nn.functional.linear, terms=_row_length)


def _membership(offsets: TensorView, extent: Any) -> Any:
    """For each group and each position, whether the group has it. An offset is where a group ends."""
    starts, ends = (ops.broadcast(each, [False, True]) for each in (ops.pad(offsets, [1, -1]), offsets))
    positions = ops.iota(extent)
    return ops.logical_and(ops.ge(positions, starts), ops.lt(positions, ends))


def _grouped(a: TensorView, b: TensorView, offsets: TensorView) -> Any:
    """Each group is multiplied whole and then masked, so the work grows with the number of groups."""
    ranks = a.ndim, b.ndim, offsets.ndim
    check(ranks in ((2, 2, 1), (2, 3, 1), (3, 2, 1)), f"the operands cannot have the ranks {ranks}")
    of_rows, of_columns = [False, False, True], [False, True, False]
    if a.ndim == b.ndim:
        inner = _membership(offsets, a.size(1))
        left = ops.where(ops.broadcast(inner, of_columns), a, 0)
        return ops.matmul(left, ops.where(ops.broadcast(inner, of_rows), b, 0))
    extent, axes = (a.size(0), of_rows) if a.ndim == 2 else (b.size(1), of_columns)
    return ops.sum(ops.where(ops.broadcast(_membership(offsets, extent), axes), ops.matmul(a, b), 0), 0)


def _scaled(x: TensorView, scale: TensorView) -> Any:
    if scale.dtype().is_float8:
        raise UnsupportedError(refusals.BLOCK_SCALES)
    return ops.mul(ops.cast(x, DataType.Float), scale)


@composite
def _grouped_mm(
    mat1: TensorView, mat2: TensorView, offsets: TensorView, *scales: Any, **more_scales: Any
) -> Any:
    if scales or more_scales:
        raise UnsupportedError("scales are not supported; multiply the factors by them first")
    return _grouped(mat1, mat2, offsets)


@composite
def _scaled_mm(
    mat1: TensorView,
    mat2: TensorView,
    scale1: TensorView,
    scale2: TensorView,
    alpha: TensorView | None = None,
    bias: TensorView | None = None,
    beta: TensorView | None = None,
    dtype: DataType = DataType.BFloat16,
    output_block_scale_size: int = 0,
    output_block_scale_dtype: DataType = DataType.BFloat16,
    output_gamma: bool = False,
) -> Any:
    """Each scale broadcasts to its factor."""
    if output_block_scale_size or output_gamma:
        raise UnsupportedError(refusals.BLOCK_SCALES)
    result = ops.matmul(_scaled(mat1, scale1), _scaled(mat2, scale2))
    result = ops.mul(result, alpha) if alpha else result
    result = ops.add(result, ops.mul(bias, beta or 1)) if bias else result
    return ops.cast(result, dtype), None, None
