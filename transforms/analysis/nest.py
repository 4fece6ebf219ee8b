"""What one tensor's loops mean: a variable for each loop, and the index that each unrolled body reaches."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from fuser.dialects.algebra import Atom, Expr, Role, Size, Variable, example, recombine, variable, variables
from fuser.dialects.algebra.indices import (
    Index,
    Predicate,
    Shape,
    dense_strides,
    in_range,
    offset,
    unproven,
    unwrapper,
    within,
)
from fuser.dialects.axis_ops import Align, Axis, ancestry
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function
from fuser.dialects.schedule_ops import Loops
from fuser.dialects.source_ops import Undefined
from fuser.dialects.tensor import Tensor, Use
from fuser.transforms.analysis.footprint import Tile
from fuser.transforms.analysis.frame import Frame
from fuser.transforms.analysis.loop_index import locate
from fuser.transforms.machine.model import Machine

MAX_UNROLL = 256
MAX_LANES = 64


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


class SerialLoop(NamedTuple):
    """The loop `number` of the nest that is its `owner`. One of a single iteration is at position 0."""

    position: Size
    owner: Nest
    number: int

    @property
    def binding(self) -> str:
        return self.owner.loops.bindings[self.number]


@dataclass(eq=False)
class Nest:
    """`thread` and `thread_y` are the block's threads as this nest divides them; either may be just 0."""

    loops: Loops
    tile: Tile | None
    path: list[SerialLoop]
    """The serial loops around its body, outermost first: those shared with its users, then its own."""
    extents: list[Size] = field(default_factory=list)
    """Of each of its `loops`, over the tile if it has one."""
    lane: Variable | None = None
    thread: Size = 0
    thread_y: Size = 0
    width: int = 1
    height: int = 1
    """How many threads it uses along `thread` and along `thread_y`."""
    points: list[Point] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    needs: set[Tensor] = field(default_factory=set)
    """The tiles that it reads."""
    reads: set[Tensor] = field(default_factory=set)
    arithmetic: int = 0
    """The inputs that it reads, and what an element costs. Both are known only if there are tiles."""
    lane_axis: int | None = None
    """The axis of its tile along which its own lanes run, if those of all its readers do too."""

    @property
    def tensor(self) -> Tensor:
        return self.loops.tensor

    @property
    def lanes(self) -> int:
        return example(self.lane.extent) if self.lane else 1

    @cached_property
    def around(self) -> list[Variable]:
        """The variables of the loops that it shares."""
        return _variables_of(loop for loop in self.path if loop.owner is not self)

    @cached_property
    def serial(self) -> list[Variable]:
        """The variables of its own serial loops."""
        return _variables_of(loop for loop in self.path if loop.owner is self)

    @cached_property
    def reduced(self) -> frozenset[Atom]:
        """The variables that run along the reduced axes."""
        return variables(*(point.local[axis] for point in self.points for axis in self.tensor.reduced_axes))

    @property
    def reducing(self) -> list[Variable]:
        """Its serial loops from the first reduced one inwards."""
        return list(itertools.dropwhile(lambda loop: loop not in self.reduced, self.serial))


def _variables_of(path: Iterable[SerialLoop]) -> list[Variable]:
    return [loop.position for loop in path if isinstance(loop.position, Variable)]


def tile_box(tensor: Tensor, tile: Tile) -> Tile:
    """The part of `tensor.looped_over` that filling the tile runs over."""
    kept = dict(zip(tensor.kept_axes, zip(tile.origin, tile.extents)))
    spans = [kept.get(axis, (0, extent)) for axis, extent in enumerate(tensor.looped_over.shape)]
    return Tile(tuple(origin for origin, _ in spans), tuple(extent for _, extent in spans))


def box_tensor(extents: Shape) -> Tensor:
    """Something with these extents, for loops to be rebased on."""
    return Undefined(extents, "i1")


def alignment_of(*axes: Axis) -> Align | None:
    return next((axis for axis in ancestry(*axes) if isinstance(axis, Align)), None)


def position_in_first_result(frame: Frame, index: Index) -> Size:
    """In elements, for a point of the frame."""
    return recombine(unwrapper()(offset(frame.place(0, index)[0], dense_strides(frame.results[0].shape))))


class NestBuilder:
    """Makes the nests of one kernel. Like loops get the same variables, so that nests can share values."""

    def __init__(self, kernel: Function, frame: Frame, machine: Machine, block: Size, threads: int) -> None:
        self._kernel, self._frame, self._machine = kernel, frame, machine
        self._block, self._threads = block, threads

    def build(self, loops: Loops, tile: Tile | None = None, shared: Sequence[SerialLoop] = ()) -> Nest:
        nest = Nest(loops, tile, list(shared))
        shape = loops.tensor.looped_over.shape
        box = tile_box(loops.tensor, tile) if tile else Tile((0,) * len(shape), shape)
        over = box_tensor(box.extents)
        axes = [axis.rebased(over, lambda size: size) for axis in loops.axes]
        nest.extents = [axis.extent for axis in axes]
        guards = self._divide_threads(nest)
        positions = self._positions(nest, axes)
        unrolled = [axis for axis, binding in zip(axes, loops.bindings) if binding == "unroll"]
        counts = [self._static(axis.extent, "unroll", loops, MAX_UNROLL) for axis in unrolled]
        if math.prod(counts) > MAX_UNROLL:
            raise diagnostic(f"loops: unrolling makes more than {MAX_UNROLL} copies", loops.location)
        moved = [axis for axis, n in enumerate(shape) if (box.origin[axis], box.extents[axis]) != (0, n)]
        for values in itertools.product(*map(range, counts)):
            copy = dict(zip(unrolled, values))
            # Copies along other axes start as early as the first, so that they can share their work.
            leader = {axis: value if alignment_of(axis) else 0 for axis, value in copy.items()}
            local, in_tile = locate(positions | copy, partial(self._unaligned, positions | leader))
            at, inside = list(local), in_tile
            for axis in moved:
                position = box.origin[axis] + local[axis]
                inside += unproven(in_range([position], [shape[axis]]))
                at[axis] = within(position, shape[axis])
            nest.points.append(Point(tuple(at), local, (*guards, *inside), (*guards, *in_tile)))
        return nest

    def _unaligned(self, positions: dict[Axis, Size], position: Size) -> Size:
        """The position less the head start of the row that the loops are in."""
        aligned = alignment_of(*positions)
        assert aligned is not None
        row_start, _ = locate(positions, lambda _: 0)
        return position - position_in_first_result(self._frame, row_start) % aligned.lanes

    def _divide_threads(self, nest: Nest) -> Predicate:
        """Gives the condition under which a thread of the block takes part."""
        loops, machine = nest.loops, self._machine
        side_by_side = {b: n for b, n in zip(loops.bindings, nest.extents) if b in machine.thread_bindings}
        nest.width, nest.height = (
            self._static(side_by_side.get(binding, 1), binding, loops, machine.max_threads)
            for binding in ("thread", "thread_y")
        )
        nest.thread = variable(Role.THREAD, nest.width)
        nest.thread_y = variable(Role.THREAD_Y, -(-self._threads // nest.width), nest.width)
        return unproven([nest.height - 1 - nest.thread_y])

    def _positions(self, nest: Nest, axes: list[Axis]) -> dict[Axis, Size]:
        positions: dict[Axis, Size] = {}
        for number, (axis, binding) in enumerate(zip(axes, nest.loops.bindings)):
            if binding == "vector":
                lane = variable(Role.LANE, self._static(axis.extent, binding, nest.loops, MAX_LANES))
                nest.lane = lane if isinstance(lane, Variable) else None
                positions[axis] = lane
            elif binding == "block" and nest.tile is None:
                positions[axis] = self._block
            elif binding in self._machine.thread_bindings:
                positions[axis] = nest.thread if binding == "thread" else nest.thread_y
            elif binding != "unroll":
                positions[axis] = variable(Role.SERIAL, axis.extent, len(_variables_of(nest.path)))
                nest.path.append(SerialLoop(positions[axis], nest, number))
        return positions

    def _static(self, extent: Size, binding: str, loops: Loops, most: int) -> int:
        """The extent, or the bound that the kernel requires it to stay within."""
        limits = (r.rhs for r in self._kernel.requirements if (r.lhs, r.predicate) == (extent, "le"))
        bound = next(limits, extent) if binding == "unroll" and isinstance(extent, Expr) else extent
        if not isinstance(bound, int):
            raise diagnostic(f"loops: an axis bound to '{binding}' needs a static extent", loops.location)
        if bound > most or example(extent) > bound:
            raise diagnostic(
                f"loops: '{binding}' has extent {bound}, over the limit of {most}", loops.location
            )
        return bound
