"""Lays a block's tiles out in shared memory, or in a CPU thread's scratch buffer."""

from __future__ import annotations

from dataclasses import dataclass

from fuser.dialects.algebra import Size, bounds, ceildiv, example, maximum, product, variables
from fuser.dialects.algebra.indices import Index, Shape, dense_strides, offset, unwrapper
from fuser.dialects.compute_ops import Reduce
from fuser.dialects.tensor import ELEMENT_BYTES, Tensor
from fuser.transforms.analysis.nests import KernelNests, Nest, bound_extent
from fuser.transforms.machine.target import Target

BANK_BYTES = 4


@dataclass(frozen=True)
class TileLayout:
    """Row-major from `start`, with `skew` more bytes after every `group` rows.

    The skew spreads a column over the banks of shared memory. For float32 in squares of 4 by 4, rows of 256
    bytes start at 0, 256, 512, 768, then 1040, so eight threads that each write one square's row meet in no
    bank.
    """

    start: Size
    strides: Shape
    size: Size
    parts: int = 1
    """A reduction leaves this many partial results of each element, `size` apart, for readers to join."""
    group: int = 1
    skew: int = 0
    padded: bool = False
    """Whether every position that the loops reach has a place, so that stores need no guard."""

    def address(self, local: Index) -> Size:
        skew = local[-2] // self.group * self.skew if self.skew else 0
        return self.start + offset(local, self.strides) + skew


class Scratch:
    """A tile's place is used again once every nest that reads it has finished, and a barrier has passed."""

    def __init__(self, nests: KernelNests, target: Target) -> None:
        self.alignment = 16 if target.is_gpu else 64
        self.levels = _levels(nests)
        self.layouts: dict[Tensor, TileLayout] = {}
        self._place_tiles(target, pads=True)
        if target.is_gpu and example(self.size) > target.shared_limit:
            self._place_tiles(target, pads=False)  # Bank conflicts are better than not fitting.

    def _place_tiles(self, target: Target, pads: bool) -> None:
        last_read = {
            t: level for level, group in enumerate(self.levels) for nest in group for t in nest.needs
        }
        self.size: Size = 0
        places: list[tuple[Size, Size, Tensor]] = []
        for level, group in enumerate(self.levels[:-1]):
            for nest in group:
                size = self._layout(nest, 0, target, pads).size * partial_results(nest, target)
                free = (p for p in places if last_read[p[2]] < level and maximum(p[1], size) == p[1])
                place = next(free, None)
                if place is None:
                    place, self.size = (self.size, size, nest.tensor), self.size + size
                else:
                    places.remove(place)
                places.append((place[0], place[1], nest.tensor))
                self.layouts[nest.tensor] = self._layout(nest, place[0], target, pads)

    def _layout(self, nest: Nest, start: Size, target: Target, pads: bool) -> TileLayout:
        assert nest.tile is not None
        itemsize, extents = ELEMENT_BYTES[nest.tensor.dtype], nest.tile.extents
        if not (pads and transposes(nest)):
            size = self._aligned(product(extents) * itemsize)
            return TileLayout(start, dense_strides(extents, itemsize), size, partial_results(nest, target))
        unwrap = unwrapper()
        reached = zip(*(point.local for point in nest.points))
        *others, rows, columns = (
            maximum(*(bounds(unwrap(at))[1] for at in column)) + 1 for column in reached
        )
        group = example(nest.lane.extent) if nest.lane else 1
        skew = max(BANK_BYTES, min(len(nest.points) * itemsize, self.alignment)) if target.is_gpu else 0
        pitch = ceildiv(columns * itemsize, 2 * skew) * 2 * skew if skew else columns * itemsize
        plane = self._aligned(rows * pitch + ceildiv(rows, group) * skew)
        strides = (*dense_strides(others, plane), pitch, itemsize)
        return TileLayout(start, strides, product(others) * plane, 1, group, skew, padded=True)

    def _aligned(self, size: Size) -> Size:
        return ceildiv(size, self.alignment) * self.alignment


def transposes(nest: Nest) -> bool:
    """Whether neighbouring lanes or threads fill a column of the tile."""
    local, fastest = nest.points[0].local, nest.lane or nest.thread
    if isinstance(nest.tensor, Reduce) or len(local) < 2 or all(p.local[-1] == 0 for p in nest.points):
        return False
    return fastest in variables(local[-2]) and fastest not in variables(local[-1])


def shuffled_threads(nest: Nest, target: Target) -> int:
    """How many neighbouring threads combine their parts of a reduction by shuffles."""
    width = example(bound_extent(nest.loops, "thread")) if nest.thread in nest.reduced() else 1
    return min(width & -width, target.warp_size)


def partial_results(nest: Nest, target: Target) -> int:
    bindings = (("thread", nest.thread), ("thread_y", nest.thread_y))
    threads = product(bound_extent(nest.loops, name) for name, own in bindings if own in nest.reduced())
    return example(threads) // shuffled_threads(nest, target)


def _levels(nests: KernelNests) -> list[list[Nest]]:
    """The nests in waves: each needs only tiles of earlier waves. The results are the last."""
    depths: dict[Tensor, int] = {}
    levels: list[list[Nest]] = []
    for nest in nests.tiles:
        depth = depths[nest.tensor] = max((depths[tensor] + 1 for tensor in nest.needs), default=0)
        levels += [[]] if depth == len(levels) else []
        levels[depth].append(nest)
    return [*levels, nests.results]
