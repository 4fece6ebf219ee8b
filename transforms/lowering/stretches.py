"""Cuts a short innermost loop at the borders that are known when compiling.

A row of 262, in vectors of 32, has 3 reflected elements at each end. Its loop becomes three stretches: vector
0, vectors 1 to 7, and vector 8. The middle one has no masks. Those at the ends have constant masks, and load
only the two pieces that they touch.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from fuser.dialects.algebra import Role, Size, Variable, leaves, slope, substitute, variable
from fuser.dialects.algebra.indices import Oracle, settle
from fuser.transforms.lowering.indexer import Indexer
from fuser.transforms.lowering.variants import Body, Pull, split_body

MOST_STRETCHES = 9
LONGEST_PER_BORDER = 32
"""Vectors. In a longer loop, a border's share of the time does not pay for code of its own."""


@dataclass(frozen=True)
class Stretch:
    """The bodies for some `positions` of the innermost loop, or for all of it."""

    variants: list[Body]
    generic: Body | None
    positions: range | None = None

    @property
    def likeliest(self) -> Body:
        body = self.variants[0] if self.variants else self.generic
        assert body is not None
        return body


def stretches_of(pull: Pull, indexer: Indexer, loop: Variable | None) -> list[Stretch]:
    seen: dict[Size, None] = {}
    generic = pull(seen.setdefault)
    conditions = list(map(indexer.plain, seen))
    ranges = _between_borders(conditions, loop, indexer) if loop else []
    if loop is None or not ranges:
        return [Stretch(*split_body(pull, generic, conditions, indexer))]
    return [_stretch(pull, indexer, loop, positions) for positions in ranges]


def _between_borders(conditions: Iterable[Size], loop: Variable, indexer: Indexer) -> list[range]:
    """Empty unless some vector straddles a border, and that is worth the code."""
    if not isinstance(loop.extent, int) or indexer.lanes is None:
        return []
    edges, straddling = {0, loop.extent}, set[int]()
    for condition in (c for c in conditions if leaves(c) == {loop, indexer.lane}):
        step, (first, lane_step) = slope(condition, loop), indexer.across_lanes(condition)
        if not isinstance(step, int) or not isinstance(lane_step, int):
            continue
        start = substitute(first, {loop: 0})
        assert isinstance(start, int)
        ends = start, start + lane_step * (indexer.lanes - 1)
        low, high = sorted(min(max(_turning_point(end, step), 0), loop.extent) for end in ends)
        edges |= {low, high}
        straddling.update(range(low, min(high, low + MOST_STRETCHES)))
    if len(edges) > MOST_STRETCHES + 1 or loop.extent > LONGEST_PER_BORDER * len(straddling):
        return []
    return [range(*pair) for pair in pairwise(sorted(edges))]


def _turning_point(start: int, step: int) -> int:
    """The first position p at which start + step * p >= 0 is not what it was before."""
    return -(start // step) if step > 0 else start // -step + 1


def _stretch(pull: Pull, indexer: Indexer, loop: Variable, positions: range) -> Stretch:
    inside = {loop: positions.start + variable(Role.SERIAL, len(positions), -1)}

    def is_static(plain: Size) -> bool:
        return leaves(plain) <= {loop, indexer.lane}

    def pull_here(oracle: Oracle) -> Body:
        def decide(condition: Size) -> bool | None:
            plain = indexer.plain(condition)
            return settle((), substitute(plain, inside)) if is_static(plain) else oracle(condition)

        return pull(decide)

    seen: dict[Size, None] = {}
    generic = pull_here(seen.setdefault)
    return Stretch(*split_body(pull_here, generic, map(indexer.plain, seen), indexer), positions)
