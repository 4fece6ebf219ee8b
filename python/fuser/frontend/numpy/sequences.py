"""What a `for` statement goes over, as a count and a way to the item at any position, traced or not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuser.dialects.algebra import Size, ceildiv, maximum, minimum
from fuser.frontend import RECORDING
from fuser.frontend.numpy.numbers import INT64_RANGE, TracedInt, python_int
from fuser.frontend.numpy.operands import as_size, captured
from fuser.frontend.numpy.recording import builder
from fuser.frontend.numpy.traced import TracedArray
from fuser.runtime.dtypes import DTYPES


@dataclass(frozen=True)
class Sequence:
    """The count may be negative, for no items."""

    count: Size
    item: Callable[[Size], Any]

    def __iter__(self) -> Iterator[Any]:
        return map(self.item, range(builder().specialize(maximum(self.count, 0))))


def as_sequence(iterable: Any) -> Sequence | None:
    kind = type(iterable)
    if kind is range and iterable.start in INT64_RANGE and iterable.stop in INT64_RANGE:
        return _progression(iterable.start, iterable.stop, iterable.step)
    if issubclass(kind, TracedArray) and iterable.ndim:
        return Sequence(iterable.value.shape[0], lambda at: iterable[python_int(at)])
    if kind is np.ndarray and iterable.ndim and iterable.dtype in DTYPES.values():
        return Sequence(
            len(iterable),
            lambda at: iterable[at] if isinstance(at, int) else captured(iterable)[python_int(at)],
        )
    return iterable if kind is Sequence else None


def maker_for(callee: Any) -> Callable[..., Any] | None:
    """A version of a builtin that gives a `Sequence` where it can."""
    return None if RECORDING.get() is None else _MAKERS.get(id(callee))


def _progression(start: Size, stop: Size, step: int) -> Sequence:
    count = ceildiv(stop - start, step) if step > 0 else ceildiv(start - stop, -step)
    return Sequence(count, lambda at: python_int(start + step * at))


def _range(*bounds: Any) -> Any:
    if len(bounds) > 3 or not any(isinstance(bound, TracedInt) for bound in bounds[:2]):
        return range(*bounds)
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    return _progression(as_size("range", start), as_size("range", stop), range(0, 0, step).step)


def _reversed(iterable: Any, /) -> Any:
    forwards = as_sequence(iterable)
    if forwards is None:
        return reversed(iterable)
    return Sequence(forwards.count, lambda at: forwards.item(forwards.count - 1 - at))


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    items = as_sequence(iterable)
    if items is None or type(start) is not int:
        return enumerate(iterable, start)
    return Sequence(items.count, lambda at: (python_int(start + at), items.item(at)))


def _zip(*iterables: Any, **options: Any) -> Any:
    columns = [sequence for sequence in map(as_sequence, iterables) if sequence is not None]
    if options or not columns or len(columns) < len(iterables):
        return zip(*iterables, **options)
    count = minimum(*(column.count for column in columns))
    return Sequence(count, lambda at: tuple([column.item(at) for column in columns]))


_MAKERS: dict[int, Callable[..., Any]] = {
    id(range): _range,
    id(reversed): _reversed,
    id(enumerate): _enumerate,
    id(zip): _zip,
}
