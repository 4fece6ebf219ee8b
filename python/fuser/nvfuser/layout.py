"""How nvFuser describes the strides of a tensor: by their order, and by which axes have no gaps."""

from __future__ import annotations

from collections.abc import Sequence

from fuser.errors import FuserTypeError
from fuser.nvfuser.graph import Declaration
from fuser.nvfuser.recording import axes_of, check, check_extents


def compute_contiguity(sizes: Sequence[int], strides: Sequence[int]) -> list[bool | None]:
    """For each axis, whether it follows on from the next one that moves. None marks one that does not."""
    check(len(sizes) == len(strides), f"there are {len(sizes)} sizes, but {len(strides)} strides")
    flags: list[bool | None] = []
    packed = 1
    for size, stride in zip(reversed(sizes), reversed(strides)):
        if size == 1 or stride == 0:
            flags.append(None)
        else:
            flags.append(stride == packed)
            packed = size * stride
    return flags[::-1]


def compute_tensor_descriptor(
    sizes: Sequence[int], strides: Sequence[int]
) -> tuple[list[bool | None], list[int]]:
    """The contiguity, from the outermost axis in memory inwards, and each axis's rank, with 0 innermost.

    An axis of stride 0 keeps its place.
    """
    check(len(sizes) == len(strides), f"there are {len(sizes)} sizes, but {len(strides)} strides")
    check(min(strides, default=0) >= 0, f"a stride is negative in {list(strides)}")
    axes = range(len(sizes))
    moving = iter(sorted((axis for axis in axes if strides[axis]), key=lambda axis: -strides[axis]))
    order = [next(moving) if strides[axis] else axis for axis in axes]
    contiguity = compute_contiguity([sizes[axis] for axis in order], [strides[axis] for axis in order])
    return contiguity, [len(order) - 1 - order.index(axis) for axis in axes]


def declaration(
    shape: Sequence[int], contiguity: Sequence[bool | None] | bool, stride_order: Sequence[int], is_cpu: bool
) -> tuple[Declaration, list[bool]]:
    """With, for each axis, whether it is broadcast or expanded."""
    rank = len(shape)
    check_extents(shape)
    check(not is_cpu or not rank, f"is_cpu is for a tensor of rank 0, not {rank}")
    check(len(stride_order) in (0, rank), f"stride_order has {len(stride_order)} entries for rank {rank}")
    ranks = axes_of(stride_order, rank) or list(reversed(range(rank)))
    places = [rank - 1 - each for each in ranks]
    if isinstance(contiguity, bool):
        contiguity = [None if shape[places.index(place)] == 1 else contiguity for place in range(rank)]
    if not isinstance(contiguity, list | tuple) or any(
        flag not in (None, True, False) for flag in contiguity
    ):
        raise FuserTypeError(f"contiguity must be a bool, or a list of bools and None, not {contiguity!r}")
    check(len(contiguity) == rank, f"contiguity has {len(contiguity)} entries for rank {rank}")
    repeats = [extent == 1 or contiguity[place] is None for extent, place in zip(shape, places)]
    return Declaration(tuple(shape), tuple(contiguity), tuple(ranks), is_cpu), repeats
