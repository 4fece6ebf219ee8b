"""One block's tile of a stage, a reduction or a transposed result, as something to schedule."""

from __future__ import annotations

from collections.abc import Mapping

from fuser.dialects.algebra import variables
from fuser.dialects.algebra.indices import dense_strides, offset
from fuser.dialects.axis_ops import axes_of
from fuser.dialects.tensor import Tensor, Use
from fuser.transforms.analysis.footprint import Tile
from fuser.transforms.analysis.frame import frame_variables
from fuser.transforms.analysis.nest import Nest, box_tensor, tile_box
from fuser.transforms.analysis.space import Dim, Space
from fuser.transforms.analysis.survey import Access, Survey


class TileSpace(Space):
    """`along` are the dims that a reduction combines, or that the tile of anything else takes whole.

    `leader` is a user that walks it in its own order, and whose loops might therefore suit it.
    """

    def __init__(self, tensor: Tensor, tile: Tile, order: Mapping[Tensor, int], leader: Nest | None) -> None:
        self.tensor, self.leader = tensor, leader
        box = tile_box(tensor, tile)
        local = frame_variables(box.extents)
        index = tuple(origin + at for origin, at in zip(box.origin, local))
        value = Use(tensor.operands[0] if tensor.needs_tile else tensor, index, ())
        along = tensor.reduced_axes or [axis for axis, at in enumerate(box.origin) if not variables(at)]
        # Pinning the two kinds of axis keeps them from being merged with each other.
        flat = offset([local[axis] for axis in along], dense_strides([box.extents[axis] for axis in along]))
        stores = [] if tensor.needs_tile else [Access.of(value, "store")]
        survey = Survey(order, [value], through_tiles=False)
        super().__init__(axes_of(box_tensor(box.extents)), local, stores, survey, [flat])
        if tensor.reduces:
            self.refine()
            self.coalesce()
        self.along = self.dims_in(self.pinned)
        self.rows = [dim for dim in self.dims if dim not in self.along]

    @property
    def is_read_across(self) -> bool:
        """Whether it is a stage whose input lies along its last dim but one."""
        streaming = self.streaming_dim(self.dims, "load")
        if not self.tensor.needs_tile or len(self.dims) < 2 or self.heavy("tile"):
            return False
        read, written = (dim.variable for dim in self.dims[-2:])
        return streaming is self.dims[-2] or any(
            load.step(written) and load.prefers(read, [written]) for load in self.heavy("load")
        )

    def can_follow(self, lanes: int, loads_in_flight: int = 1) -> bool:
        """Whether its leader's loops have the vectors and the unrolling that it would choose for itself."""
        leader = self.leader
        return leader is not None and leader.lanes == lanes and len(leader.points) >= loads_in_flight

    def along_in_memory_order(self) -> list[Dim]:
        """The dim along which most of the input streams comes last."""
        last = self.streaming_dim(self.along, "load", "tile")
        return sorted(self.along, key=lambda dim: dim is last)

    def column(self) -> Dim:
        """The kept dim along which most of the input streams."""
        column = self.streaming_dim(self.rows, "load", "tile")
        assert column is not None
        return column
