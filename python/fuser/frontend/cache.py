"""The Programs that one function has needed."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from fuser.frontend.dynamism import Dynamism, family_of
from fuser.program import Program
from fuser.signature import Call
from fuser.signature.objects import Readings

MAX_PROGRAMS = 256


class CacheInfo(NamedTuple):
    """`reasons` says why each of the kept `programs` was compiled, oldest first."""

    compiles: int
    programs: int
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class _Family:
    dynamism: Dynamism
    programs: tuple[Program, ...] = ()


class ProgramCache:
    """Holds at most `MAX_PROGRAMS`, and drops the oldest. Any thread may read while one adds."""

    def __init__(self, dynamic: bool | None) -> None:
        self._dynamic = dynamic
        self._families: dict[Hashable, _Family] = {}
        self._history: tuple[tuple[Hashable, Program, str], ...] = ()
        self._compiles = 0
        self.readings: Readings = {}
        """What to flatten a call with. It only grows, and is replaced rather than changed."""

    def learn(self, more: Readings) -> None:
        known = self.readings
        grown = {key: tuple(dict.fromkeys((*known.get(key, ()), *names))) for key, names in more.items()}
        self.readings = {**known, **grown}

    def find(self, call: Call) -> Program | None:
        """The oldest Program that accepts the call, so that a later one never changes its result's bits."""
        for program in self.family(call):
            if program._refusal(call) is None:
                return program
        return None

    def family(self, call: Call) -> tuple[Program, ...]:
        """The Programs that `find` tries, oldest first."""
        return self._family(family_of(call)).programs

    def dynamism(self, call: Call) -> Dynamism:
        return self._family(family_of(call)).dynamism

    def add(self, call: Call, program: Program) -> str:
        """Keeps the Program that was compiled for `call`, and gives the reason that it was needed."""
        key = family_of(call)
        family = self._family(key)
        nearest = family.programs[-1] if family.programs else self._history[-1][1] if self._history else None
        reason = (
            "the first call"
            if nearest is None
            else str(nearest._refusal(call) or "the kinds of the arguments changed")
        )
        family.dynamism.note(call)
        self._families[key] = _Family(family.dynamism, (*family.programs, program))
        self._history += ((key, program, reason),)
        self._compiles += 1
        if len(self._history) > MAX_PROGRAMS:
            self._drop_oldest()
        return reason

    def info(self) -> CacheInfo:
        history = self._history
        return CacheInfo(self._compiles, len(history), tuple(reason for _, _, reason in history))

    def _family(self, key: Hashable) -> _Family:
        return self._families.get(key) or _Family(Dynamism(self._dynamic))

    def _drop_oldest(self) -> None:
        (key, oldest, _), self._history = self._history[0], self._history[1:]
        family = self._family(key)
        if kept := tuple(program for program in family.programs if program is not oldest):
            self._families[key] = _Family(family.dynamism, kept)
        else:
            self._families.pop(key, None)
