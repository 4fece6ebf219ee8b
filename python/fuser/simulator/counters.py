"""What a launch asked of the memory system. These are counts from a simulation, not timings."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields

import numpy as np

from fuser.simulator.regions import Region
from fuser.simulator.threads import Threads
from fuser.simulator.values import Array

SECTOR_BYTES = 32
_BANKS, _BANK_BYTES = 32, 4


@dataclass(frozen=True)
class Counters:
    """
    | counter | what it counts |
    |---|---|
    | `requested_bytes` | bytes that threads asked of global memory |
    | `sector_bytes` | 32 for each sector of global memory that a warp's instruction touched |
    | `unique_bytes` | 32 for each sector that the launch touched at all |
    | `bank_conflicts` | passes through shared memory beyond the one that each request needs |
    | `thread_instructions` | PTX instructions, once for each thread that they were issued for |
    """

    requested_bytes: int = 0
    sector_bytes: int = 0
    unique_bytes: int = 0
    bank_conflicts: int = 0
    thread_instructions: int = 0


class Profile:
    """The counters of each launch, by kernel name, and their totals. It prints as a table."""

    def __init__(self, launches: Sequence[tuple[str, Counters]]) -> None:
        self.launches = list(launches)
        self._total = Counters(*map(sum, zip(*(astuple(counters) for _, counters in launches))))
        self.requested_bytes = self._total.requested_bytes
        self.sector_bytes = self._total.sector_bytes
        self.unique_bytes = self._total.unique_bytes
        self.bank_conflicts = self._total.bank_conflicts
        self.thread_instructions = self._total.thread_instructions

    def __repr__(self) -> str:
        rows = [["kernel (simulated)", *(field.name.replace("_", " ") for field in fields(Counters))]]
        for name, counters in [*self.launches, ("total", self._total)]:
            rows.append([name, *(f"{count:,}" for count in astuple(counters))])
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join(
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for name, *cells in rows
        )


class Meter:
    """Counts during one launch."""

    def __init__(self) -> None:
        self.thread_instructions = 0
        self._requested_bytes = 0
        self._sectors = 0
        self._bank_conflicts = 0
        self._touched: dict[Region, Array] = {}

    def count_access(self, size: int, parts: list[tuple[Region, Array, Threads]]) -> None:
        """Counts one instruction, given the indices (in units of `size`) that it reached in each region."""
        shared = []
        for region, index, threads in parts:
            if region.space == "global":
                self._count_global(region, index * size // SECTOR_BYTES, threads)
                self._requested_bytes += size * threads.count
            elif region.space == "shared":
                offsets = index * size - threads.block * region.stride
                shared.append((region.address + offsets, threads.warp, threads.lane))
        if shared:
            addresses, warps, lanes = map(np.concatenate, zip(*shared))
            self._bank_conflicts += _bank_conflicts(size, addresses, warps, lanes)

    def _count_global(self, region: Region, sectors: Array, threads: Threads) -> None:
        self._sectors += len(_distinct(threads.warp << 32 | sectors))
        if region not in self._touched:
            self._touched[region] = np.zeros(region.stride // SECTOR_BYTES, bool)
        self._touched[region][sectors] = True

    def counters(self) -> Counters:
        return Counters(
            requested_bytes=self._requested_bytes,
            sector_bytes=self._sectors * SECTOR_BYTES,
            unique_bytes=sum(int(np.count_nonzero(each)) for each in self._touched.values()) * SECTOR_BYTES,
            bank_conflicts=self._bank_conflicts,
            thread_instructions=self.thread_instructions,
        )


def _distinct(keys: Array) -> Array:
    keys = np.sort(keys)
    return keys.compress(np.diff(keys, prepend=-1) != 0)


def _bank_conflicts(size: int, addresses: Array, warps: Array, lanes: Array) -> int:
    """A pass serves one word from each bank, to any number of threads.

    Shared memory delivers 128 bytes at a time, so a warp's 8-byte accesses are two requests of 16 lanes and
    its 16-byte accesses four of 8 lanes. An access then covers 2 or 4 adjacent banks, which act as one.
    """
    word = max(size, _BANK_BYTES)
    banks = _BANKS * _BANK_BYTES // word
    wanted = _distinct((warps + lanes // banks * banks) << 32 | addresses // word)
    requests = np.cumsum(np.diff(wanted >> 32, prepend=wanted[0] >> 32) != 0)
    depths = np.bincount(requests * banks + wanted % banks, minlength=(requests[-1] + 1) * banks)
    return int((depths.reshape(-1, banks).max(axis=1) - 1).sum())
