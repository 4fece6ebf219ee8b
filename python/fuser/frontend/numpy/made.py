"""The plain arrays that one run of the function made, and which of them a run is to trace instead.

`np.zeros(n)` may become a table that Python fills and reads, which only a real array can be, or a result that
traced values are written into, which only a stand-in can be. Nothing tells them apart when they are made. So
an array is real until a traced value is written into it, and then the function is run again with a stand-in
at the site where that array came from.
"""

from __future__ import annotations

import sys
import weakref
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fuser.frontend.origins import is_tracer, is_users

Site: TypeAlias = tuple[tuple[str, tuple[int | None, ...]], ...]
"""The file and the span of an expression, and of the calls that led to it. It is the same in every run."""

Promise = Literal["took a run-time number", "is large"]

# Callers tell apart the uses of one helper. With no limit, each path of a recursion would cost a run.
_SITE_DEPTH = 4


class Trial(NamedTuple):
    """Sites to trace although the function works without. The run is given up after `most_ops`."""

    sites: frozenset[Site]
    most_ops: int


@dataclass
class MadeArrays:
    trial: Trial | None = None
    written: frozenset[Site] = frozenset()
    """The sites at whose arrays earlier runs stopped."""
    wanted: Site | None = None
    """The site at whose array this run stopped."""
    promising: dict[Site, Promise] = field(default_factory=dict)
    """The sites that a trial may gain by, in the order in which they were met."""
    given_elements: set[Site] = field(default_factory=set)
    """The sites that were seen to take a traced array's elements, which is costly to find out."""
    op_count: int = 0
    _origins: dict[int, tuple[weakref.ref[Any], Site]] = field(default_factory=dict)

    def for_next_run(self, has_more_values: bool) -> MadeArrays:
        """With more values known, what was written into an array may no longer be traced."""
        written = () if has_more_values else filter(None, [*self.written, self.wanted])
        return MadeArrays(self.trial, frozenset(written), promising=self.promising)

    def traces(self, site: Site) -> bool:
        return site in self.written or (self.trial is not None and site in self.trial.sites)

    def note(self, array: NDArray[Any], site: Site) -> None:
        owner = owner_of(array)
        self._origins[id(owner)] = weakref.ref(owner), site

    def origin(self, array: NDArray[Any]) -> Site | None:
        """Where its memory first appeared in this run."""
        owner = owner_of(array)
        reference, site = self._origins.get(id(owner), (None, None))
        return site if reference is not None and reference() is owner else None


def owner_of(array: NDArray[Any]) -> NDArray[Any]:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def current_site(home: str | None) -> Site | None:
    """None in a library, whose arrays stay real. `home` is the installed package that is the user's."""
    steps: list[tuple[str, tuple[int | None, ...]]] = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and len(steps) < _SITE_DEPTH:
        file = frame.f_code.co_filename
        if not is_tracer(file):
            if not steps and not is_users(file, home):
                return None
            # The offset itself moves as the interpreter specializes an instruction, but its span does not.
            steps.append((file, _spans(id(frame.f_code), frame.f_code)[frame.f_lasti // 2]))
        frame = frame.f_back
    return tuple(steps)


@lru_cache(maxsize=1024)
def _spans(identity: int, code: CodeType) -> list[tuple[int | None, ...]]:
    """The identity is part of the key, since code that is laid out differently can be equal."""
    return list(code.co_positions())
