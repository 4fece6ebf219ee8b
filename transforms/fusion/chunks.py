"""Cuts rows too few to fill the machine into chunks, which one kernel reduces and another joins."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fuser.dialects.algebra import Size, ceildiv, choose, example, product
from fuser.dialects.algebra.indices import dense_strides
from fuser.dialects.compute_ops import Elementwise, Reduction
from fuser.dialects.folding import fold
from fuser.dialects.requirement import Requirement, assumption
from fuser.dialects.resize_ops import Pad, Slice
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.source_ops import layout_of
from fuser.dialects.tensor import Tensor
from fuser.dialects.view_ops import Broadcast, Permute, Reshape
from fuser.transforms.machine.model import Machine

FEWEST_TO_CUT = 512
SHORTEST_CHUNK = 256
"""Positions on the reduced axes. Fewer would leave the second kernel much of the work."""
_LENGTHS_TRIED = 64


@dataclass(frozen=True)
class Chunks:
    """Cuts one reduced axis into pieces. `inner` are the axes within a chunk, and `outer` those across."""

    axis: int
    length: Size
    inner: tuple[int, ...]
    outer: tuple[int, ...]

    def of(self, tensor: Tensor, fill: Tensor, count: Size | None = None) -> Tensor:
        shape, axis = tensor.shape, self.axis
        count = count or ceildiv(shape[axis], self.length)
        widths = tuple((0, count * self.length - n if a == axis else 0) for a, n in enumerate(shape))
        return Reshape(
            fold(Pad(tensor, fill, widths)), (*shape[:axis], count, self.length, *shape[axis + 1 :])
        )

    def spread(self, each: Tensor, like: Tensor) -> Tensor:
        """Repeats what there is one of for each chunk over the chunk's positions."""
        before, count, after = each.shape[: self.axis], each.shape[self.axis], each.shape[self.axis + 1 :]
        repeated = Broadcast(
            Reshape(each, (*before, count, 1, *after)), (*before, count, self.length, *after)
        )
        whole = Reshape(repeated, (*before, count * self.length, *after))
        return fold(Slice(whole, (0,) * like.rank, (1,) * like.rank, like.shape))

    @staticmethod
    def kept(partial: Tensor) -> Tensor:
        reason = "too few rows to fill the machine, so chunks of them are reduced first"
        return Stage(partial, "global", reason=reason)


def choose_chunks(
    reduction: Reduction, machine: Machine, guards: list[Requirement], run: int, enough: int
) -> Chunks | None:
    """A block takes a row, or a `run` of columns if the innermost axis is kept. `enough` fill a machine."""
    shape = reduction.source.shape
    length = product(shape[axis] for axis in reduction.axes)
    if length in (0, 1) or reduction.size == 0:
        return None
    last = _innermost_axis(reduction.source)
    columns = 1 if last in reduction.axes else shape[last]
    blocks = reduction.size if columns == 1 else reduction.size // columns * ceildiv(columns, run)
    width = 1 if columns == 1 else choose("lt", columns, run, columns, run)
    long_rows = choose(
        "gt", length * width, machine.longest_whole_row, choose("ge", length, FEWEST_TO_CUT, 1, 0), 0
    )
    splits = choose("lt", blocks, enough, long_rows, 0)
    if not isinstance(splits, int):
        guards.append(assumption(splits, "eq", example(splits), "whether rows are few and long"))
    if not example(splits):
        return None
    wanted = max(SHORTEST_CHUNK, machine.row_chunk // (1 << example(width).bit_length() - 1))
    for axis in reversed(reduction.axes):
        if example(shape[axis]) >= wanted or axis == reduction.axes[0]:
            break
        wanted = -(-wanted // example(shape[axis]))
    if isinstance(extent := shape[axis], int) and axis != last:
        # A length that divides the axis needs no masks. Along memory, whole vectors matter more.
        lengths = range(wanted, min(2 * wanted, wanted + _LENGTHS_TRIED))
        wanted = next((n for n in lengths if extent % n == 0), wanted)
    inner = tuple(other + 1 for other in reduction.axes if other >= axis)
    return Chunks(axis, wanted, inner, tuple(other for other in reduction.axes if other <= axis))


def _innermost_axis(tensor: Tensor) -> int:
    """The one that runs along memory, in the first tensor of this size that it is computed from."""
    places = {axis: axis for axis, extent in enumerate(tensor.shape) if extent != 1}
    while isinstance(tensor, Elementwise | Permute):
        if isinstance(tensor, Permute):
            places = {axis: tensor.order[place] for axis, place in places.items()}
        whole = (operand for operand in tensor.operands if not isinstance(operand, Broadcast))
        tensor = next(whole, tensor.operands[0])
    strides = layout_of(tensor)[0] if tensor.in_memory else dense_strides(tensor.shape)
    return min(places, key=lambda axis: abs(example(strides[places[axis]])) or math.inf)
