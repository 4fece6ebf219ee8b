"""Emits each formula once per signature, as a private function, and decides which of them to inline."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from mlir import ir
from mlir.dialects import arith, func, llvm, scf

from fuser.transforms.maths.lanes import Formula, Lanes, element_of, integer

# Marks a function whose body is already expanded.
ROUTINE_MARK = "fuser.routine"

# A routine this short is no longer than the code around a call.
_ALWAYS_INLINED_SIZE = 6
_FREE_OPS = frozenset({"arith.constant", "arith.bitcast", "func.return", "scf.yield"})
# What an op that is left for libdevice typically turns into, for each lane.
_COSTLY_OP_SIZE = 30
_DYNAMIC_INDEX = -(2**31)  # In `llvm.getelementptr`, marks an index that is an operand.


@dataclass
class _Routine:
    function: ir.Operation
    callee: dict[str, ir.Attribute]
    calls: Counter[int] = field(default_factory=Counter)  # By kernel.


class Routines:
    """The routines of one `builtin.module` or `gpu.module`."""

    def __init__(self, module: ir.Operation) -> None:
        self._body = module.regions[0].blocks[0]
        self._taken = {op.attributes["sym_name"].value for op in self._body if "sym_name" in op.attributes}
        self._routines: dict[tuple[str, tuple[ir.Type, ...]], _Routine] = {}
        self._libm_loops: dict[tuple[str, ir.Type], ir.Operation] = {}

    def call(self, name: str, formula: Formula, operands: list[ir.Value], kernel: int) -> ir.Value:
        """Calls `formula` from the kernel numbered `kernel`. `name` and the operand types identify it."""
        types = tuple(operand.type for operand in operands)
        routine = self._routines.get((name, types))
        if routine is None:
            function = self._define(name, types, formula)
            callee = {"callee": ir.FlatSymbolRefAttr.get(function.sym_name.value)}
            routine = self._routines[name, types] = _Routine(function, callee)
        routine.calls[kernel] += 1
        return ir.Operation.create(
            "func.call", routine.function.type.results, operands, routine.callee
        ).result

    def libm(self, name: str, *operands: Lanes, rarely: bool = False) -> Lanes:
        """Applies the C function `name`, or its float32 twin, to each lane."""
        symbol = name if operands[0].width == 64 else f"{name}f"
        key = (symbol, operands[0].type)
        if key not in self._libm_loops:
            types = [operand.type for operand in operands]
            self._declare(symbol, operands[0].element, len(operands))
            loop = self._define(f"libm.{symbol}", types, lambda *lanes: _call_per_lane(symbol, lanes))
            # "cold" moves the spills around the call off the caller's usual path.
            _set_llvm_attributes(loop, "noinline", *(["cold"] if rarely else []))
            self._libm_loops[key] = loop
        return Lanes(func.CallOp(self._libm_loops[key], [operand.value for operand in operands]).result)

    def choose_inlining(self, budget: int, costly_ops: Collection[str]) -> None:
        """Inlines routines, cheapest first, as long as no kernel grows by more than `budget` ops."""
        spent: Counter[int] = Counter()
        sized = [(_size(each.function.entry_block, costly_ops), each) for each in self._routines.values()]
        for size, routine in sorted(sized, key=lambda pair: pair[0] * max(pair[1].calls.values())):
            costs = Counter({kernel: size * count for kernel, count in routine.calls.items()})
            if size <= _ALWAYS_INLINED_SIZE or _passes_masks(routine.function):
                _set_llvm_attributes(routine.function, "alwaysinline")
            elif all(spent[kernel] + cost <= budget for kernel, cost in costs.items()):
                _set_llvm_attributes(routine.function, "alwaysinline")
                spent += costs
            else:
                _set_llvm_attributes(routine.function, "noinline")

    def _define(self, name: str, types: Sequence[ir.Type], formula: Formula) -> func.FuncOp:
        lanes = f".x{types[0].shape[0]}" if isinstance(types[0], ir.VectorType) else ""
        symbol = re.sub(r"\W", "_", f"fuser.{name}{lanes}")  # PTX allows no dots.
        while symbol in self._taken:
            symbol += "_"
        self._taken.add(symbol)
        # Many ops share the routine, so no one location is its own.
        with ir.Location.unknown():
            function = func.FuncOp(
                symbol, (types, []), visibility="private", ip=ir.InsertionPoint(self._body)
            )
            function.attributes[ROUTINE_MARK] = ir.UnitAttr.get()
            function.attributes["llvm.linkage"] = ir.Attribute.parse("#llvm.linkage<internal>")
            with ir.InsertionPoint(function.add_entry_block()):
                result = formula(*map(Lanes, function.arguments))
                func.ReturnOp([result.value])
        function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(types, [result.type]))
        return function

    def _declare(self, symbol: str, element: ir.Type, arity: int) -> None:
        if symbol not in self._taken:
            self._taken.add(symbol)
            signature = ([element] * arity, [element])
            func.FuncOp(symbol, signature, visibility="private", ip=ir.InsertionPoint(self._body))


def _set_llvm_attributes(function: ir.Operation, *names: str) -> None:
    function.attributes["passthrough"] = ir.ArrayAttr.get(
        [ir.StringAttr.get(n) for n in (*names, "nounwind")]
    )


def _passes_masks(function: func.FuncOp) -> bool:
    """LLVM's PTX back end writes past the end of a parameter that is a vector of i1."""
    return any(element_of(type_).width == 1 for type_ in (*function.type.inputs, *function.type.results))


def _size(block: ir.Block, costly_ops: Collection[str]) -> int:
    size = 0
    for op in block:
        name = op.operation.name
        if name in costly_ops:
            type_ = op.result.type
            size += _COSTLY_OP_SIZE * (type_.shape[0] if isinstance(type_, ir.VectorType) else 1)
        elif name not in _FREE_OPS:
            size += 1
        size += sum(_size(inner, costly_ops) for region in op.regions for inner in region)
    return size


def _call_per_lane(symbol: str, operands: Sequence[Lanes]) -> Lanes:
    """A loop over copies on the stack, so that the code is as short for 64 lanes as for 2."""
    type_, element = operands[0].type, operands[0].element
    if not isinstance(type_, ir.VectorType):
        return Lanes(func.CallOp([element], symbol, [operand.value for operand in operands]).result)
    pointer = ir.Type.parse("!llvm.ptr")
    zero, one, count = (arith.constant(integer(64), number) for number in (0, 1, type_.shape[0]))
    slots = [llvm.alloca(pointer, one, type_) for _ in operands]
    for operand, slot in zip(operands, slots):
        llvm.store(operand.value, slot)
    loop = scf.ForOp(zero, count, one)
    with ir.InsertionPoint(loop.body):
        lane = [loop.induction_variable]
        addresses = [
            llvm.getelementptr(pointer, slot, lane, [_DYNAMIC_INDEX], element, None) for slot in slots
        ]
        result = func.CallOp([element], symbol, [llvm.load(element, address) for address in addresses]).result
        llvm.store(result, addresses[0])
        scf.yield_([])
    return Lanes(llvm.load(type_, slots[0]))
