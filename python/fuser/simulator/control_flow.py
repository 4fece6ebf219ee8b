"""Orders basic blocks so that diverged threads meet again, and finds what flows between the blocks."""

import math
from collections import defaultdict

from fuser.simulator.routine import Block, Slot


def rank_blocks(entry: Block) -> list[Block]:
    """Ranks the reachable blocks, and gives them.

    A block comes after all that lead to it, and a loop's exits after the whole loop. So always running the
    lowest waiting block makes threads that are ahead wait at the join for those behind. Each loop gains an
    empty last block that collects its back edges, so that no thread starts the next iteration early.
    """
    blocks = _reverse_postorder(entry)
    position = {block: number for number, block in enumerate(blocks)}
    predecessors: dict[Block, list[Block]] = defaultdict(list)
    for block in blocks:
        for successor in block.successors:
            predecessors[successor].append(block)

    # A key lists the positions of the headers of a block's loops, outermost first, and then its own.
    keys: dict[Block, list[float]] = {block: [] for block in blocks}
    for header in blocks:
        if latches := [each for each in predecessors[header] if position[each] >= position[header]]:
            for block in _loop_body(header, latches, predecessors, position):
                keys[block].append(position[header])
            collector = Block(header.line, successors=[header])
            keys[collector] = [*keys[header], math.inf]
            for latch in latches:
                latch.successors = [collector if each is header else each for each in latch.successors]
        keys[header].append(position[header])
        if not header.steps and not header.successors:
            keys[header] = [-1]  # Threads with nothing left to do exit first: a shuffle does not await them.
    ranked = sorted(keys, key=keys.__getitem__)
    for rank, block in enumerate(ranked):
        block.rank = rank
    return ranked


def _reverse_postorder(entry: Block) -> list[Block]:
    finished = []
    seen = {entry}
    path = [(entry, reversed(entry.successors))]
    while path:
        block, successors = path[-1]
        successor = next((each for each in successors if each not in seen), None)
        if successor is None:
            finished.append(block)
            path.pop()
        else:
            seen.add(successor)
            path.append((successor, reversed(successor.successors)))
    return finished[::-1]


def _loop_body(
    header: Block, latches: list[Block], predecessors: dict[Block, list[Block]], position: dict[Block, int]
) -> set[Block]:
    body = {header}
    unvisited = list(latches)
    while unvisited:
        block = unvisited.pop()
        if block not in body and position[block] > position[header]:
            body.add(block)
            unvisited += predecessors[block]
    return body


def trace_registers(blocks: list[Block], results: list[Slot]) -> tuple[set[Slot], int]:
    """Fills in the blocks' inputs and outputs and the steps' dead slots.

    Gives the slots that carry values between blocks, and the most that are alive at once within a block.
    """
    carried = set(results)
    for block in blocks:
        needed = set() if block.selector is None else {block.selector}
        for step in reversed(block.steps):
            needed.difference_update(step.results)
            needed.update(slot for slot, _ in step.sources)
        block.inputs = tuple(needed)
        carried |= needed

    outputs: set[Slot] = set()
    most_alive = 0
    for block in blocks:
        alive = {slot for step in block.steps for slot in step.results} & carried
        block.outputs = tuple(alive)
        outputs |= alive
        if block.selector is not None:
            alive.add(block.selector)
        for step in reversed(block.steps):
            sources = [slot for slot, _ in step.sources]
            step.dead = tuple({*sources, *step.results} - alive)
            alive.difference_update(step.results)
            alive.update(sources)
            most_alive = max(most_alive, len(alive))
    return outputs, most_alive
