"""The trace in progress: its builder, the user's line, and what it has asked to know."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import FrameType

import numpy as np

from fuser.dialects.algebra import Fact
from fuser.dialects.function import sizes_in
from fuser.dialects.requirement import Location, error_at
from fuser.dialects.source_ops import Argument
from fuser.dialects.tensor import topological
from fuser.errors import FuserError, FuserValueError
from fuser.frontend import RECORDING
from fuser.frontend.builder import Builder, Value

_PACKAGE = Path(__file__).parents[2]
_LIBRARY_PATHS = (
    *(str(_PACKAGE / name) for name in ("jit.py", "ops.py")),
    *(
        f"{folder}{os.sep}"
        for folder in (_PACKAGE / "frontend", _PACKAGE / "dialects", Path(np.__file__).parent)
    ),
    contextlib.__file__,
)


class Retrace(BaseException):
    """Abandons a run of the function, to run it again with more known. `except Exception` lets it through."""


class Recording:
    """One run of the user's function.

    What it asks of the next run is kept here and not in `Retrace`, because NumPy's C code may swallow that.
    """

    def __init__(self, name: str, check_indices: bool) -> None:
        self.builder = Builder(name, user_location, check_indices=check_indices)
        self.needed: set[tuple[int, int | None]] = set()
        """The arguments whose values Python code needs: a position, and an axis if it is an extent."""
        self.indexes_constant = False
        """Whether a traced integer or integer array was asked for its value, as by `constant[key]`."""


def current() -> Recording:
    recording = RECORDING.get()
    if recording is None:
        raise leak_error()
    return recording


def builder() -> Builder:
    return current().builder


def fail(kind: type[FuserError], message: str) -> FuserError:
    """An error that names the user's line."""
    return error_at(kind, message, user_location())


def leak_error() -> FuserError:
    return fail(FuserValueError, "a traced value was kept after the call that made it; return it instead")


def retrace_if_knowable(values: Iterable[Value]) -> None:
    """Starts again with plain numbers in place of the run-time ones, if that is all `values` depend on."""
    needed: set[tuple[int, int | None]] = set()
    for tensor in topological(value.tensor for value in values):
        if isinstance(tensor, Argument):
            if not tensor.scalar:
                return
            needed.add((tensor.position, None))
        facts = ((leaf.kind, leaf.argument, leaf.axis) for leaf in sizes_in(tensor) if isinstance(leaf, Fact))
        needed.update((position, axis if kind == "extent" else None) for kind, position, axis in facts)
    if needed:
        current().needed |= needed
        raise Retrace


def user_location() -> Location | None:
    """The innermost line that is neither the tracer's nor NumPy's."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and _is_library(frame.f_code.co_filename):
        frame = frame.f_back
    return None if frame is None else Location(frame.f_code.co_filename, frame.f_lineno or 0)


@cache
def _is_library(file: str) -> bool:
    return file.startswith(_LIBRARY_PATHS)
