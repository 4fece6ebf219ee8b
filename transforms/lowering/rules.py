"""How each op computes one element from its operands'. Loads are no rule's business, and nor are tiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch

from mlir import ir

from fuser.dialects.algebra.indices import Index
from fuser.dialects.compute_ops import SHORTCUT, Elementwise
from fuser.dialects.context import diagnostic
from fuser.dialects.gather_ops import Gather
from fuser.dialects.resize_ops import Concat, Pad
from fuser.dialects.scan_ops import Scan
from fuser.dialects.source_ops import Constant, Iota, SizeValue, Undefined
from fuser.dialects.tensor import Tensor, Use, View
from fuser.dialects.update_ops import Update
from fuser.transforms.lowering.code import Code
from fuser.transforms.lowering.indexer import Indexer

_DIVISIONS = {f"arith.{name}" for name in ("divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi")}


@dataclass(frozen=True)
class Site:
    """An element to compute, the op's `uses` at its index, and the value of each."""

    indexer: Indexer
    index: Index
    uses: Sequence[Use]
    values: Sequence[ir.Value]

    @property
    def code(self) -> Code:
        return self.indexer.code


@singledispatch
def lower_element(tensor: Tensor, site: Site) -> ir.Value:
    """The element: a scalar, or a vector with one for each lane. An op adds its rule with `register`."""
    raise diagnostic(f"{tensor.name} has no lowering rule", tensor.location)


@lower_element.register(View)
@lower_element.register(Gather)
def _copy(tensor: Tensor, site: Site) -> ir.Value:
    return site.values[0]


@lower_element.register(Pad)
@lower_element.register(Concat)
@lower_element.register(Update)
def _first_selected(tensor: Tensor, site: Site) -> ir.Value:
    if not site.values:  # No piece is ever reached here.
        return site.code.zero(tensor.dtype)
    chosen = site.values[-1]
    for use, value in reversed(list(zip(site.uses, site.values[:-1]))):
        chosen = site.code.select(site.indexer.condition(use.selector), value, chosen)
    return chosen


@lower_element.register
def _running_total(scan: Scan, site: Site) -> ir.Value:
    total = site.code.recall(scan)
    assert total is not None, "`Scanner` must first advance it to this point"
    return total


@lower_element.register
def _constant(constant: Constant, site: Site) -> ir.Value:
    return site.code.constant(constant)


@lower_element.register
def _undefined(tensor: Undefined, site: Site) -> ir.Value:
    return site.code.zero(tensor.dtype)


@lower_element.register
def _position(iota: Iota, site: Site) -> ir.Value:
    position, (extent,) = site.indexer.value(site.indexer.plain(site.index[0])), iota.shape
    if isinstance(extent, int) and extent < 1 << 31:
        # Told so, LLVM compares and converts in narrow lanes. AVX2 cannot convert wide ones at all.
        position = site.code.resized(position, "i32")
    return site.code.resized(position, "i64")


@lower_element.register
def _size(size: SizeValue, site: Site) -> ir.Value:
    return site.indexer.as_data(size.value)


@lower_element.register
def _elementwise(tensor: Elementwise, site: Site) -> ir.Value:
    code, values = site.code, list(site.values)
    if tensor.predicate:
        return code.compare(tensor.predicate, values[0], values[1], tensor.op)
    if tensor.op in _DIVISIONS:
        values[1] = _safe_divisor(tensor, code, *values)
    marks = {SHORTCUT: ir.StringAttr.get(tensor.shortcut.value)} if tensor.shortcut else {}
    return code.apply(tensor.op, *values, to=tensor.dtype, **marks)


def _safe_divisor(division: Elementwise, code: Code, dividend: ir.Value, divisor: ir.Value) -> ir.Value:
    """Spare lanes hold anything, and a division that traps would take the process with it."""
    dtype = division.dtype
    traps = code.compare("eq", divisor, code.zero(dtype))
    if division.op.endswith("si"):
        is_lowest = code.compare("eq", dividend, code.integer(1 << 8 * division.itemsize - 1, dtype))
        overflows = code.both(is_lowest, code.compare("eq", divisor, code.integer(-1, dtype)))
        traps = code.apply("arith.ori", traps, overflows)
    return code.select(traps, code.integer(1, dtype), divisor)
