"""Casts, comparisons, selection, and single `arith` and `math` ops, on values that broadcast together."""

from typing import Any

from fuser.dialects.compute_ops import Elementwise
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.source_ops import Constant
from fuser.dialects.view_ops import Broadcast
from fuser.frontend.broadcasting import broadcast_together
from fuser.frontend.builder import BOOL, ELEMENT_TYPES, FLOAT8_DTYPES, FLOAT32, DType, Value, is_half, kind_of


def primitive(op: str, *operands: Value, dtype: DType | None = None, predicate: str | None = None) -> Value:
    """One upstream op. The result has the last operand's dtype, unless another is given."""
    inputs = tuple([value.tensor for value in broadcast_together(op, operands)])
    last = operands[-1]
    return last.builder.emit(last.dtype if dtype is None else dtype, Elementwise, op, inputs, None, predicate)


def compare(predicate: str, a: Value, b: Value) -> Value:
    """`eq`, `ne`, `lt`, `le`, `gt` or `ge`. Only `ne` holds for NaN."""
    if a.kind == "f":
        return primitive("arith.cmpf", a, b, dtype=BOOL, predicate="uo"[predicate != "ne"] + predicate)
    sign = "" if predicate in ("eq", "ne") else "s" if a.kind == "i" else "u"
    return primitive("arith.cmpi", a, b, dtype=BOOL, predicate=sign + predicate)


def where(condition: Value, if_true: Value, if_false: Value) -> Value:
    """`condition` is bool, and the other two have one dtype."""
    assert condition.dtype == BOOL and if_true.dtype == if_false.dtype
    return primitive("arith.select", *broadcast_together("where", (condition, if_true, if_false)))


def cast(x: Value, dtype: DType) -> Value:
    """NumPy's `astype`."""
    if x.dtype == dtype:
        return x
    assert x.dtype not in FLOAT8_DTYPES and dtype not in FLOAT8_DTYPES, "the PyTorch back end casts these"
    if x.rank == 0 and isinstance(x.tensor, Constant):
        return x.builder.constant(x.tensor.array.view(x.dtype), dtype)
    if dtype == BOOL:
        return compare("ne", x, x.like(0))
    if ELEMENT_TYPES[x.dtype] == ELEMENT_TYPES[dtype]:
        return Value(x.builder, x.tensor, dtype)
    if is_half(x.dtype) and is_half(dtype):
        x = cast(x, FLOAT32)
    return _convert(_conversion(x.dtype, dtype), x, dtype)


def bitcast(x: Value, dtype: DType) -> Value:
    """The same bits as another dtype of the same width. Neither may be bool."""
    if ELEMENT_TYPES[x.dtype] == ELEMENT_TYPES[dtype]:
        return Value(x.builder, x.tensor, dtype)
    return _convert("arith.bitcast", x, dtype)


def constant_number(x: Value) -> Any:
    """The Python number that fills `x`, or None if it is not known to be one number."""
    tensor = x.tensor
    while isinstance(tensor, Broadcast):
        tensor = tensor.source
    if not isinstance(tensor, Constant) or tensor.size != 1:
        return None
    element = tensor.array.view(x.dtype).item()
    return float(element) if x.kind == "f" else element


def _convert(op: str, x: Value, dtype: DType) -> Value:
    return x.builder.emit(dtype, Elementwise, op, (x.tensor,), ELEMENT_TYPES[dtype])


def _conversion(source: DType, target: DType) -> str:
    widens = source == BOOL or source.itemsize < target.itemsize
    sign = "s" if source.kind == "i" else "u"
    if kind_of(source) == "f" and kind_of(target) == "f":
        return "arith.extf" if widens else "arith.truncf"
    if kind_of(source) == "f":
        return "arith.fptosi" if target.kind == "i" else "arith.fptoui"
    if kind_of(target) == "f":
        return f"arith.{sign}itofp"
    return f"arith.ext{sign}i" if widens else "arith.trunci"


def stored(x: Value, reason: str) -> Value:
    """The same elements, which a kernel writes to memory before any is used."""
    return Value(x.builder, Stage(x.tensor, "global", reason=reason, location=x.tensor.location), x.dtype)
