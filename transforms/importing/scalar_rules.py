"""Rules for the arithmetic that our own IR does not have: `affine` ops, casts of `index`, and a few more."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from mlir import ir

from fuser.dialects.size_reader import size_arithmetic
from fuser.dialects.source_ops import Constant
from fuser.dialects.tensor import ELEMENT_BYTES, Tensor
from fuser.dialects.view_ops import Broadcast
from fuser.transforms.importing.elements import (
    Meaning,
    apply,
    as_data,
    compared,
    positions,
    select,
    stretched,
)
from fuser.transforms.importing.site import Site

_AFFINE_OPS = {
    ir.AffineAddExpr: "arith.addi",
    ir.AffineMulExpr: "arith.muli",
    ir.AffineFloorDivExpr: "arith.floordivsi",
    ir.AffineCeilDivExpr: "arith.ceildivsi",
}


def _on_indices(site: Site, op: str, a: Meaning, b: Meaning) -> Meaning:
    if isinstance(a, Tensor) or isinstance(b, Tensor):
        return apply(op, a, b)
    return size_arithmetic(op, a, b, site.importer.require)


def _affine(site: Site) -> Meaning:
    affine_map = site.op.attributes["map"].value

    def value(expression: ir.AffineExpr) -> Meaning:
        if isinstance(expression, ir.AffineConstantExpr):
            return int(expression.value)
        if isinstance(expression, ir.AffineDimExpr | ir.AffineSymbolExpr):
            first = affine_map.n_dims if isinstance(expression, ir.AffineSymbolExpr) else 0
            operand: Meaning = site.operands[first + expression.position]
            return operand
        a, b = value(expression.lhs), value(expression.rhs)
        if isinstance(expression, ir.AffineModExpr):
            multiple = _on_indices(site, "arith.muli", _on_indices(site, "arith.floordivsi", a, b), b)
            return _on_indices(site, "arith.subi", a, multiple)
        return _on_indices(site, _AFFINE_OPS[type(expression)], a, b)

    extreme = "arith.minsi" if site.op.name == "affine.min" else "arith.maxsi"
    return reduce(lambda a, b: _on_indices(site, extreme, a, b), map(value, affine_map.results))


def _index_cast(site: Site) -> Tensor:
    source = as_data(site.operands[0])
    if source.dtype == site.dtype:
        return source
    widening = "arith.extui" if site.op.name.endswith("ui") else "arith.extsi"
    return apply(widening if site.dtype == "i64" else "arith.trunci", source, to=site.dtype)


def _bitcast(site: Site) -> Tensor:
    source: Tensor = site.operands[0]
    return source if source.dtype == site.dtype else apply("arith.bitcast", source, to=site.dtype)


def _sign_cast(site: Site) -> Tensor:
    """StableHLO's legalization leaves these between `ui8` and `i8`."""
    sources, results = site.operands, site.op.results
    if len(sources) != 1 or len(results) != 1 or as_data(sources[0]).dtype != site.dtype:
        raise site.refusal("only a cast between signed, unsigned and signless integers is accepted")
    return as_data(sources[0])


def _ceildivui(site: Site) -> Tensor:
    is_inexact = compared("ne", apply("arith.remui", *site.operands), Constant.of(0, site.dtype))
    carry = select(is_inexact, Constant.of(1, site.dtype), Constant.of(0, site.dtype))
    return apply("arith.addi", apply("arith.divui", *site.operands), carry)


def _clampf(site: Site) -> Tensor:
    value, low, high = site.operands
    return apply("arith.maximumf", apply("arith.minimumf", value, high), low)


def _fpowi(site: Site) -> Tensor:
    base, exponent = site.operands
    known = exponent.source if isinstance(exponent, Broadcast) else exponent
    if not isinstance(known, Constant) or known.rank:
        # A narrower float would round a large exponent, and so lose whether it is odd.
        wide = base if base.dtype == "f64" else apply("arith.extf", base, to="f64")
        power = apply("math.powf", wide, apply("arith.sitofp", exponent, to="f64"))
        return power if base.dtype == "f64" else apply("arith.truncf", power, to=base.dtype)
    count, one, square, factors = int(known.array), Constant.of(1, base.dtype), base, []
    for bit in reversed(f"{abs(count):b}"):
        factors += [square] * (bit == "1")
        square = apply("arith.mulf", square, square)
    power = reduce(lambda a, b: apply("arith.mulf", a, b), factors or [stretched(one, base.shape)])
    return apply("arith.divf", one, power) if count < 0 else power


def _count_zeros(site: Site) -> Tensor:
    """Counts the bits below the lowest 1, or above the highest, once those are the only ones set."""
    bits, dtype = as_data(site.operands[0]), site.dtype
    ones = Constant.of(-1, dtype)
    if site.op.name == "math.cttz":
        below = apply("arith.andi", apply("arith.addi", bits, ones), apply("arith.xori", bits, ones))
        return apply("math.ctpop", below)
    width = 1 if dtype == "i1" else 8 * ELEMENT_BYTES[dtype]
    for step in range(width.bit_length() - 1):
        bits = apply("arith.ori", bits, apply("arith.shrui", bits, Constant.of(1 << step, dtype)))
    return apply("math.ctpop", apply("arith.xori", bits, ones))


def _loop_index(site: Site) -> Tensor:
    return positions(site.importer.loops, site.op.attributes["dim"].value)


def _assert(site: Site) -> tuple[()]:
    message = site.op.attributes["msg"].value_bytes.decode(errors="replace")
    site.importer.assume(site.operands[0], f"cf.assert: {message}")
    return ()


SCALAR_RULES: dict[str, Callable[[Site], object]] = {
    **dict.fromkeys(["affine.apply", "affine.min", "affine.max"], _affine),
    **dict.fromkeys(["arith.index_cast", "arith.index_castui"], _index_cast),
    **dict.fromkeys(["math.ctlz", "math.cttz"], _count_zeros),
    "arith.ceildivui": _ceildivui,
    "builtin.unrealized_conversion_cast": _sign_cast,
    "cf.assert": _assert,
    "linalg.index": _loop_index,
    "math.clampf": _clampf,
    "math.fpowi": _fpowi,
    "tensor.bitcast": _bitcast,
}
