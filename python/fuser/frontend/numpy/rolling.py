"""Turns a loop of the traced function into a loop of the IR, by tracing one iteration that stands for all.

The first iteration runs as Python would run it, and is watched. If it did nothing but compute, write
and bind names, it is undone and run again, with a counter and with what it changed carried. Iterations that
differ from the later ones are kept as they ran, and those that take turns, as in `u, v = v, u`, become one.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType, SimpleNamespace
from typing import Any

from fuser.dialects.algebra import Size, maximum
from fuser.errors import FuserError, FuserTypeError
from fuser.frontend import RECORDING, movement
from fuser.frontend.builder import BOOL
from fuser.frontend.loop_sites import Site
from fuser.frontend.numpy.loop_state import Body, Pattern, Unsteady
from fuser.frontend.numpy.memory import clock
from fuser.frontend.numpy.numbers import python_int
from fuser.frontend.numpy.operands import as_size, as_value
from fuser.frontend.numpy.places import Attribute, Variable
from fuser.frontend.numpy.recording import builder, current, fail, user_location
from fuser.frontend.numpy.sequences import as_sequence
from fuser.frontend.numpy.traced import TracedScalar
from fuser.frontend.numpy.watching import Place, Trial
from fuser.frontend.primitives import cast

FEWEST_ROLLED = 4
"""Iterations."""
MOST_UNROLLED_WORK = 200
"""A shorter loop compiles quickly as it is, and all of its iterations can then fuse."""
MOST_PEELED = 4
LONGEST_PERIOD = 4


@dataclass
class _Loop:
    """`places` are those that the body is known to change, and it reads none of the `dead` ones first.

    It has a `count`, or else the place of a `condition`.
    """

    site: Site | None
    count: Size | None
    places: Collection[Place]
    dead: Collection[Place] = ()
    condition: Place | None = None

    def __post_init__(self) -> None:
        self._watch, self._started_at = current().loops, next(clock)
        self.done: Size = 0

    @contextmanager
    def _trial(self, counter: Size | None = None) -> Iterator[Trial]:
        trial = Trial(self.site, next(clock), counter, places={place: place.get() for place in self.places})
        self._watch.trials.append(trial)
        try:
            yield trial
        finally:
            self._watch.trials.remove(trial)

    def _undo(self, trial: Trial, work: int) -> None:
        for memory, contents in trial.memories.items():
            memory.contents = contents
        for place, value in trial.places.items():
            place.set(value)
        self._watch.work = work

    def has_left(self, iterations: int) -> bool:
        return self.count is None or builder().decide(self.count - self.done, "ge", iterations)

    def positions(self) -> Generator[Size, None, str | None]:
        """Gives the position for each run of the body. It ends with the reason, if it could not roll."""
        reason, as_data = None, self.count is None
        while isinstance(self.done, int) and self.done <= MOST_PEELED and self.has_left(1):
            work, period = self._watch.work, 0
            try:
                with self._trial() as trial:
                    while True:
                        yield self.done + period
                        period += 1
                        if trial.effect or not self._is_worth_rolling(self._watch.work - work, period):
                            self.done += period
                            return trial.effect
                        with _errors_as_unsteady(self.site):
                            pattern = Pattern(trial, self.dead, as_data)
                        takes_turns = (
                            pattern.exchanges_memory or pattern.goes_round
                        ) and period < LONGEST_PERIOD
                        if self.count is None or not takes_turns or not self.has_left(period + 1):
                            break
                self._require_unshared(pattern)
            except Unsteady as difference:
                if self.count is None:
                    return str(difference)
                reason, self.done = str(difference), self.done + period
                continue
            self._undo(trial, work)
            try:
                yield from self._roll(pattern, period)
                return None
            except Unsteady as difference:
                if as_data or not self.has_left(1):
                    return str(difference)
                reason, as_data = str(difference), self.site is None and self.done != 0
                yield self.done
                self.done += 1
        return reason

    def _is_worth_rolling(self, work: int, period: int) -> bool:
        if self.site is None or self.count is None:
            return True
        return work * builder().example(self.count) > MOST_UNROLLED_WORK * period

    def _require_unshared(self, pattern: Pattern) -> None:
        """What is written through a place and then given up must be the loop's own, as no one will see it."""
        pattern.require_own_memories()
        is_others = any(memory.made_at < self._started_at for memory in pattern.given_up())
        if self.count is not None and (is_others or pattern.exchanges_memory):
            raise Unsteady("it writes to an array, and then puts another in its place")

    def _roll(self, pattern: Pattern, period: int) -> Iterator[Size]:
        count = None if self.count is None else (self.count - self.done) // period
        counter, work = builder().open_loop(count), self._watch.work
        depth = len(self._watch.unfinished)
        if self.site is not None:
            self._watch.sites[counter] = self.site
            self._watch.unfinished.append(self.site)
        with self._trial() as whole:
            for place in pattern.places:
                whole.places.setdefault(place, place.get())
            body = Body(pattern, counter)
            with self._trial(counter) as trial:
                trial.places |= {place: place.get() for place in pattern.places}
                for turn in range(period):
                    yield self.done + period * counter + turn
            try:
                with _errors_as_unsteady(self.site):
                    shared = set() if count is None else body.maybe_shared(trial, count)
                    body.close(trial, count, self.condition)
            except Unsteady:
                self._undo(whole, work)
                raise
            finally:
                builder().close_loop(counter)
                del self._watch.unfinished[depth:]
        for memory in pattern.given_up():
            memory.spoil(f"an array was written and exchanged for another in the loop at {user_location()}")
        self._watch.maybe_shared |= dict.fromkeys(shared, self.site)
        self._watch.work += MOST_UNROLLED_WORK  # A loop around this one is worth rolling too.
        if count is not None:
            self.done += period * count

    def rest(self) -> Iterator[Size]:
        assert self.count is not None
        left = builder().specialize(maximum(builder().settled(self.count - self.done), 0))
        return (self.done + turn for turn in range(left))


@contextmanager
def _errors_as_unsteady(site: Site | None) -> Iterator[None]:
    """A `for` statement is not to fail over a variable that only this module looks at."""
    try:
        yield
    except FuserError as error:
        if site is None:
            raise
        raise Unsteady(str(error)) from None


def for_statement(iterable: Any, site: Site, frame: FrameType) -> Any:
    """What the statement is to go over."""
    sequence = None if RECORDING.get() is None else as_sequence(iterable)
    if sequence is None:
        return iterable
    count = sequence.count
    if not builder().counter_in(count) and builder().example(count) < FEWEST_ROLLED:
        return iter(sequence)
    return map(sequence.item, _positions(site, count, frame))


def _positions(site: Site, count: Size, frame: FrameType) -> Iterator[Size]:
    watch, location = current().loops, user_location()
    places = [Variable(frame, name) for name in site.stored]
    loop = _Loop(site, count, places, {place for place in places if place.name not in site.live})
    reason = watch.unrolled.get(site)
    if any(hasattr(type(frame.f_locals.get(name)), "__next__") for name in site.loaded):
        reason = "it uses an iterator"
    reason = reason or (yield from loop.positions())
    notes = [] if reason is None else [(location, reason)]
    watch.unrolling += notes
    try:
        yield from loop.rest()
    finally:
        del watch.unrolling[len(watch.unrolling) - len(notes) :]


def _run(name: str, loop: _Loop, iteration: Callable[[Size], None]) -> None:
    positions = loop.positions()
    while True:
        try:
            position = next(positions)
        except StopIteration as end:
            if end.value is not None and loop.has_left(1):
                raise fail(FuserTypeError, f"{name} cannot be compiled, because {end.value}") from None
            return
        try:
            iteration(position)
        except BaseException:
            positions.close()
            raise


def loop(count: Any, body: Callable[[Any, Any], Any], state: Any) -> Any:
    """`fuser.loop`, in a trace."""
    held = SimpleNamespace(state=state)

    def iteration(position: Size) -> None:
        held.state = body(python_int(position), held.state)

    rolled = _Loop(None, as_size("loop", count), [Attribute(held, "state")])
    _run("fuser.loop", rolled, iteration)
    for position in rolled.rest():
        iteration(position)
    return held.state


def while_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], state: Any) -> Any:
    """`fuser.while_loop`, in a trace."""

    def tested(state: Any) -> TracedScalar:
        value = as_value(condition(state))
        value.builder.require(value.size, "eq", 1, "while_loop: the condition has {lhs} elements, not one")
        return TracedScalar(cast(movement.reshape(value, []), BOOL))

    def iteration(position: Size) -> None:
        held.state = body(held.state)
        held.goes_on = tested(held.state)

    held = SimpleNamespace(state=state, goes_on=tested(state))
    places = Attribute(held, "state"), Attribute(held, "goes_on")
    _run("fuser.while_loop", _Loop(None, None, places, condition=places[1]), iteration)
    return held.state
