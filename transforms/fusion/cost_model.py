"""Chooses how to resolve each conflict, by the bytes and the arithmetic that each way adds."""

from __future__ import annotations

import math

from fuser.dialects.algebra import example, product, variables
from fuser.dialects.tensor import is_float
from fuser.transforms.analysis.cones import Cone, cones
from fuser.transforms.analysis.conflicts import BROADCAST_TILE, MAX_CLONES, Conflict
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.nest import Nest
from fuser.transforms.analysis.nests import KernelNests

HIDDEN_SHARE = 1 / 3
"""What arithmetic still costs while the kernel is waiting for memory anyway."""
MAX_CLONED_OPS = 1024
"""Like `MAX_CLONES`, for a few clones of a long chain of ops."""
MAX_INDEX_ARITHMETIC = 24
"""Instructions: enough for a position on three axes, and too few for a division."""
LEAST_TILE = 256
"""Elements: a smaller tile would spend its time on loop overhead, or leave threads idle."""


class CostModel:
    """Resolves the conflicts of one kernel in turn, as they share its spare arithmetic and its tiles.

    `strategy` is "auto", or the resolution to take wherever it is possible.
    """

    def __init__(self, space: KernelSpace, strategy: str, may_stage: bool, may_cut: bool) -> None:
        machine = space.machine
        self._machine, self._strategy = machine, strategy
        self._may_stage, self._may_cut = may_stage, may_cut
        self._cones = cones(space.order, lambda tensor: tensor.in_memory or tensor.needs_tile)
        traffic = {(a.tensor, a.kind): a.weight for a in space.accesses if a.kind != "tile"}
        self._spare_arithmetic = sum(traffic.values()) * machine.byte_cost
        # The model is rough, so a second kernel must promise a gain that shows.
        self._launch_cost = machine.launch_cost + self._spare_arithmetic / 16
        self._room = machine.row_budget - space.staged_bytes
        self._across_rows = bool(space.survey.reductions) and space.reduces_across_rows
        self.decisions: dict[Conflict, str] = {}

    def __call__(self, conflict: Conflict) -> str:
        costs = {
            "recompute": self._recompute_cost(conflict),
            "stage": self._stage_cost(conflict),
            "cut": self._cut_cost(conflict) if self._may_cut else math.inf,
        }
        forced = costs.get(self._strategy, math.inf) < math.inf
        best = self._strategy if forced else min(costs, key=costs.__getitem__)
        if (
            not forced
            and costs["recompute"] < math.inf
            and _is_index_arithmetic(self._cones[conflict.tensor])
        ):
            self.decisions[conflict] = "recompute"
            return "recompute"
        if best == "recompute":
            self._spare_arithmetic = max(0, self._spare_arithmetic - self._extra_arithmetic(conflict))
        else:
            self._room = (
                self._room - self._tile_bytes(conflict) if best == "stage" else self._machine.row_budget
            )
        self.decisions[conflict] = best
        return best

    @property
    def _staged(self) -> list[Conflict]:
        return [conflict for conflict, way in self.decisions.items() if way == "stage"]

    @property
    def largest_stage(self) -> int:
        """In elements, for one point of the frame."""
        return max(example(conflict.tile.size) for conflict in self._staged)

    def accepts(self, nests: KernelNests) -> bool:
        """Whether its stages still pay, now that these nests show how often each element is computed.

        A stage that is read through a division may have a whole axis in its tile, and so then do all the
        stages behind it. Every block fills those again, where one point of the frame showed only a few rows.
        """
        store = self._machine.tile_store_cost
        stages = (nest for nest in nests.tiles if not nest.tensor.reduces)
        wasted = sum(_refilled(nest, nests) * (store + nest.arithmetic) for nest in stages)
        instead = sum(min(self._cut_cost(each), self._recompute_cost(each)) for each in self._staged)
        return self._strategy == "stage" or wasted <= instead

    def _extra_arithmetic(self, conflict: Conflict) -> float:
        return (conflict.evaluations - conflict.distinct) * self._cones[conflict.tensor].arithmetic

    def _recompute_cost(self, conflict: Conflict) -> float:
        clones = len(conflict.indices)
        if clones > MAX_CLONES or clones * len(self._cones[conflict.tensor].ops) > MAX_CLONED_OPS:
            return math.inf
        extra = self._extra_arithmetic(conflict)
        hidden = min(extra, self._spare_arithmetic)
        return hidden * HIDDEN_SHARE + extra - hidden

    def _tile_bytes(self, conflict: Conflict) -> int:
        tile = conflict.tile
        elements = example(tile.size)
        if self._across_rows:
            elements *= 128  # A block takes a run of columns.
        elif any(variables(at) and n != 1 for at, n in zip(tile.origin, tile.extents)):
            # To waste little on its halo, a tile is several times as wide.
            halos = sum(bool(variables(at)) and n != 1 for at, n in zip(tile.origin, tile.extents))
            elements = max(elements * 4**halos, LEAST_TILE)
        return elements * conflict.tensor.itemsize

    def _stage_cost(self, conflict: Conflict) -> float:
        if not self._may_stage or self._tile_bytes(conflict) > self._room:
            return math.inf
        store, load = self._machine.tile_store_cost, self._machine.tile_load_cost
        # Each block fills its own tile, so a broadcast is still repeated once for every tile of its users.
        filled = max(conflict.distinct, conflict.evaluations / BROADCAST_TILE)
        if not variables(*conflict.tile.origin[-1:]):
            filled = max(filled, example(conflict.tensor.size))  # Rows are staged whole, wanted or not.
        filled = max(filled, conflict.distinct * conflict.fills)
        arithmetic = (filled - conflict.distinct) * self._cones[conflict.tensor].arithmetic
        return filled * store + conflict.evaluations * load + arithmetic

    def _cut_cost(self, conflict: Conflict) -> float:
        tensor, machine = conflict.tensor, self._machine
        size = example(tensor.size)
        traffic = 2 * size * tensor.itemsize * machine.byte_cost
        unwanted = (size - conflict.distinct) * self._cones[tensor].arithmetic
        return traffic + unwanted + conflict.evaluations + self._launch_cost


def _is_index_arithmetic(cone: Cone) -> bool:
    """Like an address, it mostly folds away or leaves the loops. A tile of it would only constrain them."""
    is_integer = not any(is_float(op.dtype) for op in cone.ops)
    return is_integer and not cone.reads and cone.arithmetic <= MAX_INDEX_ARITHMETIC


def _refilled(nest: Nest, nests: KernelNests) -> int:
    """How many more elements all blocks compute for their tiles than the tensor has."""
    assert nest.tile is not None
    filled = nests.blocks * product(loop.extent for loop in nest.around) * nest.tile.size
    return max(0, example(filled - nest.tensor.size))
