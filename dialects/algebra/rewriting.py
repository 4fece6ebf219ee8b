"""Rewrites expressions: substitution, evaluation at the example call, and undoing divisions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from fuser.dialects.algebra.expressions import (
    Atom,
    Expr,
    Remainder,
    Size,
    coefficient,
    divide,
    product,
    total,
)
from fuser.dialects.algebra.unknowns import Symbol, Variable


class Substitution:
    """Replaces atoms throughout expressions. `rule` gives an atom's replacement, or None to look inside."""

    def __init__(self, rule: Callable[[Atom], Size | None]) -> None:
        self._rule = rule
        self._done: dict[Expr, Size] = {}

    def __call__(self, size: Size) -> Size:
        if not isinstance(size, Expr):
            return size
        if size not in self._done:
            if isinstance(size, Atom):
                replacement = self._rule(size)
                self._done[size] = size.rebuild(self) if replacement is None else replacement
            elif all(self(atom) is atom for atom in size.atoms):
                self._done[size] = size
            else:
                self._done[size] = total(c * product(map(self, atoms)) for atoms, c in size.terms)
        return self._done[size]


def substitute(size: Size, values: Mapping[Any, Size]) -> Size:
    if not isinstance(size, Expr) or size.leaves.isdisjoint(values):
        return size
    return Substitution(lambda atom: atom if atom.leaves.isdisjoint(values) else values.get(atom))(size)


def at_examples(size: Size) -> Size:
    """`size` in the call that the function was concretized for. Variables stay, with example extents."""

    def rule(atom: Atom) -> Size | None:
        if isinstance(atom, Variable):
            return Variable(atom.role, atom.tag, example(atom.extent))
        return atom.example if isinstance(atom, Symbol) else None

    return Substitution(rule)(size) if isinstance(size, Expr) else size


def example(size: Size) -> int:
    """The value, in the call that the function was concretized for, of a size that is fixed at launch."""
    value = _example(size) if isinstance(size, Expr) else size
    assert isinstance(value, int), size
    return value


_example = lru_cache(maxsize=1 << 12)(at_examples)


def recombine(size: Size) -> Size:
    """Undoes divisions whose parts meet again, as in a contiguous address: b*(x // b) + x % b is x."""
    while isinstance(size, Expr):
        joined = next(_recombinations(size), None)
        if joined is None:
            break
        size = joined
    return size


def _recombinations(size: Expr) -> Iterator[Size]:
    for low in size.atoms:
        if not isinstance(low, Remainder):
            continue
        x, b = low.dividend, low.divisor
        scale, quotient = coefficient(size, low), divide(x, b)[0]
        for high in size.atoms:
            if high is low or coefficient(size, high) != scale * b:
                continue
            rest = size - scale * (low + b * high)
            if high == quotient:
                yield rest + scale * x
            elif isinstance(high, Remainder) and high == quotient % high.divisor:
                yield rest + scale * divide(x, b * high.divisor)[1]
