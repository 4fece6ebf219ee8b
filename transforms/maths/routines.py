"""Emits each formula once per signature, as a private function, and decides which of them to inline."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from mlir import ir

from fuser.transforms.maths import emit
from fuser.transforms.maths.lanes import Formula, Lanes, element_of, integer

# Marks a function whose body is already expanded.
ROUTINE_MARK = "fuser.routine"

# A routine this short is no longer than the code around a call.
_ALWAYS_INLINED_SIZE = 6
_FREE_OPS = frozenset({"arith.constant", "arith.bitcast", "func.return", "scf.yield"})
# What an op that is left for libdevice typically turns into, for each lane.
_COSTLY_OP_SIZE = 30


@dataclass
class _Routine:
    function: ir.Operation
    symbol: str
    signature: ir.FunctionType
    calls: Counter[int] = field(default_factory=Counter)  # By kernel.

    def call(self, operands: Iterable[ir.Value]) -> ir.Value:
        return emit.call(self.symbol, self.signature.results[0], *operands)

    def set_llvm_attributes(self, *names: str) -> None:
        strings = [ir.StringAttr.get(name) for name in (*names, "nounwind")]
        self.function.attributes["passthrough"] = ir.ArrayAttr.get(strings)

    def passes_masks(self) -> bool:
        return any(
            element_of(type_).width == 1 for type_ in (*self.signature.inputs, *self.signature.results)
        )


class Routines:
    """The routines of one `builtin.module` or `gpu.module`."""

    def __init__(self, module: ir.Operation) -> None:
        self._body = module.regions[0].blocks[0]
        self._taken = {op.attributes["sym_name"].value for op in self._body if "sym_name" in op.attributes}
        self._routines: dict[tuple[str, tuple[ir.Type, ...]], _Routine] = {}
        self._libm_loops: dict[tuple[str, ir.Type], _Routine] = {}

    def call(self, name: str, formula: Formula, operands: list[ir.Value], kernel: int) -> ir.Value:
        """Calls `formula` from the kernel numbered `kernel`. `name` and the operand types identify it."""
        types = tuple(operand.type for operand in operands)
        routine = self._routines.get((name, types))
        if routine is None:
            routine = self._routines[name, types] = self._define(name, types, formula)
        routine.calls[kernel] += 1
        return routine.call(operands)

    def libm(self, name: str, *operands: Lanes, rarely: bool = False) -> Lanes:
        """Applies the C function `name`, or its float32 twin, to each lane."""
        type_, element = operands[0].type, operands[0].element
        symbol = name if element.width == 64 else f"{name}f"
        if symbol not in self._taken:
            self._declare(symbol, ir.FunctionType.get([element] * len(operands), [element]))
        if (symbol, type_) not in self._libm_loops:
            loop = self._define(f"libm_{symbol}", [type_] * len(operands), partial(_call_per_lane, symbol))
            # "cold" moves the spills around the call off the caller's usual path.
            loop.set_llvm_attributes("noinline", *(["cold"] if rarely else []))
            self._libm_loops[symbol, type_] = loop
        return Lanes(self._libm_loops[symbol, type_].call(operand.value for operand in operands))

    def choose_inlining(self, budget: int, costly_ops: Collection[str]) -> None:
        """Inlines routines, cheapest first, as long as no kernel grows by more than `budget` ops."""
        spent: Counter[int] = Counter()
        sized = [(_size(each.function, costly_ops), each) for each in self._routines.values()]
        for size, routine in sorted(sized, key=lambda pair: pair[0] * max(pair[1].calls.values())):
            costs = Counter({kernel: size * count for kernel, count in routine.calls.items()})
            # LLVM's PTX back end writes past the end of a parameter that is a vector of i1.
            if size <= _ALWAYS_INLINED_SIZE or routine.passes_masks():
                routine.set_llvm_attributes("alwaysinline")
            elif all(spent[kernel] + cost <= budget for kernel, cost in costs.items()):
                routine.set_llvm_attributes("alwaysinline")
                spent += costs
            else:
                routine.set_llvm_attributes("noinline")

    def _define(self, name: str, types: Sequence[ir.Type], formula: Formula) -> _Routine:
        lanes = f"_x{types[0].shape[0]}" if isinstance(types[0], ir.VectorType) else ""
        symbol = f"fuser_{name}{lanes}"
        while symbol in self._taken:
            symbol += "_"
        with ir.Location.unknown():  # Many ops share the routine, so no one location is its own.
            function = self._declare(symbol, ir.FunctionType.get(types, []))
            entry = function.regions[0].blocks.append(*types)
            with ir.InsertionPoint(entry):
                result = formula(*map(Lanes, entry.arguments))
                emit.statement("func.return", result.value)
        signature = ir.FunctionType.get(types, [result.type])
        function.attributes["function_type"] = ir.TypeAttr.get(signature)
        function.attributes["llvm.linkage"] = ir.Attribute.parse("#llvm.linkage<internal>")
        function.attributes[ROUTINE_MARK] = ir.UnitAttr.get()
        return _Routine(function, symbol, signature)

    def _declare(self, symbol: str, signature: ir.FunctionType) -> ir.Operation:
        self._taken.add(symbol)
        attributes = {
            "sym_name": ir.StringAttr.get(symbol),
            "sym_visibility": ir.StringAttr.get("private"),
            "function_type": ir.TypeAttr.get(signature),
        }
        return ir.Operation.create(
            "func.func", [], [], attributes, regions=1, ip=ir.InsertionPoint(self._body)
        )


def _size(parent: ir.Operation, costly_ops: Collection[str]) -> int:
    size = 0
    for op in (child.operation for region in parent.regions for block in region for child in block):
        if op.name in costly_ops:
            type_ = op.result.type
            size += _COSTLY_OP_SIZE * (type_.shape[0] if isinstance(type_, ir.VectorType) else 1)
        elif op.name not in _FREE_OPS:
            size += 1 + _size(op, costly_ops)
    return size


def _call_per_lane(symbol: str, *operands: Lanes) -> Lanes:
    """A loop over copies on the stack, so that the code is as short for 64 lanes as for 2."""
    type_, element = operands[0].type, operands[0].element
    if not isinstance(type_, ir.VectorType):
        return Lanes(emit.call(symbol, element, *(operand.value for operand in operands)))
    pointer = ir.Type.parse("!llvm.ptr")
    zero, one, count = (emit.constant(ir.IntegerAttr.get(integer(64), n)) for n in (0, 1, type_.shape[0]))
    slots = [emit.value("llvm.alloca", pointer, one, elem_type=ir.TypeAttr.get(type_)) for _ in operands]
    for operand, slot in zip(operands, slots):
        emit.statement("llvm.store", operand.value, slot)
    body = (
        ir.Operation.create("scf.for", [], [zero, count, one], regions=1).regions[0].blocks.append(one.type)
    )
    indexing = emit.indexing(element)
    with ir.InsertionPoint(body):
        places = [
            emit.value("llvm.getelementptr", pointer, slot, *body.arguments, **indexing) for slot in slots
        ]
        result = emit.call(symbol, element, *(emit.value("llvm.load", element, place) for place in places))
        emit.statement("llvm.store", result, places[0])
        emit.statement("scf.yield")
    return Lanes(emit.value("llvm.load", type_, slots[0]))
