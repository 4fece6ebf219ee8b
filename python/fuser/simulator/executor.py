"""Runs a routine for many threads at once.

Threads that wait at the same basic block execute it together, whichever blocks of the grid they belong to.
When they are not all the routine's threads, their registers are gathered into dense arrays for the length of
the block, so that the cost follows the threads that are active.
"""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np

from fuser.simulator.faults import Fault
from fuser.simulator.memory import memory_of
from fuser.simulator.routine import Block, Routine, Slot
from fuser.simulator.threads import Threads
from fuser.simulator.values import PRED, Array, first

# An instruction costs about as much to start as to compute for this many threads.
_THREADS_PER_FUEL = 1024


class LocatedFault(Exception):
    """A fault, with the PTX line and the slot of the thread in its batch."""

    def __init__(self, message: str, line: int, slot: int) -> None:
        super().__init__(message)
        self.line = line
        self.slot = slot


def execute(routine: Routine, threads: Threads, arguments: Sequence[Array] = ()) -> list[Array]:
    registers = list(routine.initial)
    for name, slot in routine.specials.items():
        registers[slot] = threads.special_register(name)
    for slot, argument in zip(routine.parameters, arguments):
        registers[slot] = argument

    everyone = np.arange(threads.count)
    waiting = {routine.entry: [everyone]}
    queue = [(routine.entry.rank, routine.entry)]
    while queue:
        _, block = heapq.heappop(queue)
        groups = waiting.pop(block)
        if sum(map(len, groups)) == threads.count:
            positions, active = everyone, threads
            values = {slot: registers[slot] for slot in block.inputs}
        else:
            positions = groups[0] if len(groups) == 1 else np.sort(np.concatenate(groups), kind="stable")
            active = threads.subset(positions)
            values = {slot: _gather(registers[slot], positions) for slot in block.inputs}

        _run_steps(block, active, values, routine.is_kernel)

        for slot in block.outputs:
            if active is threads or (registers[slot] is routine.initial[slot] and len(values[slot]) == 1):
                registers[slot] = values[slot]  # In the second case the other threads' value is undefined.
            else:
                registers[slot] = _scatter(registers[slot], values[slot], positions, threads.count)
        if routine.is_kernel and not block.successors:
            threads.batch.running[active.slots] = False
        for successor, group in _branch(block, active, values, positions):
            if successor not in waiting:
                waiting[successor] = []
                heapq.heappush(queue, (successor.rank, successor))
            waiting[successor].append(group)
    return [registers[slot] for slot in routine.results]


def _gather(value: Array, positions: Array) -> Array:
    return value if len(value) == 1 else value.take(positions)


def _scatter(old: Array, value: Array, positions: Array, count: int) -> Array:
    merged = np.empty(count, value.dtype)
    merged[:] = old.view(value.dtype)
    merged[positions] = value
    return merged


def _run_steps(block: Block, threads: Threads, values: dict[Slot, Array], in_kernel: bool) -> None:
    batch = threads.batch
    batch.fuel -= (len(block.steps) + 2) * (1 + threads.count // _THREADS_PER_FUEL)
    if batch.fuel < 0:
        message = "the step limit ran out: this looks like a loop that never ends"
        raise LocatedFault(message, block.line, int(threads.slots[0]))
    if meter := memory_of(batch).meter:
        meter.count_block(block, threads, in_kernel)
    try:
        for step in block.steps:
            operands = [
                value if (value := values[slot]).dtype is dtype else value.view(dtype)
                for slot, dtype in step.sources
            ]
            outcome = step.run(threads, *operands) if step.sees_threads else step.run(*operands)
            if len(step.results) == 1:
                values[step.results[0]] = outcome
            else:
                values.update(zip(step.results, outcome))
            if meter and in_kernel:
                meter.count_step(step)
            for slot in step.dead:
                del values[slot]
    except Fault as fault:
        raise LocatedFault(str(fault), step.line, int(threads.slots[fault.position])) from None


def _branch(
    block: Block, threads: Threads, values: dict[Slot, Array], positions: Array
) -> Iterator[tuple[Block, Array]]:
    if block.selector is None:
        yield from ((successor, positions) for successor in block.successors)
        return
    selector = values[block.selector]
    if selector.dtype == PRED:
        taken = np.count_nonzero(selector)
        choices = [0] if taken == 0 else [1] if taken == len(selector) else [0, 1]
    else:
        selector = selector.view(np.uint32)
        if (outside := selector >= len(block.successors)).any():
            slot = int(threads.slots[first(outside)])
            raise LocatedFault("the index is past the end of the branch table", block.line, slot)
        choices = np.unique(selector).tolist()
    for choice in choices:
        yield block.successors[choice], positions if len(choices) == 1 else positions[selector == choice]
