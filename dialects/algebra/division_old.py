"""Quotients and remainders of index expressions, simplified with what is known of their ranges."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache

from fuser.dialects.algebra import (
    Atom,
    Expr,
    Interval,
    Monomial,
    Size,
    bounds,
    coefficient,
    from_terms,
    greatest,
    least,
    terms_of,
)


class Quotient(Atom):
    """`Quotient(a, b)`: a // b."""

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        return divide(*map(visit, self.fields))[0]

    def _bounds(self) -> tuple[Size, Size]:
        low, high = bounds(self.fields[0])
        return low // self.fields[1], high // self.fields[1]

    def _interval(self) -> Interval:
        a, b = self.fields
        divisors = max(least(b), 1), max(greatest(b), 1)
        return min(_floor(least(a), d) for d in divisors), max(_floor(greatest(a), d) for d in divisors)

    def _spelled(self) -> str:
        return "(({}) // ({}))".format(*self.fields)


class Remainder(Atom):
    """`Remainder(a, b)`: a % b."""

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        return divide(*map(visit, self.fields))[1]

    def _bounds(self) -> tuple[Size, Size]:
        return 0, self.fields[1] - 1

    def _interval(self) -> Interval:
        return 0, greatest(self.fields[1]) - 1

    def _spelled(self) -> str:
        return "(({}) % ({}))".format(*self.fields)


def _floor(a: float, b: float) -> float:
    if math.isinf(a):
        return a
    return -(a < 0) if math.isinf(b) else a // b


@lru_cache(maxsize=1 << 12)
def divide(a: Size, b: Size) -> tuple[Size, Size]:
    """a // b and a % b, for b > 0. As on the host, dividing by zero gives a quotient of zero."""
    if b == 0:
        return 0, a
    if isinstance(a, int) and isinstance(b, int):
        return divmod(a, b)
    whole, rest = split_multiples(a, b)
    if isinstance(b, int) and least(rest) > -math.inf:
        turns = int(least(rest)) // b
        whole, rest = whole + turns, rest - turns * b
    quotient, remainder = _divide_rest(rest, b)
    return whole + quotient, remainder


def _divide_rest(a: Size, b: Size) -> tuple[Size, Size]:
    if a == 0 or _below(a, b):
        return 0, a
    if a == -1 or _below(a + b, b):
        return -1, a + b
    for factor in _shared_factors(a, b):
        # (g*x + y) // (g*c) = x // c when 0 <= y < g.
        smaller, leftover = split_multiples(b, factor)
        x, y = split_multiples(a, factor)
        if isinstance(factor, int) and least(y) > -math.inf:
            turns = int(least(y)) // factor
            x, y = x + turns, y - turns * factor
        if leftover == 0 and (y == 0 or _below(y, factor)):
            quotient, remainder = divide(x, smaller)
            return quotient, remainder * factor + y
    return _quotient(a, b), _remainder(a, b)


def _quotient(a: Size, b: Size) -> Size:
    if isinstance(a, Quotient):
        return divide(a.fields[0], a.fields[1] * b)[0]
    if isinstance(a, Remainder):
        # (x % (b*c)) // b = (x // b) % c
        turns, leftover = split_multiples(a.fields[1], b)
        if leftover == 0:
            return divide(a.fields[0], b)[0] % turns
    return Quotient(a, b)


def _remainder(a: Size, b: Size) -> Size:
    for atom in a.atoms if isinstance(a, Expr) else ():
        # (x % (b*c) + y) % b = (x + y) % b
        if isinstance(atom, Remainder) and coefficient(a, atom) == 1 and divides(b, atom.fields[1]):
            return divide(a - atom + atom.fields[0], b)[1]
    return Remainder(a, b)


def _below(a: Size, b: Size) -> bool:
    return least(a) >= 0 and least(b - a) > 0


def _shared_factors(a: Size, b: Size) -> Iterator[Size]:
    """Positive factors that `b` may share with a term of `a`, largest first."""
    found: dict[Size, int] = {}
    for atoms, c in terms_of(a):
        shared = Counter(atoms)
        for divisor_atoms, d in terms_of(b):
            shared &= Counter(divisor_atoms)
            c = math.gcd(c, d)
        factor = from_terms([(tuple(shared.elements()), c)])
        if factor != 1 and least(factor) >= 0:
            found[factor] = c << 16 * shared.total()
    yield from sorted(found, key=lambda factor: -found[factor])


def _without(atoms: Monomial, removed: Monomial) -> Monomial | None:
    left = list(atoms)
    for atom in removed:
        if atom not in left:
            return None
        left.remove(atom)
    return tuple(left)


def split_multiples(a: Size, b: Size) -> tuple[Size, Size]:
    """q and r with a = q*b + r, where q takes the terms that `b` visibly divides."""
    leading, c = terms_of(b)[0]
    whole: Size = 0
    rest = a
    for _ in range(len(terms_of(a))):
        multiples = from_terms(
            (others, d // c)
            for atoms, d in terms_of(rest)
            if d % c == 0 and (others := _without(atoms, leading)) is not None
        )
        if multiples == 0:
            break
        whole, rest = whole + multiples, rest - multiples * b
    # Dividing by a sum can leave more behind than it took: n // (n + 2) is no simpler as 1 + -2 // (n + 2).
    if len(terms_of(b)) > 1 and len(terms_of(rest)) >= len(terms_of(a)):
        return 0, a
    return whole, rest


def divides(b: Size, a: Size) -> bool:
    return b != 0 and split_multiples(a, b)[1] == 0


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
        x, b = low.fields
        scale, quotient = coefficient(size, low), divide(x, b)[0]
        for high in size.atoms:
            if high is low or coefficient(size, high) != scale * b:
                continue
            rest = size - scale * (low + b * high)
            if high == quotient:
                yield rest + scale * x
            elif isinstance(high, Remainder) and high == quotient % high.fields[1]:
                yield rest + scale * divide(x, b * high.fields[1])[1]
