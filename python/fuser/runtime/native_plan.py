"""Encodes a plan, and the sizes of one call, for the C module. native/plan.h has the layouts."""

from collections.abc import Sequence
from typing import Any

from fuser.runtime import _native
from fuser.runtime.control import Control, Instruction, Op
from fuser.runtime.dtypes import DTYPES, scalar_bits
from fuser.runtime.evaluation import Sizes, buffer_bytes
from fuser.runtime.plan import STATUS_SOURCES, Compute, Parameter, Plan, Require

# native/plan.c and native/plan.h have the same numbers.
_READ, _REQUIRE, _GIVE_UP = range(3)
_OPS = ("add", "sub", "mul", "floordiv", "min", "max", "select", "eq", "ne", "lt", "le", "gt", "ge")
_OP_NUMBERS = {op: number for number, op in enumerate(_OPS, _GIVE_UP + 1)}
_SOURCES = {
    "argument": 0,
    "buffer": 1,
    "constant": 2,
    "status": 3,
    "deferred_status": 3,
    "cell": 4,
    "register": 5,
}

_REGISTER_BYTES = 16
_MOST_WORK = 1 << 62


def encode_plan(plan: Plan) -> _native.Plan:
    registers = b"".join(map(_initial_value, plan.steps))
    steps = [
        word
        for register, step in enumerate(plan.steps)
        for op, *operands in _instructions(plan, step)
        for word in (op, register, *(*operands, 0, 0, 0)[:3])
    ]
    buffers = [(DTYPES[buffer.dtype].itemsize, buffer.shape) for buffer in plan.buffers]
    control = Control(plan)
    launches = []
    for launch in plan.launches:
        slots = [_slot(parameter, control) for parameter in launch.parameters]
        sizes = *launch.grid, launch.scratch_bytes, launch.work
        launches.append((sizes, [source for source, _ in slots], [position for _, position in slots]))
    code = [word for each in control.instructions for word in (*_spelled(each, plan, control), 0, 0)[:6]]
    return _native.Plan(registers, steps, buffers, launches, plan.results, code, list(control.cells))


def _slot(parameter: Parameter, control: Control) -> tuple[int, int]:
    if parameter.source == "register" and parameter.position in control.counters:
        return _SOURCES["cell"], control.cells[parameter.position]
    return _SOURCES[parameter.source], 0 if parameter.source in STATUS_SOURCES else parameter.position


def _spelled(instruction: Instruction, plan: Plan, control: Control) -> tuple[int, ...]:
    """`COMPUTE` takes its step along: the result's cell, the op, and the operands' cells."""
    if instruction.op is not Op.COMPUTE:
        return instruction
    step, cells = plan.steps[instruction.first], control.cells
    assert isinstance(step, Compute)
    return (
        Op.COMPUTE,
        cells[instruction.first],
        _OP_NUMBERS[step.op],
        *(cells[each] for each in step.operands),
    )


def encode_sizes(plan: Plan, sizes: Sizes) -> list[int]:
    words: list[int] = []
    for nbytes, shape in zip(buffer_bytes(plan, sizes), sizes.shapes):
        words += (nbytes, *shape)
    for grid, scratch_bytes, work, parameters in sizes.launches:
        words += (*grid, scratch_bytes, max(0, min(work, _MOST_WORK))) if min(grid) > 0 else (0,) * 5
        words += parameters
    return [*words, *sizes.cells]


def encode_arguments(plan: Plan, arguments: Sequence[Any]) -> list[int]:
    return [
        scalar_bits(value, declared.dtype) if declared.rank is None else value.address
        for value, declared in zip(arguments, plan.arguments)
    ]


def _fits_a_register(value: int) -> bool:
    return value.bit_length() < 8 * _REGISTER_BYTES


def _initial_value(step: Compute | Require) -> bytes:
    value = step.operands[0] if isinstance(step, Compute) and step.op == "constant" else 0
    return (value if _fits_a_register(value) else 0).to_bytes(_REGISTER_BYTES, "little", signed=True)


def _instructions(plan: Plan, step: Compute | Require) -> list[tuple[int, ...]]:
    """Each is an op and its operands. An array's sizes are its misalignment, its shape and its strides."""
    if isinstance(step, Require):
        return [(_OP_NUMBERS[step.predicate], step.lhs, step.rhs), (_REQUIRE,)]
    first = step.operands[0]
    match step.op:
        case "constant":
            return [] if _fits_a_register(first) else [(_GIVE_UP,)]
        case "counter":
            return []
        case "integer" | "misalignment":
            return [(_READ, first, 0)]
        case "extent":
            return [(_READ, first, 1 + step.operands[1])]
        case "stride":
            return [(_READ, first, 1 + (plan.arguments[first].rank or 0) + step.operands[1])]
    return [(_OP_NUMBERS[step.op], *step.operands)]
