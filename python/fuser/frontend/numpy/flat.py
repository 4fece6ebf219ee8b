"""`x.flat`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from fuser.frontend import movement
from fuser.frontend.builder import Value
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.operands import as_value, convert
from fuser.frontend.numpy.registry import implements
from fuser.frontend.numpy.selection import Selection
from fuser.frontend.numpy.traced import COMPARISONS, Traced


@implements(np.flatiter)
class Flat(Traced):
    """Stands in for a `flatiter`: the elements of `base` as they are at each use, in row-major order."""

    def __init__(self, base: Any) -> None:
        self.base = base

    @property
    def value(self) -> Value:
        x = as_value(self.base)
        return movement.reshape(x, [x.size])

    def copy(self) -> Any:
        return as_array(self.value)

    def __len__(self) -> int:
        return len(self.copy())

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return self.copy()[key]

    def __setitem__(self, key: Any, elements: Any) -> None:
        flat = self.copy()
        if type(elements) is not Selection and type(target := flat[key]) is not Selection:
            elements = _cycled(convert("flat", elements, flat.dtype), as_value(target))
        flat[key] = elements
        self.base[...] = flat.reshape(self.base.shape)


def _cycled(elements: Value, target: Value) -> Any:
    """The elements are not broadcast. They are repeated, or cut short, to fill the target in order."""
    builder, vector = elements.builder, movement.reshape(elements, [elements.size])
    if builder.decide(vector.size, "eq", 0):
        return as_array(target)
    if vector.size == target.size:
        return as_array(movement.reshape(vector, target.shape))
    positions = movement.reshape(movement.iota(builder, target.size), target.shape)
    return as_array(movement.take_wrapped(vector, positions))


for _name, _ufunc in COMPARISONS.items():
    setattr(Flat, f"__{_name}__", lambda self, other, ufunc=_ufunc: ufunc(self, other))
