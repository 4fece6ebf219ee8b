"""The length of row that a kernel is planned for, and the run-time lengths that may share that kernel."""

from __future__ import annotations

from dataclasses import dataclass

from fuser.dialects.algebra import Size, choose, example
from fuser.dialects.requirement import Requirement, assumption
from fuser.transforms.schedulers.loop_builder import power_of_two

HALF_STEPS_FROM = 1024
"""A row's unused slots still cost their arithmetic, so long rows have two classes to each doubling."""


@dataclass(frozen=True)
class RowLength:
    planned: int
    guards: tuple[Requirement, ...] = ()

    @staticmethod
    def of(length: Size, shortest: int, longest: int) -> RowLength:
        """All lengths up to `shortest` are one class, and so are all above `longest`."""
        if isinstance(length, int):
            return RowLength(length)
        low, planned = _class_of(example(length), shortest)
        short_enough = choose("le", length, planned, 1, 0) if planned <= longest else 1
        inside = choose("gt", length, min(low, longest), short_enough, 0)
        return RowLength(
            planned, (assumption(inside, "eq", 1, f"whether a row's length is in the class of {planned}"),)
        )


def _class_of(length: int, shortest: int) -> tuple[int, int]:
    """The lengths above the first and up to the second."""
    high = max(shortest, power_of_two(length))
    if high < HALF_STEPS_FROM:
        return high // 2 if high > shortest else 0, high
    middle = high * 3 // 4
    return (middle, high) if length > middle else (high // 2, middle)
