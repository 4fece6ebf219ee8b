"""Lets a captured array be indexed by a traced one.

NumPy hands `table + x` over to `x`, but never `table[x]`, `table[:n]` or `np.take(table, x)`. A trace that
may have met one is run again, on a copy of the function whose captured arrays are views that do hand over.
The function itself and its module are left as they are.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from fuser.frontend.numpy.operands import as_value, has_traced
from fuser.frontend.numpy.traced import TracedArray
from fuser.runtime.dtypes import DTYPES

_MAX_DEPTH = 8
_LIBRARIES = ("builtins", "numpy", "fuser.ops", "fuser.frontend", "logging")


class _Table(np.ndarray[Any, Any]):
    def __getitem__(self, key: Any) -> Any:
        items = key if isinstance(key, tuple) else (key,)
        parts = [(item.start, item.stop) if isinstance(item, slice) else item for item in items]
        return self._traced()[key] if has_traced(parts) else super().__getitem__(key)

    def take(self, indices: Any, *args: Any, **options: Any) -> Any:
        table: Any = self._traced() if has_traced(indices) else super()
        return table.take(indices, *args, **options)

    def _traced(self) -> TracedArray:
        return TracedArray(as_value(self), writable=False)


class Capturer:
    """Copies whatever leads to an array: containers, functions, partials, methods and plain objects."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[Any, Any]] = {}
        self.found_arrays = False

    def __call__(self, thing: Any, depth: int = 0) -> Any:
        """`thing` with its arrays replaced, or itself if it leads to none."""
        if id(thing) not in self._copies and depth <= _MAX_DEPTH:
            self._copies[id(thing)] = thing, thing  # A cycle leads back to the original.
            self._copies[id(thing)] = thing, self._copy(thing, depth + 1)
        return self._copies.get(id(thing), (thing, thing))[1]

    def _changed(self, members: dict[Any, Any], depth: int) -> dict[Any, Any]:
        copies = {key: self(member, depth) for key, member in members.items()}
        return {key: new for key, new in copies.items() if new is not members[key]}

    def _copy(self, thing: Any, depth: int) -> Any:
        kind = type(thing)
        if kind is np.ndarray and thing.dtype in DTYPES.values():
            self.found_arrays = True
            return thing.view(_Table)
        if kind is dict:
            return thing | changed if (changed := self._changed(thing, depth)) else thing
        if kind is list or issubclass(kind, tuple):
            changed = self._changed(dict(enumerate(thing)), depth)
            items = [changed.get(number, item) for number, item in enumerate(thing)]
            return getattr(kind, "_make", kind)(items) if changed else thing
        if kind is MethodType:
            return MethodType(self(thing.__func__, depth), self(thing.__self__, depth))
        if kind is functools.partial:
            return kind(self(thing.func, depth), *self(thing.args, depth), **self(thing.keywords, depth))
        if kind is FunctionType:
            return thing if (thing.__module__ or "").startswith(_LIBRARIES) else self._function(thing, depth)
        if issubclass(kind, type | ModuleType) or kind.__module__.startswith(_LIBRARIES):
            return thing
        if changed := self._changed(getattr(thing, "__dict__", {}), depth):
            thing = copy.copy(thing)
            vars(thing).update(changed)
        return thing

    def _function(self, function: FunctionType, depth: int) -> FunctionType:
        namespace, cells = function.__globals__, function.__closure__ or ()
        names = self._changed(
            {name: namespace[name] for name in _names(function.__code__) if name in namespace}, depth
        )
        enclosed = self._changed(dict(_contents(cells)), depth)
        defaults = self._changed(
            {"positional": function.__defaults__, "keyword": function.__kwdefaults__}, depth
        )
        if not (names or enclosed or defaults):
            return function
        closure = tuple(CellType(enclosed[at]) if at in enclosed else cell for at, cell in enumerate(cells))
        twin = FunctionType(function.__code__, namespace | names if names else namespace, closure=closure)
        twin.__defaults__ = defaults.get("positional", function.__defaults__)
        twin.__kwdefaults__ = defaults.get("keyword", function.__kwdefaults__)
        return twin


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _contents(cells: tuple[CellType, ...]) -> Iterator[tuple[int, Any]]:
    for position, cell in enumerate(cells):
        try:
            yield position, cell.cell_contents
        except ValueError:  # The variable has no value yet.
            continue
