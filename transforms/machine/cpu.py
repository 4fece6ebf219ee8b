"""The processor that CPU code is generated for. Importing this does not load MLIR."""

import functools
import platform
from dataclasses import dataclass
from pathlib import Path

from fuser.errors import FuserValueError, UnsupportedError
from fuser.libllvm import host_features, host_name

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
class HostCpu:
    """What the schedulers and the code generator need to know about a processor.

    Generated code uses only `features` (LLVM's names, such as "avx2"); `name` only tunes it. The second
    cache is one core's, and the third is shared. Their defaults are those of a modest server.
    """

    name: str
    architecture: str
    features: tuple[str, ...]
    l2_bytes: int = 512 << 10
    l3_bytes: int = 16 << 20

    @property
    def vector_bytes(self) -> int:
        """The width of the widest register that holds both integers and floats of every size."""
        if "avx512bw" in self.features:
            return 64
        return 32 if "avx2" in self.features else 16

    @staticmethod
    def named(name: str) -> "HostCpu":
        """A baseline such as "x86-64-v3" (AVX2), or this processor for "native"."""
        if name == "native":
            return _detect()
        if name not in _BASELINES:
            raise FuserValueError(f"unknown CPU {name!r}; choose from native, {', '.join(_BASELINES)}")
        architecture, features = _BASELINES[name]
        return HostCpu(name, architecture, tuple(sorted(features)))


@functools.cache
def _detect() -> HostCpu:
    machine = platform.machine().lower()
    if machine not in _ARCHITECTURES:
        raise UnsupportedError(f"the CPU target supports x86-64 and AArch64, but this machine is {machine}")
    return HostCpu(host_name(), _ARCHITECTURES[machine], tuple(sorted(host_features())), **_cache_sizes())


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
