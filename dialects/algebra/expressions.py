"""Integer expressions for extents and indices, simplified as they are built.

A `Size` is a Python int or an `Expr`: a polynomial over atoms. Expressions are interned, so `==` is cheap and
means "the same expression"; it says nothing about two different expressions that happen to be equal.

Division rounds down, and every divisor must be positive.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, reduce
from typing import Any, Self, TypeAlias
from weakref import WeakValueDictionary

from fuser.dialects.lazy import lazy

Size: TypeAlias = "int | Expr"
Monomial: TypeAlias = "tuple[Atom, ...]"
Terms: TypeAlias = "tuple[tuple[Monomial, int], ...]"
Interval: TypeAlias = tuple[float, float]

MAX_TEXT = 240

_interned: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()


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
        return _division.divide(self, other)[0]

    def __rfloordiv__(self, other: Size) -> Size:
        return _division.divide(other, self)[0]

    def __mod__(self, other: Size) -> Size:
        return _division.divide(self, other)[1]

    def __rmod__(self, other: Size) -> Size:
        return _division.divide(other, self)[1]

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
        # Measuring each atom from its least value proves n*m - n >= 0 for m >= 1; plain intervals cannot.
        origins = {atom: int(atom.interval[0]) for atom in self.atoms if atom.interval[0] > -math.inf}
        shifted = total(c * product(atom + origins.get(atom, 0) for atom in atoms) for atoms, c in self.terms)
        low: float = 0
        high: float = 0
        for atoms, c in terms_of(shifted):
            term: Interval = (c, c)
            for atom in atoms:
                ends = [end - origins.get(atom, 0) for end in atom.interval]
                corners = [a * b if a and b else 0 for a in term for b in ends]
                term = min(corners), max(corners)
            low, high = low + term[0], high + term[1]
        return low, high


class Atom(Expr):
    """A factor that is not itself a sum or a product. Subclasses name their `fields`."""

    fields: tuple[Any, ...]

    def __new__(cls, *fields: Any) -> Self:
        atom: Self | None = _interned.get((cls, *fields))
        if atom is None:
            atom = _interned[cls, *fields] = super().__new__(cls)
            atom.fields = fields
            atom.terms = (((atom,), 1),)
            atom.key = hash((_stable_hash(cls.__name__), *map(_stable_hash, fields)))
            atom._find_leaves()
        return atom

    def _find_leaves(self) -> None:
        parts = [field for field in self.fields if isinstance(field, Expr)]
        self.leaves = frozenset().union(*(part.leaves for part in parts))
        self.varying = any(part.varying for part in parts)

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        """The same atom over visited operands, simplified afresh."""
        raise NotImplementedError


class Leaf(Atom):
    """An atom with no operands."""

    def _find_leaves(self) -> None:
        self.leaves = frozenset([self])
        self.varying = isinstance(self, Variable)

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        return self

    def _spelled(self) -> str:
        return str(self.fields[0])


class Fact(Leaf):
    """`Fact(kind, argument, axis)`: something read from an argument, about which nothing is assumed yet.

    The kinds are "extent", "stride" (in bytes), "misalignment" and "integer"; the last two have axis 0.
    """

    def _interval(self) -> Interval:
        return (0 if self.fields[0] in ("extent", "misalignment") else -math.inf), math.inf

    def _spelled(self) -> str:
        kind, argument, axis = self.fields
        suffix = {"extent": f".shape[{axis}]", "stride": f".strides[{axis}]", "integer": ""}
        return f"arg{argument}{suffix.get(kind, '.' + kind)}"


class Symbol(Leaf):
    """`Symbol(name, least, example)`: a run-time integer of a concrete function. `least` may be None."""

    def _interval(self) -> Interval:
        return (-math.inf if self.fields[1] is None else self.fields[1]), math.inf


class Variable(Leaf):
    """`Variable(name, extent)`: a position that runs from 0 up to `extent`."""

    @property
    def extent(self) -> Size:
        extent: Size = self.fields[1]
        return extent

    def _bounds(self) -> tuple[Size, Size]:
        return 0, self.extent - 1


class Extreme(Atom):
    """`Extreme("min" or "max", a, b)`."""

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        kind, a, b = self.fields
        return (minimum if kind == "min" else maximum)(visit(a), visit(b))

    def _bounds(self) -> tuple[Size, Size]:
        return self.rebuild(lambda e: bounds(e)[0]), self.rebuild(lambda e: bounds(e)[1])

    def _interval(self) -> Interval:
        kind, a, b = self.fields
        pick = min if kind == "min" else max
        return pick(least(a), least(b)), pick(greatest(a), greatest(b))

    def _spelled(self) -> str:
        return "{}({}, {})".format(*self.fields)


class Choice(Atom):
    """`Choice(predicate, lhs, rhs, if_true, if_false)`, for a predicate of `COMPARISONS`."""

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        return choose(self.fields[0], *map(visit, self.fields[1:]))

    def _interval(self) -> Interval:
        arms = self.fields[3:]
        return min(map(least, arms)), max(map(greatest, arms))

    def _spelled(self) -> str:
        predicate, lhs, rhs, if_true, if_false = self.fields
        return f"({if_true} if {lhs} {COMPARISONS[predicate]} {rhs} else {if_false})"


COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
NEGATIONS = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}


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
    if expr is None:
        expr = _interned[canonical] = Expr()
        expr.terms = canonical
        expr.key = hash(tuple((2 * c, *(atom.key for atom in atoms)) for atoms, c in canonical))
        expr.leaves = frozenset().union(*(atom.leaves for atom in expr.atoms))
        expr.varying = any(atom.varying for atom in expr.atoms)
    return expr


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


def _extreme(kind: str, sizes: tuple[Size, ...]) -> Size:
    """Spelled the same in whatever order the sizes come, so that a guard on one is recognized again."""
    numbers = [size for size in sizes if not isinstance(size, Expr)]
    if len(numbers) == len(sizes):
        return min(numbers) if kind == "min" else max(numbers)
    pending, parts = _contenders(kind, sizes), []
    while pending:
        size = pending.pop()
        if isinstance(size, Extreme) and size.fields[0] == kind:
            pending += size.fields[1:]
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


def least(size: Size) -> float:
    return size.interval[0] if isinstance(size, Expr) else size


def greatest(size: Size) -> float:
    return size.interval[1] if isinstance(size, Expr) else size


def bounds(size: Size) -> tuple[Size, Size]:
    return size.bounds if isinstance(size, Expr) else (size, size)


def leaves(*sizes: Size) -> frozenset[Atom]:
    return frozenset().union(*(size.leaves for size in sizes if isinstance(size, Expr)))


def in_order(atoms: Iterable[Atom]) -> list[Atom]:
    return sorted(atoms, key=lambda atom: atom.key)


def nested_atoms(*sizes: Size) -> Iterator[Atom]:
    """Every atom at any depth, once."""
    seen: set[Atom] = set()
    pending = list(sizes)
    while pending:
        size = pending.pop()
        for atom in size.atoms if isinstance(size, Expr) else ():
            if atom not in seen:
                seen.add(atom)
                pending += (field for field in atom.fields if isinstance(field, Expr))
                yield atom


def partition(size: Size, test: Callable[[Atom], bool]) -> tuple[Size, Size]:
    """The terms with an atom that passes the test, and the rest."""
    chosen = from_terms(term for term in terms_of(size) if any(map(test, term[0])))
    return chosen, size - chosen


def coefficient(size: Size, atom: Atom) -> Size:
    """What `atom` is multiplied by in the polynomial, ignoring where it is nested in other atoms."""
    return from_terms(
        (atoms[: atoms.index(atom)] + atoms[atoms.index(atom) + 1 :], c)
        for atoms, c in terms_of(size)
        if atom in atoms
    )


def slope(size: Size, variable: Atom) -> Size | None:
    """The step in `size` for each step of `variable`, or None if the steps are uneven."""
    if not isinstance(size, Expr) or variable not in size.leaves:
        return 0
    if any(atom is not variable and variable in atom.leaves for atom in size.atoms):
        return None
    step = coefficient(size, variable)
    return None if variable in leaves(step) else step


def constant_part(size: Size) -> int:
    return sum(c for atoms, c in terms_of(size) if not atoms)


def common_factor(size: Size) -> int:
    """An integer that always divides `size`; 0 when it is zero."""
    return math.gcd(*(c for _, c in terms_of(size)))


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
            return Variable(atom.fields[0], example(atom.extent))
        return atom.fields[2] if isinstance(atom, Symbol) else None

    return Substitution(rule)(size) if isinstance(size, Expr) else size


def example(size: Size) -> int:
    """The value, in the call that the function was concretized for, of a size that is fixed at launch."""
    value = _example(size) if isinstance(size, Expr) else size
    assert isinstance(value, int), size
    return value


_example = lru_cache(maxsize=1 << 12)(at_examples)


from fuser.dialects import division as _division  # noqa: E402  (Its atoms are built on the classes above.)
