"""Integer expressions and their arithmetic, which simplifies them as they are built.

A `Size` is a Python int or an `Expr`: a polynomial over atoms. Expressions are interned, so `==` is cheap and
means "the same expression"; it says nothing about two different expressions that happen to be equal.

Division rounds down, and every divisor must be positive.
"""

from __future__ import annotations

import inspect
import math
import os
import threading
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, reduce
from typing import Any, Literal, Self, TypeAlias, TypeVar, dataclass_transform
from weakref import WeakValueDictionary

from fuser.dialects.lazy import lazy

Size: TypeAlias = "int | Expr"
Monomial: TypeAlias = "tuple[Atom, ...]"
Terms: TypeAlias = "tuple[tuple[Monomial, int], ...]"
Interval: TypeAlias = tuple[float, float]
Interned = TypeVar("Interned", bound="Expr")

MAX_TEXT = 240
MAX_MULTIPLIED_OUT = 6
"""Factors in a term whose bounds are found by multiplying out, which doubles the terms with each."""

_interned: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
_interning = threading.RLock()
os.register_at_fork(
    before=_interning.acquire, after_in_parent=_interning.release, after_in_child=_interning.release
)


class Expr:
    """A sum of terms, each an integer times a product of atoms."""

    terms: Terms
    key: int
    """Orders expressions the same way in every process, so that generated code is reproducible."""
    leaves: frozenset[Atom]
    """The variables and symbols that the value depends on."""
    varying: bool
    """Whether the value changes within a launch."""

    def __add__(self, other: Size) -> Size:
        return self if other == 0 else _sum(self, other, 1)

    def __mul__(self, other: Size) -> Size:
        return self if other == 1 else _times(self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self if other == 0 else _sum(self, other, -1)

    def __rsub__(self, other: Size) -> Size:
        return _sum(other, self, -1)

    def __floordiv__(self, other: Size) -> Size:
        return divide(self, other)[0]

    def __rfloordiv__(self, other: Size) -> Size:
        return divide(other, self)[0]

    def __mod__(self, other: Size) -> Size:
        return divide(self, other)[1]

    def __rmod__(self, other: Size) -> Size:
        return divide(other, self)[1]

    def __repr__(self) -> str:
        return self._text

    @lazy
    def _text(self) -> str:
        """Cut short if long: an expression shares its parts, so written out it can be exponentially large."""
        text = self._spelled()
        return text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}..."

    def _spelled(self) -> str:
        products = (
            "*".join(map(str, (*([c] if c != 1 or not atoms else []), *atoms))) for atoms, c in self.terms
        )
        return " + ".join(products).replace("+ -1*", "- ").replace("+ -", "- ")

    @lazy
    def atoms(self) -> tuple[Atom, ...]:
        """The atoms of the polynomial itself, not those nested inside them."""
        return tuple(dict.fromkeys(atom for atoms, _ in self.terms for atom in atoms))

    @lazy
    def variables(self) -> frozenset[Atom]:
        return frozenset(leaf for leaf in self.leaves if leaf.varying)

    @lazy
    def bounds(self) -> tuple[Size, Size]:
        """The least and greatest value within a launch, in terms of what is fixed at launch."""
        return self._bounds() if self.varying else (self, self)

    @lazy
    def interval(self) -> Interval:
        """The least and greatest value in any launch; either may be infinite."""
        if self.varying:
            return least(self.bounds[0]), greatest(self.bounds[1])
        return self._interval()

    def _bounds(self) -> tuple[Size, Size]:
        scales: dict[Monomial, list[tuple[Monomial, int]]] = {}
        for atoms, c in self.terms:
            moving = tuple(atom for atom in atoms if atom.varying)
            fixed = tuple(atom for atom in atoms if not atom.varying)
            scales.setdefault(moving, []).append((fixed, c))
        parts = []
        for moving, terms in scales.items():
            scale = from_terms(terms)
            parts.append(reduce(_multiply_bounds, (atom.bounds for atom in moving), (scale, scale)))
        return total(low for low, _ in parts), total(high for _, high in parts)

    def _interval(self) -> Interval:
        if len(self.terms[0][0]) == 1:
            spans = [
                sorted(c * end for end in atoms[0].interval) if atoms else [c, c] for atoms, c in self.terms
            ]
            return sum(low for low, _ in spans), sum(high for _, high in spans)
        if len(self.terms) == 1:
            return _plain_interval(self)
        # Measuring each atom from its least value proves n*m - n >= 0 for m >= 1; plain intervals cannot.
        origins = {atom: int(atom.interval[0]) for atom in self.atoms if atom.interval[0] > -math.inf}
        if len(self.terms[0][0]) > MAX_MULTIPLIED_OUT:
            return self._interval_by_steps(origins)
        shifted = total(c * product(atom + origins.get(atom, 0) for atom in atoms) for atoms, c in self.terms)
        return _plain_interval(shifted, origins)

    def _interval_by_steps(self, origins: dict[Atom, int]) -> Interval:
        """One atom at a time, a*p + q = (a - origin)*p + (origin*p + q), with nothing multiplied out."""
        uses = Counter(atom for atoms, _ in self.terms for atom in set(atoms))
        atom = max((atom for atom in self.atoms if atom in origins), key=uses.__getitem__, default=None)
        if atom is None:
            return _plain_interval(self)
        scale = coefficient(self, atom)
        rest = self - atom * scale
        if rest == 0:
            return _multiply_intervals(atom.interval, (least(scale), greatest(scale)))
        low, high = _multiply_intervals((0, atom.interval[1] - origins[atom]), _plain_interval(scale))
        rest += origins[atom] * scale
        return low + least(rest), high + greatest(rest)


@dataclass_transform(eq_default=False)
class Atom(Expr):
    """A factor that is not itself a sum or a product. A subclass declares its fields as a dataclass does."""

    fields: tuple[Any, ...]
    _names: tuple[str, ...] = ()

    def __init_subclass__(cls) -> None:
        cls._names = tuple(inspect.get_annotations(cls))

    def __new__(cls, *fields: Any) -> Self:
        atom: Self | None = _interned.get((cls, *fields))
        if atom is not None:
            return atom
        atom = super().__new__(cls)
        vars(atom).update(zip(cls._names, fields, strict=True), fields=fields, terms=(((atom,), 1),))
        atom.key = hash((_stable_hash(cls.__name__), *map(_stable_hash, atom._ordered_by())))
        atom._find_leaves()
        return _intern((cls, *fields), atom)

    def _ordered_by(self) -> tuple[Any, ...]:
        return self.fields

    @property
    def parts(self) -> tuple[Size, ...]:
        """The sizes among its fields."""
        return tuple(field for field in self.fields if isinstance(field, Expr))

    def _find_leaves(self) -> None:
        parts = [part for part in self.parts if isinstance(part, Expr)]
        self.leaves = frozenset().union(*(part.leaves for part in parts))
        self.varying = any(part.varying for part in parts)

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        """The same atom over visited operands, simplified afresh."""
        raise NotImplementedError


class Extreme(Atom):
    kind: Literal["min", "max"]
    lhs: Size
    rhs: Size

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        return _extreme(self.kind, (visit(self.lhs), visit(self.rhs)))

    def _bounds(self) -> tuple[Size, Size]:
        return self.rebuild(lambda e: bounds(e)[0]), self.rebuild(lambda e: bounds(e)[1])

    def _interval(self) -> Interval:
        pick = min if self.kind == "min" else max
        return pick(least(self.lhs), least(self.rhs)), pick(greatest(self.lhs), greatest(self.rhs))

    def _spelled(self) -> str:
        return f"{self.kind}({self.lhs}, {self.rhs})"


class Quotient(Atom):
    dividend: Size
    divisor: Size

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        return divide(visit(self.dividend), visit(self.divisor))[0]

    def _bounds(self) -> tuple[Size, Size]:
        low, high = bounds(self.dividend)
        return low // self.divisor, high // self.divisor

    def _interval(self) -> Interval:
        low, high = least(self.dividend), greatest(self.dividend)
        divisors = max(least(self.divisor), 1), max(greatest(self.divisor), 1)
        return min(_floor(low, d) for d in divisors), max(_floor(high, d) for d in divisors)

    def _spelled(self) -> str:
        return f"(({self.dividend}) // ({self.divisor}))"


class Remainder(Atom):
    dividend: Size
    divisor: Size

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        return divide(visit(self.dividend), visit(self.divisor))[1]

    def _bounds(self) -> tuple[Size, Size]:
        return 0, self.divisor - 1

    def _interval(self) -> Interval:
        return 0, greatest(self.divisor) - 1

    def _spelled(self) -> str:
        return f"(({self.dividend}) % ({self.divisor}))"


def _intern(key: tuple[Any, ...], fresh: Interned) -> Interned:
    """Threads that trace at once may both have built the expression, and must end up with the same one."""
    with _interning:
        known: Interned = _interned.setdefault(key, fresh)
    return known


def _stable_hash(field: object) -> int:
    if isinstance(field, Expr):
        return field.key
    if isinstance(field, int):
        return 2 * field  # Python hashes -1 and -2 alike.
    return zlib.crc32(field.encode()) if isinstance(field, str) else 0


@lru_cache(maxsize=1 << 14)
def _sum(a: Size, b: Size, sign: int) -> Size:
    return from_terms((*terms_of(a), *((atoms, c * sign) for atoms, c in terms_of(b))))


@lru_cache(maxsize=1 << 14)
def _times(a: Size, b: Size) -> Size:
    return from_terms((_product(x, y), c * d) for x, c in terms_of(a) for y, d in terms_of(b))


def _product(a: Monomial, b: Monomial) -> Monomial:
    return tuple(sorted(a + b, key=lambda atom: atom.key)) if a and b else a or b


def _plain_interval(size: Size, origins: Mapping[Atom, int] | None = None) -> Interval:
    """Term by term. An atom that has an origin stands for its distance from there."""
    low: float = 0
    high: float = 0
    for atoms, c in terms_of(size):
        term: Interval = (c, c)
        for atom in atoms:
            origin = origins.get(atom, 0) if origins else 0
            term = _multiply_intervals(term, (atom.interval[0] - origin, atom.interval[1] - origin))
        low, high = low + term[0], high + term[1]
    return low, high


def _multiply_intervals(a: Interval, b: Interval) -> Interval:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return min(corners), max(corners)


def _multiply_bounds(a: tuple[Size, Size], b: tuple[Size, Size]) -> tuple[Size, Size]:
    if a[0] == a[1] and least(a[0]) >= 0:
        return a[0] * b[0], a[0] * b[1]
    if a[0] == a[1] and greatest(a[0]) <= 0:
        return a[0] * b[1], a[0] * b[0]
    corners = [x * y for x in a for y in b]
    return minimum(*corners), maximum(*corners)


def terms_of(size: Size) -> Terms:
    if isinstance(size, Expr):
        return size.terms
    return (((), size),) if size else ()


def from_terms(terms: Iterable[tuple[Monomial, int]]) -> Size:
    sums: dict[Monomial, int] = {}
    for atoms, c in terms:
        sums[atoms] = sums.get(atoms, 0) + c
    kept = [term for term in sums.items() if term[1]]
    if not kept:
        return 0
    if len(kept) == 1:
        atoms, c = kept[0]
        if not atoms:
            return c
        if c == 1 and len(atoms) == 1:
            return atoms[0]
    kept.sort(key=lambda term: (-len(term[0]), [atom.key for atom in term[0]]))
    canonical = tuple(kept)
    expr: Expr | None = _interned.get(canonical)
    if expr is not None:
        return expr
    expr = Expr()
    expr.terms = canonical
    expr.key = hash(tuple((2 * c, *(atom.key for atom in atoms)) for atoms, c in canonical))
    expr.leaves = frozenset().union(*(atom.leaves for atom in expr.atoms))
    expr.varying = any(atom.varying for atom in expr.atoms)
    return _intern(canonical, expr)


def total(sizes: Iterable[Size]) -> Size:
    return from_terms(term for size in sizes for term in terms_of(size))


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def ceildiv(a: Size, b: Size) -> Size:
    return (a + b - 1) // b


def minimum(*sizes: Size) -> Size:
    return _extreme("min", sizes)


def maximum(*sizes: Size) -> Size:
    return _extreme("max", sizes)


def _extreme(kind: Literal["min", "max"], sizes: tuple[Size, ...]) -> Size:
    """Spelled the same in whatever order the sizes come, so that a guard on one is recognized again."""
    numbers = [size for size in sizes if not isinstance(size, Expr)]
    if len(numbers) == len(sizes):
        return min(numbers) if kind == "min" else max(numbers)
    pending, parts = _contenders(kind, sizes), []
    while pending:
        size = pending.pop()
        if isinstance(size, Extreme) and size.kind == kind:
            pending += size.lhs, size.rhs
        else:
            parts.append(size)
    best, *others = _contenders(kind, parts)
    for size in others:
        pair = _contenders(kind, (best, size))
        best = Extreme(kind, *pair) if len(pair) == 2 else pair[0]
    return best


def _contenders(kind: str, sizes: Iterable[Size]) -> list[Size]:
    """The sizes that no other is known to match or beat, in a fixed order."""

    def loses(a: Size, b: Size) -> bool:
        return least(b - a if kind == "max" else a - b) >= 0

    kept: list[Size] = []
    for size in sorted(set(sizes), key=_stable_hash):
        if not any(loses(size, other) for other in kept):
            kept = [*(other for other in kept if not loses(other, size)), size]
    return kept


def least(size: Size) -> float:
    return size.interval[0] if isinstance(size, Expr) else size


def greatest(size: Size) -> float:
    return size.interval[1] if isinstance(size, Expr) else size


def bounds(size: Size) -> tuple[Size, Size]:
    return size.bounds if isinstance(size, Expr) else (size, size)


@lru_cache(maxsize=1 << 12)
def coefficient(size: Size, atom: Atom) -> Size:
    """What `atom` is multiplied by in the polynomial, ignoring where it is nested in other atoms."""
    return from_terms(
        (atoms[: atoms.index(atom)] + atoms[atoms.index(atom) + 1 :], c)
        for atoms, c in terms_of(size)
        if atom in atoms
    )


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
        return divide(a.dividend, a.divisor * b)[0]
    if isinstance(a, Remainder):
        # (x % (b*c)) // b = (x // b) % c
        turns, leftover = split_multiples(a.divisor, b)
        if leftover == 0:
            return divide(a.dividend, b)[0] % turns
    return Quotient(a, b)


def _remainder(a: Size, b: Size) -> Size:
    for atom in a.atoms if isinstance(a, Expr) else ():
        # (x % (b*c) + y) % b = (x + y) % b
        if isinstance(atom, Remainder) and coefficient(a, atom) == 1 and divides(b, atom.divisor):
            return divide(a - atom + atom.dividend, b)[1]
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
