"""Compares values as a traced function could: by type and bits, all the way down."""

import copy
import copyreg
import weakref
from collections.abc import Hashable, Iterable, Iterator
from types import MappingProxyType
from typing import Any

import numpy as np

from fuser.errors import FuserTypeError
from fuser.signature.objects import Same, is_array, is_singleton


class Pinned:
    """A leaf that always has the value that it had when this was made.

    1, 1.0 and True differ, as do 0.0 and -0.0, wherever they lie inside the value; NaN is NaN.
    """

    def __init__(self, value: Any) -> None:
        self._identity = identity(value)
        self.value = private_copy(value)

    def matches(self, value: Any) -> bool:
        try:
            return identity(value) == self._identity
        except FuserTypeError:
            return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pinned) and other._identity == self._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        return f"Pinned({self.value!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Pinned, (self.value,)


def private_copy(value: Any) -> Any:
    """A copy of what is made to be changed, such as a set or an array. Anything else is given back."""
    if is_singleton(value) or isinstance(value, MappingProxyType):
        return value
    if is_array(value):
        return copy.deepcopy(value)
    return value if isinstance(value, Hashable) else copy.copy(value)


def identity(value: Any, enclosing: tuple[int, ...] = ()) -> Hashable:
    """A snapshot of the value. `enclosing` has the ids of those that it lies inside."""
    kind: Any = type(value)
    if value is None or kind in (bool, int, str, bytes) or isinstance(value, np.dtype):
        return kind, value
    if is_singleton(value):
        return Same(value)
    if kind in (float, complex, np.ndarray) or isinstance(value, np.generic):
        array = np.asarray(value)
        if not array.dtype.hasobject:
            return kind, array.dtype, array.shape, array.tobytes()
    if id(value) in enclosing:
        return enclosing.index(id(value))
    parts = tuple([identity(part, (*enclosing, id(value))) for part in _parts(value)])
    is_told_by_address = kind.__hash__ is object.__hash__ and not is_array(value)
    return (Same(value) if is_told_by_address else kind), parts


def _parts(value: Any) -> Iterable[Any]:
    """All that the value holds. Most classes say that best when they are asked to be pickled."""
    kind = type(value)
    if kind in (tuple, list, set, frozenset):
        return value  # type: ignore[no-any-return]
    if kind in (dict, MappingProxyType):
        return value.items()  # type: ignore[no-any-return]
    if kind is weakref.ref:
        return [value()]
    if isinstance(value, Iterator):
        raise _unguardable(value, "reading it changes it")
    try:
        if is_array(value) and not isinstance(value, np.ndarray):
            return [np.asarray(value)]
        reducer = copyreg.dispatch_table.get(kind)
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except (TypeError, ValueError, RuntimeError):
        if callable(value):  # A function that is written in C.
            return []
        raise _unguardable(value, "there is no way to see whether it has changed") from None
    if isinstance(reduced, str):  # The name of a global.
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _unguardable(value: Any, reason: str) -> FuserTypeError:
    return FuserTypeError(
        f"a {type(value).__name__} cannot be read through an argument: {reason}; pass the values themselves"
    )
