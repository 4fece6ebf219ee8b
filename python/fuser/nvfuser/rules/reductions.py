"""Reductions, scans and sorts."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from fuser.dialects.algebra import Size
from fuser.errors import UnsupportedError
from fuser.frontend import elementwise, movement, reductions
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import INT64, Value
from fuser.frontend.library import library_step
from fuser.nvfuser.dtypes import DataType, Kind
from fuser.nvfuser.formulas import Pair
from fuser.nvfuser.graph import As, Rule, TensorView, Typed, ops
from fuser.nvfuser.recording import Scalar, axes_of, axis_of, check, composite, converted, op, sizes_of


def _reduced_axes(arg: TensorView, dims: Sequence[int]) -> list[int]:
    check(dims or not arg.ndim, "needs at least one axis")
    return sorted(axes_of(dims, arg.ndim))


def _remaining(arg: TensorView, axes: Sequence[int], keepdim: bool) -> list[bool]:
    return [
        axis in axes or repeats for axis, repeats in enumerate(arg.repeats) if keepdim or axis not in axes
    ]


def _terms(axes: Sequence[int]) -> Callable[[torch.Tensor], int]:
    return lambda x: math.prod(x.shape[axis] for axis in axes)


def _refuse_complex(dtype: DataType) -> None:
    if dtype.kind == Kind.COMPLEX:
        raise UnsupportedError(f"{dtype} is not supported")


def _exactly(x: torch.Tensor) -> torch.Tensor:
    """A reference's long sums are to be more accurate than what they are compared with."""
    return x.to(torch.complex128) if x.is_complex() else x.double() if x.is_floating_point() else x


def _declare_reduction(kind: str, reference: Callable[..., torch.Tensor]) -> None:
    def rule(
        arg: TensorView,
        dims: Any = None,
        keepdim: bool = False,
        dtype: DataType = DataType.Null,
        *,
        dim: Any = None,
    ) -> Rule:
        if isinstance(dims, DataType):  # As in `sum(arg, dtype)`.
            dims, dtype = None, dims
        dims = dims if dim is None else dim
        listed = range(arg.ndim) if dims is None else [dims] if isinstance(dims, int) else dims
        axes = _reduced_axes(arg, converted("list[int]", listed))
        accumulates = kind in ("sum", "prod")
        check(accumulates or dtype == DataType.Null, f"takes no dtype, but got {dtype}")
        if dtype == DataType.Null:
            dtype = DataType.Int if accumulates and arg.dtype().kind < Kind.FLOAT else arg.dtype()
        if kind != "sum":
            _refuse_complex(dtype)

        def in_torch(x: torch.Tensor) -> torch.Tensor:
            x = _exactly(x)
            for axis in reversed(axes):
                x = reference(x, axis, keepdim)
            return x

        return Rule(
            [As(arg, dtype.widened if dtype.is_float8 else dtype)],
            [Typed(dtype, _remaining(arg, axes, keepdim))],
            lambda x: reductions.reduce(x, kind, axes, keepdim),
            in_torch,
            by_parts=True,
            terms=_terms(axes) if accumulates else None,
            shown={"dims": axes, "dim": None, "dtype": dtype if accumulates else DataType.Null},
        )

    op(rule, kind)


def _declare_scan(kind: str, reference: Callable[..., torch.Tensor]) -> None:
    def rule(arg: TensorView, dim: int) -> Rule:
        axis, dtype = axis_of(dim, arg.ndim), arg.dtype()
        accumulates = kind in ("sum", "prod")
        dtype = DataType.Int if accumulates and dtype == DataType.Bool else dtype
        if kind != "sum":
            _refuse_complex(dtype)
        return Rule(
            [As(arg, dtype.widened)],
            [Typed(dtype, [False] * arg.ndim)],
            lambda x: reductions.scan(x, kind, axis),
            lambda x: reference(_exactly(x), axis),
            by_parts=True,
            terms=_terms([axis]) if accumulates else None,
        )

    op(rule, f"cum{kind}")


_declare_reduction("sum", torch.sum)
_declare_reduction("prod", torch.prod)
_declare_reduction("max", torch.amax)
_declare_reduction("min", torch.amin)
_declare_scan("sum", torch.cumsum)
_declare_scan("prod", torch.cumprod)
_declare_scan("max", lambda x, axis: x.cummax(axis).values)
_declare_scan("min", lambda x, axis: x.cummin(axis).values)


def _moments(x: torch.Tensor, axes: list[int], keepdim: bool) -> tuple[torch.Tensor, torch.Tensor, int]:
    x = _exactly(x)
    deviations = (x - x.mean(axes, keepdim=True)).abs().square().sum(axes, keepdim=keepdim)
    return x.mean(axes, keepdim=keepdim), deviations, _terms(axes)(x)


@op
def _var_mean(arg: TensorView, dims: list[int], correction: int = 1, keepdim: bool = False) -> Rule:
    dtype, axes = arg.dtype(), _reduced_axes(arg, dims)
    check(dtype.kind >= Kind.FLOAT and not dtype.is_narrow, f"{dtype} must be cast to Float or Double first")
    check(correction >= 0, f"the correction is negative, {correction}")

    def of_real(x: Value) -> tuple[Value, Value]:
        x, over = (x, axes) if axes else (movement.reshape(x, [1]), [0])
        return reductions.var_mean(x, over, x.builder.constant(correction, INT64), keepdim and bool(axes))

    def build(x: Value | Pair) -> tuple[Value, Value | Pair]:
        if not isinstance(x, Pair):
            return of_real(x)
        variances, means = zip(*map(of_real, x))
        return elementwise.add(*variances), Pair(*means)

    def reference(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        mean, deviations, count = _moments(x, axes, keepdim)
        return deviations / max(count - correction, 0), mean

    repeats = _remaining(arg, axes, keepdim)
    return Rule(
        [arg], [Typed(dtype.part, repeats), Typed(dtype, repeats)], build, reference, terms=_terms(axes)
    )


@composite
def _var(arg: TensorView, dims: list[int], correction: int = 1, keepdim: bool = False) -> Any:
    wide = ops.cast(arg, DataType.Float) if arg.dtype().is_narrow else arg
    return ops.var_mean(wide, dims, correction, keepdim)[0]


@op
def _welford(arg: TensorView, dims: list[int]) -> Rule:
    dtype, axes = arg.dtype().widened, _reduced_axes(arg, dims)
    check(dtype.kind == Kind.FLOAT and axes, f"needs floats and an axis, not {arg!r}")

    def reference(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        mean, deviations, count = _moments(x, axes, keepdim=False)
        return mean, deviations, torch.full_like(mean, count)

    results = [Typed(each, _remaining(arg, axes, False)) for each in (dtype, dtype, DataType.Index)]
    return Rule(
        [As(arg, dtype)], results, lambda x: reductions.welford(x, axes), reference, terms=_terms(axes)
    )


def _sorted_positions(x: Value, axis: int, descending: bool) -> Value:
    """A library step. It is stable, and so is the reverse of the order of the reversed elements."""
    if not x.rank or x.builder.decide(x.size, "eq", 0):
        return broadcast_to(x.builder.constant(0, INT64), x.shape)
    if descending:
        reversed_order = movement.flip(_sorted_positions(movement.flip(x, [axis]), axis, False), [axis])
        return elementwise.subtract(x.builder.size_value(x.shape[axis] - 1), reversed_order)
    return library_step("argsort", [x], x.shape, [x.dtype, INT64], axis=axis, kind="stable")


@op
def _argsort(arg: TensorView, dim: int = -1, descending: bool = False, stable: bool = False) -> Rule:
    axis = axis_of(dim, max(arg.ndim, 1))
    _refuse_complex(arg.dtype())
    return Rule(
        [As(arg, arg.dtype().widened)],
        [Typed(DataType.Int, [False] * arg.ndim)],
        lambda x: _sorted_positions(x, axis, descending),
        lambda x: x.argsort(dim=axis, descending=descending, stable=True),
    )


@op
def _topk(arg: TensorView, k: Scalar, dim: int = -1, largest: bool = True, sorted: bool = False) -> Rule:
    axis = axis_of(dim, arg.ndim)
    _refuse_complex(arg.dtype())

    def build(x: Value, count: Size) -> tuple[Value, Value]:
        x.builder.require(count, "ge", 0, "topk: k is negative, {lhs}")
        x.builder.require(count, "le", x.shape[axis], f"topk: k is {{lhs}}, but axis {axis} has only {{rhs}}")
        positions = movement.narrow(_sorted_positions(x, axis, largest), axis, 0, count)
        return movement.take_along_axis(x, positions, axis), positions

    def reference(x: torch.Tensor, count: int) -> tuple[torch.Tensor, ...]:
        return tuple(
            each.narrow(axis, 0, count) for each in x.sort(dim=axis, descending=largest, stable=True)
        )

    results = [Typed(dtype, [False] * arg.ndim) for dtype in (arg.dtype(), DataType.Int)]
    return Rule([As(arg, arg.dtype().widened), *sizes_of([k])], results, build, reference)
