"""Constants whose elements lie in a module's resources, as front ends write weights."""

from __future__ import annotations

import re
from math import prod

from mlir import ir

from fuser.dialects.screening import STRING
from fuser.dialects.source_ops import Constant
from fuser.dialects.tensor import ELEMENT_BYTES
from fuser.errors import FuserValueError

_USE = re.compile(r"dense_resource<(.*)> : ")
_BLOB = re.compile(rf'^ +([\w.$]+|{STRING}): "0x[0-9A-F]{{8}}([0-9A-F]*)"', re.MULTILINE)
"""The first four bytes are the blob's alignment."""


def resource_name(attribute: ir.Attribute) -> str | None:
    is_plain = isinstance(attribute, ir.DenseElementsAttr | ir.FloatAttr | ir.IntegerAttr | ir.BoolAttr)
    use = None if is_plain else _USE.match(str(attribute))
    return use[1] if use else None


def resources_of(module: ir.Operation) -> dict[str, bytes]:
    """The bindings cannot read a blob, so they are taken from the printed module."""
    section = module.get_asm().rpartition("\n{-#\n")[2]
    return {name: bytes.fromhex(digits) for name, digits in _BLOB.findall(section)}


def resource_constant(name: str, resources: dict[str, bytes], shape: tuple[int, ...], dtype: str) -> Constant:
    data, needed = resources.get(name, b""), prod(shape) * ELEMENT_BYTES[dtype]
    if len(data) != needed:
        raise FuserValueError(f"arith.constant: the resource {name} holds {len(data)} bytes, not {needed}")
    return Constant(bytes(map(bool, data)) if dtype == "i1" else data, shape, dtype)
