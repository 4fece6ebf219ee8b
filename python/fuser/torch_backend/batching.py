"""Puts regions that are independent and much alike, such as an optimizer's, into few calls."""

from collections.abc import Iterator, Sequence
from itertools import chain

from fuser.torch_backend.partition import Group
from fuser.torch_backend.region import Batch, Region
from fuser.transforms.passes.fuse_horizontal import MAX_OPERANDS


def batches(groups: Sequence[Group]) -> Iterator[tuple[Region | Batch, list[Group]]]:
    """Each call, with the groups that it runs.

    The uses of one region fill as many equal calls as they can, and what is left of all regions shares
    the others. So a region is compiled twice at most, however many uses it has.
    """
    uses: dict[Region, list[Group]] = {}
    for group in groups:
        uses.setdefault(Region.of(group), []).append(group)
    calls: list[list[tuple[Region, list[Group]]]] = []
    mixed: list[tuple[Region, list[Group]]] = []
    room = MAX_OPERANDS
    for region, alike in uses.items():
        operands = len(region.inputs) + len(region.outputs) + len(region.written)
        most = max(1, MAX_OPERANDS // operands) if region.is_static else 1
        whole = len(alike) - len(alike) % most
        calls += ([(region, alike[first : first + most])] for first in range(0, whole, most))
        if rest := alike[whole:]:
            if len(rest) * operands > room:
                calls.append(mixed)
                mixed, room = [], MAX_OPERANDS
            mixed.append((region, rest))
            room -= len(rest) * operands
    for call in filter(None, (*calls, mixed)):
        members = tuple(region for region, alike in call for _ in alike)
        yield Batch(members) if members[1:] else members[0], list(chain(*(alike for _, alike in call)))
