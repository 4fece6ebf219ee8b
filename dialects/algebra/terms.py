"""Takes expressions apart."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from fuser.dialects.algebra.expressions import Atom, Expr, Size, coefficient, from_terms, terms_of
from fuser.dialects.algebra.unknowns import leaves

Kind = TypeVar("Kind", bound=Atom)


def in_order(atoms: Iterable[Kind]) -> list[Kind]:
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
                pending += atom.parts
                yield atom


def partition(size: Size, test: Callable[[Atom], bool]) -> tuple[Size, Size]:
    """The terms with an atom that passes the test, and the rest."""
    chosen = from_terms(term for term in terms_of(size) if any(map(test, term[0])))
    return chosen, size - chosen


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
