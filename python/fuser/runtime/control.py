"""Turns a plan's control flow into the instructions that a call follows, in C or in Python."""

from enum import IntEnum
from typing import NamedTuple

from fuser.runtime.plan import Compute, Plan, Register

READS_NO_REGISTER = ("constant", "extent", "stride", "misalignment", "integer", "counter")


class Op(IntEnum):
    """native/control.h has the same numbers. A *cell* holds a register while the loops run."""

    ALLOCATE = 0
    """A buffer."""
    RELEASE = 1
    """A buffer."""
    LAUNCH = 2
    """A launch."""
    SWAP = 3
    """Two buffers."""
    START = 4
    """The cell of a counter, which it sets to 0."""
    LEAVE_AT = 5
    """The cells of a counter and a count, and the instruction to go to once they meet."""
    LEAVE_UNLESS = 6
    """A buffer that holds one bool, nothing, and the instruction to go to if that is false."""
    COMPUTE = 7
    """A register that changes with a counter, whose step is to be done again."""
    REPEAT = 8
    """The cell of a counter, which it advances, and the instruction to go back to."""


class Instruction(NamedTuple):
    op: Op
    first: int
    second: int = 0
    third: int = 0


class Control:
    """`cells` gives a cell to each register that loops read or change.

    A buffer lives from its first use to its last, and throughout any loop that uses it.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.cells: dict[Register, int] = {}
        self.instructions: list[Instruction] = []
        self.counters = counters_behind(plan)
        """For each register that changes in a loop, the counters that it depends on."""
        for register in self.counters:
            for operand in (register, *operands_of(plan, register)):
                self._cell(operand)
        self._emit()

    def _cell(self, register: Register) -> int:
        return self.cells.setdefault(register, len(self.cells))

    def _emit(self) -> None:
        plan, code = self._plan, self.instructions
        born, dead = _lifetimes(plan)
        open_loops: dict[Register, int] = {}
        for position, action in enumerate(plan.actions):
            code += (Instruction(Op.ALLOCATE, buffer) for buffer in born.get(position, ()))
            if action.op in ("launch", "swap"):
                code.append(Instruction(Op[action.op.upper()], *action.operands))
            elif action.op == "end":
                counter, test = open_loops.popitem()
                code.append(Instruction(Op.REPEAT, self._cell(counter), test))
                code[test] = code[test]._replace(third=len(code))
            else:
                counter, limit = action.operands
                code.append(Instruction(Op.START, self._cell(counter)))
                open_loops[counter] = len(code)
                is_counted = action.op == "for"
                counted = (
                    Instruction(Op.LEAVE_AT, self._cell(counter), self._cell(limit)) if is_counted else None
                )
                code.append(counted or Instruction(Op.LEAVE_UNLESS, limit))
                code += (
                    Instruction(Op.COMPUTE, register)
                    for register, behind in self.counters.items()
                    if register != counter and counter in behind and behind <= open_loops.keys()
                )
            code += (Instruction(Op.RELEASE, buffer) for buffer in dead.get(position, ()))
        allocated = {buffer for buffers in born.values() for buffer in buffers}
        code += (Instruction(Op.ALLOCATE, result) for result in plan.results if result not in allocated)


def operands_of(plan: Plan, register: Register) -> tuple[Register, ...]:
    step = plan.steps[register]
    return step.operands if isinstance(step, Compute) and step.op not in READS_NO_REGISTER else ()


def counters_behind(plan: Plan) -> dict[Register, frozenset[Register]]:
    counters: dict[Register, frozenset[Register]] = {}
    for register, step in enumerate(plan.steps if plan.control else ()):
        own = frozenset([register] if isinstance(step, Compute) and step.op == "counter" else [])
        if behind := own.union(*(counters.get(operand, ()) for operand in operands_of(plan, register))):
            counters[register] = behind
    return counters


def _lifetimes(plan: Plan) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
    """By the position of an action, the buffers to allocate before it, and those to release after it."""
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    used: list[int] = []
    depth = start = 0
    for position, action in enumerate(plan.actions):
        start = start if depth else position
        depth += (action.op in ("for", "while")) - (action.op == "end")
        if action.op == "launch":
            used += (p.position for p in plan.launches[action.operands[0]].parameters if p.source == "buffer")
        used += {"swap": action.operands, "while": action.operands[1:]}.get(action.op, ())
        if depth == 0:
            for buffer in used:
                first.setdefault(buffer, start)
                last[buffer] = position
            used.clear()
    born: dict[int, list[int]] = {}
    dead: dict[int, list[int]] = {}
    results = set(plan.results)
    for buffer, position in first.items():
        born.setdefault(position, []).append(buffer)
        if buffer not in results:
            dead.setdefault(last[buffer], []).append(buffer)
    return born, dead
