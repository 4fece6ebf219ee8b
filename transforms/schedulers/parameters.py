"""A scheduler's choices, as an object that prints, and that `--schedule` can change."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self

from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function
from fuser.dialects.requirement import Location, Requirement
from fuser.dialects.schedule_ops import Loops
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.schedulers.tile_space import TileSpace

Guards = list[Requirement]
"""Collects the assumptions about run-time sizes that loops rely on."""


class TileScheduler(Protocol):
    def loops(self, tile: TileSpace, guards: Guards) -> Loops | None:
        """The loops that fill a tile, or None to leave them to propagation."""


@dataclass(frozen=True)
class Parameters:
    """Each field that has a `repr` is a parameter: a bool, a positive int, or an int for each dim."""

    def reference_loops(self, space: KernelSpace, guards: Guards) -> Loops:
        raise NotImplementedError

    def tiles(self) -> TileScheduler:
        raise NotImplementedError

    @property
    def block_size(self) -> int:
        return 1

    def reconsidered(self, schedule: Collection[Loops]) -> Self:
        """Other parameters to try, if the loops that these gave show them to be wrong."""
        return self

    def finished(self, nests: Callable[[], KernelNests], reference: Loops) -> Loops:
        """The reference's loops, changed in whatever way depends on the tiles'."""
        return reference

    def values(self) -> dict[str, Any]:
        return {member.name: getattr(self, member.name) for member in fields(self) if member.repr}

    def __str__(self) -> str:
        return " ".join(f"{name}={_spelled(value)}" for name, value in self.values().items())


def _spelled(value: int | tuple[int, ...]) -> str:
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(int(value))


def is_parameter(option: str) -> bool:
    """Whether an option such as `lanes` or `f_0.lanes` ends in the name of some scheduler's parameter."""
    kinds: list[type[Parameters]] = [Parameters]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return any(
        option.rpartition(".")[2] == member.name for kind in kinds for member in fields(kind) if member.repr
    )


class Settings:
    """The parameters that a user has set: `f_0.lanes` for one kernel, or `lanes` for each that has it."""

    def __init__(self, options: Mapping[str, str]) -> None:
        self._options = options
        self._used: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._options)

    def applied(self, chosen: Parameters, kernel: Function) -> Parameters:
        changes = {}
        for name, old in chosen.values().items():
            for option in (option for option in (name, f"{kernel.name}.{name}") if option in self._options):
                self._used.add(option)
                changes[name] = _parsed(self._options[option], name, old)
                if changes[name] is None:
                    message = (
                        f"{option}={self._options[option]} does not fit {kernel.name}, which has {chosen}"
                    )
                    raise diagnostic(f"--schedule: {message}", kernel.location)
        return replace(chosen, **changes)

    def refuse_unused(self, location: Location | None) -> None:
        for option in (option for option in self._options if option not in self._used):
            raise diagnostic(f"--schedule: {option} is a parameter of no kernel that it scheduled", location)


def _parsed(text: str, name: str, like: int | tuple[int, ...]) -> Any:
    """A value of the same kind as `like`, or None."""
    if not re.fullmatch(r"([0-9]{1,9}(x[0-9]{1,9})*)?", text):
        return None
    numbers = tuple(map(int, re.findall(r"\d+", text)))
    if isinstance(like, tuple):
        fits = sorted(numbers) == sorted(like) if name.endswith("order") else len(numbers) == len(like)
        return numbers if fits else None
    if isinstance(like, bool):
        return {"0": False, "1": True}.get(text)
    return numbers[0] if len(numbers) == 1 and numbers[0] > 0 else None
