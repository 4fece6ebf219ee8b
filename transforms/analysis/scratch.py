"""Lays a block's tiles out in shared memory, or in a CPU thread's scratch buffer."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

from fuser.dialects.algebra import Size, bounds, ceildiv, example, maximum, product, variables
from fuser.dialects.algebra.indices import Index, Shape, dense_strides, offset, unwrapper
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.nest import Nest
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.analysis.waves import SharedLoop, Wave, nests_in, tiles_filled, waves_of
from fuser.transforms.machine.model import Machine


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


class _Place(NamedTuple):
    start: Size
    size: Size
    tensor: Tensor


class Scratch:
    """A tile's place is used again once every nest that reads it has finished, and a barrier has passed."""

    def __init__(self, nests: KernelNests) -> None:
        self._machine = machine = nests.machine
        self.waves = waves_of([*nests.tiles, *nests.results])
        self.layouts: dict[Tensor, TileLayout] = {}
        self.size = self._place_tiles(self.waves, 0, 0, pads=True)
        if machine.tile_limit is not None and example(self.size) > machine.tile_limit:
            self.size = self._place_tiles(self.waves, 0, 0, pads=False)  # Bank conflicts beat not fitting.

    def _place_tiles(self, waves: list[Wave], depth: int, end: Size, pads: bool) -> Size:
        """Places the tiles from `end` on, and gives the new end."""
        steps = [(level, step) for level, wave in enumerate(waves) for step in wave]
        last_read = {t: level for level, step in steps for nest in nests_in(step) for t in nest.needs}
        places: list[_Place] = []
        for level, step in steps:
            for nest in tiles_filled(step, depth):
                size = self._layout(nest, 0, pads).size * partial_results(nest, self._machine)
                free = (p for p in places if last_read[p.tensor] < level and maximum(p.size, size) == p.size)
                place = next(free, None)
                if place is None:
                    place, end = _Place(end, size, nest.tensor), end + size
                else:
                    places.remove(place)
                places.append(place._replace(tensor=nest.tensor))
                self.layouts[nest.tensor] = self._layout(nest, place.start, pads)
        # Each iteration of a shared loop ends in a barrier, so one loop's tiles can lie where another's did.
        loops = (step for _, step in steps if isinstance(step, SharedLoop))
        return maximum(end, *(self._place_tiles(loop.waves, depth + 1, end, pads) for loop in loops))

    def _layout(self, nest: Nest, start: Size, pads: bool) -> TileLayout:
        assert nest.tile is not None
        machine, itemsize, extents = self._machine, nest.tensor.itemsize, nest.tile.extents
        if not (pads and transposes(nest)):
            size = self._aligned(product(extents) * itemsize)
            return TileLayout(start, _strides(nest, extents), size, partial_results(nest, machine))
        unwrap = unwrapper()
        reached = zip(*(point.local for point in nest.points))
        *others, rows, columns = (
            maximum(*(bounds(unwrap(at))[1] for at in column)) + 1 for column in reached
        )
        group = nest.lanes
        stored_at_once = min(_side_by_side(nest) * itemsize, machine.tile_alignment)
        skew = machine.bank_bytes and max(machine.bank_bytes, stored_at_once)
        pitch = ceildiv(columns * itemsize, 2 * skew) * 2 * skew if skew else columns * itemsize
        if machine.set_bytes and example(pitch) > machine.set_bytes:
            pitch = (ceildiv(pitch, machine.set_bytes) // 2 * 2 + 1) * machine.set_bytes
        plane = self._aligned(rows * pitch + ceildiv(rows, group) * skew)
        strides = (*dense_strides(others, plane), pitch, itemsize)
        return TileLayout(start, strides, product(others) * plane, 1, group, skew, padded=True)

    def _aligned(self, size: Size) -> Size:
        return ceildiv(size, self._machine.tile_alignment) * self._machine.tile_alignment


def _side_by_side(nest: Nest) -> int:
    """How many of its unrolled copies fill neighbouring places in one row of the tile."""
    unwrap = unwrapper()
    places = [tuple(map(unwrap, point.local)) for point in nest.points]
    *row, column = places[0]
    return next(k for k in itertools.count(1) if (*row, column + k) not in places)


def _strides(nest: Nest, extents: Shape) -> Shape:
    """Row-major, except that an axis along which every vector runs is innermost."""
    order = sorted(range(len(extents)), key=lambda axis: axis == nest.lane_axis)
    strides = dense_strides([extents[axis] for axis in order], nest.tensor.itemsize)
    return tuple(strides[order.index(axis)] for axis in range(len(extents)))


def transposes(nest: Nest) -> bool:
    """Whether neighbouring lanes or threads fill a column of the tile."""
    local, fastest = nest.points[0].local, nest.lane or nest.thread
    if nest.tensor.reduces or len(local) < 2 or all(p.local[-1] == 0 for p in nest.points):
        return False
    return nest.lane_axis is None and fastest in variables(local[-2]) - variables(local[-1])


def shuffled_threads(nest: Nest, machine: Machine) -> int:
    """How many neighbouring threads combine their parts of a reduction by shuffles."""
    width = nest.width if nest.thread in nest.reduced else 1
    return min(width & -width, machine.warp_size)


def shuffled_rows(nest: Nest, machine: Machine) -> int:
    """As `shuffled_threads`, where a warp holds several rows of threads and each column is one reduction."""
    if nest.thread_y not in nest.reduced or nest.thread in nest.reduced or machine.warp_size % nest.width:
        return 1
    return math.gcd(nest.height, machine.warp_size // nest.width)


def partial_results(nest: Nest, machine: Machine) -> int:
    sides = (nest.thread, nest.width), (nest.thread_y, nest.height)
    threads = math.prod(count for position, count in sides if position in nest.reduced)
    return threads // (shuffled_threads(nest, machine) * shuffled_rows(nest, machine))
