"""What a kernel's schedule means: the loop nests that one block runs, and the tile that each fills."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from fuser.dialects.algebra import Role, Size, variable, variables
from fuser.dialects.algebra.indices import Index
from fuser.dialects.axis_ops import substituted
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function
from fuser.dialects.schedule_ops import Loops
from fuser.dialects.tensor import Tensor, Use
from fuser.transforms.analysis.demands import Demands, Wanted, positions_of
from fuser.transforms.analysis.footprint import Tile, footprint
from fuser.transforms.analysis.frame import Frame
from fuser.transforms.analysis.nest import Nest, NestBuilder, Write, alignment_of
from fuser.transforms.machine.model import Machine

MAX_INDICES = 4096


@dataclass
class Readers:
    """The nests that want a tensor, and the indices at which each does."""

    tensor: Tensor
    block: Size
    wanted: dict[Nest, list[Index]] = field(default_factory=dict)
    _tiles: dict[int, Tile] = field(default_factory=dict)

    @property
    def first(self) -> Nest:
        """The nearest to the results."""
        return next(iter(self.wanted))

    @property
    def common_depth(self) -> int:
        """How many serial loops are around all of them."""
        columns = zip(*(nest.path for nest in self.wanted))
        return sum(1 for _ in itertools.takewhile(lambda loops: len(set(loops)) == 1, columns))

    def tile(self, depth: int) -> Tile:
        """What they need between them in one iteration of so many loops."""
        if depth not in self._tiles:
            fixed = {self.block, *(loop.position for loop in self.first.path[:depth])}
            indices = dict.fromkeys(index for own in self.wanted.values() for index in own)
            self._tiles[depth] = footprint(indices, self.tensor.shape, fixed.__contains__)
        return self._tiles[depth]


Place = Callable[["KernelNests", Readers], "Loops | None"]
"""Gives the loops that fill a tensor's tile, or None to inline it after all."""


class KernelNests:
    """`tiles` are the nests that fill tiles, producers first, and `results` are those that write to memory.

    They are made from the results backwards, since a tile is what its readers want. `own_nests` are the
    results that the reference's loops do not write. `threads` is the size of a block.
    """

    def __init__(
        self,
        kernel: Function,
        machine: Machine,
        reference: Loops,
        own_nests: Collection[Tensor],
        place: Place,
        threads: int,
    ) -> None:
        self.kernel, self.machine, self.threads = kernel, machine, threads
        self.frame, self.order = Frame.of(kernel), positions_of(kernel.tensors())
        self.blocks = reference.extent_of("block")
        self.block = variable(Role.BLOCK, self.blocks)
        self.inlined: set[Tensor] = set()
        self.tiles: list[Nest] = []
        self._own, self._place = own_nests, place
        self._builder = NestBuilder(kernel, self.frame, machine, self.block, threads)
        self._readers: dict[Tensor, Readers] = {}
        self.results = [self._reference_nest(reference)]
        if own_nests or any(tensor.needs_tile for tensor in self.order):
            self._covering = self._covering_nest(self.results[0])
            self._add_own_nests()
            self._add_tiles()

    def _reference_nest(self, loops: Loops) -> Nest:
        nest = self._builder.build(loops)
        for point in nest.points:
            for number, result in enumerate(self.frame.results):
                if result not in self._own:
                    at, inside = self.frame.place(number, point.at)
                    nest.writes.append(Write(Use(result, at, (*point.predicate, *inside)), at, number))
        return nest

    def _covering_nest(self, reference: Nest) -> Nest:
        """Aligning an axis inside a block leaves the block the same elements, which show better without."""
        loops = reference.loops
        aligned = alignment_of(*loops.axes)
        if aligned is None or alignment_of(*(axis for axis, binding in loops.bound if binding == "block")):
            return reference
        plain = tuple(substituted(axis, aligned, aligned.axis) for axis in loops.axes)
        return self._reference_nest(replace(loops, axes=plain))

    def _add_own_nests(self) -> None:
        for tensor in dict.fromkeys(result for result in self.frame.results if result in self._own):
            numbers = [number for number, result in enumerate(self.frame.results) if result is tensor]
            places = [self.frame.place(numbers[0], point.at)[0] for point in self._covering.points]
            nest = self._tile_nest(Readers(tensor, self.block, {self.results[0]: places}))
            assert nest is not None
            for point, number in itertools.product(nest.points, numbers):
                nest.writes.append(Write(Use(tensor, point.at, point.predicate), point.at, number))
            self.results.append(nest)

    def _add_tiles(self) -> None:
        for nest in self.results:
            self._find_needs(nest)
        for readers in (self._readers[tensor] for tensor in reversed(self.order) if tensor in self._readers):
            tile = self._tile_nest(readers)
            if tile is None:
                self.inlined.add(readers.tensor)
                self._find_needs(readers.first)
                continue
            for point in tile.points:
                tile.writes.append(
                    Write(Use(tile.tensor.operands[0], point.at, point.predicate), point.local)
                )
            tile.lane_axis = _common_lane_axis(tile, readers)
            self.tiles.insert(0, tile)
            self._find_needs(tile)

    def _tile_nest(self, readers: Readers) -> Nest | None:
        loops = self._place(self, readers)
        if loops is None:
            return None
        depth = loops.compute_at or 0
        around = {tuple(loop.position for loop in nest.path[:depth]) for nest in readers.wanted}
        if len(around) > 1 or depth > min(map(open_depth, readers.wanted)):
            message = (
                f"loops: compute_at is {depth}, but its users do not start with so many like serial loops"
            )
            raise diagnostic(message, loops.location)
        return self._builder.build(loops, readers.tile(depth), readers.first.path[:depth])

    def stops_at(self, tensor: Tensor) -> bool:
        return tensor.needs_tile and tensor not in self.inlined

    def pull(self, roots: Iterable[Use], demands: Demands) -> Iterator[Use | None]:
        """Fills in `demands` as far as the tiles. Gives each root as wanted, or None if it never is."""
        wanted = []
        for root in roots:
            predicate = demands.prover.restrict((), root.predicate)
            wanted.append(None if predicate is None else root._replace(predicate=predicate))
        for use in filter(None, wanted):
            demands.want(use)

        def visit(tensor: Tensor, elements: Wanted) -> Iterable[Use]:
            if len(elements) > MAX_INDICES:
                message = f"{tensor.name} is wanted at over {MAX_INDICES} indices; run --recompute first"
                raise diagnostic(message, tensor.location)
            return () if self.stops_at(tensor) else demands.inline(tensor, elements)

        demands.pull(self.order, visit)
        return iter(wanted)

    def _find_needs(self, nest: Nest) -> None:
        demands = Demands()
        writes = self._covering.writes if nest is self.results[0] else nest.writes
        self.pull((write.value for write in writes), demands)
        nest.arithmetic = sum(tensor.cost for tensor in demands.wanted if tensor.computes)
        nest.reads = {tensor for tensor in demands.wanted if tensor.in_memory}
        nest.needs = set(filter(self.stops_at, demands.wanted))
        for tensor in nest.needs:
            readers = self._readers.setdefault(tensor, Readers(tensor, self.block))
            readers.wanted[nest] = list(demands.wanted[tensor])


def _common_lane_axis(tile: Nest, readers: Readers) -> int | None:
    if tile.tensor.reduces:
        return None
    visits = [(tile, tile.points[0].local), *((nest, own[0]) for nest, own in readers.wanted.items())]
    moving = {
        tuple(axis for axis, at in enumerate(index) if nest.lane in variables(at)) for nest, index in visits
    }
    axes = moving.pop()
    return axes[0] if len(axes) == 1 and not moving else None


def open_depth(nest: Nest) -> int:
    """How many of its serial loops may hold a tile: those outside any that an aligned axis shifts."""
    shifted = (alignment_of(loop.owner.loops.axes[loop.number]) for loop in nest.path)
    return sum(1 for _ in itertools.takewhile(lambda aligned: aligned is None, shifted))
