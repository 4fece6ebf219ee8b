"""Counts during one launch."""

from collections import Counter

import numpy as np

from fuser.simulator.counters import Counters
from fuser.simulator.regions import Region
from fuser.simulator.routine import Block, Step
from fuser.simulator.threads import Batch, Threads
from fuser.simulator.values import WARP_SIZE, Array
from fuser.simulator.waits import WarpClocks

SECTOR_BYTES = 32
_SECTORS_PER_LINE = 4
_BANKS, _BANK_BYTES = 32, 4


class Meter:
    """The cache is taken to be perfect: a load misses only if it is the launch's first access to a sector."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._touched: dict[Region, Array] = {}
        self._loaded_sectors: Counter[Region] = Counter()
        self._clocks: list[WarpClocks] = []
        self._missed: Array | None = None

    def start_batch(self, batch: Batch) -> None:
        self._counts["memory_waits"] += sum(clocks.waits for clocks in self._clocks)
        self._clocks = [WarpClocks(batch)]

    def count_block(self, block: Block, threads: Threads, in_kernel: bool) -> None:
        lanes = WARP_SIZE * int(np.count_nonzero(threads.active_warps))
        self._counts["thread_instructions"] += block.instructions * threads.count
        self._counts["issue_slots"] += block.issue_slots * lanes
        self._counts["special_functions"] += block.special_functions * lanes
        if in_kernel:
            self._clocks[0].enter_block(block, threads)

    def count_step(self, step: Step) -> None:
        self._clocks[0].follow(step, self._missed)
        self._missed = None

    def count_access(self, size: int, reads: bool, parts: list[tuple[Region, Array, Threads]]) -> None:
        """Counts one instruction, given the indices (in units of `size`) that it reached in each region."""
        shared = []
        for region, index, threads in parts:
            if region.space == "global":
                self._count_global(region, index * size // SECTOR_BYTES, threads, reads)
                self._counts["requested_bytes"] += size * threads.count
            elif region.space == "shared":
                offsets = index * size - threads.block * region.stride
                shared.append((region.address + offsets, threads.warp, threads.lane))
        if shared:
            requests, passes = _shared_passes(size, *map(np.concatenate, zip(*shared)))
            self._counts["bank_conflicts"] += passes - requests
            self._counts["cache_passes"] += passes

    def _count_global(self, region: Region, sectors: Array, threads: Threads, reads: bool) -> None:
        by_warp = _distinct(threads.warp_number << 32 | sectors)
        self._counts["sector_bytes"] += len(by_warp) * SECTOR_BYTES
        self._counts["cache_passes"] += 1 + int(np.count_nonzero(np.diff(by_warp // _SECTORS_PER_LINE)))
        if region not in self._touched:
            self._touched[region] = np.zeros(region.stride // SECTOR_BYTES, bool)
        touched, sectors = self._touched[region], by_warp & 0xFFFFFFFF
        if reads and (new := ~touched[sectors]).any():
            fetched, firsts = np.unique(sectors[new], return_index=True)
            self._loaded_sectors[region] += len(fetched)
            self._missed = np.zeros(threads.batch.warps, bool)
            self._missed[by_warp[new][firsts] >> 32] = True
        touched[sectors] = True

    def counters(self, scale: float) -> Counters:
        """Times `scale`. What sampled blocks share with the others still counts only once for each byte."""

        def in_bytes(sectors: dict[Region, int]) -> int:
            scaled = (min(round(n * scale), len(self._touched[region])) for region, n in sectors.items())
            return SECTOR_BYTES * sum(scaled)

        counts = self._counts + Counter(memory_waits=sum(clocks.waits for clocks in self._clocks))
        return Counters(
            unique_bytes=in_bytes({r: int(np.count_nonzero(each)) for r, each in self._touched.items()}),
            loaded_bytes=in_bytes(self._loaded_sectors),
            **{name: round(count * scale) for name, count in counts.items()},
        )


def _distinct(keys: Array) -> Array:
    keys = np.sort(keys)
    return keys.compress(np.diff(keys, prepend=-1) != 0)


def _shared_passes(size: int, addresses: Array, warps: Array, lanes: Array) -> tuple[int, int]:
    """The requests, and the passes that they take. A pass serves one word from each bank.

    Shared memory delivers 128 bytes at a time, so a warp's 8-byte accesses are two requests of 16 lanes and
    its 16-byte accesses four of 8 lanes. An access then covers 2 or 4 adjacent banks, which act as one.
    """
    word = max(size, _BANK_BYTES)
    banks = _BANKS * _BANK_BYTES // word
    wanted = _distinct((warps + lanes // banks * banks) << 32 | addresses // word)
    requests = np.cumsum(np.diff(wanted >> 32, prepend=wanted[0] >> 32) != 0)
    depths = np.bincount(requests * banks + wanted % banks, minlength=(requests[-1] + 1) * banks)
    return int(requests[-1]) + 1, int(depths.reshape(-1, banks).max(axis=1).sum())
