"""Reductions. Norms and softmaxes arrive as these and elementwise ops, through PyTorch's decompositions."""

from collections.abc import Sequence
from typing import TypeAlias

from fuser.frontend import reductions
from fuser.frontend.builder import BOOL, FLOAT64, Value
from fuser.torch_backend.ops.table import Operand, Result, axis_of, lowers

Dims: TypeAlias = int | Sequence[int] | None


def _axes(x: Value, dims: Dims) -> list[int]:
    """No dims at all, like None, means every axis."""
    named = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return sorted(axis_of(x, dim) for dim in named if x.rank)


def _combination(names: str, kind: str) -> None:
    @lowers(names)
    def build(result: Result, x: Value, dims: Dims = None, keepdim: bool = False) -> Value:
        return reductions.reduce(result.convert(x), kind, _axes(x, dims), keepdim)


def _quantifier(name: str, kind: str) -> None:
    @lowers(f"{name} {name}.dim {name}.dims")
    def build(result: Result, x: Value, dims: Dims = None, keepdim: bool = False) -> Value:
        axes = [] if dims == () else _axes(x, dims)  # Only here does an empty list mean what it says.
        return reductions.reduce(result.convert(x, BOOL), kind, axes, keepdim)


def _extremum(kind: str) -> None:
    @lowers(f"arg{kind}")
    def position(result: Result, x: Value, dim: int | None, keepdim: bool) -> Value:
        if not x.rank:
            return result.builder.size_value(0)
        return reductions.reduce(x, f"arg{kind}", _axes(x, dim), keepdim)

    @lowers(f"{kind}.dim")
    def with_position(result: Result, x: Value, dim: int, keepdim: bool) -> list[Value]:
        return [reductions.reduce(x, kind, _axes(x, dim), keepdim), position(result, x, dim, keepdim)]

    _combination(f"{kind} a{kind}", kind)


_combination("sum sum.dim_IntList", "sum")
_combination("prod prod.dim_int", "prod")
_quantifier("any", "max")
_quantifier("all", "min")
_extremum("max")
_extremum("min")


@lowers("mean mean.dim")
def _mean(result: Result, x: Value, dims: Dims = None, keepdim: bool = False) -> Value:
    return reductions.mean(result.convert(x), _axes(x, dims), keepdim)


@lowers("var_mean.correction")
def _var_mean(
    result: Result, x: Value, dims: Dims, correction: "Operand | None", keepdim: bool
) -> tuple[Value, Value]:
    ddof = result.convert(1 if correction is None else correction, FLOAT64)
    return reductions.var_mean(x, _axes(x, dims), ddof, keepdim)


@lowers("var.correction")
def _var(result: Result, x: Value, dims: Dims, correction: "Operand | None", keepdim: bool) -> Value:
    return _var_mean(result, x, dims, correction, keepdim)[0]
