"""From positions in a schedule's loops back to an index into the tensor."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from fuser.dialects.algebra import Size, least
from fuser.dialects.algebra.indices import Index, Predicate, in_range, unproven, within
from fuser.dialects.axis_ops import Align, Axis, Merge, Root, Split, split


def locate(positions: Mapping[Axis, Size], unalign: Callable[[Size], Size]) -> tuple[Index, Predicate]:
    """Undoes the splits and merges. The predicate excludes positions that overshoot an axis.

    `unalign` gives the position on an axis for that on the same axis aligned.
    """
    guards: list[Size] = []
    at: dict[Axis, Size] = {}
    pending: list[Axis] = []

    def place(axis: Axis, position: Size, exact: bool = False) -> None:
        # The outer part of a split needs no guard of its own: where it overshoots, so does the sum.
        exact = exact or (isinstance(axis, Split) and not axis.inner and least(position) >= 0)
        guards.extend(() if exact else unproven(in_range([position], [axis.extent])))
        at[axis] = position if exact else within(position, axis.extent)
        pending.append(axis)

    for axis, position in positions.items():
        place(axis, position)
    while pending:
        axis = pending.pop()
        if isinstance(axis, Merge):
            place(axis.outer, at[axis] // axis.inner.extent, exact=True)
            place(axis.inner, at[axis] % axis.inner.extent, exact=True)
        elif isinstance(axis, Align):
            place(axis.axis, unalign(at[axis]))
        elif isinstance(axis, Split) and axis.axis not in at:
            outer, inner = split(axis.axis, axis.factor)
            if outer in at and inner in at:
                place(axis.axis, at[outer] * axis.factor + at[inner], exact=isinstance(axis.axis, Align))
    roots = sorted((axis for axis in at if isinstance(axis, Root)), key=lambda root: root.position)
    return tuple(at[root] for root in roots), tuple(dict.fromkeys(guards))
