"""Checks that an artifact is consistent, before anything is generated from it or run."""

import re

from fuser.errors import GUARD_ERRORS, FuserValueError
from fuser.runtime.artifact import Artifact
from fuser.runtime.control import counters_behind
from fuser.runtime.dtypes import DTYPES, STORED_DTYPES
from fuser.runtime.plan import (
    LIBRARY_FUNCTIONS,
    STATUS_SOURCES,
    Action,
    Buffer,
    Compute,
    Launch,
    LibraryStep,
    Plan,
    Require,
)

MAX_RANK = 64
PREDICATES = ("eq", "ne", "lt", "le", "gt", "ge")
_BINARY = ("add", "sub", "mul", "floordiv", "min", "max", *PREDICATES)
_REGISTER_OPERANDS = dict.fromkeys(_BINARY, 2) | {"select": 3}
_OTHER_OPERANDS = {"constant": 1, "extent": 2, "stride": 2, "misalignment": 1, "integer": 1, "counter": 1}
_SYMBOL = re.compile(r"[\w$.]+", re.ASCII)


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise FuserValueError(f"invalid launch plan: {complaint}")


def _within(position: int, count: int) -> bool:
    return type(position) is int and 0 <= position < count


def _is_register(plan: Plan, register: int, before: int) -> bool:
    return _within(register, before) and isinstance(plan.steps[register], Compute)


def validate_artifact(artifact: Artifact) -> None:
    plan = artifact.plan
    validate_plan(plan)
    names = [kernel.name for kernel in artifact.kernels]
    _require(names == [launch.kernel for launch in plan.launches], "the kernels do not match the launches")
    if artifact.arch is None:
        _require(artifact.object_code is not None or not artifact.compiled, "there is no object code")
    else:
        _require(all(kernel.ptx is not None for kernel in artifact.compiled), "a kernel has no PTX")


def validate_plan(plan: Plan) -> None:
    """After this, every position is in range, every operand is a plain int and every name is a known one."""
    for argument in plan.arguments:
        is_index = argument.dtype == "index" and argument.rank is None
        _require(is_index or argument.dtype in DTYPES, f"an argument has dtype {argument.dtype!r}")
        _require(argument.rank is None or _within(argument.rank, MAX_RANK + 1), f"rank {argument.rank!r}")
    for position, step in enumerate(plan.steps):
        if isinstance(step, Require):
            valid = step.predicate in PREDICATES and step.error in GUARD_ERRORS
            valid = valid and all(_is_register(plan, side, position) for side in (step.lhs, step.rhs))
        else:
            valid = _is_valid_compute(plan, step, position)
        if not valid:
            _require(False, f"step {position} is {step}")
    for position, buffer in enumerate(plan.buffers):
        valid = buffer.dtype in DTYPES and len(buffer.shape) <= MAX_RANK
        valid = valid and all(_is_register(plan, extent, len(plan.steps)) for extent in buffer.shape)
        _require(valid, f"buffer {position} is {buffer}")
    for launch in plan.launches:
        _validate_launch(plan, launch)
    _require(all(_within(result, len(plan.buffers)) for result in plan.results), "a result is not a buffer")
    _require(len(set(plan.results)) == len(plan.results), "a buffer is returned twice")
    arrays = {position for position, argument in enumerate(plan.arguments) if argument.rank is not None}
    _require(arrays.issuperset(plan.written), "a written argument is not an array")
    _validate_control(plan)


def _validate_control(plan: Plan) -> None:
    depth = 0
    for action in plan.control:
        _require(_is_valid_action(plan, action), f"its control flow has {action}")
        depth += (action.op in ("for", "while")) - (action.op == "end")
        _require(depth >= 0, "a loop ends that never began")
    _require(depth == 0, "a loop never ends")
    counters = [action.operands[0] for action in plan.control if action.op in ("for", "while")]
    _require(len(set(counters)) == len(counters), "two loops have one counter")
    fixed = [size for launch in plan.launches for size in (*launch.grid, launch.scratch_bytes)]
    fixed += (extent for buffer in plan.buffers for extent in buffer.shape)
    _require(counters_behind(plan).keys().isdisjoint(fixed), "a grid or a buffer changes within a loop")


def _is_valid_action(plan: Plan, action: Action) -> bool:
    operands, buffers = action.operands, len(plan.buffers)
    if action.op in ("end", "launch"):
        return len(operands) == (action.op == "launch") and all(
            _within(n, len(plan.launches)) for n in operands
        )
    if len(operands) != 2:
        return False
    if action.op == "swap":
        return all(_within(buffer, buffers) for buffer in operands)
    counter, limit = operands
    step = plan.steps[counter] if _within(counter, len(plan.steps)) else None
    if not isinstance(step, Compute) or step.op != "counter":
        return False
    if action.op == "for":
        return _is_register(plan, limit, len(plan.steps))
    return _within(limit, buffers) and plan.buffers[limit] == Buffer("bool", ())


def _is_valid_compute(plan: Plan, step: Compute, position: int) -> bool:
    operands = step.operands
    if step.op in _REGISTER_OPERANDS:
        in_range = all(_is_register(plan, operand, position) for operand in operands)
        return in_range and len(operands) == _REGISTER_OPERANDS[step.op]
    if len(operands) != _OTHER_OPERANDS.get(step.op):
        return False
    if step.op in ("constant", "counter"):
        return type(operands[0]) is int
    if not _within(operands[0], len(plan.arguments)):
        return False
    argument = plan.arguments[operands[0]]
    if step.op == "integer":
        return argument.dtype == "index"
    return argument.rank is not None and (step.op == "misalignment" or _within(operands[1], argument.rank))


def _validate_launch(plan: Plan, launch: Launch) -> None:
    name = launch.kernel
    _require(_SYMBOL.fullmatch(name) is not None, f"a kernel is named {name!r}")
    _require(len(launch.grid) == len(launch.block) == 3, f"{name} does not have three dimensions")
    _require(all(_within(size, 1 << 31) and size > 0 for size in launch.block), f"{name} has a bad block")
    registers = [*launch.grid, launch.scratch_bytes, launch.work]
    counts = {"argument": len(plan.arguments), "buffer": len(plan.buffers), "constant": len(plan.constants)}
    for parameter in launch.parameters:
        if parameter.source == "register":
            registers.append(parameter.position)
        elif parameter.source not in STATUS_SOURCES and not _within(
            parameter.position, counts.get(parameter.source, 0)
        ):
            _require(False, f"{name} takes {parameter}")
    valid = all(_is_register(plan, register, len(plan.steps)) for register in registers)
    _require(valid, f"{name} reads a register that no step computes")
    if launch.library_step:
        _validate_library_step(launch.library_step, len(launch.parameters))


def _validate_library_step(step: LibraryStep, parameters: int) -> None:
    _require(step.function in LIBRARY_FUNCTIONS, f"{step.function!r} is not a library step")
    valid = 0 < step.operand_count < len(step.arrays) and all(
        dtype in STORED_DTYPES for dtype, _ in step.arrays
    )
    valid = valid and parameters == sum(2 + 2 * rank for _, rank in step.arrays)
    _require(valid, f"the arrays of {step.function} are {step.arrays}")
