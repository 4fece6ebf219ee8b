"""What each instruction computes. Branches, calls and their parameters belong to the decoder."""

import functools

from fuser.simulator.faults import Fault
from fuser.simulator.instructions import access, conversion, cooperation, floating, integer
from fuser.simulator.instructions.opcode import Opcode, Operation


@functools.lru_cache(maxsize=4096)
def find_operation(text: str, shape: tuple[int, ...]) -> Operation:
    opcode = Opcode(text, shape)
    arithmetic = floating if opcode.has_float_type else integer
    for family in (arithmetic, conversion, access, cooperation):
        if build := family.BUILDERS.get(opcode.name):
            operation: Operation = build(opcode)
            break
    else:
        raise opcode.unknown()
    if opcode.modifiers:
        raise opcode.unknown()
    if shape != operation.expected_shape:
        raise Fault(f"these operands do not fit `{text}`")
    return operation
