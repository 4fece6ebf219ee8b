"""Builds ops by name. Importing the `mlir.dialects` builders would add 30 ms to a first compile."""

from collections.abc import Sequence

from mlir import ir


def value(name: str, type_: ir.Type, *operands: ir.Value, **attributes: ir.Attribute) -> ir.Value:
    """The result of a new op at the current insertion point."""
    return ir.Operation.create(name, [type_], operands, attributes).result


def statement(name: str, *operands: ir.Value) -> None:
    ir.Operation.create(name, [], operands)


def constant(attribute: ir.Attribute) -> ir.Value:
    return ir.Operation.create("arith.constant", [attribute.type], [], {"value": attribute}).result


def call(symbol: str, type_: ir.Type, *operands: ir.Value) -> ir.Value:
    return value("func.call", type_, *operands, callee=ir.FlatSymbolRefAttr.get(symbol))


def intrinsic(name: str, type_: ir.Type, *operands: ir.Value) -> ir.Value:
    return value(
        "llvm.call_intrinsic",
        type_,
        *operands,
        intrin=ir.StringAttr.get(name),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([len(operands), 0]),
        op_bundle_sizes=ir.DenseI32ArrayAttr.get([]),
    )


def shuffle(first: ir.Value, second: ir.Value, positions: Sequence[int]) -> ir.Value:
    type_ = ir.VectorType.get([len(positions)], first.type.element_type)
    return value("vector.shuffle", type_, first, second, mask=ir.DenseI64ArrayAttr.get(list(positions)))


def indexing(element: ir.Type) -> dict[str, ir.Attribute]:
    """The attributes of an `llvm.getelementptr` whose one index is an operand, and counts these elements."""
    is_operand = -(1 << 31)
    return {
        "elem_type": ir.TypeAttr.get(element),
        "rawConstantIndices": ir.DenseI32ArrayAttr.get([is_operand]),
    }
