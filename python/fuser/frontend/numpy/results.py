"""Sorts what a traced function returned, and what it stored in its arguments, into a Program's results."""

from __future__ import annotations

from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from fuser.errors import FuserTypeError, UnsupportedError
from fuser.frontend.builder import Value
from fuser.frontend.numpy.complex_arrays import is_complex, to_pairs
from fuser.frontend.numpy.numbers import TracedNumber
from fuser.frontend.numpy.operands import as_value
from fuser.frontend.numpy.proxies import Proxy
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.stand_ins import StandIns
from fuser.frontend.numpy.traced import Traced
from fuser.signature import LEAF, Given, Pinned, Returned, Structure, flatten
from fuser.signature.structure import Changes

_PLAIN = (type(None), int, float, complex, str, bytes, np.generic, np.dtype, type, slice, range, Enum)
_ALLOWED = "arrays, numbers, strings, None and its arguments, in tuples, lists, dicts and dataclasses"


class Results(NamedTuple):
    """`values` has one entry for each leaf that is `Returned`."""

    structure: Structure
    leaves: tuple[Returned | Pinned | Given, ...]
    values: list[Value]


def collect_results(name: str, returned: Any, stand_ins: StandIns) -> Results:
    changes = stand_ins.changes()
    changed = {id(argument) for argument, _ in changes}
    values: list[Value] = []

    def is_argument(value: Any) -> bool:
        return stand_ins.path_of(value) is not None

    def entry(leaf: Any, verb: str) -> Returned | Pinned | Given:
        path, kind = stand_ins.path_of(leaf), type(leaf)
        # A returned array is fresh, unless it is a written argument. One that is only stored stays itself.
        stays_itself = path is not None and (verb == "stored" or stand_ins.is_written(leaf))
        if issubclass(kind, Traced | np.ndarray) and not stays_itself:
            if is_complex(leaf):
                values.append(to_pairs(leaf))
                return Returned("complex_array" if isinstance(leaf, np.ndarray) else "complex_scalar")
            values.append(as_value(leaf))
            if isinstance(leaf, TracedNumber):
                return Returned("python_scalar")
            return Returned("array" if isinstance(leaf, np.ndarray) else "numpy_scalar")
        if kind is str and "<traced " in leaf:
            raise fail(
                UnsupportedError, f"{name} {verb} the text of an array, whose values are not known yet"
            )
        if issubclass(kind, _PLAIN):
            return Pinned(leaf)
        if path is None:
            raise fail(FuserTypeError, f"{name} {verb} a {kind.__name__}; it may give only {_ALLOWED}")
        return Given(path)

    leaves, structure = flatten(
        returned, lambda value: issubclass(type(value), Proxy) or id(value) in changed
    )
    entries = [entry(leaf, "returned") for leaf in leaves]
    stores: list[Structure] = []
    for argument, contents in changes:
        leaves, stored = flatten(contents, is_argument)
        entries += Given(stand_ins.path_of(argument) or ()), *(entry(leaf, "stored") for leaf in leaves)
        stores += LEAF, stored
    return Results(Structure(Changes, (structure, *stores)) if stores else structure, tuple(entries), values)
