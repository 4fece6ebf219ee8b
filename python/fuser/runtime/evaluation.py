"""Turns a plan into a Python function from one call's arguments to its buffer and launch sizes."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from fuser.errors import (
    DATA_ERRORS,
    GUARD_ERRORS,
    FuserError,
    FuserIndexError,
    FuserMemoryError,
    FuserOverflowError,
    FuserValueError,
)
from fuser.runtime.control import Control
from fuser.runtime.dtypes import DTYPES
from fuser.runtime.plan import ALIGNMENT, Compute, Launch, Plan, Require

WORD_MASK = (1 << 64) - 1
_SIZE_LIMIT = 1 << 62
# Far above any size or division constant, and low enough that a chain of squarings cannot hang the process.
_PRODUCT_BITS = 4096

_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_EXPRESSIONS = {
    "constant": "{0:#x}",
    "extent": "a[{0}].shape[{1}]",
    "stride": "a[{0}].strides[{1}]",
    "misalignment": f"a[{{0}}].address % {ALIGNMENT}",
    "integer": "int(a[{0}])",
    "counter": "0",
    "add": "r{0} + r{1}",
    "sub": "r{0} - r{1}",
    "mul": "r{0} * r{1}",
    "floordiv": "r{0} // r{1} if r{1} else 0",
    "min": "r{0} if r{0} < r{1} else r{1}",
    "max": "r{0} if r{0} > r{1} else r{1}",
    "select": "r{1} if r{0} else r{2}",
    **{name: f"1 if r{{0}} {symbol} r{{1}} else 0" for name, symbol in _COMPARISONS.items()},
}


class LaunchSizes(NamedTuple):
    """`words` has one entry per parameter: a register's 64 bits, or 0 where the slot has another source."""

    grid: tuple[int, int, int]
    scratch_bytes: int
    work: int
    words: tuple[int, ...]


class Sizes(NamedTuple):
    """The shape of each buffer and the sizes of each launch, for one call. `cells` are `Control`'s."""

    shapes: tuple[tuple[int, ...], ...]
    launches: tuple[LaunchSizes, ...]
    cells: tuple[int, ...] = ()


Evaluator = Callable[[Sequence[Any]], Sizes]
"""Takes an `ArrayView` for each array argument and the value of each scalar one."""


def generate_evaluator(plan: Plan) -> Evaluator:
    """Compiles the steps of a plan that `validate_plan` has accepted.

    Only integers from the plan reach the source text. Messages are looked up by position when a check fails.
    """
    lines = [line for position, step in enumerate(plan.steps) for line in _step_source(position, step)]
    shapes = _tuple([_tuple([f"r{extent}" for extent in buffer.shape]) for buffer in plan.buffers])
    launches = _tuple([_launch_source(launch) for launch in plan.launches])
    cells = _tuple([f"r{register}" for register in (Control(plan).cells if plan.control else ())])
    lines.append(f"return Sizes({shapes}, {launches}, {cells})")

    def refuse(position: int, lhs: int, rhs: int) -> NoReturn:
        step = plan.steps[position]
        if isinstance(step, Compute):
            raise FuserOverflowError(f"a product of sizes has more than {_PRODUCT_BITS} bits")
        raise GUARD_ERRORS[step.error](step.message.replace("{lhs}", str(lhs)).replace("{rhs}", str(rhs)))

    scope: dict[str, Any] = {"Sizes": Sizes, "LaunchSizes": LaunchSizes, "refuse": refuse}
    exec(compile("\n ".join(["def evaluate(a):", *lines]), "<launch plan>", "exec"), scope)
    evaluate: Evaluator = scope.pop("evaluate")
    return evaluate


def _tuple(items: list[str]) -> str:
    return f"({''.join(f'{item},' for item in items)})"


def _step_source(position: int, step: Compute | Require) -> list[str]:
    if isinstance(step, Require):
        lhs, rhs = f"r{step.lhs}", f"r{step.rhs}"
        return [f"if not {lhs} {_COMPARISONS[step.predicate]} {rhs}: refuse({position}, {lhs}, {rhs})"]
    lines = [f"r{position} = {_EXPRESSIONS[step.op].format(*step.operands)}"]
    if step.op == "mul":
        lines.append(f"if r{position}.bit_length() > {_PRODUCT_BITS}: refuse({position}, 0, 0)")
    return lines


def _launch_source(launch: Launch) -> str:
    grid = _tuple([f"r{size}" for size in launch.grid])
    words = [f"r{p.position} & {WORD_MASK}" if p.source == "register" else "0" for p in launch.parameters]
    return f"LaunchSizes({grid}, r{launch.scratch_bytes}, r{launch.work}, {_tuple(words)})"


def buffer_bytes(plan: Plan, sizes: Sizes) -> list[int]:
    """The size of each buffer. Raises if a buffer or a launch has a size that no machine could serve."""
    result = []
    for buffer, shape in zip(plan.buffers, sizes.shapes):
        if shape and min(shape) < 0:
            raise FuserValueError(f"a buffer would have the negative shape {shape}")
        itemsize = DTYPES[buffer.dtype].itemsize
        nbytes = math.prod(shape) * itemsize
        # NumPy also refuses an empty array whose other extents overflow.
        if (nbytes or math.prod(extent or 1 for extent in shape) * itemsize) >= _SIZE_LIMIT:
            raise FuserMemoryError(f"cannot allocate an array of shape {shape} and dtype {buffer.dtype}")
        result.append(nbytes)
    for launch, (grid, scratch_bytes, _, _) in zip(plan.launches, sizes.launches):
        if min(grid) > 0 and not (max(grid) < _SIZE_LIMIT and 0 <= scratch_bytes < _SIZE_LIMIT):
            raise FuserValueError(f"{launch.kernel} would have grid {grid} and {scratch_bytes} scratch bytes")
    if any(abs(value) >= _SIZE_LIMIT for value in sizes.cells):
        raise FuserOverflowError(f"a loop's count, or a size that it uses, is not below {_SIZE_LIMIT}")
    return result


def recompute(step: Compute, *operands: int) -> int:
    """A step that has registers as its operands, given their values."""
    return _operation(step.op)(*operands)


@functools.cache
def _operation(op: str) -> Callable[..., int]:
    operation: Callable[..., int] = eval(f"lambda r0, r1, r2=0: {_EXPRESSIONS[op].format(0, 1, 2)}")
    return operation


def index_error(index_checks: Sequence[str], check: int, index: int, extent: int) -> FuserError:
    """The error that three status words report."""
    known = 1 <= check <= len(index_checks)
    message = index_checks[check - 1] if known else "index {index} is out of bounds for size {extent}"
    message = message.replace("{index}", str(index)).replace("{extent}", str(extent))
    kind, _, reason = message.partition(": ")
    return DATA_ERRORS[kind](reason) if kind in DATA_ERRORS else FuserIndexError(message)
