"""Memory as a running kernel sees it. Every access is checked here."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fuser.simulator.faults import Fault
from fuser.simulator.meter import Meter
from fuser.simulator.races import History
from fuser.simulator.regions import ALLOCATION_WINDOW, VARIABLE_WINDOW, Region, window_of
from fuser.simulator.threads import Batch, Extents, Threads
from fuser.simulator.values import U64, Array, first, opaque


class Access(NamedTuple):
    """`space` is None for a generic address. `kind` is "read", "non-coherent read", "write" or "atomic"."""

    space: str | None
    size: int
    kind: str


class _Part(NamedTuple):
    """The threads of an instruction that reach one region. `indices` count in units of the access's size."""

    region: Region
    indices: Array
    threads: Threads
    positions: Array | slice

    def blame(self, fault: Fault) -> Fault:
        position = fault.position if isinstance(self.positions, slice) else self.positions[fault.position]
        return Fault(f"{fault}, in {self.region}", int(position))


class LaunchMemory:
    """Races are found only if it `is_whole`: a sample of a launch's blocks is run just to count."""

    def __init__(
        self, allocations: Mapping[int, Region], variables: list[Region], meter: Meter | None, is_whole: bool
    ) -> None:
        self._is_whole = is_whole
        self._allocations = allocations
        self._variables = {region.address: region for region in variables}
        self._histories: dict[Region, History] = {}
        self.meter = meter
        self.stored_to: set[Region] = set()

    def start_batch(self, private: list[Region]) -> None:
        """Brings fresh shared and local variables."""
        self.forget_shared_accesses()
        self._variables.update((region.address, region) for region in private)

    def forget_shared_accesses(self) -> None:
        self._histories = {
            region: past for region, past in self._histories.items() if region.space != "shared"
        }

    def load_parameter(self, access: Access, address: int) -> Array:
        region = self._find(access, address, 0)
        offset = address - region.address
        if offset + access.size > region.size or offset % access.size:
            raise _misplaced(access, region, offset, 0)
        return region.data[offset : offset + access.size].view(opaque(access.size))

    def load(self, access: Access, threads: Threads, addresses: Array) -> Array:
        result = np.empty(threads.count, opaque(access.size))
        for part in self._locate(access, threads, addresses):
            region, index = part.region, part.indices
            try:
                if history := self._history(region):
                    history.read(access.kind, access.size, index, part.threads.stamps)
                _require_written(access, region, index)
            except Fault as fault:
                raise part.blame(fault) from None
            result[part.positions] = region.data.view(result.dtype).take(index)
        return result

    def store(self, access: Access, threads: Threads, addresses: Array, values: Array) -> None:
        for part in self._locate(access, threads, addresses):
            region, index, new = part.region, part.indices, values[part.positions]
            data = region.data.view(values.dtype)
            try:
                self._begin_store(region)
                old = data.take(index)
                data.put(index, new)
                if history := self._history(region):
                    marks = region.written.view(values.dtype).take(index)
                    changes = _differs(data.take(index), new)
                    if marks.view(bool).any():
                        changes |= _differs(old, new) & _differs(marks, np.zeros_like(marks))
                    history.write(access.kind, access.size, index, part.threads.stamps, changes)
            except Fault as fault:
                raise part.blame(fault) from None
            region.written.view(values.dtype).put(index, np.ones(access.size, bool).view(values.dtype))

    def update(
        self,
        access: Access,
        threads: Threads,
        addresses: Array,
        combine: Callable[..., Array],
        operands: tuple[Array, ...],
    ) -> Array:
        """Applies an atomic, in the order of the threads, and gives what each found."""
        result = np.empty_like(operands[0])
        for part in self._locate(access, threads, addresses):
            region, index = part.region, part.indices
            try:
                self._begin_store(region)
                if history := self._history(region):
                    history.write(access.kind, access.size, index, part.threads.stamps)
                _require_written(access, region, index)
            except Fault as fault:
                raise part.blame(fault) from None
            data = region.data.view(result.dtype)
            positions = np.arange(threads.count)[part.positions]
            for turn in _turns(index):
                places, takers = index[turn], positions[turn]
                result[takers] = old = data[places]
                data[places] = combine(old, *(operand[takers] for operand in operands))
        return result

    def _begin_store(self, region: Region) -> None:
        if region.space in ("const", "param"):
            raise Fault("write to read-only memory")
        if region.space == "global":
            self.stored_to.add(region)

    def _history(self, region: Region) -> History | None:
        if region.space not in ("global", "shared") or not self._is_whole:
            return None
        if region not in self._histories:
            self._histories[region] = History(len(region.data), region.space)
        return self._histories[region]

    def _locate(self, access: Access, threads: Threads, addresses: Array) -> list[_Part]:
        region = self._find(access, int(addresses[0]), 0)
        offsets = addresses - U64.type(region.address)
        if int(offsets.max()) + access.size <= region.size:
            parts = [_Part(region, _index(access, region, offsets, threads, None), threads, slice(None))]
        else:
            parts = list(self._locate_apart(access, threads, addresses))
        if self.meter:
            self.meter.count_access(access.size, access.kind.endswith("read"), [part[:3] for part in parts])
        return parts

    def _locate_apart(self, access: Access, threads: Threads, addresses: Array) -> Iterator[_Part]:
        sizes = np.where(addresses < ALLOCATION_WINDOW, VARIABLE_WINDOW, ALLOCATION_WINDOW).astype(U64)
        windows = addresses & -sizes
        for window in np.unique(windows):
            positions = np.flatnonzero(windows == window)
            region = self._find(access, int(addresses[positions[0]]), int(positions[0]))
            offsets = addresses[positions] - window
            if (outside := offsets + access.size > region.size).any():
                raise _misplaced(access, region, int(offsets[first(outside)]), int(positions[first(outside)]))
            some = threads.subset(positions)
            yield _Part(region, _index(access, region, offsets, some, positions), some, positions)

    def _region_at(self, address: int) -> Region | None:
        return (self._variables if address < ALLOCATION_WINDOW else self._allocations).get(window_of(address))

    def _find(self, access: Access, address: int, position: int) -> Region:
        region = self._region_at(address)
        if region is None or address - region.address >= region.size:
            # An address just short of a region is more likely an underrun of it than anything else.
            reach = (VARIABLE_WINDOW if address < 1 << 32 else ALLOCATION_WINDOW) // 2
            if nearest := self._region_at(address + reach) or region:
                raise _misplaced(access, nearest, address - nearest.address, position)
            raise Fault(f"out-of-bounds {access.kind}: nothing is allocated at {address:#x}", position)
        if access.space not in (None, region.space):
            raise Fault(f"{access.kind} of {access.space} memory at an address in {region}", position)
        return region


def _misplaced(access: Access, region: Region, offset: int, position: int) -> Fault:
    problem = "misaligned" if 0 <= offset <= region.size - access.size else "out-of-bounds"
    message = f"{problem} {access.kind} of {access.size} bytes at offset {offset} of {region}"
    if problem == "misaligned" and access.size > region.alignment:
        message += f", which is aligned only to {region.alignment}"
    return Fault(message, position)


def _index(
    access: Access, region: Region, offsets: Array, threads: Threads, positions: Array | None
) -> Array:
    offsets = offsets.view(np.int64)
    if (int(np.bitwise_or.reduce(offsets)) | region.alignment) % access.size:
        culprit = first(offsets % access.size != 0)
        position = culprit if positions is None else int(positions[culprit])
        raise _misplaced(access, region, int(offsets[culprit]), position)
    if region.space in ("shared", "local"):
        offsets = offsets + (threads.block if region.space == "shared" else threads.slots) * region.stride
    return offsets >> access.size.bit_length() - 1


def _require_written(access: Access, region: Region, index: Array) -> None:
    if region.fully_written:
        return
    marks = region.written.view(opaque(access.size)).take(index).view(bool)
    if not marks.all():
        position, byte = divmod(first(~marks), access.size)
        offset = (int(index[position]) * access.size + byte) % region.stride
        raise Fault(f"{access.kind} of unwritten memory at offset {offset}", position)


def _differs(a: Array, b: Array) -> Array:
    if a.itemsize <= 8:
        unequal: Array = a != b
        return unequal
    # One flag per 8 bytes, read as one number per element.
    flags: Array = (a.view(U64) != b.view(U64)).view(opaque(a.itemsize // 8)) != 0
    return flags


def _turns(index: Array) -> list[Array]:
    """Groups positions so that no group names a place twice, and each place's takers stay in order."""
    order = index.argsort(kind="stable")
    rank = np.arange(len(index)) - index[order].searchsorted(index[order])
    return np.split(order[rank.argsort(kind="stable")], np.bincount(rank).cumsum()[:-1])


class RunningBatch(Batch):
    """A batch with the memory that its threads reach."""

    def __init__(self, grid: Extents, block: Extents, blocks: Array, memory: LaunchMemory, fuel: int) -> None:
        super().__init__(grid, block, blocks, fuel)
        self.memory = memory


def memory_of(batch: Batch) -> LaunchMemory:
    assert isinstance(batch, RunningBatch)
    return batch.memory
