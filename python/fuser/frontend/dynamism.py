"""Chooses which sizes and numbers of a call are run-time values."""

from typing import Any, TypeAlias

import numpy as np

from fuser.runtime.dtypes import DTYPES
from fuser.signature import Call

Slot: TypeAlias = tuple[int, int | None]
"""A leaf of a call, and either one of its axes or None for its value."""


def is_integer(leaf: Any) -> bool:
    """Whether it can be a run-time integer. A bool or an enum picks a branch, so it never is."""
    return (type(leaf) is int or isinstance(leaf, np.integer)) and -(2**63) <= int(leaf) < 2**63


def _is_float(leaf: Any) -> bool:
    if isinstance(leaf, np.generic):
        return leaf.dtype in DTYPES.values() and leaf.dtype.kind not in "biu"
    return type(leaf) is float


def family_of(call: Call) -> tuple[Any, ...]:
    """What calls must share for their sizes to be compared, or for one Program to serve them."""
    kinds = [
        (type(leaf), is_integer(leaf)) if a is None else (a.dtype, len(a.shape))
        for leaf, a in zip(call.leaves, call.arrays)
    ]
    return call.structure, call.device, tuple(kinds)


class Dynamism:
    """The `dynamic` option, for one family of calls. With None, whatever has ever changed is dynamic."""

    def __init__(self, dynamic: bool | None) -> None:
        self._dynamic = dynamic
        self._first: dict[Slot, int] = {}
        self._changed: set[Slot] = set()

    def slots(self, call: Call) -> set[Slot]:
        """The run-time values of a Program for this call. Floats and the elements of arrays always are."""
        sizes = _sizes(call)
        data: set[Slot] = {
            (number, None)
            for number, (leaf, array) in enumerate(zip(call.leaves, call.arrays))
            if array is not None or _is_float(leaf)
        }
        if self._dynamic is not None:
            return data | (sizes.keys() if self._dynamic else set())
        return data | {
            s for s, size in sizes.items() if s in self._changed or self._first.get(s, size) != size
        }

    def note(self, call: Call) -> None:
        """Records a call that compiled. One that failed teaches nothing."""
        for slot, size in _sizes(call).items():
            if self._first.setdefault(slot, size) != size:
                self._changed.add(slot)


def _sizes(call: Call) -> dict[Slot, int]:
    sizes: dict[Slot, int] = {}
    for number, (leaf, array) in enumerate(zip(call.leaves, call.arrays)):
        if array is not None:
            sizes.update(((number, axis), extent) for axis, extent in enumerate(array.shape))
        elif is_integer(leaf):
            sizes[number, None] = int(leaf)
    return sizes
