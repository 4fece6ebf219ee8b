"""Traces more of the arrays that the function made, where that gives a better Program.

A real `np.ones(n)` ties the Program to one `n`, and a large one becomes a constant once it is written. A
stand-in does neither, but Python code may need its elements. The run with real arrays comes first, so that
there is always one to keep, and so that what the function caches on its first run is real.
"""

from __future__ import annotations

from collections.abc import Callable, Set
from typing import Protocol, TypeVar

from fuser.dialects.function import Function
from fuser.dialects.source_ops import Constant
from fuser.frontend.dynamism import Slot
from fuser.frontend.numpy.made import MadeArrays, Site, Trial

LARGE_BYTES = 1 << 15
"""A smaller constant stays in a core's first cache, where loading it costs less than computing it."""

# Enough for the edges and corners of a grid. A table that a Python loop fills soon takes more.
_SPARE_OPS = 256
_MOST_SINGLE_TRIALS = 8


class Run(Protocol):
    @property
    def function(self) -> Function: ...
    @property
    def dynamic(self) -> Set[Slot]: ...
    @property
    def made(self) -> MadeArrays: ...


_Run = TypeVar("_Run", bound=Run)


def best_run(first: _Run, attempt: Callable[[MadeArrays], _Run | None]) -> _Run:
    """`attempt` runs the function again, and gives None if it fails."""
    promising, written = first.made.promising, first.made.written
    holds_much = bool(promising) and _large_bytes(first.function) > 0

    def tracing(chosen: list[Site]) -> _Run | None:
        trial = Trial(frozenset(chosen), 2 * first.made.op_count + _SPARE_OPS)
        return attempt(MadeArrays(trial, written, promising=promising))

    def worth_tracing() -> list[Site]:
        return [s for s, why in promising.items() if s not in written and (why != "is large" or holds_much)]

    best: _Run | None = None
    sites: list[Site] = []
    while best is None and sites != worth_tracing():  # A trial that meets a new site stops there.
        sites = worth_tracing()
        best = tracing(sites)
    if best is None and len(sites) > 1:
        kept: list[Site] = []
        for site in sites[:_MOST_SINGLE_TRIALS]:
            if run := tracing([*kept, site]):
                best, kept = run, [*kept, site]
    return best if best is not None and _merit(best) > _merit(first) else first


def _merit(run: Run) -> tuple[int, int]:
    """How many numbers may change without another compile, and then how little is held."""
    fixed = sum(rule.predicate == "eq" and isinstance(rule.rhs, int) for rule in run.function.requirements)
    return len(run.dynamic) - fixed, -_large_bytes(run.function)


def _large_bytes(function: Function) -> int:
    sizes = (tensor.array.nbytes for tensor in function.tensors() if isinstance(tensor, Constant))
    return sum(size for size in sizes if size >= LARGE_BYTES)
