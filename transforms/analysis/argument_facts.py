"""What concretization is told about a call's arguments, and how that is spelled in a pass option."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from fuser.errors import FuserValueError


@dataclass(frozen=True)
class ArrayFacts:
    """`strides` are in bytes, or None for row-major. `misalignment` is the address modulo 16."""

    shape: tuple[int, ...]
    strides: tuple[int, ...] | None = None
    misalignment: int = 0


Facts: TypeAlias = "ArrayFacts | int | None"
"""An int is the value of an `index` argument. None says no more than the argument's type does."""

_NUMBERS = r"-?\d{1,30}(?:x-?\d{1,30})*"
_ENTRY = re.compile(rf"(?P<shape>{_NUMBERS}|_)(?:/(?P<strides>{_NUMBERS}))?(?:\+(?P<misalignment>\d\d?))?")


def format_facts(facts: Sequence[Facts]) -> str:
    """As in `4x8,4x8/4x16+8,-3,_`: a shape, one with strides and a misalignment, an integer, and nothing."""

    def entry(fact: Facts) -> str:
        if not isinstance(fact, ArrayFacts):
            return "_" if fact is None else str(fact)
        strides = "/" + "x".join(map(str, fact.strides)) if fact.strides else ""
        misalignment = f"+{fact.misalignment}" if fact.misalignment else ""
        return ("x".join(map(str, fact.shape)) or "_") + strides + misalignment

    return ",".join(map(entry, facts))


def parse_facts(text: str) -> list[ArrayFacts | None]:
    """The inverse of `format_facts`, except that an integer comes back as a shape of one extent."""

    def numbers(part: str | None) -> tuple[int, ...]:
        return tuple(map(int, part.split("x"))) if part and part != "_" else ()

    facts: list[ArrayFacts | None] = []
    for entry in text.split(",") if text else ():
        match = _ENTRY.fullmatch(entry)
        if match is None:
            raise FuserValueError(f"concretize: '{entry}' is not like 4x8, 4x8/32x4+8, -3 or _")
        shape, strides = numbers(match["shape"]), numbers(match["strides"]) or None
        facts.append(
            None if entry == "_" else ArrayFacts(shape, strides, int(match["misalignment"] or 0) % 16)
        )
    return facts
