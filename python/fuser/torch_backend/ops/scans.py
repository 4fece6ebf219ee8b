"""Running totals."""

from fuser.frontend import reductions
from fuser.frontend.builder import Value
from fuser.frontend.elementwise import apply
from fuser.frontend.primitives import compare, where
from fuser.torch_backend.ops.table import Result, axis_of, lowers
from fuser.torch_backend.ops.taps import positions_along


def _running(x: Value, kind: str, dim: int) -> Value:
    if x.kind == "b":
        kind = {"sum": "max", "prod": "min"}.get(kind, kind)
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


lowers("cumsum")(lambda result, x, dim: _running(result.convert(x), "sum", dim))
lowers("cumprod")(lambda result, x, dim: _running(result.convert(x), "prod", dim))
_extremum("max")
_extremum("min")
