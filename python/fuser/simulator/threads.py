"""The threads of a launch: whole blocks run together in a batch, and any of its threads in an instruction."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from fuser.simulator import races
from fuser.simulator.values import U32, WARP_SIZE, Array

Extents = tuple[int, int, int]

SPECIAL_REGISTERS = frozenset(
    [f"%{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"]
    + [f"%lanemask_{test}" for test in ("eq", "lt", "le", "gt", "ge")]
    + ["%laneid", "%warpid", "WARP_SZ"]
)


class Batch:
    """Some blocks of a grid, by number. A thread's slot is its position in the batch."""

    def __init__(self, grid: Extents, block: Extents, blocks: Array, fuel: int) -> None:
        self.grid = grid
        self.block = block
        self.blocks = blocks
        self.fuel = fuel
        self.block_size = math.prod(block)
        self.count = len(blocks) * self.block_size
        self.warps = len(blocks) * -(-self.block_size // WARP_SIZE)
        self.slots = np.arange(self.count)
        self.running = np.ones(self.count, bool)
        self.stamps = races.first_stamps(blocks[:, None], np.arange(self.block_size)).ravel()

    def threads(self) -> Threads:
        return Threads(self, self.slots)

    def describe(self, slot: int) -> str:
        block, thread = divmod(slot, self.block_size)
        return f"block {_unravel(int(self.blocks[block]), self.grid)}, thread {_unravel(thread, self.block)}"


def _unravel(number: int, extents: Extents) -> Extents:
    return number % extents[0], number // extents[0] % extents[1], number // (extents[0] * extents[1])


class Threads:
    """Some of a batch's threads, in increasing order of slot."""

    def __init__(self, batch: Batch, slots: Array) -> None:
        self.batch = batch
        self.slots = slots
        self.count = len(slots)

    def subset(self, positions: Array) -> Threads:
        return Threads(self.batch, self.slots[positions])

    @cached_property
    def block(self) -> Array:
        """Counted from the start of the batch."""
        block: Array = self.slots // self.batch.block_size
        return block

    @cached_property
    def thread(self) -> Array:
        thread: Array = self.slots - self.block * self.batch.block_size
        return thread

    @cached_property
    def lane(self) -> Array:
        lane: Array = self.thread.astype(U32) & (WARP_SIZE - 1)
        return lane

    @cached_property
    def warp(self) -> Array:
        """A number that differs for each warp of the batch."""
        warp: Array = self.slots - self.lane
        return warp

    @cached_property
    def warp_number(self) -> Array:
        """Counted from the start of the batch."""
        number: Array = self.block * (self.batch.warps // len(self.batch.blocks)) + self.thread // WARP_SIZE
        return number

    @cached_property
    def active_warps(self) -> Array:
        """A flag for each warp of the batch: whether it has any of these threads."""
        active = np.zeros(self.batch.warps, bool)
        active[self.warp_number] = True
        return active

    @property
    def stamps(self) -> Array:
        everyone = self.batch.stamps
        stamps: Array = everyone if self.count == self.batch.count else everyone[self.slots]
        return stamps

    def restamp(self, stamps: Array) -> None:
        self.batch.stamps = self.batch.stamps.copy()  # Race histories hold on to the old ones.
        self.batch.stamps[self.slots] = stamps

    def special_register(self, name: str) -> Array:
        name, _, axis_name = name.partition(".")
        if axis_name:
            return self._coordinate(name, "xyz".index(axis_name))
        if name == "WARP_SZ":
            return np.array([WARP_SIZE], U32)
        if name in ("%laneid", "%warpid"):
            return self.lane if name == "%laneid" else (self.thread // WARP_SIZE).astype(U32)
        own: Array = 1 << self.lane
        masks: dict[str, Array] = {"eq": own, "lt": own - 1, "le": 2 * own - 1, "gt": -own * 2, "ge": -own}
        return masks[name[-2:]]

    def _coordinate(self, name: str, axis: int) -> Array:
        batch = self.batch
        extents = batch.block if name.endswith("tid") else batch.grid
        if name.startswith("%n"):
            return np.array([extents[axis]], U32)
        if extents[axis] == 1:
            return np.zeros(1, U32)
        numbers = np.arange(batch.block_size) if name == "%tid" else batch.blocks
        coordinates: Array = (numbers // math.prod(extents[:axis]) % extents[axis]).astype(U32)
        if len(coordinates) > 1:
            coordinates = coordinates[self.thread if name == "%tid" else self.block]
        return coordinates
