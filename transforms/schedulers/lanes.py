"""How wide a vector to use along a dim."""

from __future__ import annotations

import math

from fuser.dialects.algebra import common_factor, constant_part, divides, example, substitute
from fuser.dialects.source_ops import layout_of
from fuser.transforms.analysis.nests import MAX_LANES
from fuser.transforms.analysis.space import Dim, Space
from fuser.transforms.analysis.survey import Access
from fuser.transforms.lowering.buffers import can_overread
from fuser.transforms.machine.target import CACHE_LINE, Target

LOOKUP_BYTES = 256


def power_of_two(count: int) -> int:
    """The least one that is at least `count`."""
    return 1 << max(0, count - 1).bit_length()


def lanes_along(space: Space, dim: Dim, target: Target, allow_ragged: bool = True) -> int:
    return _gpu_lanes(space, dim, target, allow_ragged) if target.is_gpu else _cpu_lanes(space, dim, target)


def _moving(space: Space, dim: Dim) -> list[Access]:
    return [access for access in space.heavy("load", "store", "tile") if access.step(dim.variable) != 0]


def _cpu_lanes(space: Space, dim: Dim, target: Target) -> int:
    """A cache line at a time: several registers hide latency, and streaming stores fill whole lines."""
    sizes = [access.itemsize for access in _moving(space, dim)] or [4]
    stored = [access.itemsize for access in space.heavy("store") if access.streams_along(dim.variable)]
    narrow = max(target.vector_bytes // min(sizes), CACHE_LINE // min(stored, default=CACHE_LINE))
    lanes = max(CACHE_LINE // max(sizes), min(32, narrow))
    register = max(2, target.vector_bytes // max(sizes))
    lanes = max(lanes, min(MAX_LANES, _whole_lookups(space, dim) // max(sizes)))
    if space.copies > 2:
        lanes = max(register, lanes // 2)
    if isinstance(dim.extent, int):
        lanes = min(lanes, power_of_two(dim.extent))
    if not divides(lanes, dim.extent) and lanes > register and divides(lanes // 2, dim.extent):
        lanes //= 2 if example(dim.extent) < 8 * lanes else 1
    return lanes


def _whole_lookups(space: Space, dim: Dim) -> int:
    """The bytes of a gather's rows to take in one step, if it does little else.

    A short loop over a row teaches the processor a stride, and it fetches lines past the end for nothing.
    """
    rows = space.looked_up_rows(dim)
    if not rows or space.survey.arithmetic > 4 * len(rows) + 8:
        return 0
    return math.gcd(LOOKUP_BYTES, *(common_factor(row.tensor.shape[-1]) * row.itemsize for row in rows))


def _gpu_lanes(space: Space, dim: Dim, target: Target, allow_ragged: bool) -> int:
    """16 bytes of the widest type, or fewer where alignment is not proven.

    Without alignment, one element per thread keeps a warp's accesses side by side, which vectors would not.
    """
    accesses = _moving(space, dim)
    lanes = target.vector_bytes // max((access.itemsize for access in accesses), default=4)
    in_global = [access for access in accesses if access.kind != "tile"]
    # A row may end within a vector if that is rare, and the body can branch to a masked one for it.
    ragged = allow_ragged and example(dim.extent) >= 32 * lanes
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
