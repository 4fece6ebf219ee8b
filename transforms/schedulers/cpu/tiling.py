"""The parameters of every CPU schedule, and the loops that they give."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from fuser.dialects.algebra import Size, minimum
from fuser.dialects.schedule_ops import Loops
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.analysis.space import Dim
from fuser.transforms.schedulers.cpu.alignment import with_aligned_rows
from fuser.transforms.schedulers.cpu.tiles import CpuTiles
from fuser.transforms.schedulers.loop_builder import WHOLE, LoopBuilder
from fuser.transforms.schedulers.parameters import Guards, Parameters, TileScheduler


@dataclass(frozen=True)
class Tiling(Parameters):
    """Each block takes a tile, and sweeps it in vectors of `lanes`. Tuples count the kernel's looped dims.

    `extents` are the tile's, where 0 takes a dim whole. `loop_order` nests the loops within a tile and
    `block_order` the tiles, outermost first. `tile_lanes` limits the vectors of reductions and of stages that
    have loops of their own. With `align`, rows start early where that lets streaming stores fill whole lines.
    """

    extents: tuple[int, ...]
    loop_order: tuple[int, ...]
    block_order: tuple[int, ...]
    lanes: int
    tile_lanes: int
    align: bool
    tile_scheduler: CpuTiles = field(repr=False)

    @staticmethod
    def of(
        space: KernelSpace,
        extents: Mapping[Dim, int],
        lanes: int,
        tiles: CpuTiles,
        align: bool,
        fastest: Collection[Dim] = (),
    ) -> Tiling:
        """The loops nest in the order of `extents`. Consecutive blocks differ in the `fastest` dims."""
        dims = space.looped
        loop_order = tuple(map(dims.index, extents))
        block_order = tuple(sorted(loop_order, key=lambda number: dims[number] in fastest))
        return Tiling(
            tuple(extents[dim] for dim in dims),
            loop_order,
            block_order,
            lanes,
            tiles.most_lanes,
            align,
            tiles,
        )

    def reference_loops(self, space: KernelSpace, guards: Guards) -> Loops:
        builder, dims = LoopBuilder(space), space.looped
        extents = {dims[n]: _cropped(self.extents[n], dims[n], space) for n in self.loop_order}
        inner = builder.tile(extents, [dims[number] for number in self.block_order])
        builder.serial(builder.vectors(inner, self.lanes))
        return builder.finish(space.reference)

    def tiles(self) -> TileScheduler:
        return replace(self.tile_scheduler, most_lanes=self.tile_lanes)

    def finished(self, nests: Callable[[], KernelNests], reference: Loops) -> Loops:
        return with_aligned_rows(nests(), reference) if self.align else reference


def _cropped(extent: int, dim: Dim, space: KernelSpace) -> Size:
    """Past the end of an inner part lie the rows of other blocks, which a longer tile would reduce too."""
    is_inner_part = any(dim in parts[1:] for parts in space.row_parts)
    return minimum(extent, dim.extent) if is_inner_part and extent != WHOLE else extent
