"""How each plain reduction combines two elements, and what it starts from."""

from __future__ import annotations

import math

from fuser.dialects.source_ops import Constant
from fuser.dialects.tensor import ELEMENT_BYTES, is_float


def combiner(kind: str, dtype: str, unsigned: bool) -> str:
    if is_float(dtype):
        return "arith." + {"sum": "addf", "prod": "mulf", "max": "maximumf", "min": "minimumf"}[kind]
    if dtype == "i1":
        return "arith.ori" if kind in ("sum", "max") else "arith.andi"
    return "arith." + {"sum": "addi", "prod": "muli"}.get(kind, kind + ("ui" if unsigned else "si"))


def identity(kind: str, dtype: str, unsigned: bool) -> Constant:
    if kind in ("sum", "prod"):
        return Constant.of(int(kind == "prod"), dtype)
    if is_float(dtype):
        return Constant.of(math.inf if kind == "min" else -math.inf, dtype)
    if unsigned or dtype == "i1":
        return Constant.of(-(kind == "min"), dtype)
    half = 1 << 8 * ELEMENT_BYTES[dtype] - 1
    return Constant.of(half - 1 if kind == "min" else -half, dtype)
