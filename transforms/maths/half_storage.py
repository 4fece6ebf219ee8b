"""Retypes float16 and bfloat16 values to the i16 that holds their bits."""

import functools
from collections.abc import Iterable

from mlir import ir

from fuser.transforms.maths.conversions import is_half
from fuser.transforms.maths.lanes import element_of, integer, with_element

_CONSTANTS = ("arith.constant", "llvm.mlir.constant")


def hold_halves_as_integers(function: ir.Operation, ops: Iterable[ir.Operation]) -> None:
    """Retypes `function` and the `ops` in it. Those that compute on halves are invalid until replaced."""
    held_as = functools.cache(_held_as)  # It is asked about every value of the program.
    old = function.attributes["function_type"].value
    signature = ir.FunctionType.get(
        *([held_as(t) or t for t in types] for types in (old.inputs, old.results))
    )
    function.attributes["function_type"] = ir.TypeAttr.get(signature)
    for op in (function, *ops):
        values = list(op.results)
        for region in op.regions:
            for block in region:
                values.extend(block.arguments)
        for value in values:
            if (held := held_as(value.type)) is None:
                continue
            if op.name in _CONSTANTS:
                bits = ir.Operation.create(
                    "arith.bitcast", [held], [value], loc=op.location, ip=ir.InsertionPoint.after(op)
                )
                value.replace_all_uses_except(bits.result, bits.operation)
            else:
                value.set_type(held)


def _held_as(type_: ir.Type) -> ir.Type | None:
    return with_element(type_, integer(16)) if is_half(element_of(type_)) else None
