"""Finds and stages the accesses of kernels whose inputs and results disagree about the innermost axis.

Each input that disagrees is staged: a block reads a tile of it along its own innermost axis, and transposes
small squares in registers on the way to shared memory or scratch. The rest of the kernel then finds it laid
out like the first result. Another result that disagrees is staged in the same way, on its way out.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fuser.dialects.algebra import Quotient, Remainder, example, nested_atoms, product, variables
from fuser.dialects.algebra.indices import Index, Shape, dense_strides, offset
from fuser.dialects.folding import fold
from fuser.dialects.function import Function
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.tensor import Tensor
from fuser.dialects.view_ops import Permute, Reshape
from fuser.transforms.analysis.frame import frame_variables
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.space import Dim
from fuser.transforms.analysis.specialize import specialize
from fuser.transforms.analysis.survey import Access
from fuser.transforms.schedulers.loop_builder import WHOLE

SHORTEST_SIDE = 8
"""With a shorter side, most of a tile would be empty."""
LEAST_ELEMENTS = 256
MAX_STAGED_INPUTS = 6


@dataclass
class Transposition:
    """Blocks take tiles over `inner`, the first result's innermost dim, and `across`."""

    inner: Dim
    across: Dim
    loads: list[Access]
    stores: list[Access]

    @property
    def staged(self) -> list[Access]:
        return [*self.loads, *self.stores]

    @property
    def itemsize(self) -> int:
        return max(access.itemsize for access in self.staged)

    def extents(self, dims: Sequence[Dim], sides: Sequence[int]) -> dict[Dim, int]:
        """Of a tile with these sides. Taking a quarter more beats leaving a sliver for another block."""
        extents = dict.fromkeys(dims, 1)
        for dim, side in zip((self.inner, self.across), sides):
            extents[dim] = WHOLE if isinstance(dim.extent, int) and dim.extent <= side * 5 // 4 else side
        return extents


def find_transposition(space: KernelSpace) -> Transposition | None:
    if space.survey.tiles or space.kernel.sweep or len(space.looped) < 2:
        return None
    inner = space.looped[-1]

    def disagrees(access: Access, across: Dim) -> bool:
        step = access.step(inner.variable)
        far = step is not None and abs(example(step)) > 2 * access.itemsize
        near = access.streams_along(across.variable) or (
            access.kind == "load" and access.prefers(across.variable, [inner.variable])
        )
        return far and near and not access.is_looked_up

    # Loops of a result's own go over a box, which would overlap other blocks' if it had gaps.
    whole_results = [
        a for a in space.heavy("store") if a.tensor.size == space.reference.size and not has_gaps(space, a)
    ]
    found = []
    for across in space.looped[:-1]:
        sides = example(inner.extent), example(across.extent)
        loads = [
            a for a in space.heavy("load") if disagrees(a, across) and _tiled_view(space, a, inner, across)
        ]
        stores = [a for a in whole_results if disagrees(a, across)]
        if space.kernel.stores:  # A point must read and write its own element, with no tile in between.
            destinations = {store.destination for store in space.kernel.stores}
            loads, stores = [load for load in loads if load.tensor not in destinations], []
        if min(sides) >= SHORTEST_SIDE and example(product(sides)) >= LEAST_ELEMENTS and (loads or stores):
            found.append(Transposition(inner, across, loads[:MAX_STAGED_INPUTS], stores))
    return max(found, key=lambda t: sum(access.weight for access in t.staged), default=None)


def has_gaps(space: KernelSpace, access: Access) -> bool:
    """Whether unrolling may take a block to distant parts of one axis, so that what it covers is no box."""
    unrolled = {dim.variable for dim in space.unrolled}
    in_every_part = access.weight >= example(space.reference.size) * access.itemsize
    return in_every_part and any(own & unrolled and len(own) > 1 for own in map(variables, access.index))


def _tiled_view(
    space: KernelSpace, load: Access, inner: Dim, across: Dim
) -> tuple[Shape, tuple[int, ...]] | None:
    """A reshape and a permutation of the input that make these dims its last two axes."""
    shape: list[Shape] = []
    index: list[Index] = []
    for extent, at in zip(load.tensor.shape, load.index):
        # Axes that the space has coalesced are reached by division; joining them again undoes it.
        if index and variables(at) & variables(*index[-1]) and _divides((*index[-1], at)):
            shape[-1], index[-1] = (*shape[-1], extent), (*index[-1], at)
        else:
            shape.append((extent,))
            index.append((at,))
    positions = [offset(at, dense_strides(extents)) for at, extents in zip(index, shape)]
    ends = [[k for k, at in enumerate(positions) if dim.variable in variables(at)] for dim in (across, inner)]
    if any(len(axes) != 1 for axes in ends) or ends[0] == ends[1]:
        return None
    last, looped = (ends[0][0], ends[1][0]), {dim.variable for dim in space.looped}
    if _divides(tuple(positions[axis] for axis in last)) or any(
        len(variables(positions[k]) & looped) > 1 for k in last
    ):
        return None
    return tuple(map(product, shape)), (*(k for k in range(len(shape)) if k not in last), *last)


def _divides(index: Index) -> bool:
    return any(isinstance(atom, Quotient | Remainder) for atom in nested_atoms(*index))


def _are_near(a: Index, b: Index) -> bool:
    """Whether one tile with a halo serves both."""
    return all(isinstance(x - y, int) and abs(example(x - y)) <= SHORTEST_SIDE for x, y in zip(a, b))


def _through_stage(tensor: Tensor, shape: Shape, order: tuple[int, ...]) -> Tensor:
    reason = "its innermost axis is not the result's"
    stage = Stage(
        fold(Permute(fold(Reshape(tensor, shape)), order)), "shared", reason=reason, location=tensor.location
    )
    return fold(Reshape(fold(Permute(stage, tuple(map(order.index, range(len(order)))))), tensor.shape))


def stage_disagreeing(space: KernelSpace, transposition: Transposition) -> tuple[Function, list[Tensor]]:
    """The kernel with a stage for each access that disagrees, and the results that need own loops."""
    loads = [access for access in space.accesses if access.kind == "load"]
    surveyed = [access for access in space.survey.accesses if access.kind == "load"]
    staged: dict[tuple[Tensor, Index], Tensor] = {}
    for load, original in zip(loads, surveyed):
        view = _tiled_view(space, load, transposition.inner, transposition.across)
        if view and any(load is chosen for chosen in transposition.loads):
            others = [(at, stage) for (tensor, at), stage in staged.items() if tensor is load.tensor]
            near = next((stage for at, stage in others if _are_near(at, original.index)), None)
            staged[load.tensor, original.index] = near or _through_stage(load.tensor, *view)
    roots = list(space.frame.roots(frame_variables(space.frame.shape)))
    new = specialize(
        space.kernel, space.survey.demands, roots, lambda t, at, own: staged.get((t, at)) or fold(own)
    )
    own = []
    for store in transposition.stores:
        view = _tiled_view(space, store, transposition.across, transposition.inner)
        if view and store.tensor is not space.frame.results[0] and new[store.tensor] not in own:
            turned = _through_stage(new[store.tensor], *view)
            new[store.tensor] = Reshape(turned, turned.shape, location=store.tensor.location)
            own.append(new[store.tensor])
    return space.kernel.with_tensors(new), own
