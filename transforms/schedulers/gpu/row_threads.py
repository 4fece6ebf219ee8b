"""How the threads of a block share out the rows of a reduction that runs along memory."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fuser.dialects.algebra import common_factor, example, product
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.machine.gpu import Gpu
from fuser.transforms.schedulers.gpu.short_rows import packed_inputs
from fuser.transforms.schedulers.gpu.unrolling import fresh_bytes, spare_threads
from fuser.transforms.schedulers.loop_builder import power_of_two, power_of_two_within

ELEMENTS_PER_THREAD = 16
"""Enough work to pay for a thread's part in the shuffles."""
LONGEST_STAGED_ROW = 64
"""Elements, which one thread keeps in its registers."""
MOST_STACKED_ROWS = 8
SURPLUS = 1.5
"""A row's loads are in flight for only part of its time, so a thread aims at this many times its share."""


@dataclass(frozen=True)
class RowThreads:
    """So many `threads` run along a row, and each takes a `stack` of rows at once.

    `staged` rows are read from shared memory. `adjacent` of those in a stack are then neighbours.
    """

    threads: int
    stack: int = 1
    staged: bool = False
    adjacent: int = 1

    @staticmethod
    def of(space: KernelSpace, length: int, gpu: Gpu) -> RowThreads:
        """As few as keep enough bytes in flight, while each access to a row still takes whole sectors."""
        itemsize = next((load.itemsize for load in space.heavy("load")), 4)
        vector_bytes = math.gcd(common_factor(space.row_length) * itemsize, gpu.vector_bytes)
        vectors = min(gpu.warp_size, power_of_two(-(-length * itemsize // vector_bytes)))
        wanted = math.ceil(SURPLUS * gpu.bytes_in_flight_per_thread / max(2, round(fresh_bytes(space))))
        kept_busy = power_of_two_within(length // max(ELEMENTS_PER_THREAD, wanted))
        coalesced = min(vectors, 2 * gpu.sector_bytes // vector_bytes)
        threads = max(kept_busy, coalesced)
        spare = spare_threads(product(dim.extent for dim in space.rows) * threads, gpu)
        if spare < 1:
            return RowThreads(max(power_of_two_within(length // ELEMENTS_PER_THREAD), vectors))
        if length * SURPLUS >= wanted * threads or space.turn:
            return RowThreads(threads)
        is_unaligned = isinstance(space.row_length, int) and vector_bytes < gpu.vector_bytes
        fills_blocks = example(space.rows[-1].extent) >= gpu.max_threads
        if is_unaligned and fills_blocks and length <= LONGEST_STAGED_ROW and packed_inputs(space):
            staged = _staged(length, itemsize, wanted, gpu)
            if staged.bytes_staged(space) * gpu.warp_size <= gpu.tile_budget // 2:
                return staged
        if is_unaligned and length < ELEMENTS_PER_THREAD // 2 * threads:
            threads = max(1, threads // 2)  # One sector at a time costs less than idle threads and shuffles.
        return RowThreads(threads, _stack(length / threads, wanted, spare))

    def bytes_staged(self, space: KernelSpace) -> int:
        """The shared memory that each thread's rows take."""
        tensors = {access.tensor for access in space.heavy("load", "store")} if self.staged else ()
        return self.stack * example(space.row_length) * sum(tensor.itemsize for tensor in tensors)


def _stack(elements: float, wanted: int, most: float = math.inf) -> int:
    return power_of_two_within(int(min(SURPLUS * wanted / elements, MOST_STACKED_ROWS, most)))


def _staged(length: int, itemsize: int, wanted: int, gpu: Gpu) -> RowThreads:
    """Threads that start an odd number of words apart meet in no bank, so a stack fills whole words."""
    adjacent = gpu.bank_bytes // math.gcd(length * itemsize, gpu.bank_bytes)
    return RowThreads(1, max(adjacent, _stack(length, wanted)), True, adjacent)
