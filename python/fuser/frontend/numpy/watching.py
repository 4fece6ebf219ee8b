"""Notes what the iterations of loops do, so that they can be undone, and limits the length of a trace."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Protocol

from fuser.dialects.algebra import Size
from fuser.dialects.requirement import Location

MAX_WORK = 20_000
"""Operations in a trace. Each takes about 2 ms to compile."""
WORK_OF_A_WRITE = 20
"""A write to part of an array is usually a kernel."""


class Retrace(BaseException):
    """Abandons a run of the function, to run it again with more known. `except Exception` lets it through."""


class Place(Protocol):
    """Where Python keeps a value: a variable, an attribute or an item. Equal places are the same."""

    def get(self) -> Any: ...

    def set(self, value: Any) -> None: ...


@dataclass(eq=False)
class Trial:
    """Some iterations of a loop. It has what each memory and place held before they first changed it.

    `site` is the `for` statement, or None for one of `fuser`'s loops. There is a `counter` if the iterations
    stand for all. `effect` is anything else that they did, which could neither be undone nor repeated.
    """

    site: Hashable | None
    started_at: int
    counter: Size | None = None
    memories: dict[Any, Any] = field(default_factory=dict)
    places: dict[Place, Any] = field(default_factory=dict)
    made: dict[int, Any] = field(default_factory=dict)
    effect: str | None = None


class LoopWatch:
    """One run's loops. `unrolled` outlasts it, and says why each of its sites must not be rolled."""

    def __init__(self, refusal: Callable[[str], Exception]) -> None:
        self._refusal = refusal
        self.unrolled: dict[Hashable, str] = {}
        self.trials: list[Trial] = []
        self.sites: dict[Size, Hashable] = {}
        """By counter, the `for` statements that were rolled."""
        self.unfinished: list[Hashable] = []
        """Those of them whose bodies have not reached their ends."""
        self.unrolling: list[tuple[Location | None, str]] = []
        """The long loops in progress that are not rolled, and why."""
        self.maybe_shared: dict[Any, Hashable | None] = {}
        """The memories that may be one with another since a loop passed arrays on, and its site."""
        self.work = 0

    def note_work(self, is_write: bool = False) -> None:
        self.work += WORK_OF_A_WRITE if is_write else 1
        if self.work > MAX_WORK:
            raise self._refusal(self._too_long())

    def _too_long(self) -> str:
        limit = f"{MAX_WORK:,} operations, of which a write to part of an array is {WORK_OF_A_WRITE}"
        location, reason = self.unrolling[0] if self.unrolling else (None, "")
        cause = (
            f"The loop at {location} is unrolled, because {reason}"
            if location
            else "Only a `for` statement over a range or an array is rolled"
        )
        advice = "use fuser.loop or fuser.while_loop, or call a jitted step from a loop outside it"
        return f"the trace is over the limit of {limit}. {cause}; {advice}"

    def note_write(self, memory: Any, contents: Any) -> None:
        for trial in self.trials:
            if memory.made_at < trial.started_at:
                trial.memories.setdefault(memory, contents)

    def require_unshared(self, memory: Any) -> None:
        """Before a write, which must reach every array that shares the memory."""
        if memory not in self.maybe_shared:
            return
        reason = "passes arrays from one variable to another, and one of them is written after it"
        if (site := self.maybe_shared[memory]) is None:
            raise self._refusal(f"the body of a fuser.loop {reason}; return copies from the body")
        self.unrolled[site] = f"it {reason}"
        raise Retrace

    def note_store(self, owner: Any, place: Place) -> None:
        for trial in self.trials:
            if id(owner) not in trial.made and place not in trial.places:
                trial.places[place] = place.get()

    def note_made(self, owner: Any) -> None:
        for trial in self.trials:
            trial.made[id(owner)] = owner

    def note_effect(self, effect: str, owner: Any = None, is_certain: bool = True) -> None:
        """Comes before the effect, which must not happen in an iteration that only stands for others.

        `fuser`'s loops cannot be unrolled, so they have the benefit of the doubt.
        """
        for trial in self.trials:
            if (is_certain or trial.site is not None) and (owner is None or id(owner) not in trial.made):
                trial.effect = trial.effect or effect
                if trial.counter is not None and trial.site is not None:
                    self.unrolled[trial.site] = effect
                    raise Retrace

    def unroll(self, counter: Size, subject: str) -> None:
        """Starts again without rolling the counter's loop, if that is a `for` statement."""
        if counter in self.sites:
            self.unrolled[self.sites[counter]] = f"{subject} changes from one iteration to the next"
            raise Retrace

    def unroll_unfinished(self, reason: str) -> None:
        for site in self.unfinished[-1:]:
            self.unrolled[site] = reason
