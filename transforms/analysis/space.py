"""A tensor's axes, regrouped so that its accesses are simple functions of them. Schedules start from this."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Self

from fuser.dialects.algebra import (
    Atom,
    Quotient,
    Remainder,
    Role,
    Size,
    Substitution,
    Variable,
    divides,
    example,
    leaves,
    nested_atoms,
    product,
    recombine,
    slope,
    substitute,
)
from fuser.dialects.algebra.indices import Index
from fuser.dialects.axis_ops import Axis, Merge, split
from fuser.transforms.analysis.survey import Access, Survey

SHORT_AXIS = 4
MAX_UNROLLED = 8
LONG_AXIS = 256
"""From this length on, the end of each row wastes little of a loop along it."""


@dataclass(eq=False)
class Dim:
    axis: Axis
    variable: Variable
    unrolled: bool = False

    @property
    def extent(self) -> Size:
        return self.variable.extent


class Space:
    """`dims` are the axes that are not of extent 1, outermost first, and `units` are the rest.

    `pinned` are expressions that must stay free of division, like the addresses and the conditions. `index`
    is the tensor's index in terms of the dims.
    """

    def __init__(
        self,
        axes: Sequence[Axis],
        index: Index,
        stores: Iterable[Access],
        survey: Survey,
        pinned: Iterable[Size] = (),
    ) -> None:
        self.dims = [Dim(axis, at) for axis, at in zip(axes, index) if isinstance(at, Variable)]
        self.units = [axis for axis, at in zip(axes, index) if not isinstance(at, Variable)]
        self.index = index
        self.accesses = [*stores, *survey.accesses]
        self.conditions = list(survey.conditions)
        self.positions = list(survey.positions)
        self.survey = survey
        self.pinned = list(pinned)
        self._names = count()
        self._parts: dict[Atom, Size] = {}

    def unsplit(self, size: Size) -> Size:
        """An expression in terms of the axes as they were before any split, for people to read."""
        return recombine(substitute(size, self._parts))

    @property
    def looped(self) -> list[Dim]:
        return [dim for dim in self.dims if not dim.unrolled]

    @property
    def unrolled(self) -> list[Dim]:
        return [dim for dim in self.dims if dim.unrolled]

    @property
    def copies(self) -> int:
        return example(product(dim.extent for dim in self.unrolled))

    def heavy(self, *kinds: str) -> list[Access]:
        """The accesses of these kinds that matter for bandwidth, heaviest first."""
        most = max((access.weight for access in self.accesses), default=0)
        chosen = (access for access in self.accesses if access.kind in kinds and access.weight * 16 >= most)
        return sorted(chosen, key=lambda access: -access.weight)

    def looked_up_rows(self, dim: Dim) -> list[Access]:
        """The loads that run along the dim through a row that a gather picked."""
        return [a for a in self.accesses if a.is_looked_up and a.streams_along(dim.variable)]

    def _fresh(self, like: Dim, axis: Axis) -> Dim:
        return Dim(axis, Variable(Role.AXIS, (*like.variable.tag, next(self._names)), axis.extent))

    def _replace(self, old: list[Dim], new: list[Dim], values: dict[Atom, Size]) -> None:
        rename = Substitution(values.get)
        first = self.dims.index(old[0])
        self.dims[first : first + len(old)] = new
        self.index = tuple(map(rename, self.index))
        self.accesses = [access.renamed(rename) for access in self.accesses]
        self.conditions = [recombine(rename(condition)) for condition in self.conditions]
        self.positions = [recombine(rename(position)) for position in self.positions]
        self.pinned = [recombine(rename(size)) for size in self.pinned]

    def split(self, dim: Dim, factor: Size) -> tuple[Dim, Dim]:
        outer, inner = (self._fresh(dim, axis) for axis in split(dim.axis, factor))
        self._replace([dim], [outer, inner], {dim.variable: outer.variable * factor + inner.variable})
        whole = self.unsplit(dim.variable)
        self._parts |= {outer.variable: whole // factor, inner.variable: whole % factor}
        return outer, inner

    def _expressions(self) -> list[Size]:
        return [*self.pinned, *(access.address for access in self.accesses), *self.conditions]

    def refine(self) -> None:
        """Splits an axis that is divided, so that no division is left: i // 4 becomes an axis of its own."""
        while found := next(self._divisions(), None):
            self.split(*found)

    def _divisions(self) -> Iterator[tuple[Dim, Size]]:
        dims: dict[Size, Dim] = {dim.variable: dim for dim in self.dims}
        for expression in self._expressions():
            for atom in nested_atoms(expression):
                if isinstance(atom, Quotient | Remainder) and atom.dividend in dims:
                    dim, divisor = dims[atom.dividend], atom.divisor
                    if divisor != dim.extent and splits_an_axis(atom):
                        yield dim, divisor

    def nest_by_steps(self, position: Size) -> None:
        """Reorders the dims that make up a position, so that the innermost takes the shortest steps.

        A block takes a run of the innermost. Its tile holds all between the run's ends, wanted or not.
        """
        dims = self.dims_in([position])
        by_steps = iter(sorted(dims, key=lambda dim: -abs(example(slope(position, dim.variable) or 0))))
        self.dims = [next(by_steps) if dim in dims else dim for dim in self.dims]

    def pair(self) -> None:
        """Unrolls over the equal parts of an axis that resizes cut it into, so that they share their work.

        For a rotation, one iteration then makes positions j and j + half, from the same two elements.
        """
        for dim in reversed(self.dims[:]):
            cuts = {
                cut for condition in self.conditions if (cut := _cut(condition, dim.variable)) is not None
            }
            counts = [k for k in range(2, SHORT_AXIS // self.copies + 1) if divides(k, dim.extent)]
            exact = [k for k in counts if cuts and cuts <= {dim.extent // k * m for m in range(1, k)}]
            parts = next(
                iter(exact), 2 if 2 in counts and dim.extent // 2 in cuts and self._rereads(dim) else None
            )
            if parts is not None:
                (dim if dim.extent == parts else self.split(dim, dim.extent // parts)[0]).unrolled = True

    def _rereads(self, dim: Dim) -> bool:
        """Whether some tensor is read at two places that move with the dim."""
        loads = [
            access.tensor for access in self.accesses if access.kind != "store" and access.step(dim.variable)
        ]
        return len(set(loads)) < len(loads)

    def coalesce(self, allowed: Callable[[Dim, Dim], bool] = lambda outer, inner: True) -> None:
        """Merges neighbours that every expression treats as one axis."""
        while pair := next((p for p in pairwise(self.dims) if allowed(*p) and self._are_one(*p)), None):
            outer, inner = pair
            merged = self._fresh(outer, Merge(outer.axis, inner.axis))
            position = merged.variable
            values = {outer.variable: position // inner.extent, inner.variable: position % inner.extent}
            self._replace([outer, inner], [merged], values)  # type: ignore[arg-type]

    def _are_one(self, outer: Dim, inner: Dim) -> bool:
        # A position would cost a division for each element. That pays only by a constant, to fill vectors.
        is_short = isinstance(inner.extent, int) and inner.extent < LONG_AXIS
        expressions = [*self._expressions(), *(() if is_short else self.positions)]
        steps = ((slope(e, outer.variable), slope(e, inner.variable)) for e in expressions)
        even = all(small is not None and big == small * inner.extent for big, small in steps)
        return even and not outer.unrolled and not inner.unrolled

    def unroll_short_axes(self, longest: int) -> None:
        """Unrolls axes too short to fill a vector that are innermost in memory, such as colour channels."""
        for dim in reversed(self.looped):
            short = isinstance(dim.extent, int) and dim.extent <= min(longest, MAX_UNROLLED // self.copies)
            longer = any(example(other.extent) > longest for other in self.looped)
            if short and longer and any(a.streams_along(dim.variable) for a in self.heavy("load", "store")):
                dim.unrolled = True

    def unroll_while_few(self, dims: Sequence[Dim], most: int = MAX_UNROLLED) -> None:
        """Unrolls as many of these as keep the body short, innermost first."""
        for dim in reversed(dims):
            dim.unrolled = isinstance(dim.extent, int) and dim.extent * self.copies <= most

    def moving(self, dim: Dim) -> list[Access]:
        """The heavy accesses whose address changes along the dim."""
        return [access for access in self.heavy("load", "store", "tile") if access.step(dim.variable) != 0]

    def without(self, accesses: Collection[Access]) -> Self:
        """The same dims, as the other accesses see them."""
        rest = copy(self)
        rest.accesses = [access for access in self.accesses if not any(access is gone for gone in accesses)]
        return rest

    def streaming_dim(self, among: Sequence[Dim], *kinds: str) -> Dim | None:
        """The dim along which the most bytes lie side by side; the innermost if there is no such dim."""

        def score(dim: Dim) -> int:
            return sum(a.weight for a in self.heavy(*kinds) if a.streams_along(dim.variable))

        return max(reversed(among), key=score, default=None)

    def dims_in(self, sizes: Iterable[Size]) -> list[Dim]:
        used = leaves(*sizes)
        return [dim for dim in self.dims if dim.variable in used]


def splits_an_axis(division: Quotient | Remainder) -> bool:
    """Whether `Space.refine` can be rid of the division, with a dim for each part of the axis."""
    return isinstance(division.dividend, Variable) and divides(division.divisor, division.dividend.extent)


def _cut(condition: Size, variable: Atom) -> Size | None:
    """The position at which a condition on this variable alone changes its mind."""
    step = slope(condition, variable)
    rest = condition - step * variable if step in (1, -1) else None
    if rest is None or any(leaf.varying for leaf in leaves(rest)):
        return None
    return -rest if step == 1 else rest + 1
