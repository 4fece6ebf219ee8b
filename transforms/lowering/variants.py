"""Splits a loop body at resize boundaries.

Each condition of a body is `form + offset >= 0`, where the form depends on the loops and the offset does not.
The offsets cut each form's range into intervals. A variant is the body for one interval of every form, where
all those conditions are decided: it runs unmasked, and computes only the pieces that lie there. A generic
body, with masks, takes the vectors that straddle a boundary and the intervals too small to deserve code.

Which variants exist is only a matter of speed, because each tests on entry all that it assumed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from fuser.dialects.algebra import (
    Atom,
    Expr,
    Size,
    Substitution,
    Symbol,
    Variable,
    bounds,
    least,
    leaves,
    partition,
)
from fuser.dialects.algebra.indices import Oracle, Predicate, conjoin, settle
from fuser.dialects.gather_ops import lookups_in
from fuser.dialects.tensor import Use
from fuser.transforms.analysis.demands import Demands
from fuser.transforms.lowering.indexer import Indexer

LEAST_SHARE = 0.01
MOST_CELLS = 8
FEW_TESTS, TESTS_PER_INTERVAL = 64, 2
"""How many tests of a form the entries of all variants may hold: a few, or so many for each interval."""
TYPICAL_EXTENT = 256
"""A run-time extent is taken to be at least this, as the first call that shows it to vary is often tiny."""


@dataclass
class Body:
    """`roots` has None for each write that never happens here."""

    demands: Demands
    roots: list[Use | None]
    entry: Predicate = ()
    samples: dict[Size, int] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(map(len, self.demands.wanted.values()))


Pull = Callable[[Oracle], Body]
Cuts = dict[Size, dict[Size, None]]


def form_of(condition: Size) -> tuple[Size, int, Size]:
    """The parts of sign * form + offset, where the form's first term is positive."""
    moving, offset = partition(condition, lambda atom: atom.varying)
    sign = -1 if isinstance(moving, Expr) and moving.terms[0][1] < 0 else 1
    return moving * sign, sign, offset


def _typical_atom(atom: Atom) -> Size | None:
    if isinstance(atom, Symbol):
        return max(atom.example, TYPICAL_EXTENT) if least(atom) >= 1 else atom.example
    return Variable(atom.role, atom.tag, typical(atom.extent)) if isinstance(atom, Variable) else None


def typical(size: Size) -> int:
    value = Substitution(_typical_atom)(size)
    assert isinstance(value, int)
    return value


def split_body(
    pull: Pull, generic: Body, conditions: Iterable[Size], indexer: Indexer
) -> tuple[list[Body], Body | None]:
    """The variants, likeliest first, and the generic body, unless they leave nothing for it.

    `conditions` are those that the generic body tests. One on the lane alone is a mask in every variant.
    """
    cuts: Cuts = {}
    lane_uniform = True
    for condition in conditions:
        form, sign, offset = form_of(condition)
        even = isinstance(indexer.across_lanes(form)[1], int)
        if not leaves(form) <= {indexer.lane} and even and not lookups_in(form):
            cuts.setdefault(form, {})[_cut(sign, offset)] = None
            lane_uniform &= indexer.lane not in leaves(indexer.coarsened(condition))
    if not cuts:
        return [], generic
    intervals = {form: _intervals(form, list(own), indexer) for form, own in cuts.items()}
    ordered = all(isinstance(cut - next(iter(own)), int) for own in cuts.values() for cut in own)
    small = sum(share < _threshold(len(own)) for own in intervals.values() for _, share in own)
    few = math.prod(map(len, intervals.values())) <= 2 or (len(cuts) == 1 and small <= 1)
    complete = (
        lane_uniform
        and ordered
        and (few or (not small and math.prod(map(len, intervals.values())) <= MOST_CELLS))
    )
    variants: list[Body] = []
    budget = max(4 * generic.size, 400)
    for samples in _cells(intervals, complete):
        if not complete and variants and sum(variant.size for variant in variants[-MOST_CELLS:]) > budget:
            break
        variants += _variant(pull, indexer, samples, cuts if complete else None)
    distinct = list({variant.entry: variant for variant in reversed(variants)}.values())[::-1]
    return distinct, None if complete else generic


def _cut(sign: int, offset: Size) -> Size:
    """The first value of the form on the upper side of a condition."""
    return -offset if sign > 0 else offset + 1


def _threshold(intervals: int) -> float:
    return min(LEAST_SHARE, 0.1 / intervals)


def _intervals(form: Size, cuts: list[Size], indexer: Indexer) -> list[tuple[int, float]]:
    """A value of the form in each interval, and about what share of the iterations fall wholly inside it."""
    low, high = map(typical, bounds(form))
    span = abs(typical(indexer.across_lanes(form)[1] or 0)) * ((indexer.lanes or 1) - 1)
    edges = sorted(set(map(typical, cuts)))
    starts, stops = [edges[0] - 1, *edges], [*edges, high + 1]
    widths = (min(high + 1, stop) - max(low, begin) for begin, stop in zip([low, *edges], stops))
    return [
        (start, width / max(1, high + 1 - low) if width > span else 0) for start, width in zip(starts, widths)
    ]


def _cells(intervals: dict[Size, list[tuple[int, float]]], complete: bool) -> list[dict[Size, int]]:
    most = max(MOST_CELLS, *map(len, intervals.values()))
    cells: list[tuple[float, dict[Size, int]]] = [(1, {})]
    for form, own in intervals.items():
        cells = [(share * part, {**cell, form: sample}) for share, cell in cells for sample, part in own]
        cells.sort(key=lambda cell: -cell[0])
        if not complete:
            cells = [cell for cell in cells[:most] if cell[0] >= _threshold(most)]
    # Each variant tests every form on entry, and the generic body waits behind all of them.
    tests = max(FEW_TESTS, TESTS_PER_INTERVAL * sum(map(len, intervals.values())))
    return [cell for _, cell in (cells if complete else cells[: tests // len(intervals)])]


def _variant(pull: Pull, indexer: Indexer, samples: dict[Size, int], cuts: Cuts | None) -> list[Body]:
    """Given `cuts`, it assumes nothing but them, so that it takes the whole of its cell."""
    assumed: dict[Size, None] = {}

    def decide(condition: Size) -> bool | None:
        plain = indexer.plain(condition)
        form, sign, offset = form_of(plain)
        if form not in samples:
            return None
        if cuts is not None and _cut(sign, offset) not in cuts[form]:
            return settle(tuple(assumed), plain)
        holds = sign * samples[form] + typical(offset) >= 0
        assumed[plain if holds else -plain - 1] = None
        return holds

    body = pull(decide)
    entry = _conjoined_by_form(assumed)
    if entry is None:
        return []
    body.entry, body.samples = entry, samples
    return [body]


def _conjoined_by_form(conditions: Collection[Size]) -> Predicate | None:
    """One form seldom says anything of another, and an unrolled body has too many to try each pair."""
    by_form: dict[Size, Predicate] = {}
    for condition in conditions:
        form, _, _ = form_of(condition)
        narrower = conjoin(by_form.get(form, ()), [condition])
        if narrower is None:
            return None
        by_form[form] = narrower
    kept = {condition for predicate in by_form.values() for condition in predicate}
    return tuple(condition for condition in conditions if condition in kept)
