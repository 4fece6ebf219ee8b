"""Gathers and scatters."""

from __future__ import annotations

from typing import Any

import torch

from fuser.dialects.algebra import Size
from fuser.frontend import movement, scatters
from fuser.frontend.builder import Value
from fuser.nvfuser.dtypes import DataType, Kind
from fuser.nvfuser.graph import As, Rule, TensorView, Val, ops
from fuser.nvfuser.recording import Scalar, axis_of, check, composite, op, sizes_of
from fuser.nvfuser.rules.movement import moved


def _positions(index: TensorView) -> As:
    check(index.dtype().kind == Kind.INTEGER, f"the index must hold integers, not {index.dtype()}")
    return As(index, DataType.Int)


def _axis_of_both(arg: TensorView, index: TensorView, dim: int) -> int:
    check(arg.ndim == index.ndim, f"the tensor has rank {arg.ndim}, but the index has rank {index.ndim}")
    return axis_of(dim, arg.ndim)


def _from_start(index: torch.Tensor, extent: int) -> torch.Tensor:
    return torch.where(index < 0, index + extent, index)


def _corner(name: str, x: Value, index: Value, skipped: int | None) -> dict[int, tuple[Size, int, Size]]:
    """The window of `x` that the index covers, on each axis but one."""
    axes = [axis for axis in range(x.rank) if axis != skipped]
    for axis in axes:
        message = f"{name}: on axis {axis} the index has {{lhs}} elements, but the tensor only {{rhs}}"
        x.builder.require(index.shape[axis], "le", x.shape[axis], message)
    smaller = [axis for axis in axes if not x.builder.decide(index.shape[axis], "eq", x.shape[axis])]
    return {axis: (0, 1, index.shape[axis]) for axis in smaller}


@op
def _select(arg: TensorView, index: Scalar, dim: int) -> Rule:
    axis = axis_of(dim, arg.ndim)
    return moved(
        arg,
        movement.with_axis(arg.repeats, axis),
        lambda x, position: movement.select(x, axis, position),
        lambda x, position: x.select(axis, position),
        others=sizes_of([index]),
    )


@op
def _index_select(arg: TensorView, index: TensorView, dim: int) -> Rule:
    axis = axis_of(dim, arg.ndim)
    check(index.ndim in (0, 1, arg.ndim), f"the index must have rank 0, 1 or {arg.ndim}, not {index.ndim}")
    others = [other for other in range(index.ndim) if other != axis] if index.ndim > 1 else []
    check(all(index.repeats[other] for other in others), f"the index must be broadcast on the axes {others}")

    def build(x: Value, positions: Value) -> Value:
        line = movement.window(positions, dict.fromkeys(others, (0, 1, 1)))
        return movement.take(x, {axis: movement.reshape(line, [line.size])}, axis)

    def reference(x: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        for other in others:
            positions = positions.narrow(other, 0, 1)
        return x.index_select(axis, _from_start(positions.reshape(-1), x.shape[axis]))

    return moved(arg, arg.ndim, build, reference, others=[_positions(index)])


@op
def _gather(arg: TensorView, index: TensorView, dim: int) -> Rule:
    axis = _axis_of_both(arg, index, dim)
    return moved(
        arg,
        arg.ndim,
        lambda x, at: movement.take_along_axis(movement.window(x, _corner("gather", x, at, axis)), at, axis),
        lambda x, at: x.gather(axis, _from_start(at, x.shape[axis])),
        others=[_positions(index)],
    )


@op
def _take_along_axis(arg: TensorView, index: TensorView, dim: int) -> Rule:
    axis = _axis_of_both(arg, index, dim)
    return moved(
        arg,
        arg.ndim,
        lambda x, at: movement.take_along_axis(x, at, axis),
        lambda x, at: x.take_along_dim(_from_start(at, x.shape[axis]), axis),
        others=[_positions(index)],
    )


@op
def _scatter(arg: TensorView, index: TensorView, src: Val, dim: int) -> Rule:
    axis = _axis_of_both(arg, index, dim)
    if isinstance(src, TensorView):
        check(src.ndim == arg.ndim, f"the tensor has rank {arg.ndim}, but the source has rank {src.ndim}")

    def build(x: Value, at: Value, source: Value) -> Value:
        source = movement.window(source, _corner("scatter", source, at, None))
        corner = _corner("scatter", x, at, axis)
        positions = scatters.positions_within(at, x.shape[axis])
        written = scatters.put_along_axis(movement.window(x, corner), positions, axis, source)
        return movement.replace_window(x, corner, written)

    def reference(x: torch.Tensor, at: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
        return x.scatter(
            axis, _from_start(at, x.shape[axis]), source if source.ndim else source.expand_as(at)
        )

    return moved(arg, arg.ndim, build, reference, others=[_positions(index), As(src, arg.dtype())])


@op
def _index_put_accumulate(acc: TensorView, index: TensorView, value: TensorView) -> Rule:
    check(acc.ndim and not acc.dtype().is_float8, f"cannot accumulate into {acc!r}")

    def build(x: Value, at: Value, rows: Value) -> Value:
        kind = "max" if x.kind == "b" else "sum"
        return scatters.put(x, {0: scatters.positions_within(at, x.shape[0])}, 0, rows, kind)

    return moved(
        acc,
        acc.ndim,
        build,
        lambda x, at, rows: x.index_put((at,), rows, accumulate=True),
        others=[_positions(index), As(value, acc.dtype())],
        terms=lambda x, at, rows: at.numel(),
    )


@composite
def _embedding_fwd(
    input: TensorView,
    weight: TensorView,
    padding_idx: Scalar | None = None,
    max_norm: Scalar | None = None,
    norm_type: Scalar | None = None,
    scale_grad_by_freq: Scalar | None = None,
    sparse: Scalar | None = None,
) -> Any:
    """Of the options, only the norms matter to a forward pass. Unlike PyTorch it never writes the table."""
    check(weight.ndim == 2, f"the weight must have rank 2, not {weight.ndim}")
    if max_norm is not None:
        return _renormalized(ops.embedding_fwd(input, weight), max_norm, norm_type or 2.0)
    return moved(
        weight,
        input.ndim + 1,
        lambda table, at: movement.take(table, {0: at}, 0),
        lambda table, at: table[at],
        others=[_positions(input)],
        shown=dict.fromkeys(["padding_idx", "norm_type", "scale_grad_by_freq", "sparse"]),
    )


def _renormalized(rows: TensorView, max_norm: Val, power: Val | float) -> Any:
    magnitudes = ops.abs(rows)
    norm = ops.pow(ops.sum(ops.pow(magnitudes, power), -1, True), ops.reciprocal(power))
    norm = ops.where(ops.isinf(power), ops.max(magnitudes, -1, True), norm)
    shrunk = ops.mul(rows, ops.div(max_norm, ops.add(norm, 1e-7)))  # PyTorch's own margin.
    return ops.where(ops.gt(norm, max_norm), ops.cast(shrunk, rows.dtype()), rows)
