"""What CUDA allows a launch, by compute capability."""

import math
import re
from collections.abc import Iterator, Mapping

from fuser.errors import FuserValueError
from fuser.simulator.threads import Extents

MOST_THREADS = 1024
MOST_BLOCK = (1024, 1024, 64)
MOST_GRID = (2**31 - 1, 65535, 65535)
MOST_STATIC_SHARED_BYTES = 48 * 1024
MOST_LOCAL_BYTES = 512 * 1024

# Static and dynamic together, for a kernel that has opted in to more than 48 KiB.
_SHARED_KIB = {70: 96, 75: 64, 80: 163, 86: 99, 87: 163, 88: 99, 89: 99, 90: 227}
_SHARED_KIB |= {100: 227, 101: 227, 103: 227, 110: 227, 120: 99, 121: 99}


def capability(arch: str) -> int:
    parts = re.fullmatch(r"sm_([0-9]{2,3})[af]?", arch)
    if parts is None or int(parts[1]) not in _SHARED_KIB:
        known = ", ".join(f"sm_{number}" for number in _SHARED_KIB)
        raise FuserValueError(f"the simulator knows {known}, but not {arch!r}")
    return int(parts[1])


def most_shared_bytes(arch: str) -> int:
    return _SHARED_KIB[capability(arch)] * 1024


def most_parameter_bytes(version: tuple[int, int]) -> int:
    return 32764 if version >= (8, 1) else 4096


def runs_on(target: str, arch: str) -> bool:
    """PTX runs on later devices, unless its target is tied to one (`sm_90a`) or to a family (`sm_100f`)."""
    wanted, present = int(target[3:].rstrip("af")), capability(arch)
    if target.endswith("a"):
        return wanted == present
    return wanted <= present and (not target.endswith("f") or wanted // 10 == present // 10)


def shape_violations(
    grid: Extents, block: Extents, directives: Mapping[str, tuple[int, ...]]
) -> Iterator[str]:
    for name, extents, limits in (("grid", grid, MOST_GRID), ("block", block, MOST_BLOCK)):
        if not all(1 <= extent <= limit for extent, limit in zip(extents, limits)):
            yield f"the {name} {extents} is not between (1, 1, 1) and {limits}"
    most = min(MOST_THREADS, math.prod(directives.get("maxntid", (MOST_THREADS,))))
    if math.prod(block) > most:
        yield f"the block {block} has more than {most} threads"
    if "reqntid" in directives and block != (required := (*directives["reqntid"], 1, 1)[:3]):
        yield f"the block is {block}, but the kernel requires {required}"
