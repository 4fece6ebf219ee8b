"""Finds pairs of accesses that nothing orders.

Every access carries a stamp that says who made it and when. From its top bits down:

    block | barriers the block has passed | warp | barriers the warp has passed | lane

The highest field in which two stamps differ decides. If it counts barriers, one lies between the accesses. If
it names a block, a warp or a lane, they are concurrent. A name of all ones stands for several, which lets one
stamp remember all the readers of a place. Counts and block numbers wrap around.
"""

from itertools import pairwise

import numpy as np

from fuser.simulator.faults import Fault
from fuser.simulator.values import WARP_SIZE, Array, first

_WARP_TIME_SHIFT, _WARP_SHIFT, _BLOCK_TIME_SHIFT, _BLOCK_SHIFT, _END = 6, 16, 22, 39, 63
_SHIFTS = (0, _WARP_TIME_SHIFT, _WARP_SHIFT, _BLOCK_TIME_SHIFT, _BLOCK_SHIFT, _END)
_LANE, _WARP_TIME, _WARP, _BLOCK_TIME, _BLOCK = ((1 << b) - (1 << a) for a, b in pairwise(_SHIFTS))

_RIVALS = {
    "read": ("write", "atomic"),
    "non-coherent read": ("write", "atomic"),
    "atomic": ("write", "read", "non-coherent read"),
    "write": ("write", "atomic", "read", "non-coherent read"),
}

# Most memory is only read, so reads wait in a list until a write comes or the list holds this many.
_MOST_WAITING_READS = 1 << 21


def first_stamps(block: Array, thread: Array) -> Array:
    block = block % ((_BLOCK >> _BLOCK_SHIFT) - 1) + 1  # A stamp of zero means no access.
    stamps: Array = block << _BLOCK_SHIFT | thread // WARP_SIZE << _WARP_SHIFT | thread % WARP_SIZE
    return stamps


def after_block_barrier(stamps: Array) -> Array:
    later: Array = stamps & ~(_BLOCK_TIME | _WARP_TIME) | (stamps + (1 << _BLOCK_TIME_SHIFT)) & _BLOCK_TIME
    return later


def after_warp_barrier(stamps: Array) -> Array:
    later: Array = stamps & ~_WARP_TIME | (stamps + (1 << _WARP_TIME_SHIFT)) & _WARP_TIME
    return later


def _concurrency(earlier: Array, stamps: Array) -> Array:
    """The field that makes each pair concurrent, or 0."""
    bounds = np.array([1 << shift for shift in _SHIFTS[:-1]])
    fields = np.array([0, _LANE, 0, _WARP, 0, _BLOCK])
    concurrency: Array = fields[bounds.searchsorted(earlier ^ stamps, side="right")] * (earlier != 0)
    return concurrency


def _describe(stamp: int, field: int) -> str:
    if field == _BLOCK:
        return "other blocks" if stamp & _BLOCK == _BLOCK else f"block {(stamp >> _BLOCK_SHIFT) - 1}"
    if stamp & _WARP == _WARP or stamp & _LANE == _LANE:
        return "other threads of the block, with no barrier between"
    thread = ((stamp & _WARP) >> _WARP_SHIFT) * WARP_SIZE + (stamp & _LANE)
    return f"thread {thread} of the block, with no barrier between"


class History:
    """Who has touched each cell of one region during a launch. A cell is the narrowest access so far."""

    def __init__(self, size: int, space: str) -> None:
        self._size = size
        self._space = space
        self._cell = 32
        self._stamps: dict[str, Array] = {}
        self._waiting: list[tuple[str, int, Array, Array]] = []
        self._waiting_count = 0

    def read(self, kind: str, size: int, index: Array, stamps: Array) -> None:
        """`index` counts in units of `size` bytes."""
        if "write" in self._stamps or "atomic" in self._stamps:
            self._check(kind, self._cells(size, index), stamps[:, None])
        self._waiting.append((kind, size, index, stamps))
        self._waiting_count += len(index) + 64
        if self._waiting_count > _MOST_WAITING_READS:
            self._settle()

    def write(self, kind: str, size: int, index: Array, stamps: Array, changes: Array | None = None) -> None:
        """Records a write or an atomic. `changes` flags the stores whose value differs from another's.

        Threads of one block may store the same value to one place.
        """
        self._settle()
        cells, stamps = self._cells(size, index), stamps[:, None]
        self._check(kind, cells, stamps, changes)
        if kind == "atomic":
            self._merge(kind, cells, stamps)
            return
        writers = self._table(kind)
        writers[cells] = stamps
        self._compare(kind, kind, writers[cells], stamps, changes)  # Among the threads of this instruction.

    def _check(self, kind: str, cells: Array, stamps: Array, changes: Array | None = None) -> None:
        for rival in _RIVALS[kind]:
            if rival in self._stamps and (earlier := self._stamps[rival][cells]).any():
                if kind == "non-coherent read":
                    message = "non-coherent read of memory that this launch has written"
                    raise Fault(message, first(earlier != 0) // earlier.shape[1])
                self._compare(kind, rival, earlier, stamps, changes if rival == kind else None)

    def _compare(self, kind: str, rival: str, earlier: Array, stamps: Array, changes: Array | None) -> None:
        if (earlier == stamps).all():
            return
        fields = _concurrency(earlier, stamps)
        if changes is not None:
            fields = fields * (changes[:, None] | (fields == _BLOCK))
        if fields.any():
            position, cell = np.argwhere(fields)[0]
            field = int(fields[position, cell])
            where = "between blocks" if field == _BLOCK else f"in {self._space} memory"
            other = _describe(int(earlier[position, cell]), field)
            raise Fault(f"race {where}: this {kind} conflicts with the {rival} by {other}", int(position))

    def _settle(self) -> None:
        for kind, size, index, stamps in self._waiting:
            self._merge(kind, self._cells(size, index), stamps[:, None])
        self._waiting.clear()
        self._waiting_count = 0

    def _merge(self, kind: str, cells: Array, stamps: Array) -> None:
        table = self._table(kind)
        earlier = table[cells]
        table[cells] = stamps
        for others in (table[cells], earlier):
            if others.any() and (others != stamps).any():
                fields = _concurrency(others, stamps)
                for field in (_LANE, _WARP, _BLOCK):
                    table[cells[fields == field]] |= field

    def _table(self, kind: str) -> Array:
        if kind not in self._stamps:
            self._stamps[kind] = np.zeros(self._size // self._cell, np.int64)
        return self._stamps[kind]

    def _cells(self, size: int, index: Array) -> Array:
        """A row of cells for each access."""
        if size < self._cell:
            self._stamps = {kind: table.repeat(self._cell // size) for kind, table in self._stamps.items()}
            self._cell = size
        count = size // self._cell
        return index[:, None] if count == 1 else index[:, None] * count + np.arange(count)
