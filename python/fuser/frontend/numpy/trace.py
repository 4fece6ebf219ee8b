"""Runs a function on stand-ins for one call's arguments, and gives what it did as a `Function`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Iterator, Set
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fuser.dialects.function import Function
from fuser.dialects.source_ops import Constant
from fuser.errors import FuserError
from fuser.frontend import RECORDING
from fuser.frontend.dynamism import Dynamism, Slot, is_integer
from fuser.frontend.examples import draft_for
from fuser.frontend.numpy import randomness
from fuser.frontend.numpy.interception import intercepted
from fuser.frontend.numpy.made import MadeArrays
from fuser.frontend.numpy.recording import Recording
from fuser.frontend.numpy.results import collect_results
from fuser.frontend.numpy.stand_ins import StandIns
from fuser.frontend.numpy.trials import best_run
from fuser.frontend.numpy.watching import Retrace
from fuser.frontend.origins import installed_package
from fuser.frontend.source import Draft, ReadsMore
from fuser.signature import Call, Parameters, Pinned, Signature
from fuser.signature.calls import can_pin


class _Run(NamedTuple):
    """A run that reached the end. `dynamic` has the slots that it left as run-time values."""

    function: Function
    signature: Signature
    dynamic: Set[Slot]
    draws: dict[Hashable, FuserError]
    stirred_generator: str | None
    made: MadeArrays

    def constants(self) -> list[Any]:
        arrays = [
            tensor.array.tobytes() for tensor in self.function.tensors() if isinstance(tensor, Constant)
        ]
        return [*arrays, *(leaf for leaf in self.signature.result_leaves if isinstance(leaf, Pinned))]


class _Failure(NamedTuple):
    """A run that raised, perhaps only because some of the `dynamic` slots had stand-ins."""

    error: Exception
    dynamic: Set[Slot]


@dataclass
class _Lessons:
    """What earlier runs have found: the loops that cannot be rolled, and the arguments that are one array."""

    unrolled: dict[Hashable, str] = field(default_factory=dict)
    twins: dict[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Tracer:
    function: Callable[..., Any]
    name: str
    parameters: Parameters
    check_indices: bool

    def draft(self, call: Call, dynamism: Dynamism) -> Draft:
        return draft_for(call, *self.trace(call, dynamism.slots(call)))

    def inline(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Runs the function as part of the trace in progress."""
        return intercepted(self.function)(*args, **kwargs)

    def trace(self, call: Call, dynamic: Set[Slot]) -> tuple[Function, Signature]:
        """The `dynamic` slots are run-time values, unless the function works only on plain ones."""
        run = self._attempt(call, dynamic)
        if isinstance(run, _Failure):
            run = self._with_values(call, run)
            dynamic = run.dynamic
        if run.draws or run.stirred_generator:
            self._refuse_noise(call, run)
        run = best_run(run, functools.partial(self._trial, call, dynamic))
        return run.function, run.signature

    def _trial(self, call: Call, dynamic: Set[Slot], made: MadeArrays) -> _Run | None:
        try:
            run = self._attempt(call, dynamic, made)
        except FuserError:
            return None
        return run if isinstance(run, _Run) else None

    def _with_values(self, call: Call, failure: _Failure) -> _Run:
        """Gives the function every value that it can have, then takes back each kind that it can spare."""
        kinds = list(_optional_kinds(call, failure.dynamic))
        run = self._attempt(call, failure.dynamic - set().union(*kinds)) if kinds else failure
        if isinstance(run, _Failure):
            raise run.error
        for slots in kinds:
            wider = run.dynamic | slots
            if wider != failure.dynamic and isinstance(better := self._attempt(call, wider), _Run):
                run = better
        return run

    def _refuse_noise(self, call: Call, first: _Run) -> None:
        second = self._attempt(call, first.dynamic)
        if isinstance(second, _Failure):
            raise second.error
        for state, error in second.draws.items():
            if state not in first.draws:
                raise error
        if second.stirred_generator and second.constants() != first.constants():
            raise randomness.noise_error(f"{self.name} draws from {second.stirred_generator}, which")

    def _attempt(self, call: Call, dynamic: Set[Slot], made: MadeArrays | None = None) -> _Run | _Failure:
        """Runs the function until it has been given each value, and each stand-in, that it asked for."""
        made, lessons = made or MadeArrays(), _Lessons()
        while True:
            # In a context of its own, the recording ends however the run does.
            outcome = copy_context().run(self._run, call, dynamic, made, lessons)
            if isinstance(outcome, _Run | _Failure):
                return outcome
            dynamic, made = dynamic - outcome, made.for_next_run(has_more_values=bool(outcome))

    def _run(
        self, call: Call, dynamic: Set[Slot], made: MadeArrays, lessons: _Lessons
    ) -> _Run | _Failure | set[Slot]:
        """One run. It may end with the slots whose values the next must have."""
        namespace = self._namespace
        recording = Recording(
            self.name, self.check_indices, installed_package(namespace.get("__file__") or ""), made
        )
        RECORDING.set(recording)
        recording.loops.unrolled = lessons.unrolled
        known = len(lessons.unrolled)
        stand_ins = StandIns(recording, call, dynamic, lessons.twins)
        stirred_generator = randomness.watch_generators(list(namespace.values()))
        failure = None
        try:
            results = collect_results(self.name, self.inline(*stand_ins.arguments), stand_ins)
            function = recording.builder.finish(results.values, stand_ins.written())
        except Retrace:
            pass
        except Exception as error:
            failure = _Failure(randomness.explain(error), dynamic)
        is_cut_short = recording.needed or stand_ins.unread or made.wanted or len(lessons.unrolled) > known
        if not is_cut_short:
            recording.loops.unroll_unfinished(str(failure.error) if failure else "it is left early")
        if len(lessons.unrolled) > known:
            return set()
        if recording.refusal:
            raise recording.refusal
        if stand_ins.unread:
            raise ReadsMore(stand_ins.unread)
        if recording.needed or made.wanted:
            return {(stand_ins.passed[position], axis) for position, axis in recording.needed}
        if (twins := stand_ins.twins()).keys() - lessons.twins.keys():
            lessons.twins |= twins
            return set()
        if failure:
            return failure
        entries = tuple(stand_ins.entries)
        signature = Signature(
            self.name,
            self.parameters,
            call.structure,
            entries,
            results.structure,
            results.leaves,
            tuple(lessons.twins.items()),
        )
        return _Run(function, signature, dynamic, recording.draws, stirred_generator(), made)

    @functools.cached_property
    def _namespace(self) -> dict[str, Any]:
        function = self.function
        while isinstance(function := inspect.unwrap(function), functools.partial):
            function = function.func
        return getattr(function, "__globals__", {})


def _optional_kinds(call: Call, dynamic: Set[Slot]) -> Iterator[set[Slot]]:
    """The slots that need not be run-time values, by kind, from the most costly to do without."""
    kinds: dict[str, set[Slot]] = {"arrays": set(), "floats": set(), "extents": set(), "integers": set()}
    for number, axis in dynamic:
        array = call.arrays[number]
        if array is None:
            kinds["integers" if is_integer(call.leaves[number]) else "floats"].add((number, axis))
        elif axis is not None:
            kinds["extents"].add((number, axis))
        elif can_pin(call.parts, number, array):
            kinds["arrays"].add((number, axis))
    return filter(None, kinds.values())
