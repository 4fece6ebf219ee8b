"""NVIDIA's architectures.

Limits are from the table of compute capabilities in the CUDA C++ Programming Guide, and versions from the PTX
ISA's release notes. Multiprocessors, cache and bandwidth are those of the part that is named beside each.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

from fuser.errors import FuserValueError
from fuser.transforms.machine.model import Machine

_LEAST_SHARED_KIB = 99
"""What every architecture from sm_80 on allows one block."""
_PARTIAL_RESULT_BYTES = 2 << 10
_RESERVED_SHARED_BYTES = 1 << 10
"""What the driver takes for each block."""
_THREADS_PER_RESIDENT_BLOCK = 64
_REGISTER_GRANULE = 8
_CYCLES_IN_FLIGHT = 2240
"""nvFuser keeps 32 KiB in flight on each multiprocessor of an H100, which takes this long to arrive."""


@dataclass(frozen=True)
class Gpu(Machine):
    name: str
    ptx_version: int
    """The oldest that knows the architecture, so that the oldest drivers can load the code. None is below
    8.1, which raised the limit on a kernel's parameters from 4096 bytes."""
    multiprocessors: int
    shared_kib: int
    """The most that one block may ask for."""
    resident_threads: int
    """The most that one multiprocessor holds."""
    cache_mib: int
    bytes_per_cycle: float
    """One multiprocessor's part of the memory's bandwidth, at about the boost clock."""
    is_portable: bool = False
    """Whether code for it is promised to run on every later GPU."""

    kind = "gpu"
    thread_bindings = ("thread", "thread_y")
    max_threads, warp_size = 1024, 32
    registers: ClassVar[int] = 64 << 10
    """Of one multiprocessor."""
    lanes_per_cycle: ClassVar[int] = 128
    """Each of a multiprocessor's four schedulers issues an instruction for one warp."""
    special_functions_per_cycle: ClassVar[int] = 16
    sector_bytes: ClassVar[int] = 32
    """The least that moves between the caches and memory."""
    line_bytes: ClassVar[int] = 128
    """What the first cache serves in a cycle."""
    parameter_slots: ClassVar[int] = 32764 // 8

    tile_alignment, bank_bytes = 16, 4
    tile_store_cost, tile_load_cost = 4, 1.5  # With the barriers, and the blocks that no longer fit.
    launch_cost = 3e7  # An A100 does about 10 T instructions a second, and launches in 3 microseconds.

    column_run = walked_columns = 128
    scatters_atomically = True
    longest_whole_row, row_chunk = 72 << 10, 1 << 13
    longest_kept_row = 64 << 10  # Half in registers, and half in shared memory.

    has_libdevice = packs_halves = has_float_extrema = True
    inlining_budget = 6000  # Scalar ops compile quickly, and a call spills registers to memory.

    @property
    def vector_bytes(self) -> int:
        return 16

    @property
    def converts_float16(self) -> bool:
        return True

    @property
    def byte_cost(self) -> float:
        return 6  # An A100 moves about 1.5 TB a second.

    @property
    def blocks_to_fill(self) -> int:
        """About two for each multiprocessor. Rounding keeps a sum's order the same on similar parts."""
        return 1 << round(math.log2(2 * self.multiprocessors))

    @property
    def walks_to_fill(self) -> int:
        """A walk has one warp, where a block has about eight."""
        return 8 * self.blocks_to_fill

    @property
    def row_registers(self) -> int:
        return self.registers // 2

    @property
    def tile_budget(self) -> int:
        return 48 << 10  # Two blocks fit on any multiprocessor.

    @property
    def row_budget(self) -> int:
        return self.tile_limit - _PARTIAL_RESULT_BYTES

    @property
    def tile_limit(self) -> int:
        return (_LEAST_SHARED_KIB if self.is_portable else self.shared_kib) << 10

    @property
    def tile_capacity(self) -> int:
        return self.shared_kib << 10

    @property
    def streaming_bytes(self) -> int | None:
        return None

    @property
    def bytes_in_flight(self) -> int:
        """The loads that a multiprocessor must have outstanding to keep the memory busy."""
        return round(self.bytes_per_cycle * _CYCLES_IN_FLIGHT / 1024) << 10

    @property
    def bytes_in_flight_per_thread(self) -> int:
        """With half of the threads resident, which leaves each at least 64 registers."""
        return 2 * self.bytes_in_flight // self.resident_threads

    def cycles_to_move(self, nbytes: int) -> float:
        return nbytes / (self.bytes_per_cycle * self.multiprocessors)

    def resident_blocks(self, threads: int, registers: int, shared_bytes: int) -> int:
        """How many such blocks one multiprocessor holds. `registers` are those of one thread."""
        threads += -threads % self.warp_size
        registers += -registers % _REGISTER_GRANULE
        return min(
            self.resident_threads // max(threads, _THREADS_PER_RESIDENT_BLOCK),
            self.registers // (threads * registers),
            (self.tile_capacity + _RESERVED_SHARED_BYTES) // (shared_bytes + _RESERVED_SHARED_BYTES),
        )

    @staticmethod
    def named(name: str) -> Gpu:
        if name not in GPUS:
            raise FuserValueError(f"unknown GPU architecture {name!r}; choose from {', '.join(GPUS)}")
        return GPUS[name]


GPUS = {
    gpu.name: gpu
    for gpu in (
        Gpu("sm_80", 81, 108, 163, 2048, 40, 13.4, is_portable=True),  # A100
        Gpu("sm_86", 81, 84, 99, 1536, 6, 4.8),  # A40
        Gpu("sm_87", 81, 16, 163, 1536, 4, 9.8),  # Jetson AGX Orin
        Gpu("sm_89", 81, 142, 99, 1536, 96, 2.4),  # L40S
        Gpu("sm_90", 81, 132, 227, 2048, 50, 14.5),  # H100 SXM
        Gpu("sm_100", 86, 148, 227, 2048, 126, 27.5),  # B200
        Gpu("sm_103", 88, 160, 227, 2048, 126, 25.0),  # B300
        Gpu("sm_110", 90, 20, 227, 1536, 32, 8.7),  # Jetson AGX Thor
        Gpu("sm_120", 87, 170, 99, 1536, 96, 4.4),  # GeForce RTX 5090
        Gpu("sm_121", 88, 48, 99, 1536, 24, 2.3),  # GB10
    )
}
