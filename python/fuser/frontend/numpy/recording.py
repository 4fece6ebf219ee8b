"""The trace in progress: its builder, the user's line, and what it has asked to know."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterable, Set
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from fuser.dialects.algebra import Fact
from fuser.dialects.loop_ops import is_counter
from fuser.dialects.requirement import Location, error_at
from fuser.dialects.source_ops import Argument
from fuser.dialects.tensor import topological
from fuser.errors import FuserError, FuserValueError, UnsupportedError
from fuser.frontend import RECORDING
from fuser.frontend.builder import Builder, Value
from fuser.frontend.numpy.made import MadeArrays, Promise, Site
from fuser.frontend.numpy.watching import LoopWatch, Retrace
from fuser.frontend.origins import is_tracer, is_users

_WRITE_INTO_FIRST = (np.copyto, np.put, np.putmask, np.place, np.put_along_axis, np.fill_diagonal)


class Recording:
    """One run of the user's function, which belongs to the installed package `home`, if to any.

    What it asks of the next run is kept here and not in `Retrace`, because NumPy's C code may swallow that.
    """

    def __init__(self, name: str, check_indices: bool, home: str | None, made: MadeArrays) -> None:
        self.builder = Builder(name, self._locate_op, check_indices=check_indices)
        self.loops = LoopWatch(lambda message: refuse(fail(UnsupportedError, message)))
        self.builder.on_varying = self.loops.unroll
        self.home = home
        self.made = made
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

    def note_promise(self, site: Site, promise: Promise) -> None:
        """Once a number is known, the sites that would take it go unnoticed. So a trial can find more."""
        is_new = site not in self.made.promising
        if is_new or promise != "is large":
            self.made.promising[site] = promise
        if is_new and self.made.trial:
            self.give_up_trial()

    def give_up_trial(self) -> NoReturn:
        self.refusal = UnsupportedError("the trial of more stand-ins was given up")
        raise Retrace

    def _locate_op(self) -> Location | None:
        self.made.op_count += 1
        if self.made.trial and self.made.op_count > self.made.trial.most_ops:
            self.give_up_trial()
        return user_location()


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
    behind = _unknowns_behind(values, recording.pinnable_arrays)
    if counter := recording.builder.counter_in(*filter(is_counter, behind or ())):
        recording.loops.unroll(counter, "a number that Python needs")
        return
    needed = behind and {_slot(unknown) for unknown in behind}
    if needed:
        recording.needed |= needed
        raise Retrace
    if behind is not None and recording.made.trial:
        recording.give_up_trial()


def follows_from_numbers(values: Iterable[Value]) -> bool:
    """Whether they depend on run-time sizes or numbers, and on the elements of no array."""
    behind = _unknowns_behind(values, frozenset())
    return bool(behind) and not any(map(is_counter, behind or ()))


def _unknowns_behind(values: Iterable[Value], arrays: Set[int]) -> set[Any] | None:
    """The arguments and facts that `values` depend on, or None if one is an array that is not in `arrays`."""
    unknowns: set[Any] = set()
    for tensor in topological(value.tensor for value in values):
        if isinstance(tensor, Argument):
            if not tensor.scalar and tensor.position not in arrays:
                return None
            unknowns.add(tensor)
        unknowns.update(leaf for leaf in tensor.unknowns if isinstance(leaf, Fact))
    return unknowns


def _slot(unknown: Argument | Fact) -> tuple[int, int | None]:
    if isinstance(unknown, Argument):
        return unknown.position, None
    return unknown.argument, unknown.axis if unknown.kind == "extent" else None


def retrace_if_made(destinations: Iterable[Any], values: Iterable[Value] | None = None) -> None:
    """Starts again with a stand-in for a plain array that is being written, if the function made it.

    If the `values` that the write takes are only sizes and numbers, NumPy can be given those instead.
    """
    for array in destinations:
        if type(array) is np.ndarray and array.flags.writeable and (site := current().made.origin(array)):
            values = None if values is None else list(values)
            if values is None or (values and not follows_from_numbers(values)):
                current().made.wanted = site
                raise Retrace
            current().note_promise(site, "took a run-time number")


def written_by(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """The arguments that a NumPy function writes into."""
    if function is np.ufunc:
        _, method, inputs, options = args
        return [inputs[0]] if method == "at" else list(options.get("out", ()))
    if function in _WRITE_INTO_FIRST:
        return [*args, *kwargs.values()][:1]
    return [kwargs.get("out")]


def user_location() -> Location | None:
    """The innermost line that is not a library's."""
    frame, _ = _user_frame()
    return None if frame is None else Location(frame.f_code.co_filename, frame.f_lineno or 0)


def library_function() -> str | None:
    """The name of the library's Python function that the user's line is calling, if it is calling one."""
    _, callee = _user_frame()
    if callee is None:
        return None
    module = ".".join(name for name in str(callee.f_globals.get("__name__")).split(".") if name[:1] != "_")
    return f"this function of {module}" if _is_nested(callee) else f"{module}.{callee.f_code.co_qualname}"


def _is_nested(frame: FrameType) -> bool:
    """As a decorator's wrapper is, whose own name would mean nothing to the user."""
    return "<locals>" in frame.f_code.co_qualname


def _user_frame() -> tuple[FrameType | None, FrameType | None]:
    """The user's innermost frame, and the outermost of a library's inside it."""
    recording = RECORDING.get()
    home = recording.home if recording else None
    frame: FrameType | None = sys._getframe(2)
    callee = None
    while frame is not None and not is_users(frame.f_code.co_filename, home):
        if not is_tracer(frame.f_code.co_filename) and not (callee and _is_nested(frame)):
            callee = frame
        frame = frame.f_back
    return frame, callee
