"""Puts regions that are independent and much alike, such as an optimizer's, into few calls."""

from collections.abc import Iterator, Sequence
from itertools import chain

from fuser.runtime.memo import CALL_WORDS, words_of_leaf
from fuser.torch_backend.partition import Group
from fuser.torch_backend.region import Batch, Region, TensorInput


def batches(groups: Sequence[Group]) -> Iterator[tuple[Region | Batch, list[Group]]]:
    """Each call, with the groups that it runs.

    A call has no more arguments than the C module takes. The uses of one region fill as many equal calls as
    they can, and what is left of all regions shares the others. So a region is compiled twice at most.
    """
    uses: dict[Region, list[Group]] = {}
    for group in groups:
        uses.setdefault(Region.of(group), []).append(group)
    calls: list[list[tuple[Region, list[Group]]]] = []
    mixed: list[tuple[Region, list[Group]]] = []
    room = CALL_WORDS
    for region, alike in uses.items():
        ranks = (len(each.shape) if isinstance(each, TensorInput) else 0 for each in region.inputs)
        words = sum(map(words_of_leaf, ranks))
        most = max(1, CALL_WORDS // words) if region.is_static else 1
        whole = len(alike) - len(alike) % most
        calls += ([(region, alike[first : first + most])] for first in range(0, whole, most))
        if rest := alike[whole:]:
            if len(rest) * words > room:
                calls.append(mixed)
                mixed, room = [], CALL_WORDS
            mixed.append((region, rest))
            room -= len(rest) * words
    for call in filter(None, (*calls, mixed)):
        members = tuple(region for region, alike in call for _ in alike)
        yield Batch(members) if members[1:] else members[0], list(chain(*(alike for _, alike in call)))
