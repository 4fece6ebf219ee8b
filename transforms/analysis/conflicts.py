"""The exclusivity analysis: which tensors of a kernel are wanted at more than one index."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from fuser.dialects.algebra import (
    Atom,
    Leaf,
    Role,
    Size,
    Substitution,
    Variable,
    example,
    greatest,
    in_order,
    product,
    variables,
)
from fuser.dialects.algebra.indices import Index, conjoin, delinearize, dense_strides, offset
from fuser.dialects.gather_ops import lookups_in
from fuser.dialects.tensor import Tensor, Use
from fuser.transforms.analysis.demands import Demands, Wanted, reduced_index
from fuser.transforms.analysis.footprint import Tile, footprint, points
from fuser.transforms.analysis.frame import frame_variables, is_frame_variable
from fuser.transforms.analysis.kernel_space import KernelSpace, reduced_length

BROADCAST_TILE = 32
"""How many positions of an axis that a staged tensor is broadcast over share its tile."""
MAX_CLONES = 32
"""Past this many indices, recomputing is ruled out even when asked for, or chains could explode."""


@dataclass(frozen=True)
class Conflict:
    """A computed tensor that inlining would evaluate at several indices, or over and over at one."""

    tensor: Tensor
    indices: tuple[Index, ...]
    evaluations: int
    distinct: int
    tile: Tile
    """The least that a block would have to keep."""
    fills: float = 1
    """How many blocks would each compute an element, were it staged."""

    @property
    def axes(self) -> list[int]:
        return [axis for axis in range(self.tensor.rank) if len({index[axis] for index in self.indices}) > 1]

    def __str__(self) -> str:
        if len(self.indices) == 1:
            return (
                f"each element is wanted {self.evaluations // max(1, self.distinct)} times, under a broadcast"
            )
        uses = [f"[{', '.join(str(_as_ranges(at)) for at in index)}]" for index in self.indices]
        listed = " and ".join(uses) if len(uses) <= 4 else f"{', '.join(uses[:3])} and {len(uses) - 3} more"
        return f"wanted at {listed}, which differ on axis {', '.join(map(str, self.axes))}"


Resolver = Callable[[Conflict], str]
"""Answers "recompute", "stage" or "cut"."""


class ConflictSweep:
    """Goes from a kernel's results to its inputs. Each resolution decides what is wanted upstream."""

    def __init__(self, space: KernelSpace, resolve: Resolver) -> None:
        self._space, self._resolve = space, resolve
        self._in_registers = bool(space.survey.reductions) and space.keeps_rows_in_registers
        unrolled: list[Atom] = [dim.variable for dim in space.unrolled]
        positions = itertools.product(*(range(example(dim.extent)) for dim in space.unrolled))
        self._copies = [Substitution(dict(zip(unrolled, values)).get) for values in positions]
        self.kept: dict[Tensor, Index] = {}
        """The index at which each staged, cut or reduced tensor reads its operand."""
        self._taken_whole: frozenset[Atom] = frozenset()
        """The loops that some tile makes each block take in full."""
        self._passes = _passes_up_to(space.order) if space.survey.reductions else {}
        self.demands = Demands()
        self.roots = [
            root._replace(predicate=conjoin((), space.frame.place(number, space.index)[1]) or ())
            for number, root in enumerate(space.frame.roots(space.index))
        ]
        main_loops: list[Atom] = [dim.variable for dim in space.looped]
        self._loops_around = {root.tensor: main_loops for root in self.roots}
        """The loops that compute a tensor: the kernel's or a stage's. There is none under a reduction."""
        for root in self.roots:
            self.demands.want(root)
        self.demands.pull(space.order, self._visit)

    def _is_fixed(self, atom: Atom) -> bool:
        if self._space.survey.reductions:
            return any(atom is dim.variable for dim in self._space.rows)
        return is_frame_variable(atom)

    def _visit(self, tensor: Tensor, wanted: Wanted) -> Iterable[Use]:
        if tensor.needs_tile:
            index = self._tile_index(tensor, wanted)
            self.kept[tensor] = index = self._row_index(tensor, index) if tensor.reduces else index
            return [Use(tensor.operands[0], index, ())]
        # Movement costs nothing to repeat, so its conflicts pass on to its operands. Where there
        # are several of those, they do so only until they grow too many.
        passes_on = tensor.only_moves and (len(tensor.operands) == 1 or len(wanted) <= MAX_CLONES)
        conflict = None if passes_on or tensor.in_memory else self._conflict(tensor, wanted)
        resolution = self._resolve(conflict) if conflict else "recompute"
        if resolution != "recompute":
            cut = resolution == "cut"
            self.kept[tensor] = frame_variables(tensor.shape) if cut else self._tile_index(tensor, wanted)
            wanted = {self.kept[tensor]: ()}
            if tensor in self._loops_around:
                self._loops_around[tensor] = self._loops_over(self.kept[tensor])
        for operand in tensor.operands if tensor in self._loops_around else ():
            self._loops_around.setdefault(operand, self._loops_around[tensor])
        return self.demands.inline(tensor, wanted)

    def _tile_index(self, tensor: Tensor, wanted: Wanted) -> Index:
        tile = footprint(wanted, tensor.shape, self._is_fixed)
        whole_axes = [axis for axis, at in enumerate(tile.origin) if not variables(at)]
        self._taken_whole |= variables(*(index[axis] for index in wanted for axis in whole_axes))
        name = self._space.order[tensor]
        halos, wholes = tile.index(Role.HALO, name), tile.index(Role.ROW, name)
        return tuple(halo if variables(at) else whole for at, halo, whole in zip(tile.origin, halos, wholes))

    def _row_index(self, reduce: Tensor, index: Index) -> Index:
        """In registers, every pass over a row of one length puts an element in the same thread.

        Elsewhere, only reductions that run in one pass share their elements.
        """
        own = reduced_index(reduce, index, *(() if self._in_registers else (-self._passes[reduce], 0)))
        inner = [dim for dim in self._space.dims if dim not in self._space.rows]
        extents = [dim.extent for dim in inner]
        if not self._in_registers or product(extents) != reduced_length(reduce):
            return own
        flat = offset([dim.variable for dim in inner], dense_strides(extents))
        shared = iter(delinearize(flat, [reduce.looped_over.shape[axis] for axis in reduce.reduced_axes]))
        return tuple(next(shared) if axis in reduce.reduced_axes else at for axis, at in enumerate(own))

    def _conflict(self, tensor: Tensor, wanted: Wanted) -> Conflict | None:
        if not tensor.operands or not variables(*(at for index in wanted for at in index)):
            return None
        evaluated = self._in_one_iteration(wanted)
        counts = [points(_counted(index), predicate) for index, predicate in evaluated.items()]
        repeats = [_repeats(index, self._loops_around.get(tensor, [])) for index in evaluated]
        if len(wanted) == 1 and max(repeats, default=1) == 1:
            return None
        evaluations = sum(count * repeat for count, repeat in zip(counts, repeats))
        near = footprint(wanted, tensor.shape, is_frame_variable)
        covered = points(_counted(near.origin), ()) * example(product(_beyond_halo(near)))
        distinct = min(example(tensor.size), sum(counts), max([covered, *counts]))
        tile = footprint(wanted, tensor.shape, self._is_fixed)
        indices = tuple(tuple(map(self._space.unsplit, index)) for index in wanted)
        return Conflict(tensor, indices, evaluations, distinct, tile, self._fills(wanted))

    def _fills(self, wanted: Wanted) -> float:
        """Blocks that differ only in dims that the indices ignore each fill the same tile."""
        if self._space.survey.reductions:
            return 1
        used = self._taken_whole.union(*(variables(*index) for index in wanted))
        ignored = [dim.variable for dim in self._space.looped[:-1] if dim.variable not in used]
        return max(1, points(ignored, ()) / BROADCAST_TILE)

    def _in_one_iteration(self, wanted: Wanted) -> Wanted:
        """The distinct elements that the unrolled copies of the body want between them."""
        if len(self._copies) == 1:
            return wanted
        evaluated: Wanted = {}
        for fix, (index, conditions) in itertools.product(self._copies, wanted.items()):
            if (predicate := conjoin((), map(fix, conditions))) is not None:
                evaluated[tuple(map(fix, index))] = predicate
        return evaluated

    def _loops_over(self, index: Index) -> list[Atom]:
        """Those that fill a tile at this index, outermost first."""
        unrolled: set[Atom] = {dim.variable for dim in self._space.unrolled}
        depths: dict[Atom, int] = {dim.variable: depth for depth, dim in enumerate(self._space.dims)}
        by_axis = (sorted(_counted((at,)), key=lambda loop: depths.get(loop, 0)) for at in index)
        return [loop for loop in dict.fromkeys(itertools.chain(*by_axis)) if loop not in unrolled]


def _passes_up_to(tensors: Iterable[Tensor]) -> dict[Tensor, int]:
    """How many reductions lead to each tensor one after another, itself included."""
    passes: dict[Tensor, int] = {}
    for tensor in tensors:
        passes[tensor] = max((passes[operand] for operand in tensor.operands), default=0) + tensor.reduces
    return passes


def _repeats(index: Index, loops: list[Atom]) -> int:
    """How often the loops that the index ignores go over it. It is hoisted out of the innermost."""
    used = set(_counted(index))
    if lookups_in(*index) or not used <= set(loops):
        return 1
    return points([loop for loop in loops[:-1] if loop not in used], ())


class _Range(Leaf):
    extent: Size

    def _interval(self) -> tuple[float, float]:
        return 0, greatest(self.extent) - 1

    def _spelled(self) -> str:
        return f"(0:{self.extent})"


def _as_ranges(position: Size) -> Size:
    """For people to read: a loop that is no axis of the kernel shows as the range that it runs over."""

    def rename(atom: Atom) -> Size | None:
        return _Range(atom.extent) if isinstance(atom, Variable) and not is_frame_variable(atom) else None

    return Substitution(rename)(position)


def _counted(index: Index) -> list[Atom]:
    """The loops that multiply the work. A halo hardly does, as tiles are made much larger than it."""
    loops = (leaf for leaf in variables(*index) if isinstance(leaf, Variable))
    return in_order(loop for loop in loops if loop.role is not Role.HALO)


def _beyond_halo(tile: Tile) -> list[Size]:
    """Shifts by a few positions overlap, as in a stencil. Larger ones are taken to reach new elements."""
    return [1 if variables(at) and example(n) <= 64 else n for at, n in zip(tile.origin, tile.extents)]
