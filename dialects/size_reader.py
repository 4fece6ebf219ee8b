"""Reads upstream's arithmetic on `index` values as sizes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlir import ir

from fuser.dialects.algebra import (
    Expr,
    Fact,
    Size,
    ceildiv,
    choose,
    least,
    leaves,
    maximum,
    minimum,
    terms_of,
)
from fuser.dialects.attributes import read_type
from fuser.dialects.compute_ops import PREDICATES, Elementwise
from fuser.dialects.source_ops import SizeValue
from fuser.dialects.tensor import MAX_RANK
from fuser.errors import UnsupportedError

Require = Callable[[Size, str, Size, str], None]

MAX_FACTORS = 4096
"""In a product of sizes, multiplied out. Squaring a sum over and over would never finish."""

_INDEX_ARITHMETIC: dict[str, Callable[[Size, Size], Size]] = {
    "arith.addi": lambda a, b: a + b,
    "arith.subi": lambda a, b: a - b,
    "arith.muli": lambda a, b: _bounded_product(a, b),
    "arith.minsi": minimum,
    "arith.maxsi": maximum,
}
_INDEX_DIVISION: dict[str, Callable[[Size, Size], Size]] = {
    "arith.floordivsi": lambda a, b: a // b,
    "arith.ceildivsi": ceildiv,
    "arith.divui": lambda a, b: a // b,
    "arith.divsi": lambda a, b: choose("ge", a, 0, a // b, -(-a // b)),
    "arith.remui": lambda a, b: a % b,
    "arith.remsi": lambda a, b: choose("ge", a, 0, a % b, -(-a % b)),
}
SIZE_ARITHMETIC = (*_INDEX_ARITHMETIC, *_INDEX_DIVISION)
INDEX_OPS = (*SIZE_ARITHMETIC, "arith.cmpi", "arith.select", "arith.index_cast", "tensor.dim")


def size_arithmetic(name: str, a: Size, b: Size, require: Require) -> Size:
    """`require` is told what must hold for a division to mean the same on sizes."""
    if name in _INDEX_ARITHMETIC:
        return _INDEX_ARITHMETIC[name](a, b)
    if isinstance(b, int) or any(isinstance(leaf, Fact) for leaf in leaves(b)):
        require(b, "gt", 0, f"{name}: a size is divided by {{lhs}}")
    if name.endswith("ui") and least(a) < 0:
        require(a, "ge", 0, f"{name}: the dividend is negative, {{lhs}}")
    return _INDEX_DIVISION[name](a, b)


def read_index_op(op: ir.Operation, operands: list[Any], require: Require) -> Any:
    name = op.name
    if name == "arith.constant":
        return op.attributes["value"].value
    if name == "tensor.dim" and operands[1] in range(operands[0].rank):
        return operands[0].shape[operands[1]]
    if name == "arith.select" and isinstance(operands[0], _Comparison):
        return choose(*operands[0].parts, *operands[1:])
    if all(isinstance(operand, int | Expr) for operand in operands):
        if name in SIZE_ARITHMETIC:
            return size_arithmetic(name, operands[0], operands[1], require)
        if name == "arith.cmpi" and not predicate_of(op).startswith("u"):
            return _Comparison(predicate_of(op).removeprefix("s"), *operands)
        if name == "arith.index_cast":
            size, dtype = SizeValue(operands[0]), read_type(op.result.type)[1]
            return size if dtype == "i64" else Elementwise("arith.trunci", (size,), dtype)
    raise UnsupportedError(f"{name} is not supported on index values")


def _bounded_product(a: Size, b: Size) -> Size:
    terms = [(len(x) + len(y), c * d) for x, c in terms_of(a) for y, d in terms_of(b)]
    if sum(factors for factors, _ in terms) > MAX_FACTORS or any(factors > MAX_RANK for factors, _ in terms):
        raise UnsupportedError("arith.muli: the product has too many factors")
    if any(abs(coefficient) > 1 << 63 for _, coefficient in terms):
        raise UnsupportedError("arith.muli: the product does not fit in 64 bits")
    return a * b


class _Comparison:
    """The `i1` that comparing two sizes gives. Only a select between sizes may use it."""

    def __init__(self, predicate: str, lhs: Size, rhs: Size) -> None:
        self.parts = predicate, lhs, rhs


def predicate_of(op: ir.Operation) -> str:
    return PREDICATES[op.name][int(op.attributes["predicate"].value)]
