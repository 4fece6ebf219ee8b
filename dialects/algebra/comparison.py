"""Comparisons of sizes, and the choices that hang on them."""

from __future__ import annotations

from collections.abc import Callable

from fuser.dialects.algebra.expressions import Atom, Interval, Size, greatest, least

COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
NEGATIONS = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}


class Choice(Atom):
    """One of two sizes, by a predicate of `COMPARISONS`."""

    predicate: str
    lhs: Size
    rhs: Size
    if_true: Size
    if_false: Size

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        return choose(self.predicate, *map(visit, (self.lhs, self.rhs, self.if_true, self.if_false)))

    def _interval(self) -> Interval:
        arms = self.if_true, self.if_false
        return min(map(least, arms)), max(map(greatest, arms))

    def _spelled(self) -> str:
        return f"({self.if_true} if {self.lhs} {COMPARISONS[self.predicate]} {self.rhs} else {self.if_false})"


def choose(predicate: str, lhs: Size, rhs: Size, if_true: Size, if_false: Size) -> Size:
    known = True if if_true == if_false else compare(predicate, lhs, rhs)
    if known is None:
        return Choice(predicate, lhs, rhs, if_true, if_false)
    return if_true if known else if_false


def compare(predicate: str, lhs: Size, rhs: Size) -> bool | None:
    """Whether the comparison always holds, never holds, or (None) may go either way."""
    gap = lhs - rhs
    low, high = least(gap), greatest(gap)
    always = {
        "eq": low == high == 0,
        "ne": low > 0 or high < 0,
        "lt": high < 0,
        "le": high <= 0,
        "gt": low > 0,
        "ge": low >= 0,
    }
    return True if always[predicate] else False if always[NEGATIONS[predicate]] else None
