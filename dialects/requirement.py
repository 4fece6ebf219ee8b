"""Conditions on sizes: the rules that ops impose, and what passes have assumed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from fuser.dialects.algebra import COMPARISONS, Size, compare
from fuser.dialects.declaration import Spelling, declare
from fuser.errors import GUARD_ERRORS, FuserError, FuserValueError


@dataclass(frozen=True)
class Location:
    file: str
    line: int
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def located(message: str, location: Location | None) -> str:
    return f"{message} (at {location})" if location else message


def error_at(kind: type[FuserError], message: str, location: Location | None) -> FuserError:
    """An error that names the user's line, and keeps its parts for `fuser-opt` to print as a diagnostic."""
    error = kind(located(message, location))
    vars(error).update(reason=message, location=location)
    return error


@declare(
    "require",
    {"lhs": "index", "rhs": "index"},
    {},
    {"predicate": "string", "message": "string", "error": "string"},
)
@dataclass(frozen=True)
class Requirement:
    """Refuses a call unless `lhs predicate rhs`; it is checked on the host before any kernel runs.

    The predicate is `eq`, `ne`, `lt`, `le`, `gt` or `ge`. In the message, `{lhs}` and `{rhs}` stand for the
    values. The error is `value`, `index` or `overflow`.

        "iterdomain.require"(%n, %m) {predicate = "eq", message = "{lhs} is not {rhs}", error = "value"}
            : (index, index) -> ()
    """

    lhs: Size
    predicate: str
    rhs: Size
    message: str
    error: str = "value"
    location: Location | None = None

    def __post_init__(self) -> None:
        if self.predicate not in COMPARISONS:
            raise FuserValueError(f"require: '{self.predicate}' is not one of {', '.join(COMPARISONS)}")
        if self.error not in GUARD_ERRORS:
            raise FuserValueError(f"require: '{self.error}' is not one of {', '.join(GUARD_ERRORS)}")

    @classmethod
    def read(cls, lhs: Size, rhs: Size, *, predicate: str, message: str, error: str) -> Requirement:
        return cls(lhs, predicate, rhs, message, error)

    def spelling(self) -> Spelling:
        attributes = {"predicate": self.predicate, "message": self.message, "error": self.error}
        return Spelling("iterdomain.require", (self.lhs, self.rhs), attributes, results=())

    def holds(self) -> bool | None:
        return compare(self.predicate, self.lhs, self.rhs)

    def with_sizes(self, visit: Callable[[Size], Size]) -> Requirement:
        return replace(self, lhs=visit(self.lhs), rhs=visit(self.rhs))

    def failure(self) -> FuserError:
        text = self.message.replace("{lhs}", str(self.lhs)).replace("{rhs}", str(self.rhs))
        return error_at(GUARD_ERRORS[self.error], text, self.location)


def assumption(lhs: Size, predicate: str, rhs: Size, subject: str) -> Requirement:
    """A guard that a pass adds. Failing it is no fault of the caller's: it calls for another compile."""
    wanted = f"{COMPARISONS[predicate]} {{rhs}}"
    return Requirement(
        lhs, predicate, rhs, f"{subject} is {{lhs}}, but the program was compiled for {wanted}"
    )
