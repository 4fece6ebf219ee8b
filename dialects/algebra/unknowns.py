"""The atoms that have no operands: facts about arguments, run-time symbols, and loop variables."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import IntEnum, auto
from typing import Any, Literal

from fuser.dialects.algebra.expressions import Atom, Expr, Interval, Size

_NONE: frozenset[Atom] = frozenset()


class Leaf(Atom):
    def _find_leaves(self) -> None:
        self.leaves = frozenset([self])
        self.varying = isinstance(self, Variable)

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        return self


class Fact(Leaf):
    """Something read from an argument, about which nothing is assumed yet.

    A stride is in bytes. A misalignment and an integer have axis 0. A counter is no argument's: it has the
    number of its loop in that place.
    """

    kind: Literal["extent", "stride", "misalignment", "integer", "counter"]
    argument: int
    axis: int

    def _interval(self) -> Interval:
        return (0 if self.kind in ("extent", "misalignment", "counter") else -math.inf), math.inf

    def _spelled(self) -> str:
        if self.kind == "counter":
            return f"iteration{self.argument}"
        suffix = {"extent": f".shape[{self.axis}]", "stride": f".strides[{self.axis}]", "integer": ""}
        return f"arg{self.argument}{suffix.get(self.kind, '.' + self.kind)}"


class Symbol(Leaf):
    """A run-time integer of a concrete function. `number` counts definitions; `name` is for people."""

    number: int
    name: str
    least: int | None
    example: int

    def _ordered_by(self) -> tuple[Any, ...]:
        return self.number, self.least, self.example

    def _interval(self) -> Interval:
        return (-math.inf if self.least is None else self.least), math.inf

    def _spelled(self) -> str:
        return self.name


class Role(IntEnum):
    """What a variable runs over."""

    AXIS = auto()
    """An axis of the iteration space: of a kernel's, or of one tile's while that is being scheduled."""
    HALO = auto()
    """The neighbours that one point of the iteration space needs."""
    ROW = auto()
    """A whole axis that one point needs, such as a reduced one."""
    BLOCK = auto()
    THREAD = auto()
    THREAD_Y = auto()
    SERIAL = auto()
    LANE = auto()


class Variable(Leaf):
    """A position that runs from 0 up to `extent`. The `tag` tells apart the variables of one role."""

    role: Role
    tag: tuple[int, ...]
    extent: Size

    def _ordered_by(self) -> tuple[Any, ...]:
        return self.role, *self.tag, self.extent

    def _bounds(self) -> tuple[Size, Size]:
        return 0, self.extent - 1

    def _spelled(self) -> str:
        stem = "i" if self.role is Role.AXIS else self.role.name.lower()
        return stem + ".".join(map(str, self.tag))


def variable(role: Role, extent: Size, *tag: int) -> Size:
    """A loop of one iteration needs no variable."""
    return 0 if extent == 1 else Variable(role, tag, extent)


def leaves(*sizes: Size) -> frozenset[Atom]:
    return _NONE.union(*[size.leaves for size in sizes if isinstance(size, Expr)])


def variables(*sizes: Size) -> frozenset[Atom]:
    """The leaves that change within a launch."""
    return _NONE.union(*[size.variables for size in sizes if isinstance(size, Expr)])
