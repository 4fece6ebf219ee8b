"""The order in which a block runs its nests: in waves, with a barrier after each, and in shared loops.

A stencil that walks through tiles of `t = sin(x)` is one wave of one shared loop, whose own waves are the
nest that fills `t` and the nest that writes the result.
"""

from __future__ import annotations

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

from fuser.dialects.algebra import Variable
from fuser.dialects.context import diagnostic
from fuser.transforms.analysis.nest import Nest


@dataclass(eq=False)
class SharedLoop:
    """A serial loop with tiles inside it. `nests` are all that it holds, at any depth."""

    variable: Variable
    nests: list[Nest]
    waves: list[Wave]


Wave: TypeAlias = "list[Nest | SharedLoop]"
"""Steps that need only the tiles of earlier waves."""


def nests_in(step: Nest | SharedLoop) -> list[Nest]:
    return step.nests if isinstance(step, SharedLoop) else [step]


def tiles_filled(step: Nest | SharedLoop, depth: int) -> list[Nest]:
    """The nests in a step whose tiles lie inside just `depth` shared loops, and so outlast the step."""
    return [nest for nest in nests_in(step) if nest.tensor.needs_tile and len(nest.around) == depth]


def waves_of(nests: list[Nest], depth: int = 0) -> list[Wave]:
    """For nests, producers first, that are inside `depth` shared loops. What nothing reads goes last."""
    steps = _steps(nests, depth)
    fillers = {nest.tensor: step for step in steps for nest in tiles_filled(step, depth)}
    before = {
        step: {fillers[t] for nest in nests_in(step) for t in nest.needs if t in fillers} for step in steps
    }
    levels: dict[Nest | SharedLoop, int] = {}
    try:
        for step in TopologicalSorter(before).static_order():
            levels[step] = max((levels[earlier] + 1 for earlier in before[step]), default=0)
    except CycleError as error:
        loop = next(step for step in error.args[1] if isinstance(step, SharedLoop))
        message = (
            "loops: compute_at joins users in one loop, but one of them needs what another leaves after it"
        )
        raise diagnostic(message, loop.nests[0].loops.location) from None
    waves: list[Wave] = [[] for _ in range(max(levels.values()) + 1)]
    for step in steps:
        waves[levels[step] if tiles_filled(step, depth) else -1].append(step)
    return waves


def _steps(nests: list[Nest], depth: int) -> Wave:
    """A tile that lies deeper ties itself and its readers into one loop."""
    groups = {nest: frozenset([nest]) for nest in nests}
    for tile in (nest for nest in nests if len(nest.around) > depth):
        tied = groups[tile].union(*(groups[nest] for nest in nests if tile.tensor in nest.needs))
        groups.update(dict.fromkeys(tied, tied))
    steps: Wave = []
    for group in dict.fromkeys(groups.values()):
        members = [nest for nest in nests if nest in group]
        first = members[0]
        steps.append(
            SharedLoop(first.around[depth], members, waves_of(members, depth + 1)) if members[1:] else first
        )
    return steps
