"""How wide a vector to use along a dim."""

from __future__ import annotations

from fuser.dialects.algebra import common_factor, constant_part, divides, example, substitute
from fuser.dialects.source_ops import layout_of
from fuser.transforms.analysis.space import Dim, Space
from fuser.transforms.analysis.survey import Access
from fuser.transforms.analysis.traffic import can_overread
from fuser.transforms.machine.gpu import Gpu

RAGGED_FROM = 32
"""In a row of so many vectors, ending within one is rare, and the body can branch to a masked one for it."""


def lanes_along(space: Space, dim: Dim, gpu: Gpu, allow_ragged: bool = True) -> int:
    """16 bytes of the widest type, or more if that leaves the narrowest under 8; fewer if not aligned.

    Without alignment, one element per thread keeps a warp's accesses side by side, which vectors would not.
    """
    accesses = space.moving(dim)
    sizes = [access.itemsize for access in accesses] or [4]
    wanted = max(gpu.vector_bytes // max(sizes), gpu.vector_bytes // 2 // min(sizes))
    lanes = min([wanted, *(_most_lanes(access, dim, gpu) for access in accesses)])
    in_global = [access for access in accesses if access.kind != "tile"]
    ragged = allow_ragged and example(dim.extent) >= RAGGED_FROM * lanes
    while lanes > 1 and not (
        (ragged or divides(lanes, dim.extent)) and all(fits(a, space, dim, lanes, gpu) for a in in_global)
    ):
        lanes //= 2
    return lanes


def _most_lanes(access: Access, dim: Dim, gpu: Gpu) -> int:
    """A thread may load two vectors that lie side by side, as the first brings the second into the cache.

    Two such stores would each write half of every sector, and two loads from a tile would meet in its banks.
    """
    step, lanes = access.step(dim.variable), gpu.vector_bytes // access.itemsize
    if access.kind == "load":
        return 2 * lanes
    if access.kind == "store" and step in (2 * access.itemsize, 4 * access.itemsize):
        return max(2, gpu.vector_bytes // example(step))
    return lanes


def fits(access: Access, space: Space, dim: Dim, lanes: int, gpu: Gpu) -> bool:
    step, width = access.step(dim.variable), min(lanes * access.itemsize, gpu.vector_bytes)
    interleaved = [
        d for d in space.unrolled if access.streams_along(d.variable) and step == d.extent * access.itemsize
    ]
    paired = step in (2 * access.itemsize, 3 * access.itemsize, 4 * access.itemsize) and bool(space.unrolled)
    if not (access.streams_along(dim.variable) or interleaved or paired):
        return False
    if access.kind == "load" and layout_of(access.tensor)[1] < width:
        return False
    start = substitute(access.address, {dim.variable: 0, **{d.variable: 0 for d in interleaved}})
    start += access.itemsize if step == -access.itemsize else 0
    if access.kind == "load" and (paired or can_overread(access.tensor, width)):
        start -= constant_part(start)
    return common_factor(start) % width == 0
