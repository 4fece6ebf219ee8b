"""Decides where each stage and reduction is computed, where it is kept, and by which loops."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import replace

from fuser.dialects.algebra import bounds, example
from fuser.dialects.algebra.indices import Index
from fuser.dialects.axis_ops import Root, ancestry
from fuser.dialects.function import Function
from fuser.dialects.schedule_ops import Loops, is_staged_in
from fuser.dialects.tensor import Tensor, Use, topological
from fuser.transforms.analysis.conflicts import MAX_CLONES
from fuser.transforms.analysis.demands import Demands, Wanted, positions_of
from fuser.transforms.analysis.frame import Frame, frame_variables
from fuser.transforms.analysis.nest import Nest
from fuser.transforms.analysis.nests import KernelNests, Readers, open_depth
from fuser.transforms.analysis.schedule_rules import reference_loops, results_with_own_nests
from fuser.transforms.machine.model import Machine
from fuser.transforms.schedulers.parameters import Guards, TileScheduler
from fuser.transforms.schedulers.replay import Pairing, pairings, replay_on_tile
from fuser.transforms.schedulers.tile_space import TileSpace

WORTH_A_LOOP = 2
"""A tile moves inside a loop, and pays for barriers in each iteration, if that divides its work by this."""


def demands_of_a_point(kernel: Function, loops: Loops, stops_at: Callable[[Tensor], bool]) -> Demands:
    """What one point of the loops wants, in terms of `frame_variables`, as far as the tiles."""
    tensor, demands = loops.tensor, Demands()
    index = frame_variables(tensor.looped_over.shape)
    roots = [Use(tensor.operands[0] if tensor.needs_tile else tensor, index, ())]
    if loops is reference_loops(kernel) and "kernel" in kernel.attributes:
        own = results_with_own_nests(kernel)
        roots = [root for root in Frame.of(kernel).roots(index) if root.tensor not in own]
    for root in roots:
        demands.want(root)

    def visit(tensor: Tensor, wanted: Wanted) -> Iterable[Use]:
        few = dict(itertools.islice(wanted.items(), MAX_CLONES + 1))
        return () if stops_at(tensor) else demands.inline(tensor, few)

    demands.pull(positions_of(topological(root.tensor for root in roots)), visit)
    return demands


class Placement:
    """Is asked about each tile in turn, from the results backwards, and collects its answers in `loops`.

    What the kernel already says is kept. `scheduler` may give a tile loops of its own in place of a replay,
    which it sizes for a whole block. But where the reference's are written `by_hand`, it is asked only about
    tiles that no replay suits, and those are placed like any other.
    """

    def __init__(
        self, scheduler: TileScheduler | None = None, guards: Guards | None = None, by_hand: bool = False
    ) -> None:
        self.loops: dict[Tensor, Loops] = {}
        self.replayed: set[Tensor] = set()
        self._scheduler, self._by_hand = scheduler, by_hand
        self._guards = [] if guards is None else guards
        self._demands: dict[Nest, Demands] = {}

    def __call__(self, nests: KernelNests, readers: Readers) -> Loops | None:
        tensor = readers.tensor
        loops = nests.kernel.loops.get(tensor)
        if loops is None:
            loops = self._new_loops(nests, readers)
        elif loops.compute_at is None:
            loops = replace(loops, compute_at=_best_depth(readers, nests.machine))
        if loops is not None:
            self.loops[tensor] = loops
        return loops

    def _new_loops(self, nests: KernelNests, readers: Readers) -> Loops | None:
        tensor, nest = readers.tensor, readers.first
        may_replay = (
            self._scheduler is None or is_staged_in(tensor, "any") or (self._by_hand and not tensor.reduces)
        )
        wanted = self._wanted(nests, readers) if may_replay else []
        paired = [pairings(nest.tensor.looped_over.shape, tensor.shape, index) for index in wanted]
        if is_staged_in(tensor, "any") and len(readers.wanted) == 1 and _stays_in_one_thread(nest, paired):
            del self._demands[nest]  # It wants more, now that the stage is part of it.
            return None
        leads = bool(paired) and _walks_in_order(nest, tensor, paired[0])
        if self._scheduler is not None and not (leads and self._by_hand):
            depth = _best_depth(readers, nests.machine) if self._by_hand else _turn_depth(nests, readers)
            space = TileSpace(tensor, readers.tile(depth), nests.order, nest if leads else None)
            if (own := self._scheduler.loops(space, self._guards)) is not None:
                return replace(own, compute_at=depth)
        self.replayed.add(tensor)
        depth = _best_depth(readers, nests.machine)
        return replay_on_tile(
            nest, depth, tensor, readers.tile(depth), next(iter(wanted), (0,) * tensor.rank)
        )

    def _wanted(self, nests: KernelNests, readers: Readers) -> list[Index]:
        """The indices at which one point of its first reader wants the tensor."""
        nest = readers.first
        if nest not in self._demands:
            self._demands[nest] = demands_of_a_point(nests.kernel, nest.loops, nests.stops_at)
        return list(self._demands[nest].wanted.get(readers.tensor, ()))


def _stays_in_one_thread(nest: Nest, paired: list[list[Pairing]]) -> bool:
    """Whether each element is wanted by just one thread and lane, within one run of the innermost loop.

    That is so unless a loop derives from an axis that is crossed: one that a resize shifts on the way to the
    producer, or that a broadcast drops. Blocks each compute their own halo, and unrolled copies share values.
    """
    if not 0 < len(paired) <= MAX_CLONES:
        return False
    exact = (each for each in paired[0] if each.shift == 0 and all(each in others for others in paired))
    uncrossed = {axis for each in exact for axis in each.consumer}
    looping = [
        number
        for number, binding in enumerate(nest.loops.bindings)
        if binding == "serial" and nest.extents[number] != 1
    ]
    for number, (axis, binding) in enumerate(nest.loops.bound):
        roots = (root for root in ancestry(axis) if isinstance(root, Root) and root.extent != 1)
        is_innermost = [number] == looping[-1:]
        may_cross = binding in ("block", "unroll") or is_innermost or nest.extents[number] == 1
        if not may_cross and any(root.position not in uncrossed for root in roots):
            return False
    return True


def _walks_in_order(nest: Nest, tensor: Tensor, paired: list[Pairing]) -> bool:
    """Whether the nest's axes step through all the tensor's, in their order, and end with the same one."""
    if not paired or any(each.shift is None for each in paired):
        return False
    in_order = sorted(paired, key=lambda each: each.consumer)
    walked = [axis for each in in_order for axis in each.producer]
    innermost = max(axis for axis, extent in enumerate(nest.tensor.looped_over.shape) if extent != 1)
    return (
        walked == [axis for axis, n in enumerate(tensor.shape) if n != 1]
        and in_order[-1].consumer[-1] == innermost
    )


def _turn_depth(nests: KernelNests, readers: Readers) -> int:
    """A scheduler sizes tiles for a block. With tallies that is for one turn, which a tile may follow."""
    return int(bool(nests.frame.tallies) and readers.common_depth > 0 and readers.tile(1) != readers.tile(0))


def _best_depth(readers: Readers, machine: Machine) -> int:
    """The outermost position at which the tile fits and is not mostly wasted."""
    path, itemsize = readers.first.path, readers.tensor.itemsize
    # A CPU's loops over threads are passed over, so that the position means the same on a GPU.
    not_threads = itertools.takewhile(lambda loop: not loop.binding.startswith("thread"), path)
    depths = range(min(readers.common_depth, open_depth(readers.first), len(list(not_threads))) + 1)
    sizes = [example(readers.tile(depth).size) for depth in depths]
    fitting = [depth for depth in depths if sizes[depth] * itemsize <= machine.row_budget]
    if not fitting:
        return min(depths, key=sizes.__getitem__)

    def work(depth: int) -> int:
        return sizes[depth] * math.prod(example(bounds(loop.position)[1]) + 1 for loop in path[:depth])

    least_work = min(map(work, fitting))
    return next(depth for depth in fitting if work(depth) < WORTH_A_LOOP * max(1, least_work))
