"""Writes one tensor's loops on another's axes.

An index says how the two are related. If y[i, j] wants t[i, j - 1], then i and j are paired with t's two
axes, and [block(i), thread(j)] is replayed as it stands. If y[k] wants t[k // 8, k % 8], then k is paired
with both, and its loops start from their merge. Any loops that cover a tensor compute it, so a poor pairing
can only cost time.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from fuser.dialects.algebra import Size, greatest, product, variables
from fuser.dialects.algebra.indices import Index, Shape, dense_strides, offset
from fuser.dialects.axis_ops import Align, Axis, Merge, Resize, Root, Split, ancestry, merge, split
from fuser.dialects.gather_ops import lookups_in
from fuser.dialects.schedule_ops import INLINED, Bound, Loops
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.footprint import Tile
from fuser.transforms.analysis.frame import frame_variables, is_frame_variable
from fuser.transforms.analysis.nest import Nest, box_tensor, tile_box

_STATIC_BINDINGS = ("unroll", "thread_y", "thread", "vector")


@dataclass(frozen=True)
class Pairing:
    """Axes of a consumer that walk axes of a producer, each taken together in row-major order.

    The producer's position is the consumer's plus `shift`, or if that is None, does not keep step with it.
    """

    consumer: tuple[int, ...]
    producer: tuple[int, ...]
    shift: Size | None


def pairings(consumer: Shape, producer: Shape, index: Index) -> list[Pairing]:
    """`index` is what the point `frame_variables(consumer)` wants. Axes that are looked up pair with none."""
    at = frame_variables(consumer)
    groups: list[tuple[set[int], list[int]]] = []
    for axis, position in enumerate(index):
        walkers = {number for number, own in enumerate(at) if own in variables(position)}
        if walkers and not lookups_in(position):
            joined = [group for group in groups if group[0] & walkers]
            axes = sorted([axis, *(other for _, others in joined for other in others)])
            groups = [group for group in groups if group not in joined]
            groups.append((walkers.union(*(others for others, _ in joined)), axes))
    found = []
    for walkers, axes in groups:
        shift = _flat(index, producer, axes) - _flat(at, consumer, sorted(walkers))
        if any(map(is_frame_variable, variables(shift))):
            longest = max(sorted(walkers), key=lambda number: greatest(consumer[number]))
            found.append(Pairing((longest,), (axes[-1],), None))
        else:
            found.append(Pairing(tuple(sorted(walkers)), tuple(axes), shift))
    return found


def _flat(index: Index, shape: Shape, axes: Sequence[int]) -> Size:
    return offset([index[axis] for axis in axes], dense_strides([shape[axis] for axis in axes]))


def replay_inlined(loops: Loops, tensor: Tensor, index: Index) -> Loops:
    """The consumer's very loops, on axes of the producer that are resized to the consumer's."""
    shape = loops.tensor.looped_over.shape
    runs = []
    for pairing in pairings(shape, tensor.shape, index):
        run = merge([Root(tensor, axis) for axis in pairing.producer])
        growth = product(shape[axis] for axis in pairing.consumer) - run.extent
        if pairing.shift is not None and not variables(pairing.shift) and (pairing.shift, growth) != (0, 0):
            run = Resize(run, -pairing.shift, growth + pairing.shift)
        runs.append((pairing.consumer, run))
    return Loops.of(tensor, _covering(tensor, _carried(loops.bound, shape, runs).values()), INLINED)


def replay_forwards(loops: Loops, consumer: Tensor, index: Index) -> Loops:
    """A producer's loops on the whole of a consumer that wants it at `index`."""
    producer = loops.tensor.looped_over.shape
    paired = pairings(consumer.shape, producer, index)
    runs = [(each.producer, merge([Root(consumer, axis) for axis in each.consumer])) for each in paired]
    carried = _carried(loops.bound, producer, runs)
    extents = [axis.extent for axis in loops.axes]
    return Loops.of(consumer, _covering(consumer, _no_longer_than(carried, extents)))


def replay_on_tile(nest: Nest, depth: int, tensor: Tensor, tile: Tile, index: Index) -> Loops:
    """The loops of a nest that lie inside its first `depth` serial ones, on a tile that it reads."""
    shape, box = nest.tensor.looped_over.shape, box_tensor(tile_box(tensor, tile).extents)
    kept = tensor.kept_axes
    paired = pairings(shape, tensor.shape, index)
    runs = [(each.consumer, merge([Root(box, kept[axis]) for axis in each.producer])) for each in paired]
    shared = {loop.number for loop in nest.path[:depth] if loop.owner is nest}
    carried = _carried(nest.loops.bound, shape, runs)
    inside = {number: loop for number, loop in carried.items() if number not in shared and loop[1] != "block"}
    present = set(ancestry(*(axis for axis, _ in inside.values())))
    inside = {number: (_unsplit(axis, present), binding) for number, (axis, binding) in inside.items()}
    return Loops.of(tensor, _covering(tensor, _no_longer_than(inside, nest.extents)), depth)


def _carried(
    bound: Sequence[Bound], shape: Shape, runs: Iterable[tuple[Sequence[int], Axis]]
) -> dict[int, Bound]:
    """By number, the loops that reach the other tensor. Each run is what some axes of `shape` become."""
    counterparts: dict[int, Axis] = {}
    for positions, run in runs:
        for position in reversed(positions[1:]):
            run, counterparts[position] = split(run, shape[position])
        counterparts[positions[0]] = run

    def carry(axis: Axis) -> Axis | None:
        if isinstance(axis, Root):
            return counterparts.get(axis.position)
        if isinstance(axis, Merge):
            outer, inner = carry(axis.outer), carry(axis.inner)
            return Merge(outer, inner) if outer and inner else outer or inner
        assert isinstance(axis, Split | Align)
        parent = carry(axis.axis)
        return parent and replace(axis, axis=parent)

    return {number: (new, binding) for number, (axis, binding) in enumerate(bound) if (new := carry(axis))}


def _unsplit(axis: Axis, present: set[Axis]) -> Axis:
    """Where only one part of a split is left, a tile's own axis takes its place, halo and all."""
    if isinstance(axis, Merge):
        return Merge(_unsplit(axis.outer, present), _unsplit(axis.inner, present))
    if not isinstance(axis, Split | Align):
        return axis
    parent = _unsplit(axis.axis, present)
    is_whole = isinstance(axis, Split) and present.issuperset(split(axis.axis, axis.factor))
    return replace(axis, axis=parent) if is_whole else parent


def _no_longer_than(carried: Mapping[int, Bound], extents: Sequence[Size]) -> list[Bound]:
    """Threads, lanes and copies stay as many as they were. An axis that has grown goes round again."""
    bound: list[Bound] = []
    for number, (axis, binding) in carried.items():
        most = extents[number]
        is_shorter = isinstance(axis.extent, int) and isinstance(most, int) and axis.extent < most
        if binding not in _STATIC_BINDINGS or axis.extent == most or (is_shorter and binding != "vector"):
            bound.append((axis, binding))
        elif isinstance(most, int):
            bound += zip(split(axis, most), ("serial", binding))
        else:
            bound.append((axis, "serial"))
    return bound


def _covering(tensor: Tensor, loops: Iterable[Bound]) -> list[Bound]:
    """Adds a serial loop for each axis that none reaches: outermost, or if it is reduced, innermost."""
    bound = list(loops)
    reached = {axis.position for axis in ancestry(*(axis for axis, _ in bound)) if isinstance(axis, Root)}

    def serial(positions: Iterable[int]) -> list[Bound]:
        return [(Root(tensor.looped_over, at), "serial") for at in positions if at not in reached]

    return [*serial(tensor.kept_axes), *bound, *serial(tensor.reduced_axes)]
