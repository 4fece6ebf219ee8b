"""Ties an instruction's operation to the slots of its operands, checking their widths."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuser.simulator.faults import Fault
from fuser.simulator.instructions import find_operation
from fuser.simulator.instructions.access import vector_type
from fuser.simulator.instructions.opcode import Kernel, Opcode, Operation, join, unpack
from fuser.simulator.parser import ADDRESS, Instruction
from fuser.simulator.regions import Variable
from fuser.simulator.routine import Slot, Step
from fuser.simulator.symbols import Register, Scopes
from fuser.simulator.threads import SPECIAL_REGISTERS
from fuser.simulator.values import PRED, U32, U64, Array, DType, integer_literal, opaque, spread, unsigned

_Adapter = Callable[[Array], Array]


def bind(instruction: Instruction, scopes: Scopes) -> Step:
    if instruction.opcode.startswith(("ld.param", "st.param")) and len(instruction.atoms) > 2:
        base = scopes.find(instruction.atoms[-2 if instruction.opcode.startswith("ld") else 0])
        if isinstance(base, Register) and base.is_parameter:
            return _bind_call_parameter(instruction, base, scopes)
    operation = find_operation(instruction.opcode, instruction.shape)
    count = len(operation.results) - operation.writes_carry
    return _bind(instruction.line, operation, instruction.atoms[:count], instruction.atoms[count:], scopes)


def _bind(
    line: int,
    operation: Operation,
    result_atoms: tuple[str, ...],
    source_atoms: tuple[str, ...],
    scopes: Scopes,
) -> Step:
    results, sources = [], []
    after: dict[int, _Adapter] = {}
    before: dict[int, _Adapter] = {}
    for position, (atom, dtype) in enumerate(zip(result_atoms, operation.results)):
        slot, adapter = _result(atom, dtype, operation.widens, scopes)
        results.append(slot)
        if adapter:
            after[position] = adapter
    for position, (atom, wanted) in enumerate(zip(source_atoms, operation.sources), operation.sees_threads):
        slot, dtype, adapter = _source(atom, wanted, operation.widens, scopes)
        sources.append((slot, dtype))
        if adapter:
            before[position] = adapter
    if operation.writes_carry:
        results.append(scopes.carry.slot)
    if operation.reads_carry:
        sources.append((scopes.carry.slot, PRED))
    run = operation.run
    if before or after:
        run = _adapt(run, before, after, len(operation.results))
    return Step(line, run, tuple(results), tuple(sources), operation.sees_threads)


def _adapt(run: Kernel, before: dict[int, _Adapter], after: dict[int, _Adapter], results: int) -> Kernel:
    def apply(adapters: dict[int, _Adapter], values: Any) -> list[Array]:
        return [adapters[place](value) if place in adapters else value for place, value in enumerate(values)]

    if results == 1:
        return lambda *operands: apply(after, [run(*apply(before, operands))])[0]
    return lambda *operands: apply(after, run(*apply(before, operands)))


def _is_wider(atom: str, register: Register, dtype: DType, widens: bool) -> bool:
    held, wanted = register.dtype.itemsize, dtype.itemsize
    if (register.dtype is PRED) != (dtype is PRED) or held < wanted or (held > wanted and not widens):
        raise Fault(f"{atom} has the wrong width for this instruction")
    return held > wanted


def _result(atom: str, dtype: DType, widens: bool, scopes: Scopes) -> tuple[Slot, _Adapter | None]:
    register = scopes.new_register(dtype) if atom == "_" else scopes.find(atom)
    if not isinstance(register, Register) or register.is_parameter or atom in SPECIAL_REGISTERS:
        raise Fault(f"`{atom}` is not a declared register")
    if not _is_wider(atom, register, dtype, widens):
        return register.slot, None
    narrow = dtype if dtype.kind == "i" else unsigned(dtype.itemsize)
    return register.slot, lambda value: value.view(narrow).astype(register.dtype)


def _source(
    atom: str, dtype: DType | None, widens: bool, scopes: Scopes
) -> tuple[Slot, DType, _Adapter | None]:
    negated = dtype is PRED and atom.startswith("!")
    symbol = scopes.find(atom[negated:])
    if not isinstance(symbol, Register):
        dtype = U64 if dtype is None else dtype
        if isinstance(symbol, Variable) and (dtype.kind not in "iu" or dtype.itemsize < 4):
            raise Fault(f"the address of {atom} does not fit this instruction")
        return scopes.constant(atom if symbol is None else str(symbol.address), dtype), dtype, None
    if symbol.is_parameter:
        raise Fault(f"the simulator cannot take the address of the function parameter {atom}")
    if dtype is None:
        dtype, widens = U32 if symbol.dtype is U32 else U64, False
    if not _is_wider(atom, symbol, dtype, widens):
        return symbol.slot, dtype, np.logical_not if negated else None
    narrow = dtype
    return symbol.slot, symbol.dtype, lambda value: value.astype(unsigned(narrow.itemsize)).view(narrow)


def _bind_call_parameter(instruction: Instruction, parameter: Register, scopes: Scopes) -> Step:
    """`ld.param` and `st.param` on a function's argument or result read and replace some of its bytes."""
    opcode = Opcode(instruction.opcode, instruction.shape)
    opcode.require(("param", "param::func"))
    dtype, lanes = vector_type(opcode)
    loads = opcode.name == "ld"
    if opcode.modifiers or instruction.shape != ((lanes, ADDRESS) if loads else (ADDRESS, lanes)):
        raise opcode.unknown()
    size = dtype.itemsize * lanes
    start = integer_literal(instruction.atoms[-1 if loads else 1])
    if not 0 <= start <= parameter.dtype.itemsize - size:
        raise Fault("out-of-bounds access to a function parameter")

    def rows(value: Array) -> Array:
        return value.copy().view(np.uint8).reshape(len(value), -1)

    def load(whole: Array) -> Any:
        parts = unpack(rows(whole)[:, start : start + size].copy().view(opaque(size)).ravel(), dtype)
        return parts[0] if lanes == 1 else parts

    def store(*operands: Array) -> Array:
        changed = rows(spread(operands[-1], max(map(len, operands))))
        changed[:, start : start + size] = join(operands[:-1]).view(np.uint8)
        return changed.view(parameter.dtype).ravel()

    if loads:
        operation = Operation((dtype,) * lanes, (), load, widens=True)
        step = _bind(instruction.line, operation, instruction.atoms[:lanes], (), scopes)
    else:
        operation = Operation((parameter.dtype,), (dtype,) * lanes, store, widens=True)
        step = _bind(instruction.line, operation, (), instruction.atoms[2:], scopes)
        step.results = (parameter.slot,)
    step.sources += ((parameter.slot, parameter.dtype),)
    return step
