"""Counts the times that each warp must wait for memory.

Loads that are issued before any of them is needed cost one wait between them. The assembler is taken to move
each load as early as its address allows, but not past a branch or a barrier. So time is counted in waits: a
load that misses the cache arrives one later than it could be issued, and using its value moves the clock on.
"""

import functools

import numpy as np

from fuser.simulator.routine import Block, Slot, Step
from fuser.simulator.threads import Batch, Threads
from fuser.simulator.values import Array


class WarpClocks:
    """Every array has an element for each warp of a batch."""

    def __init__(self, batch: Batch) -> None:
        self._clocks = np.zeros(batch.warps, np.int32)
        self._arrivals: dict[Slot, Array] = {}
        self._active: Array = np.ones(batch.warps, bool)
        self._earliest_issue = self._clocks
        self._computed: dict[Slot, Array] = {}
        """When the values of this basic block are ready, if they come from memory."""

    @property
    def waits(self) -> int:
        return int(self._clocks.sum())

    def enter_block(self, block: Block, threads: Threads) -> None:
        self._active = threads.active_warps
        if not block.follows_on:
            self._earliest_issue, self._computed = self._clocks, {}

    def follow(self, step: Step, missed: Array | None) -> None:
        """`missed` flags the warps for which the step was a load that missed the cache."""
        if step.kind == "barrier":
            self._earliest_issue = self._clocks
        known = (self._computed.get(slot, self._arrivals.get(slot)) for slot, _ in step.sources)
        times = [time for time in known if time is not None]
        if not times and missed is None:
            return
        ready = functools.reduce(np.maximum, times, self._earliest_issue)
        if step.kind != "move":
            self._clocks = np.where(self._active, np.maximum(self._clocks, ready), self._clocks)
        if missed is not None:
            ready = ready + missed
        for slot in step.results:
            self._computed[slot] = ready
            if missed is not None or step.kind == "move":
                self._arrivals[slot] = np.maximum(ready * self._active, self._arrivals.get(slot, 0))
