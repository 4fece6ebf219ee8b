"""The space of a whole kernel, which recomputation and scheduling must agree on."""

from __future__ import annotations

from functools import cached_property

from fuser.dialects.algebra import Size, example, product
from fuser.dialects.axis_ops import axes_of
from fuser.dialects.compute_ops import Reduce
from fuser.dialects.function import Function
from fuser.dialects.movement_ops import Pad, Reshape
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.source_ops import Undefined
from fuser.dialects.tensor import ELEMENT_BYTES, Tensor
from fuser.transforms.analysis.demands import is_input, is_tiled
from fuser.transforms.analysis.frame import Frame, frame_variables
from fuser.transforms.analysis.space import Dim, Space
from fuser.transforms.analysis.survey import Access, Survey, positions_of

ROW_THREADS = 512
ROW_BYTES_PER_THREAD = 256
"""Half of the 128 registers that each of `ROW_THREADS` threads may have."""
ROW_TAIL = "the row is longer than the registers"


class KernelSpace(Space):
    """The frame of a kernel, refined, and paired if it has no reductions."""

    def __init__(self, kernel: Function, pairs: bool = True) -> None:
        self.kernel = kernel
        self.frame = frame = Frame.of(kernel)
        self.order = positions_of(kernel.tensors())
        self.reference = reference_tensor(frame)
        index = frame_variables(frame.shape)
        roots = list(frame.roots(index))
        survey = Survey(self.order, roots)
        stores = (Access.of(root, "store") for root in roots)
        limits = (limit for number in range(len(roots)) for limit in frame.place(number, index)[1])
        origins = [at for tile in survey.tiles.values() for at in tile.origin]
        # The rows come first, so that their divisions are the ones that refinement removes.
        self._row_count = len(survey.rows)
        pinned = [*survey.rows, *origins, *limits]
        super().__init__(axes_of(self.reference), index, stores, survey, pinned)
        self.refine()
        if pairs and not survey.reductions:
            self.pair()

    @property
    def rows(self) -> list[Dim]:
        """The dims that pick a row of the reductions."""
        return self.dims_in(self.pinned[: self._row_count])

    @property
    def row_length(self) -> Size:
        """The most elements that any pass over a row visits."""
        own = product(dim.extent for dim in self.dims if dim not in self.rows)
        return max([*map(reduced_length, self.survey.reductions), own], key=example)

    @property
    def revisits_rows(self) -> bool:
        """Whether something goes over a row again, knowing a reduction of it."""
        return self.normalizes or any(isinstance(tensor, Reduce) for tensor in self._after_reductions)

    @property
    def normalizes(self) -> bool:
        """Whether a reduction is broadcast back into a result."""
        return len(self.rows) < len(self.dims) and not self._after_reductions.isdisjoint(self.frame.results)

    @cached_property
    def _after_reductions(self) -> set[Tensor]:
        after: set[Tensor] = set()
        for tensor in self.order:
            if any(isinstance(operand, Reduce) or operand in after for operand in tensor.operands):
                after.add(tensor)
        return after

    @property
    def reduces_across_rows(self) -> bool:
        """Whether neighbours in memory belong to different rows, as in a sum over the first axis."""
        loads = self.heavy("load")
        along = [a for a in loads if any(a.streams_along(dim.variable) for dim in self.rows)]
        return 2 * sum(a.weight for a in along) > sum(a.weight for a in loads)

    @property
    def staged_bytes(self) -> int:
        """The least that a block needs for the tiles that the kernel already has."""
        return sum(example(tile.size) * ELEMENT_BYTES[t.dtype] for t, tile in self.survey.tiles.items())

    @property
    def register_capacity(self) -> int:
        """The longest row that a GPU block can keep in its registers."""
        elements = example(product(dim.extent for dim in self.rows) * self.row_length)
        held: dict[Tensor, int] = {}
        for load in self.heavy("load"):
            # An input that is the same for every row, such as a weight, is used once and need not be kept.
            if not self.rows or set(self.dims_in([load.address])) & set(self.rows):
                words = load.weight // load.itemsize * max(1, load.itemsize // 4)
                held[load.tensor] = max(held.get(load.tensor, 0), words)
        widest = max(ELEMENT_BYTES[reduce.dtype] // 4 for reduce in self.survey.reductions)
        words = max(round(sum(held.values()) / elements), widest, 1)
        return ROW_THREADS * ROW_BYTES_PER_THREAD // 4 >> (words - 1).bit_length()

    @property
    def keeps_rows_in_registers(self) -> bool:
        stages = (tensor for tensor in self.survey.tiles if isinstance(tensor, Stage))
        fits = (
            any(stage.reason == ROW_TAIL for stage in stages)
            or example(self.row_length) <= self.register_capacity
        )
        return self.revisits_rows and not self.reduces_across_rows and fits


def reduced_length(reduce: Reduce) -> Size:
    return product(reduce.source.shape[axis] for axis in reduce.axes)


def reference_tensor(frame: Frame) -> Tensor:
    """A tensor with the frame's shape to hang the kernel's loops on: the first result, if that will do."""
    first = frame.results[0]
    if first.shape != frame.shape:
        widths = tuple((0, wanted - extent) for wanted, extent in zip(frame.shape, first.shape))
        if first.rank == len(frame.shape):
            return Pad(first, Undefined((), first.dtype), widths, location=first.location)
        return Undefined(frame.shape, first.dtype, location=first.location)
    return (
        Reshape(first, first.shape, location=first.location) if is_tiled(first) or is_input(first) else first
    )
