"""What a schedule means: the loop nests that one block runs, and the tile that each of them fills."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field

from fuser.dialects.algebra import Atom, Expr, Role, Size, Variable, example, variable, variables
from fuser.dialects.algebra.indices import Index, Predicate, Shape, in_range, unproven, within
from fuser.dialects.axis_ops import Axis
from fuser.dialects.compute_ops import Elementwise, Reduce
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function
from fuser.dialects.schedule_ops import Loops, looped_over
from fuser.dialects.source_ops import Undefined
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.cones import cost
from fuser.transforms.analysis.demands import Demands, Use, Wanted, is_input, is_tiled
from fuser.transforms.analysis.footprint import Tile, footprint
from fuser.transforms.analysis.frame import Frame
from fuser.transforms.analysis.loop_index import locate
from fuser.transforms.analysis.survey import positions_of

MAX_UNROLL = 256
MAX_LANES = 64
MAX_INDICES = 4096


@dataclass(frozen=True)
class Point:
    """One unrolled copy of a nest's body: an index into the tensor looped over, and one into its tile."""

    at: Index
    local: Index
    predicate: Predicate
    in_tile: Predicate
    """The part of the predicate that keeps `local` inside the tile, which may overhang the tensor."""


@dataclass(frozen=True)
class Write:
    """A nest computes `value` and puts it in a result, or else in the tile of the tensor that it is for."""

    value: Use
    local: Index
    result: int | None = None


@dataclass(eq=False)
class Nest:
    """`thread` and `thread_y` are the block's threads as this nest divides them; either may be just 0."""

    loops: Loops
    tile: Tile | None
    serial: list[Variable] = field(default_factory=list)
    lane: Variable | None = None
    thread: Size = 0
    thread_y: Size = 0
    points: list[Point] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    needs: set[Tensor] = field(default_factory=set)
    """The tiles that it reads."""
    reads: set[Tensor] = field(default_factory=set)
    arithmetic: int = 0
    """The inputs that it reads, and what an element costs. Both are known only if there are tiles."""

    @property
    def tensor(self) -> Tensor:
        return self.loops.tensor

    def reduced(self) -> frozenset[Atom]:
        """The variables that run along the reduced axes."""
        axes = self.tensor.axes if isinstance(self.tensor, Reduce) else ()
        return variables(*(point.local[axis] for point in self.points for axis in axes))

    def reducing(self) -> list[Variable]:
        """The serial loops from the first reduced one inwards."""
        reduced = self.reduced()
        return list(itertools.dropwhile(lambda loop: loop not in reduced, self.serial))


def bound_extent(loops: Loops, binding: str) -> Size:
    return next((axis.extent for axis, name in zip(loops.axes, loops.bindings) if name == binding), 1)


def tile_box(tensor: Tensor, tile: Tile) -> Tile:
    """The part of `looped_over(tensor)` that filling the tile runs over."""
    if not isinstance(tensor, Reduce):
        return tile
    kept = dict(zip(tensor.kept, zip(tile.origin, tile.extents)))
    spans = [kept.get(axis, (0, extent)) for axis, extent in enumerate(tensor.source.shape)]
    return Tile(tuple(origin for origin, _ in spans), tuple(extent for _, extent in spans))


def box_tensor(extents: Shape) -> Tensor:
    """Something with these extents, for loops to be rebased on."""
    return Undefined(extents, "i1")


class KernelNests:
    """`tiles` are the nests that fill tiles, producers first, and `results` are those that write to memory.

    `loops_for` gives the loops of a tiled tensor, or of a result with a nest of its own, knowing its tile.
    `threads` is the size of a GPU block, or None on a CPU.
    """

    def __init__(
        self,
        kernel: Function,
        reference: Loops,
        own_nests: Iterable[Tensor],
        loops_for: Callable[[Tensor, Tile], Loops],
        threads: int | None,
    ) -> None:
        self.kernel, self.frame, self.threads = kernel, Frame.of(kernel), threads
        self.order = positions_of(kernel.tensors())
        self.blocks = bound_extent(reference, "block")
        self.block = variable(Role.BLOCK, self.blocks)
        self._own, self._loops_for = set(own_nests), loops_for
        self._wanted: dict[Tensor, Wanted] = {}
        self.results = [self._reference_nest(reference)]
        for tensor in dict.fromkeys(self.frame.results):
            numbers = [
                n for n, result in enumerate(self.frame.results) if result is tensor and tensor in self._own
            ]
            if numbers:
                places = [self.frame.place(numbers[0], point.at)[0] for point in self.results[0].points]
                self.results.append(self._tile_nest(tensor, places, numbers))
        for nest in self.results:
            self._pull(nest)
        self.tiles: list[Nest] = []
        for tensor in reversed(self.order):
            if tensor in self._wanted:
                self.tiles.insert(0, self._tile_nest(tensor, list(self._wanted[tensor]), [None]))
                self._pull(self.tiles[0])

    def with_blocks(self, reference: Loops) -> KernelNests:
        """The same kernel, divided among blocks by other loops."""
        return KernelNests(self.kernel, reference, self._own, self._loops_for, self.threads)

    def with_reference(self, reference: Loops) -> KernelNests:
        """The same tiles, for other loops that give each block the same elements."""
        nests = copy(self)
        nests.results = [self._reference_nest(reference), *self.results[1:]]
        old, new = self.results[0], nests.results[0]
        new.needs, new.reads, new.arithmetic = old.needs, old.reads, old.arithmetic
        return nests

    def _reference_nest(self, loops: Loops) -> Nest:
        nest = self._nest(loops, None)
        for point in nest.points:
            for number, result in enumerate(self.frame.results):
                if result not in self._own:
                    at, inside = self.frame.place(number, point.at)
                    nest.writes.append(Write(Use(result, at, (*point.predicate, *inside)), at, number))
        return nest

    def _tile_nest(self, tensor: Tensor, wanted: list[Index], results: list[int] | list[None]) -> Nest:
        tile = footprint(wanted, tensor.shape, lambda atom: atom is self.block)
        nest = self._nest(self._loops_for(tensor, tile), tile)
        for point, result in itertools.product(nest.points, results):
            value = Use(tensor.operands[0] if result is None else tensor, point.at, point.predicate)
            nest.writes.append(Write(value, point.local if result is None else point.at, result))
        return nest

    def _nest(self, loops: Loops, tile: Tile | None) -> Nest:
        nest = Nest(loops, tile)
        shape = looped_over(loops.tensor).shape
        box = tile_box(loops.tensor, tile) if tile else Tile((0,) * len(shape), shape)
        over = box_tensor(box.extents)
        axes = [axis.rebased(over, lambda size: size) for axis in loops.axes]
        positions, guards = self._positions(nest, axes)
        unrolled = [axis for axis, binding in zip(axes, loops.bindings) if binding == "unroll"]
        counts = [self._static(axis.extent, "unroll", loops, MAX_UNROLL) for axis in unrolled]
        for values in itertools.islice(itertools.product(*map(range, counts)), MAX_UNROLL + 1):
            local, in_tile = locate(positions | dict(zip(unrolled, values)))
            moved = [axis for axis, n in enumerate(shape) if (box.origin[axis], box.extents[axis]) != (0, n)]
            at, inside = list(local), in_tile
            for axis in moved:
                position = box.origin[axis] + local[axis]
                inside += unproven(in_range([position], [shape[axis]]))
                at[axis] = within(position, shape[axis])
            nest.points.append(Point(tuple(at), local, (*guards, *inside), (*guards, *in_tile)))
        if len(nest.points) > MAX_UNROLL:
            raise diagnostic(f"loops: unrolling makes more than {MAX_UNROLL} copies", loops.location)
        return nest

    def _positions(self, nest: Nest, axes: list[Axis]) -> tuple[dict[Axis, Size], Predicate]:
        """A variable for each loop. Nests with like loops get the same variables, and so can share values."""
        loops = nest.loops
        extents = dict(zip(loops.bindings, (axis.extent for axis in axes)))
        guards: Predicate = ()
        if self.threads is not None:
            width, height = (self._static(extents.get(b, 1), b, loops, 1024) for b in ("thread", "thread_y"))
            nest.thread = variable(Role.THREAD, width)
            nest.thread_y = variable(Role.THREAD_Y, -(-self.threads // width), width)
            guards = unproven([height - 1 - nest.thread_y])
        positions: dict[Axis, Size] = {}
        for axis, binding in zip(axes, loops.bindings):
            if binding == "vector":
                lane = variable(Role.LANE, self._static(axis.extent, binding, loops, MAX_LANES))
                nest.lane = lane if isinstance(lane, Variable) else None
                positions[axis] = lane
            elif binding == "block" and nest.tile is None:
                positions[axis] = self.block
            elif binding.startswith("thread") and self.threads is not None:
                positions[axis] = nest.thread if binding == "thread" else nest.thread_y
            elif binding != "unroll":
                positions[axis] = loop = variable(Role.SERIAL, axis.extent, len(nest.serial))
                nest.serial += [loop] if isinstance(loop, Variable) else []
        return positions, guards

    def _static(self, extent: Size, binding: str, loops: Loops, most: int) -> int:
        """The extent, or the bound that the kernel requires it to stay within."""
        limits = (r.rhs for r in self.kernel.requirements if (r.lhs, r.predicate) == (extent, "le"))
        bound = next(limits, extent) if binding == "unroll" and isinstance(extent, Expr) else extent
        if not isinstance(bound, int):
            raise diagnostic(f"loops: an axis bound to '{binding}' needs a static extent", loops.location)
        if bound > most or example(extent) > bound:
            raise diagnostic(
                f"loops: '{binding}' has extent {bound}, over the limit of {most}", loops.location
            )
        return bound

    def pull(self, roots: Iterable[Use], demands: Demands) -> Iterator[Use | None]:
        """Fills in `demands` as far as the tiles. Gives each root as wanted, or None if it never is."""
        wanted = []
        for root in roots:
            predicate = demands.restrict((), root.predicate)
            wanted.append(None if predicate is None else root._replace(predicate=predicate))
        for use in filter(None, wanted):
            demands.want(use)

        def visit(tensor: Tensor, elements: Wanted) -> Iterable[Use]:
            if len(elements) > MAX_INDICES:
                message = f"{tensor.name} is wanted at over {MAX_INDICES} indices; run --recompute first"
                raise diagnostic(message, tensor.location)
            return () if is_tiled(tensor) else demands.inline(tensor, elements)

        demands.pull(self.order, visit)
        return iter(wanted)

    def _pull(self, nest: Nest) -> None:
        if not any(map(is_tiled, self.order)):
            return
        demands = Demands()
        self.pull((write.value for write in nest.writes), demands)
        nest.arithmetic = sum(cost(tensor) for tensor in demands.wanted if isinstance(tensor, Elementwise))
        nest.reads.update(filter(is_input, demands.wanted))
        for tensor, wanted in demands.wanted.items():
            if is_tiled(tensor):
                nest.needs.add(tensor)
                self._wanted.setdefault(tensor, {}).update(wanted)
