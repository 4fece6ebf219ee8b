"""Python values to MLIR types and attributes, and back."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mlir import ir

from fuser.dialects.algebra.indices import Shape
from fuser.dialects.declaration import AttributeKind, Callee
from fuser.dialects.source_ops import NUMPY_TYPES, Constant
from fuser.dialects.tensor import ELEMENT_BYTES, is_float
from fuser.errors import FuserValueError, UnsupportedError

LARGE_BYTES = 1 << 16


@dataclass
class _Held:
    reference_to: Callable[[bytes], str]
    data: dict[str, bytes] = field(default_factory=dict)


_held: ContextVar[_Held | None] = ContextVar("held constants", default=None)


def tensor_type(shape: Shape, dtype: str) -> ir.Type:
    dynamic = ir.ShapedType.get_dynamic_size()
    return ir.RankedTensorType.get(
        [n if isinstance(n, int) else dynamic for n in shape], ir.Type.parse(dtype)
    )


def read_type(declared: ir.Type) -> tuple[tuple[int | None, ...] | None, str]:
    """A tensor type's extents, None where dynamic, and its element type. A scalar has no extents at all."""
    ranked = isinstance(declared, ir.RankedTensorType)
    element = str(declared.element_type if ranked else declared)
    if element not in ELEMENT_BYTES or (ranked and declared.encoding is not None):
        raise UnsupportedError(
            f"the type {declared} is not supported; elements are {', '.join(ELEMENT_BYTES)}"
        )
    return tuple(n if n >= 0 else None for n in declared.shape) if ranked else None, element


def to_attribute(value: Any) -> ir.Attribute:
    if value is True:
        return ir.UnitAttr.get()
    if isinstance(value, Callee):
        return ir.FlatSymbolRefAttr.get(value)
    if isinstance(value, str):
        return ir.StringAttr.get(value.encode(errors="replace").decode())
    if isinstance(value, Constant):
        return _dense(value) if (reference := _referring_to(value)) is None else reference
    if isinstance(value, tuple | list):
        return ir.ArrayAttr.get([to_attribute(item) for item in value])
    return value if isinstance(value, ir.Attribute) else integer(value, ir.IntegerType.get_signless(64))


def integer(value: int, declared: ir.Type) -> ir.Attribute:
    if not -(1 << 63) <= value < 1 << 63:
        raise UnsupportedError(f"the size {value} does not fit in 64 bits")
    return ir.IntegerAttr.get(declared, value)


def from_attribute(attribute: ir.Attribute) -> Any:
    if isinstance(attribute, ir.UnitAttr):
        return True
    if isinstance(attribute, ir.StringAttr):
        return attribute.value_bytes.decode(errors="replace")
    if isinstance(attribute, ir.ArrayAttr):
        return tuple(from_attribute(item) for item in attribute)
    if isinstance(attribute, ir.IntegerAttr) and str(attribute.type) in ("i64", "i32", "index"):
        return attribute.value
    raise FuserValueError(f"expected a string, an integer or an array of them, not {attribute}")


def has_kind(value: Any, kind: AttributeKind) -> bool:
    if kind in ("integers", "strings"):
        item: AttributeKind = "integer" if kind == "integers" else "string"
        return isinstance(value, tuple) and all(has_kind(part, item) for part in value)
    return type(value) is {"string": str, "integer": int, "flag": bool}[kind.removeprefix("optional ")]


def scalar_attribute(constant: Constant) -> ir.Attribute:
    return _dense(constant).get_splat_value()


@contextmanager
def large_constants_by_reference(reference_to: Callable[[bytes], str]) -> Iterator[None]:
    """Meanwhile, IR only names their elements. `Artifact.traced_text` spells them out when asked."""
    token = _held.set(_Held(reference_to))
    try:
        yield
    finally:
        _held.reset(token)


def _referring_to(constant: Constant) -> ir.Attribute | None:
    """Bools are left out, as MLIR spells those in bits."""
    held = _held.get()
    if held is None or len(constant.data) < LARGE_BYTES or constant.dtype == "i1":
        return None
    known = (reference for reference, data in held.data.items() if data is constant.data)
    reference = next(known, None) or held.reference_to(constant.data)
    held.data[reference] = constant.data
    return ir.Attribute.parse(f"{reference} : {tensor_type(constant.shape, constant.dtype)}")


def _dense(constant: Constant) -> ir.Attribute:
    if constant.dtype == "i1":
        if constant.size == 1:
            truth = ir.BoolAttr.get(bool(constant.array.any()))
            return ir.DenseElementsAttr.get_splat(tensor_type(constant.shape, "i1"), truth)
        return ir.DenseElementsAttr.get(constant.array)
    raw = np.frombuffer(constant.data, f"i{ELEMENT_BYTES[constant.dtype]}")
    return ir.DenseElementsAttr.get(raw, type=tensor_type(constant.shape, constant.dtype))


def read_constant(attribute: ir.Attribute, dtype: str) -> Constant:
    """The constant's elements; just one, of rank 0, if they are all the same."""
    if isinstance(attribute, ir.DenseElementsAttr) and attribute.is_splat:
        attribute = attribute.get_splat_value()
    if isinstance(attribute, ir.FloatAttr | ir.IntegerAttr | ir.BoolAttr):
        return Constant.of(np.array(attribute.value, np.float64 if is_float(dtype) else np.int64), dtype)
    if not isinstance(attribute, ir.DenseElementsAttr):
        if (held := _held.get()) and (data := held.data.get(str(attribute).partition(" : ")[0])):
            return Constant(data, tuple(attribute.type.shape), dtype)
        raise UnsupportedError("arith.constant: only numbers and dense elements are supported")
    shape = tuple(attribute.type.shape)
    if 0 in shape:
        return Constant(b"", shape, dtype)
    return Constant(_bfloat16_bytes(attribute), shape, dtype) if dtype == "bf16" else Constant.of(attribute)


def _bfloat16_bytes(attribute: ir.Attribute) -> bytes:
    """The bindings have no buffer format for bfloat16, so its elements are taken from the printed form."""
    printed = str(attribute).partition("> : ")[0]
    if '"' in printed:
        return bytes.fromhex(printed.split('"')[1].removeprefix("0x"))
    return b"".join(
        int(number, 16).to_bytes(2, "little") if "x" in number else NUMPY_TYPES["bf16"].type(number).tobytes()
        for number in re.findall(r"0x\w+|-?\d[\d.eE+-]*", printed)
    )
