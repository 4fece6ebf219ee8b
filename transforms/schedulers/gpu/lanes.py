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
    """16 bytes of the widest type, or fewer where alignment is not proven.

    Without alignment, one element per thread keeps a warp's accesses side by side, which vectors would not.
    """
    accesses = space.moving(dim)
    lanes = gpu.vector_bytes // max((access.itemsize for access in accesses), default=4)
    in_global = [access for access in accesses if access.kind != "tile"]
    ragged = allow_ragged and example(dim.extent) >= RAGGED_FROM * lanes
    while lanes > 1 and not (
        (ragged or divides(lanes, dim.extent)) and all(_fits(a, space, dim, lanes) for a in in_global)
    ):
        lanes //= 2
    return lanes


def _fits(access: Access, space: Space, dim: Dim, lanes: int) -> bool:
    step, width = access.step(dim.variable), lanes * access.itemsize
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
