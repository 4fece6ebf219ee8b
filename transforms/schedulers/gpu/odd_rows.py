"""Whole vectors for long rows of narrow elements that start anywhere, as rows of 50,257 bfloat16s do.

Each row starts early, so that its stores are aligned. A load takes the two aligned vectors around its
elements, and shifts them into place. Elements of a word or more need neither: a warp's fill a line as it is.
"""

from __future__ import annotations

from typing import NamedTuple

from fuser.dialects.algebra import example
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.traffic import fills_vectors
from fuser.transforms.machine.gpu import Gpu
from fuser.transforms.schedulers.gpu.lanes import fits

WARPS_PER_BORDER = 16
"""A vector that straddles a border sends its whole warp through a masked body, several times as long."""


class Realignment(NamedTuple):
    lanes: int
    starts_early: bool


def realignment(space: KernelSpace, gpu: Gpu) -> Realignment | None:
    """None if the rows are aligned already, or would not gain by it."""
    last, first_store = space.looped[-1], space.accesses[0]
    size, length = first_store.itemsize, example(last.extent)
    if size >= gpu.bank_bytes or space.unrolled or space.turn or space.walk or space.kernel.stores:
        return None
    lanes = gpu.vector_bytes // size
    borders = 2 + sum(last in space.dims_in([condition]) for condition in space.conditions) // 2
    if length < WARPS_PER_BORDER * borders * gpu.warp_size * lanes:
        return None
    # A bias is small, but every row reads it.
    along = [a for a in space.accesses if a.step(last.variable) != 0 and a.weight * 16 >= length * size]
    if not all(access.itemsize == access.step(last.variable) == size for access in along):
        return None
    unaligned = [access for access in along if not fits(access, space, last, lanes, gpu)]
    starts_early = any(access.kind == "store" for access in unaligned)
    shifted = [a for a in along if a.address != first_store.address] if starts_early else unaligned
    can_shift = all(a.kind == "load" and fills_vectors(a.tensor, gpu.vector_bytes) for a in shifted)
    return Realignment(lanes, starts_early) if unaligned and can_shift else None
