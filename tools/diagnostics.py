"""Prints diagnostics as MLIR's tools do, and checks them against `expected-error` comments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fuser.dialects.context import TEXT
from fuser.dialects.requirement import Location
from fuser.errors import FuserError

INTERNAL = "internal error"
_EXPECTATION = re.compile(
    r"expected-(error|warning|remark|note)(-re)? *(?:@([+-]\d{1,9}|above|below))? *\{\{(.*)\}\}"
)


@dataclass(frozen=True)
class Diagnostic:
    severity: str
    message: str
    location: Location

    @classmethod
    def of(cls, error: Exception, default: Location) -> Diagnostic:
        message = getattr(error, "reason", str(error))
        if not isinstance(error, FuserError):
            message = f"{INTERNAL}, please report it with this input: {type(error).__name__}: {error}"
        location = getattr(error, "location", None)
        # MLIR puts a module that the text only implies at line 0.
        return cls("error", message, location if location and location.line else default)

    def render(self, path: str, text: str) -> str:
        """`text` is the contents of `path`. Traced IR has locations in Python files, which are not quoted."""
        file, line, column = self.location.file, self.location.line, self.location.column
        heading = f"{path if file == TEXT else file}:{line}:{column}: {self.severity}: {self.message}"
        quoted = text.split("\n", line)[line - 1 : line] if file == TEXT else []
        if not quoted or not 0 < len(quoted[0].strip()) <= 200:
            return heading
        return f"{heading}\n{quoted[0].rstrip()}\n{'^':>{min(column, 200)}}"


def unmet_expectations(text: str, first_line: int, diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """An error for each expectation that nothing meets, and for each diagnostic that nothing expects."""
    unexpected, errors = list(diagnostics), []
    for number, target, match in _expectations(text):
        severity, is_pattern, _, wanted = match.groups()
        here = Location(TEXT, first_line + number, match.start() + 1)
        parts = re.split(r"\{\{(.*?)\}\}", wanted) if is_pattern else [wanted]
        try:
            pattern = re.compile("".join(f"(?:{p})" if i % 2 else re.escape(p) for i, p in enumerate(parts)))
        except re.error as error:
            errors.append(Diagnostic("error", f"invalid regular expression: {error}", here))
            continue
        for found in unexpected:
            place = found.severity, found.location.file, found.location.line
            if place == (severity, TEXT, first_line + target) and pattern.search(found.message):
                unexpected.remove(found)
                break
        else:
            errors.append(Diagnostic("error", f'expected {severity} "{wanted}" was not produced', here))
    return [
        Diagnostic("error", f"unexpected {d.severity}: {d.message}", d.location) for d in unexpected
    ] + errors


def _expectations(text: str) -> Iterator[tuple[int, int, re.Match[str]]]:
    """Each expectation with its own line and the line that it speaks of, counted from 0."""
    matches = [_EXPECTATION.search(line) for line in text.split("\n")]
    for number, match in enumerate(matches):
        if match is None:
            continue
        step = {"above": -1, "below": 1}.get(match[3], 0)
        target = number + (step or int(match[3] or 0))
        while step and 0 <= target < len(matches) and matches[target]:
            target += step
        yield number, target, match
