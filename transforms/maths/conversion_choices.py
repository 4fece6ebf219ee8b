"""Finds what a lowered kernel's bfloat16 conversions may skip: keeping lanes in order, and minding NaNs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from mlir import ir

from fuser.transforms.machine.model import Machine
from fuser.transforms.maths.bfloat16 import Nans
from fuser.transforms.maths.conversions import Converter, is_half
from fuser.transforms.maths.lanes import element_of

ANY_ORDER = "fuser.any_order"
"""Marks a shuffle that may give its operand's lanes in any order, as all of them go into one result."""

_ARITHMETIC = ("arith.addf", "arith.subf", "arith.mulf", "arith.divf")
# A NaN that these give is one of their operands, or else the processor's default, whose payload is empty.
_KEEP_NANS_SHORT = (*_ARITHMETIC, "arith.maximumf", "arith.minimumf", "math.sqrt")
_CONVERSIONS = ("arith.extf", "arith.truncf")


class Converters:
    def __init__(self, machine: Machine, ops: Sequence[ir.Operation]) -> None:
        self._plain, self._ops = Converter(machine), ops

    def for_op(self, op: ir.Operation) -> Converter:
        """The one for the op's operands and result."""
        machine, type_ = self._plain.machine, op.result.type
        if machine.packs_halves:
            return self._plain
        can_pair = isinstance(type_, ir.VectorType) and self._plain.can_pair(type_.shape[0])
        if _converts_bfloat16(op):
            rounds = op.name == "arith.truncf"
            wide = op.operands[0] if rounds else op.result
            nans = Nans.QUIET if rounds and wide in self._quiet else Nans.ANY
            return Converter(machine, can_pair and wide in self._in_any_order, nans)
        if all(isinstance(element_of(value.type), ir.BF16Type) for value in (op.operands[0], op.result)):
            return Converter(machine, can_pair, Nans.SHORT if op.name in _KEEP_NANS_SHORT else Nans.ANY)
        return self._plain

    @cached_property
    def _quiet(self) -> set[ir.Value]:
        return _quiet_values(self._ops)

    @cached_property
    def _in_any_order(self) -> set[ir.Value]:
        return _values_in_any_order(self._ops)


def _converts_bfloat16(op: ir.Operation) -> bool:
    """Whether it goes from float32 to bfloat16, or back."""
    if op.name not in _CONVERSIONS:
        return False
    return {str(element_of(value.type)) for value in (op.operands[0], op.result)} == {"f32", "bf16"}


def _quiet_values(ops: Sequence[ir.Operation]) -> set[ir.Value]:
    """Those that cannot be signalling NaNs. LLVM drops an op such as `x * 1.0`, so constants do not count."""
    constants: set[ir.Value] = set()
    quiet: set[ir.Value] = set()
    for op in ops:
        name = op.name
        if _is_lanewise(name) or name == "vector.broadcast":
            operands = list(op.operands)
            if constants.issuperset(operands):
                constants.update(op.results)
            elif name in _ARITHMETIC and (constants.isdisjoint(operands) or not quiet.isdisjoint(operands)):
                quiet.add(op.result)
    return quiet


def _values_in_any_order(ops: Sequence[ir.Operation]) -> set[ir.Value]:
    """The vectors whose lanes may change places, if those of all of them do.

    They go from bfloat16s and splats to bfloat16s and reductions, through ops that treat all lanes alike.
    """
    splats: set[ir.Value] = set()
    free: set[ir.Value] = set()
    fixed: list[ir.Value] = []
    neighbours: dict[ir.Value, list[ir.Value]] = defaultdict(list)
    for op in ops:
        vectors = [v for v in (*op.operands, *op.results) if isinstance(v.type, ir.VectorType)]
        if not vectors:
            continue
        if _is_splat(op):
            splats.add(op.result)
            continue
        if ANY_ORDER in op.attributes:
            fixed.append(op.result)
            continue
        wide = [v for v in vectors if v not in splats and not is_half(v.type.element_type)]
        has_halves = any(is_half(v.type.element_type) for v in vectors)
        treats_lanes_alike = _is_lanewise(op.name) and op.name != "arith.constant"
        if not treats_lanes_alike or (has_halves and not _converts_bfloat16(op)):
            fixed += wide
        else:
            free.update(result for result in op.results if result in wide)
            for value in wide:
                neighbours[value] += wide
    fixed += (value for value in neighbours if value not in free)
    while fixed:
        free.discard(value := fixed.pop())
        fixed += neighbours.pop(value, ())
    return free


def _is_lanewise(name: str) -> bool:
    return name.startswith(("arith.", "math."))


def _is_splat(op: ir.Operation) -> bool:
    if op.name == "arith.constant":
        return bool(ir.DenseElementsAttr(op.attributes["value"]).is_splat)
    return op.name == "vector.broadcast" and not isinstance(op.operands[0].type, ir.VectorType)
