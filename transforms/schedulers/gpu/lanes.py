"""How wide a vector to use along a dim."""

from __future__ import annotations

from fuser.dialects.algebra import common_factor, constant_part, divides, example, substitute
from fuser.dialects.source_ops import layout_of
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.space import Dim, Space
from fuser.transforms.analysis.survey import Access
from fuser.transforms.analysis.traffic import can_overread, fills_vectors
from fuser.transforms.machine.gpu import Gpu

WARPS_PER_BORDER = 8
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
        (ragged or divides(lanes, dim.extent)) and all(_fits(a, space, dim, lanes, gpu) for a in in_global)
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


def _fits(access: Access, space: Space, dim: Dim, lanes: int, gpu: Gpu) -> bool:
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


def realigned_lanes(space: KernelSpace, gpu: Gpu) -> tuple[int, bool] | None:
    """Whole vectors for long rows of narrow elements that start anywhere, and whether rows start early.

    Starting each row early aligns its stores. A load takes the aligned vectors around it, and shifts them.
    """
    last, accesses = space.looped[-1], space.moving(space.looped[-1])
    sizes = {access.itemsize for access in accesses}
    if not sizes or max(sizes) >= gpu.bank_bytes or space.unrolled or space.turn or space.walk:
        return None
    lanes, (itemsize, *others) = gpu.vector_bytes // max(sizes), sizes
    # A vector at a border sends its whole warp through the masked body.
    borders = 2 + sum(last in space.dims_in([condition]) for condition in space.conditions) // 2
    if others or example(last.extent) < WARPS_PER_BORDER * borders * gpu.warp_size * lanes:
        return None
    if not all(access.step(last.variable) == itemsize for access in accesses) or space.kernel.stores:
        return None
    unaligned = [access for access in accesses if not _fits(access, space, last, lanes, gpu)]
    if not all(fills_vectors(a.tensor, gpu.vector_bytes) for a in unaligned if a.kind == "load"):
        return None
    starts_early = any(access.kind == "store" for access in unaligned)
    first = space.accesses[0]
    stores_agree = all(access.address == first.address for access in accesses if access.kind == "store")
    return (lanes, starts_early) if unaligned and (stores_agree or not starts_early) else None
