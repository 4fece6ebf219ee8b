"""The shape of a block's tile in a kernel with stages: much larger than its halo, and whole where need be."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fuser.dialects.algebra import example, product, variables
from fuser.transforms.analysis.conflicts import BROADCAST_TILE
from fuser.transforms.analysis.frame import is_frame_variable
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.space import Dim
from fuser.transforms.schedulers.loop_builder import WHOLE, power_of_two

TILE_TO_HALO = 8
"""A side this many times its halo spends about an eighth of its work on it."""
MOST_EMPTINESS = 4
"""Points of a tile for each that the example call has there."""


@dataclass(frozen=True)
class StagedReads:
    """How a kernel's dims walk its stages."""

    halos: dict[Dim, int]
    settled: dict[Dim, int]
    """The extents of the dims that a stage is needed whole along, or is broadcast over."""

    @staticmethod
    def of(space: KernelSpace) -> StagedReads:
        wholes: dict[Dim, int] = {}
        halos: dict[Dim, int] = {}
        repeats: dict[Dim, int] = {}
        for access in (access for access in space.accesses if access.kind == "tile"):
            tile = space.survey.tiles[access.tensor]
            for at, origin, extent in zip(access.index, tile.origin, tile.extents):
                for dim in space.dims_in([at]):
                    if not any(map(is_frame_variable, variables(origin))):
                        wholes[dim] = WHOLE
                    elif extent != 1:
                        halos[dim] = max(halos.get(dim, 0), example(extent) - 1)
            repeating = [dim for dim in space.looped[:-1] if dim not in space.dims_in(access.index)]
            for dim in reversed(repeating):
                shared = example(
                    product(min(repeats[d], example(d.extent)) for d in repeating if d in repeats)
                )
                repeats.setdefault(dim, max(1, BROADCAST_TILE // shared))
        return StagedReads(halos, repeats | wholes)

    def extents(self, dims: Sequence[Dim], elements: int, shortest_row: int, shrink: int) -> dict[Dim, int]:
        """Of a tile of about so many elements. `shrink` divides its size, and each of its least sides."""
        extents = dict(self.settled)
        for dim in dims[:-1]:
            if dim in self.halos:
                extents.setdefault(dim, max(1, power_of_two(TILE_TO_HALO * self.halos[dim]) // shrink))
        for dim in (dim for dim in reversed(dims) if dim not in extents):
            least = shortest_row // shrink if dim is dims[-1] else 1
            extents[dim] = power_of_two(max(elements // shrink // filled(extents), least))
        return {dim: extents[dim] for dim in dims}


def trimmed(extents: dict[Dim, int], elements: int) -> dict[Dim, int]:
    """Halves the emptiest side of a tile of over so many elements, until the example call fills its share.

    Threads sweep all of a tile, even where it lies past the end of a run-time extent.
    """
    extents = dict(extents)
    run_time = [dim for dim, extent in extents.items() if extent != WHOLE and not isinstance(dim.extent, int)]
    while True:
        emptiness = {dim: extents[dim] / _taken(dim, extents[dim]) for dim in run_time}
        if math.prod(emptiness.values()) <= max(MOST_EMPTINESS, elements / filled(extents)):
            return extents
        extents[max(run_time, key=emptiness.__getitem__)] //= 2


def filled(extents: dict[Dim, int]) -> int:
    """How many points of such a tile the example call has."""
    return math.prod(_taken(dim, extent) for dim, extent in extents.items())


def _taken(dim: Dim, extent: int) -> int:
    return example(dim.extent) if extent == WHOLE else min(extent, example(dim.extent))
