"""What passes need to know about the machine that they compile for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from fuser.dialects.algebra import Size, choose, total
from fuser.dialects.tensor import ELEMENT_BYTES, Tensor
from fuser.transforms.machine.cpu import HostCpu

CACHE_LINE = 64

_SHARED_KIB = {"sm_80": 163, "sm_87": 163, "sm_90": 227, "sm_100": 227}
"""The most that one block may ask for. Other architectures allow 99 KiB."""


@dataclass(frozen=True)
class Target:
    """A CPU, or (when `cpu` is None) a GPU architecture.

    Costs are in units of one simple instruction applied to one element.
    """

    name: str
    cpu: HostCpu | None
    vector_bytes: int
    byte_cost: float
    """Of moving a byte to or from memory: the machine's arithmetic rate over its bandwidth."""
    launch_cost: float
    tile_budget: int
    """What a block's tiles should stay within: a share of the cache, or of shared memory."""
    shared_limit: int = 0
    warp_size: int = 32

    @property
    def is_gpu(self) -> bool:
        return self.cpu is None

    def streams(self, results: Iterable[Tensor]) -> Size:
        """1 if a CPU's results would not stay in its cache beside their inputs, and so bypass it; else 0."""
        written = total(result.size * ELEMENT_BYTES[result.dtype] for result in results)
        return choose("ge", written, self.cpu.l3_bytes // 4, 1, 0) if self.cpu else 0

    @property
    def row_budget(self) -> int:
        """A row cannot be made shorter, so it may take all the room there is, but for partial results."""
        return self.shared_limit - (2 << 10) if self.is_gpu else 8 * self.tile_budget


@cache
def target_named(name: str) -> Target:
    """`cpu` is this processor, and `cuda` is `sm_80`. Baselines such as `x86-64-v3` name other processors."""
    if name in ("cuda", "sim", "gpu"):
        return target_named("sm_80")
    if name.startswith("sm_"):
        from fuser.transforms.codegen.ptx import check_arch

        check_arch(name)
        # An A100 does about 10 T instructions and 1.5 TB a second, and takes about 3 microseconds to launch.
        return Target(name, None, 16, 6, 3e7, 48 << 10, _SHARED_KIB.get(name, 99) << 10)
    cpu = HostCpu.named("native" if name == "cpu" else name)
    # A core does two vector instructions and about 4 bytes a cycle, and a launch takes some thousands.
    return Target(name, cpu, cpu.vector_bytes, cpu.vector_bytes / 8, 2e5, cpu.l2_bytes // 2)
