"""The trace in progress: its builder, the user's line, and what it has asked to know."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterable
from types import FrameType
from typing import Any

from fuser.dialects.algebra import Fact
from fuser.dialects.function import sizes_in
from fuser.dialects.requirement import Location, error_at
from fuser.dialects.source_ops import Argument
from fuser.dialects.tensor import topological
from fuser.errors import FuserError, FuserValueError
from fuser.frontend import RECORDING
from fuser.frontend.builder import Builder, Value
from fuser.frontend.origins import is_tracer, is_users


class Retrace(BaseException):
    """Abandons a run of the function, to run it again with more known. `except Exception` lets it through."""


class Recording:
    """One run of the user's function, which belongs to the installed package `home`, if to any.

    What it asks of the next run is kept here and not in `Retrace`, because NumPy's C code may swallow that.
    """

    def __init__(self, name: str, check_indices: bool, home: str | None) -> None:
        self.builder = Builder(name, user_location, check_indices=check_indices)
        self.home = home
        self.needed: set[tuple[int, int | None]] = set()
        """The arguments whose values Python code needs: a position, and an axis if it is an extent."""
        self.pinnable_arrays: set[int] = set()
        """The positions of the array arguments whose elements it can be given."""
        self.refusal: FuserError | None = None
        """An error that stands whatever is known, and even if the function catches it."""
        self.receivers: dict[int, Callable[[], Any]] = {}
        """For the id of each singleton among the arguments, a way to the proxy that has its attributes."""
        self.draws: dict[Hashable, FuserError] = {}
        """For each state that a generator was drawn from, the error to raise if it proves not to be fixed."""


def current() -> Recording:
    recording: Recording | None = RECORDING.get()
    if recording is None:
        raise leak_error()
    return recording


def builder() -> Builder:
    return current().builder


def fail(kind: type[FuserError], message: str) -> FuserError:
    """An error that names the user's line."""
    return error_at(kind, message, user_location())


def refuse(error: FuserError) -> FuserError:
    """Makes the error final: no other run is tried."""
    current().refusal = error
    return error


def leak_error() -> FuserError:
    message = (
        "a traced value was kept after the call that made it, or used on another thread; return it instead"
    )
    return fail(FuserValueError, message)


def retrace_if_knowable(values: Iterable[Value]) -> None:
    """Starts again with plain values in place of the run-time ones, if `values` depend on no others."""
    recording = current()
    needed: set[tuple[int, int | None]] = set()
    for tensor in topological(value.tensor for value in values):
        if isinstance(tensor, Argument):
            if not tensor.scalar and tensor.position not in recording.pinnable_arrays:
                return
            needed.add((tensor.position, None))
        facts = (leaf for leaf in sizes_in(tensor) if isinstance(leaf, Fact))
        needed.update((fact.argument, fact.axis if fact.kind == "extent" else None) for fact in facts)
    if needed:
        recording.needed |= needed
        raise Retrace


def user_location() -> Location | None:
    """The innermost line that is not a library's."""
    frame, _ = _user_frame()
    return None if frame is None else Location(frame.f_code.co_filename, frame.f_lineno or 0)


def library_function() -> str | None:
    """The name of the library's Python function that the user's line is calling, if it is calling one."""
    _, callee = _user_frame()
    if callee is None:
        return None
    modules = str(callee.f_globals.get("__name__")).split(".")
    return ".".join([*(name for name in modules if not name.startswith("_")), callee.f_code.co_qualname])


def _user_frame() -> tuple[FrameType | None, FrameType | None]:
    """The user's innermost frame, and the outermost of a library's inside it."""
    recording = RECORDING.get()
    home = recording.home if recording else None
    frame: FrameType | None = sys._getframe(2)
    callee = None
    while frame is not None and not is_users(frame.f_code.co_filename, home):
        callee = callee if is_tracer(frame.f_code.co_filename) else frame
        frame = frame.f_back
    return frame, callee
