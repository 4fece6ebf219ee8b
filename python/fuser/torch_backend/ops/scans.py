"""Running totals."""

import torch

from fuser.frontend import reductions
from fuser.frontend.builder import FLOAT32, FLOAT64, Value
from fuser.frontend.elementwise import apply
from fuser.frontend.primitives import compare, where
from fuser.torch_backend.ops.table import Result, axis_of, lowers
from fuser.torch_backend.ops.taps import positions_along


def _running(x: Value, kind: str, dim: int) -> Value:
    return reductions.scan(x, kind, axis_of(x, dim)) if x.rank else x


def _extremum(kind: str) -> None:
    @lowers(f"cum{kind}")
    def build(result: Result, x: Value, dim: int) -> tuple[Value, Value]:
        """Of equal elements, and of NaNs, the position is that of the latest."""
        if not x.rank:
            return x, result.builder.size_value(0)
        best, positions = _running(x, kind, dim), positions_along(x, axis_of(x, dim))
        leads = apply("logical_or", compare("eq", x, best), apply("isnan", x))
        return best, _running(where(leads, positions, positions.like(0)), "max", dim)


def _total(kind: str) -> None:
    @lowers(
        f"cum{kind}", lambda result, *_: "eager has no totals in bool" if result.dtype == torch.bool else None
    )
    def build(result: Result, x: Value, dim: int) -> Value:
        """On a CPU eager carries a float32 total in float64."""
        is_widened = result.dtype == FLOAT32 and not result.is_on_gpu
        return _running(result.convert(result.convert(x), FLOAT64 if is_widened else None), kind, dim)


_total("sum")
_total("prod")
_extremum("max")
_extremum("min")
