"""What must hold of the arguments that a call writes to. native/overlap.c has the quick cases."""

import sys
from collections.abc import Collection, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from fuser.runtime import dlpack
from fuser.runtime.arrays import ArrayView

READ_ONLY = "assignment destination is read-only"
_OVERLAPPING = "assignment destination has elements that share their memory; pass a copy"
_MOST_CANDIDATES = 1 << 20
"""Deciding overlap exactly can take exponential time. Arrays that need more steps are taken to overlap."""


def why_unwritable(leaf: Any, array: ArrayView) -> str | None:
    if _is_read_only(leaf, array):
        return READ_ONLY
    steps = sorted((abs(stride), extent) for stride, extent in zip(array.strides, array.shape) if extent > 1)
    span = array.dtype.itemsize
    for step, extent in steps:
        if step < span and 0 not in array.shape:
            return _OVERLAPPING
        span += step * (extent - 1)
    return None


def _is_read_only(leaf: Any, array: ArrayView) -> bool:
    if isinstance(leaf, np.ndarray):
        return bool(leaf.__array_interface__["data"][1])
    if array.library is not None and array.library is sys.modules.get("torch"):
        return array.owner is not leaf  # Autograd's zeros have no memory to write to.
    if array.library is not None and array.library is sys.modules.get("jax.numpy"):
        return True
    if dlpack.is_capsule(array.owner):
        return dlpack.is_read_only(array.owner)
    return not hasattr(leaf, "array_view") and bool(leaf.__cuda_array_interface__["data"][1])


def are_one_view(a: ArrayView, b: ArrayView) -> bool:
    return (a.address, a.device, a.dtype, a.shape, a.strides) == (
        b.address,
        b.device,
        b.dtype,
        b.shape,
        b.strides,
    )


def overlap(a: ArrayView, b: ArrayView) -> bool:
    (start, length), (other_start, other_length) = a.span(), b.span()
    if a.device != b.device or start + length <= other_start or other_start + other_length <= start:
        return False
    try:
        return bool(np.shares_memory(as_numpy(a), as_numpy(b), max_work=_MOST_CANDIDATES))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def overlaps(arguments: Sequence[Any], written: Collection[int]) -> Iterator[tuple[int, int]]:
    """The position of each written array that overlaps another, with the other's.

    Only arrays whose spans meet are compared, so hundreds of separate ones take no longer than sorting them.
    """
    spans = sorted((*each.span(), n) for n, each in enumerate(arguments) if isinstance(each, ArrayView))
    changed = set(written)
    open_ends: dict[int, int] = {}
    for start, length, position in spans if changed else ():
        open_ends = {other: end for other, end in open_ends.items() if end > start}
        for other in open_ends:
            pairs = [pair for pair in ((position, other), (other, position)) if pair[0] in changed]
            yield from pairs if pairs and overlap(arguments[position], arguments[other]) else ()
        open_ends[position] = start + length


def as_numpy(array: ArrayView) -> np.ndarray[Any, Any]:
    """Its elements' bits. On a GPU, only the addresses mean anything."""
    interface = {
        "version": 3,
        "shape": array.shape,
        "strides": array.strides,
        "typestr": f"<u{array.dtype.itemsize}",
        "data": (array.address, False),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array.owner))


def note_write(leaf: Any) -> None:
    """Tells autograd, which would otherwise use a saved tensor that has changed."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(leaf, torch.Tensor):
        torch.autograd.graph.increment_version(leaf)
