"""Processors: this one, as LLVM and Linux describe it, and the baselines of the x86-64 psABI."""

import functools
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from fuser.errors import FuserValueError, UnsupportedError
from fuser.libllvm import host_features, host_name
from fuser.transforms.machine.model import Machine

_V1 = ("cmov", "cx8", "fxsr", "mmx", "sse", "sse2")
_V2 = (*_V1, "cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3")
_V3 = (*_V2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")
_V4 = (*_V3, "avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl")

# name: (architecture, features)
_BASELINES = {
    "x86-64": ("x86_64", _V1),
    "x86-64-v2": ("x86_64", _V2),
    "x86-64-v3": ("x86_64", _V3),
    "x86-64-v4": ("x86_64", _V4),
    "armv8-a": ("aarch64", ("fp-armv8", "neon")),
}
_ARCHITECTURES = {"x86_64": "x86_64", "amd64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}


@dataclass(frozen=True)
class Cpu(Machine):
    """Generated code uses only `features` (LLVM's names, such as "avx2"); `processor` only tunes it.

    The second cache is one core's, and the third is shared. Their defaults are those of a modest server.
    """

    name: str
    processor: str
    architecture: str
    features: tuple[str, ...]
    l2_bytes: int = 512 << 10
    l3_bytes: int = 16 << 20
    tlb_reach: int = 64 << 20
    """Bytes that can be read at random before most reads need a page walk."""

    kind = "cpu"
    thread_bindings = ()
    max_threads = warp_size = 1

    cache_line: ClassVar[int] = 64
    l1_bytes: ClassVar[int] = 32 << 10  # The least that any current core has for data.
    segment_bytes: ClassVar[int] = 16  # The cheapest shuffles stay within parts of a register this wide.
    tile_alignment = set_bytes = cache_line
    bank_bytes = 0
    tile_store_cost, tile_load_cost = 2, 1
    launch_cost = 2e5  # Waking the workers takes some thousands of cycles.

    column_run = 4096  # Their accumulators stay in the first cache.
    walked_columns, scatters_atomically = 128, False
    longest_whole_row, row_chunk = 1 << 17, 1 << 15  # In float32, half a megabyte fills the second.
    longest_kept_row = 1 << 18  # With its exponentials, about one core's part of the third.

    has_libdevice = packs_halves = has_float_extrema = False
    inlining_budget = 2000

    @property
    def vector_bytes(self) -> int:
        """The width of the widest register that holds both integers and floats of every size."""
        if "avx512bw" in self.features:
            return 64
        return 32 if "avx2" in self.features else 16

    @property
    def narrowest_masked(self) -> int:
        """The bytes of the narrowest element that a load can mask."""
        return 1 if "avx512bw" in self.features else 4

    @property
    def masks_stores(self) -> bool:
        """Whether a masked store is quick. AVX2 has none for narrow elements, and AMD's is microcode."""
        return "avx512bw" in self.features

    @property
    def converts_float16(self) -> bool:
        return "f16c" in self.features or "neon" in self.features

    @property
    def byte_cost(self) -> float:
        return self.vector_bytes / 8  # In a cycle, a core does two vector instructions and moves 4 bytes.

    @property
    def blocks_to_fill(self) -> int:
        return 16  # Not this machine's cores: a sum's order must not depend on them.

    @property
    def row_registers(self) -> int:
        return 0

    @property
    def tile_budget(self) -> int:
        return self.l2_bytes // 2

    @property
    def row_budget(self) -> int:
        return 4 * self.l2_bytes

    @property
    def tile_limit(self) -> int | None:
        return None

    @property
    def tile_capacity(self) -> int | None:
        return None

    @property
    def streaming_bytes(self) -> int | None:
        return self.l3_bytes // 4

    @staticmethod
    def named(name: str) -> "Cpu":
        """A baseline such as "x86-64-v3" (AVX2), or this processor for "cpu" or "native"."""
        if name in ("cpu", "native"):
            return _detect(name)
        if name not in _BASELINES:
            raise FuserValueError(f"unknown CPU {name!r}; choose from native, {', '.join(_BASELINES)}")
        architecture, features = _BASELINES[name]
        return Cpu(name, name, architecture, tuple(sorted(features)))


@functools.cache
def _detect(name: str) -> Cpu:
    machine = platform.machine().lower()
    if machine not in _ARCHITECTURES:
        raise UnsupportedError(f"the CPU target supports x86-64 and AArch64, but this machine is {machine}")
    features = tuple(sorted(host_features()))
    return Cpu(name, host_name(), _ARCHITECTURES[machine], features, **_cache_sizes())


def _cache_sizes() -> dict[str, int]:
    """The data caches that Linux reports, by field name. They only guide tuning, so any may be missing."""
    sizes = {}
    for cache in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        try:
            kind, level, size = ((cache / entry).read_text().strip() for entry in ("type", "level", "size"))
        except OSError:
            continue
        if kind != "Instruction" and level in ("2", "3") and size.endswith("K"):
            sizes[f"l{level}_bytes"] = int(size[:-1]) << 10
    return sizes
