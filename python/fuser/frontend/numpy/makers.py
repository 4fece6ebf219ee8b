"""What `np.zeros`, `np.asarray`, `np.float32` and their kin do in a trace, and a write into what they made.

NumPy hands none of these over unless it is given `like=`. `made.py` says why most results stay real arrays.
"""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuser.errors import TracedValueError
from fuser.frontend import RECORDING
from fuser.frontend.numpy.complex_arrays import is_complex, joined, parts_of
from fuser.frontend.numpy.made import Site, current_site, owner_of
from fuser.frontend.numpy.numbers import is_host_int
from fuser.frontend.numpy.operands import as_value
from fuser.frontend.numpy.recording import (
    Recording,
    current,
    fail,
    follows_from_numbers,
    retrace_if_knowable,
    retrace_if_made,
)
from fuser.frontend.numpy.traced import Traced, TracedArray, call
from fuser.frontend.numpy.trials import LARGE_BYTES
from fuser.runtime.dtypes import DTYPES, PART_DTYPES

# These never read an array that they are given, or only to repeat it.
_FILLERS = (
    *(np.zeros, np.ones, np.empty, np.full, np.ndarray, np.arange, np.eye, np.identity, np.tri),
    *(np.zeros_like, np.ones_like, np.empty_like, np.full_like),
)
_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray)
_DTYPES = frozenset([*DTYPES.values(), *PART_DTYPES])

_NOT_MADE = (
    "a traced value is being written into a plain array that the function did not make, or that something "
    "else keeps; make the array in the function, or write to a copy"
)


def _make(function: Any, fills: bool, /, *args: Any, **options: Any) -> Any:
    recording: Recording | None = RECORDING.get()
    traced = list(_traced_among((*args, *options.values())))
    if recording is None or options.get("like") is not None or not (traced or fills):
        return function(*args, **options)
    site = current_site(recording.home)
    if site is None:
        # Most libraries would get further with a stand-in, only to fail in words of their own. One that
        # converts through `array_api_compat` or the like expects arrays that are not NumPy's.
        is_portable = "array_api" in sys._getframe(1).f_globals.get("__name__", "")
        is_given_array = any(isinstance(operand, np.ndarray | np.generic) for operand in traced)
        return call(function, args, options) if is_portable and is_given_array else function(*args, **options)
    if recording.made.traces(site) or _takes_elements(recording, site, traced):
        return call(function, args, options)
    if traced:
        recording.note_promise(site, "took a run-time number")
    array = function(*args, **options)
    if fills and array.nbytes >= LARGE_BYTES:
        recording.note_promise(site, "is large")
    return array


def _traced_among(items: Any) -> Iterator[Traced]:
    for item in items:
        if issubclass(type(item), Traced):
            yield item
        elif issubclass(type(item), list | tuple):
            yield from _traced_among(item)


def _takes_elements(recording: Recording, site: Site, operands: list[Traced]) -> bool:
    """Otherwise they are sizes and numbers, whose values NumPy can be given."""
    data = [operand for operand in operands if not is_host_int(operand)]
    if not data:
        return False
    if site in recording.made.given_elements or any(isinstance(operand, np.ndarray) for operand in data):
        return True
    if follows_from_numbers(part for operand in data for part in operand._parts):
        return False
    recording.made.given_elements.add(site)
    return True


MAKERS: dict[Any, Callable[..., Any]] = {
    function: functools.partial(_make, function, function in _FILLERS)
    for function in (*_FILLERS, *_CONVERSIONS, *(dtype.type for dtype in _DTYPES))
}
"""What to call in place of each."""


def outcome(box: list[Any]) -> Any:
    """What a call or an operator gives, given a list that holds nothing but its real result."""
    recording: Recording | None = RECORDING.get()
    if recording is not None and _could_be_traced(box[0]) and recording.made.origin(box[0]) is None:
        site = current_site(recording.home)
        if site and recording.made.traces(site):
            return _take_over(box)
        if site:
            recording.made.note(box[0], site)
    return box.pop()


def _could_be_traced(array: Any) -> bool:
    return (
        type(array) is np.ndarray
        and array.dtype in _DTYPES
        and array.flags.writeable
        and owner_of(array).base is None
    )


def _take_over(box: list[Any]) -> Any:
    """Whoever else held the array would miss the writes to its stand-in, so it must die when dropped."""
    memory = weakref.ref(owner_of(box[0]))
    stand_in = (
        joined(*parts_of(box[0], box[0].dtype)) if is_complex(box[0]) else TracedArray(as_value(box[0]))
    )
    box.clear()
    if memory() is not None:
        raise fail(TracedValueError, _NOT_MADE)
    return stand_in


@dataclass(slots=True)
class Destination:
    """A plain array that is about to be written."""

    array: NDArray[Any]

    def __setitem__(self, key: Any, elements: Any) -> None:
        items = key if type(key) is tuple else (key,)
        self._check([elements, *((item.start, item.stop) if type(item) is slice else item for item in items)])
        self.array[key] = elements

    def fill(self, value: Any) -> None:
        self._check([value])
        self.array.fill(value)

    def _check(self, operands: list[Any]) -> None:
        traced = list(_traced_among(operands))
        if not traced or self.array.dtype not in _DTYPES or not self.array.flags.writeable:
            return
        values = [part for operand in traced if not is_host_int(operand) for part in operand._parts]
        retrace_if_made([self.array], values)
        if values and current_site(current().home):
            retrace_if_knowable(values)
            raise fail(TracedValueError, _NOT_MADE)
