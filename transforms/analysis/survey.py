"""What a kernel reads, writes and tests, as functions of its frame's variables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from fuser.dialects.algebra import (
    Atom,
    Role,
    Size,
    Substitution,
    Variable,
    example,
    in_order,
    slope,
    variables,
)
from fuser.dialects.algebra.indices import Index, dense_strides, offset
from fuser.dialects.function import Function
from fuser.dialects.gather_ops import lookups_in
from fuser.dialects.source_ops import Iota, layout_of
from fuser.dialects.tensor import Tensor, Use
from fuser.dialects.update_ops import Store
from fuser.transforms.analysis.demands import Demands, Wanted, positions_of, reduced_index
from fuser.transforms.analysis.footprint import Tile, footprint, points
from fuser.transforms.analysis.frame import Frame, frame_variables, is_frame_variable

MAX_SURVEYED_INDICES = 64
NEAR_ELEMENTS, FAR_BYTES = 4, 128


@dataclass(frozen=True)
class Access:
    """A load or a store. `weight` is about how many distinct bytes it touches."""

    tensor: Tensor
    index: Index
    address: Size
    weight: int
    kind: str
    """Either "load" or "store" in global memory, or "tile" for a load from a block's own."""
    store: Store | None = None
    """Where it goes, if not into a buffer of its own."""

    @staticmethod
    def of(use: Use, kind: str, store: Store | None = None) -> Access:
        tensor = use.tensor
        loops = in_order(leaf for leaf in variables(*use.at) if isinstance(leaf, Variable))
        count = points(loops, use.predicate)
        if not lookups_in(*use.at):
            count = min(count, example(tensor.size))
        return Access(
            tensor, use.at, _address(tensor, use.at, kind, store), count * tensor.itemsize, kind, store
        )

    @property
    def itemsize(self) -> int:
        return self.tensor.itemsize

    @property
    def is_looked_up(self) -> bool:
        return bool(lookups_in(*self.index))

    def step(self, variable: Atom) -> Size | None:
        """In bytes, for each step of the variable; None if uneven."""
        return slope(self.address, variable)

    def streams_along(self, variable: Atom) -> bool:
        return self.step(variable) in (self.itemsize, -self.itemsize)

    def prefers(self, variable: Atom, others: Iterable[Atom]) -> bool:
        """Whether it skips a few elements along the variable, and whole cache lines along the others."""
        step, leaps = self.step(variable), (self.step(other) for other in others if other is not variable)
        is_near = isinstance(step, int) and 0 < abs(step) <= NEAR_ELEMENTS * self.itemsize
        return is_near and all(leap is not None and not 0 < abs(example(leap)) < FAR_BYTES for leap in leaps)

    def renamed(self, rename: Substitution) -> Access:
        index = tuple(map(rename, self.index))
        return replace(self, index=index, address=_address(self.tensor, index, self.kind, self.store))


def _address(tensor: Tensor, index: Index, kind: str, store: Store | None) -> Size:
    if store is not None:
        return store.address(index)
    dense = dense_strides(tensor.shape, tensor.itemsize)
    return offset(index, layout_of(tensor)[0] if kind == "load" else dense)


class Survey:
    """Pulls `roots` back to the inputs, or only as far as tiled tensors if not `through_tiles`."""

    def __init__(self, order: Mapping[Tensor, int], roots: Iterable[Use], through_tiles: bool = True) -> None:
        self.accesses: list[Access] = []
        self.conditions: dict[Size, None] = {}
        self.positions: list[Size] = []
        """Those that become data, as in `np.arange`."""
        self.tiles: dict[Tensor, Tile] = {}
        """What one point of the frame needs of each tiled tensor."""
        self.arithmetic = 0
        """The cost of the ops for one point of the frame, or of a reduced axis."""
        self.costliest = 0
        """The cost of the costliest of those ops."""
        self._order, self._through_tiles = order, through_tiles
        self.demands = Demands(self.conditions.setdefault)
        for root in roots:
            self.demands.want(root)
        self.demands.pull(order, self._visit)

    def _visit(self, tensor: Tensor, wanted: Wanted) -> Iterable[Use]:
        name = self._order[tensor]
        if tensor.in_memory or tensor.needs_tile:
            kind = "load" if tensor.in_memory else "tile"
            self.accesses += (Access.of(Use(tensor, *demand), kind) for demand in wanted.items())
            if tensor.in_memory or not self._through_tiles:
                return ()
            tile = self.tiles[tensor] = footprint(wanted, tensor.shape, is_frame_variable)
            index = tile.index(Role.HALO, name)
            at = reduced_index(tensor, index, name) if tensor.reduces else index
            return [Use(tensor.operands[0], at, ())]
        if len(wanted) > MAX_SURVEYED_INDICES:
            wanted = {footprint(wanted, tensor.shape, is_frame_variable).index(Role.HALO, name): ()}
        if isinstance(tensor, Iota):
            self.positions += (at for index in wanted for at in index)
        self.arithmetic += tensor.cost * len(wanted) if len(tensor.operands) else 0
        self.costliest = max(self.costliest, tensor.cost)
        return self.demands.inline(tensor, wanted)

    @property
    def rows(self) -> list[Size]:
        """The positions that pick a row of the reductions."""
        return [at for tensor, tile in self.tiles.items() if tensor.reduces for at in tile.origin]

    @property
    def reductions(self) -> list[Tensor]:
        return [tensor for tensor in self.tiles if tensor.reduces]


def survey_of(kernel: Function) -> Survey:
    """Of a kernel's whole frame."""
    frame = Frame.of(kernel)
    return Survey(positions_of(kernel.tensors()), frame.roots(frame_variables(frame.shape)))
