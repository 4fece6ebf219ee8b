"""Indices into tensors, and the conditions under which they are in range."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from fuser.dialects.algebra.expressions import Atom, Size, greatest, least, product, total
from fuser.dialects.algebra.rewriting import Substitution, recombine

Shape: TypeAlias = "tuple[Size, ...]"
Index: TypeAlias = "tuple[Size, ...]"
Predicate: TypeAlias = "tuple[Size, ...]"
"""Holds where every one of its expressions is at least zero."""
Oracle: TypeAlias = "Callable[[Size], bool | None]"
"""Says whether a condition is known to hold or to fail in the code being generated."""


class Within(Atom):
    """The position, wherever a predicate has established that 0 <= position < extent.

    The last block of a loop may overshoot its axis. Wrapping the position lets the algebra simplify as if it
    did not.
    """

    position: Size
    extent: Size

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        return within(visit(self.position), visit(self.extent))

    def _bounds(self) -> tuple[Size, Size]:
        return 0, self.extent - 1

    def _spelled(self) -> str:
        return f"[{self.position}]"


def within(position: Size, extent: Size) -> Size:
    if isinstance(position, int) or not position.varying or not unproven(in_range([position], [extent])):
        return position
    return Within(position, extent)


def unwrapper() -> Substitution:
    """Removes every `Within`, which shows how an expression depends on the loops."""
    unwrap = Substitution(lambda atom: unwrap(atom.position) if isinstance(atom, Within) else None)
    return unwrap


def in_range(index: Sequence[Size], shape: Sequence[Size]) -> Predicate:
    return tuple(bound for at, extent in zip(index, shape) for bound in (at, extent - 1 - at))


def unproven(conditions: Iterable[Size]) -> Predicate:
    return tuple(condition for condition in conditions if least(condition) < 0)


def settle(predicate: Predicate, condition: Size) -> bool | None:
    """Whether `condition` holds wherever `predicate` does, fails there, or (None) may do either."""
    if least(condition) >= 0:
        return True
    if greatest(condition) < 0:
        return False
    for known in predicate:
        if least(condition - known) >= 0:
            return True
        if greatest(condition + known) < 0:
            return False
    return None


def conjoin(predicate: Predicate, conditions: Iterable[Size]) -> Predicate | None:
    """The predicate with more conditions, none implied by another; None if it can never hold."""
    for condition in conditions:
        known = settle(predicate, condition)
        if known is False:
            return None
        if known is None:
            predicate = (*(old for old in predicate if least(old - condition) < 0), condition)
    return predicate


def implies(a: Predicate, b: Predicate) -> bool:
    return all(condition in a or settle(a, condition) for condition in b)


class Prover:
    """Decides conditions from a predicate, and failing that by asking the `oracle`."""

    def __init__(self, oracle: Oracle = lambda _: None) -> None:
        self._oracle = oracle

    def settle(self, predicate: Predicate, condition: Size) -> bool | None:
        known = settle(predicate, condition)
        return self._oracle(condition) if known is None else known

    def restrict(self, predicate: Predicate, conditions: Iterable[Size]) -> Predicate | None:
        """As `conjoin`, leaving out what the oracle vouches for."""
        for condition in conditions:
            known = self.settle(predicate, condition)
            narrower = predicate if known else None if known is False else conjoin(predicate, [condition])
            if narrower is None:
                return None
            predicate = narrower
        return predicate


def dense_strides(shape: Sequence[Size], unit: Size = 1) -> Shape:
    """Row-major strides. An axis of extent 1 has stride 0, as no index moves along it."""
    return tuple(0 if n == 1 else unit * product(shape[axis + 1 :]) for axis, n in enumerate(shape))


def offset(index: Sequence[Size], strides: Sequence[Size]) -> Size:
    return recombine(total(at * stride for at, stride in zip(index, strides)))


def delinearize(position: Size, shape: Sequence[Size]) -> Index:
    """The row-major index of the element at `position`."""
    index: list[Size] = []
    for extent in reversed(shape[1:]):
        index.append(position % extent)
        position = position // extent
    return (position, *reversed(index)) if shape else ()


def reshape_groups(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """Pairs the axes of two shapes into the smallest runs that visibly hold the same number of elements.

    (6, 1, 20) and (2, 3, 4, 5) give ([0], [0, 1]) and ([2], [2, 3]). Axes of extent 1 are left out.
    """
    olds, news = ([axis for axis, n in enumerate(shape) if n != 1] for shape in (old, new))
    groups = []
    while olds and news:
        ends = {product(new[axis] for axis in news[:j]): j for j in range(1, len(news))}
        counts = ((i, product(old[axis] for axis in olds[:i])) for i in range(1, len(olds)))
        i, j = next(((i, ends[n]) for i, n in counts if n in ends), (len(olds), len(news)))
        groups.append((olds[:i], news[:j]))
        olds, news = olds[i:], news[j:]
    return groups
