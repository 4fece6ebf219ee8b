"""The box of a tensor that a set of indices covers."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass

from fuser.dialects.algebra import (
    Atom,
    Role,
    Size,
    Substitution,
    at_examples,
    bounds,
    coefficient,
    example,
    least,
    maximum,
    minimum,
    partition,
    product,
    recombine,
    variable,
    variables,
)
from fuser.dialects.algebra.indices import Index, Predicate, Shape, Within
from fuser.dialects.gather_ops import Lookup


@dataclass(frozen=True)
class Tile:
    """`extents` positions from `origin` on each axis. It may overhang its tensor."""

    origin: Index
    extents: Shape

    @property
    def size(self) -> Size:
        return product(self.extents)

    def index(self, role: Role, *tag: int) -> Index:
        """An index that runs over the tile."""
        return tuple(
            at + variable(role, n, *tag, k) for k, (at, n) in enumerate(zip(self.origin, self.extents))
        )


def footprint(indices: Collection[Index], shape: Shape, is_fixed: Callable[[Atom], bool]) -> Tile:
    """The tile that `indices` stay in while the variables that are `is_fixed` stand still and the rest run.

    For j + 128*b and j + 128*b + 2, with b fixed and j < 128, it is 130 positions from 128*b. An axis with no
    such form is taken whole.
    """

    def runs(atom: Atom) -> bool:
        return any(isinstance(leaf, Lookup) or not is_fixed(leaf) for leaf in variables(atom))

    def unwrap(atom: Atom) -> Size | None:
        if isinstance(atom, Within):
            return expose(atom.position) if any(map(is_fixed, variables(atom))) else atom
        return None

    expose = Substitution(unwrap)
    spans = []
    for axis, extent in enumerate(shape):
        lows, highs, bases = [], [], set()
        for position in dict.fromkeys(index[axis] for index in indices):
            running, rest = partition(expose(position), runs)
            base, shift = partition(rest, lambda atom: atom.varying)
            bases.add(recombine(base))
            lows.append(shift + bounds(running)[0])
            highs.append(shift + bounds(running)[1])
        low = minimum(*lows)
        length = maximum(*highs) - low + 1
        whole = len(bases) > 1 or least(length - extent) >= 0
        spans.append((0, extent) if whole else (bases.pop() + low, length))
    return Tile(tuple(span[0] for span in spans), tuple(span[1] for span in spans))


def points(loops: Collection[Atom], predicate: Predicate) -> int:
    """About how many combinations of these variables satisfy the predicate, in the example call."""
    count = 1
    for loop in loops:
        low, high = 0, example(bounds(loop)[1])
        for condition in predicate:
            if variables(condition) == {loop}:
                step = at_examples(coefficient(condition, loop))
                rest = at_examples(condition - coefficient(condition, loop) * loop)
                if isinstance(step, int) and isinstance(rest, int) and step:
                    low, high = (
                        (max(low, -(rest // step)), high) if step > 0 else (low, min(high, rest // -step))
                    )
        count *= max(0, high - low + 1)
    return count
