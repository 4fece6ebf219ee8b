"""Cuts long rows into chunks, which one kernel reduces and another joins."""

from __future__ import annotations

from dataclasses import dataclass

from fuser.dialects.algebra import Size, ceildiv, choose, example, minimum, product
from fuser.dialects.compute_ops import Reduction
from fuser.dialects.folding import fold
from fuser.dialects.requirement import Requirement, assumption
from fuser.dialects.resize_ops import Pad, Slice
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.tensor import Tensor
from fuser.dialects.view_ops import Broadcast, Reshape
from fuser.transforms.machine.model import Machine

FEWEST_TO_CUT = 512
SHORTEST_CHUNK = 256
"""Positions on the reduced axes. Fewer would leave the second kernel much of the work."""
SHORTEST_REVISITED_CHUNK = 128
"""A chunk that is gone over twice must stay in cache, beside those of the blocks that run with it."""
_LENGTHS_TRIED = 64
_TOO_FEW, _TOO_LONG = "too few rows to fill the machine", "rows too long to stay on chip"


@dataclass(frozen=True)
class Chunks:
    """Cuts one reduced axis into pieces. `inner` are the axes within a chunk, and `outer` those across."""

    axis: int
    length: Size
    inner: tuple[int, ...]
    outer: tuple[int, ...]
    reason: str = _TOO_FEW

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

    def kept(self, partial: Tensor) -> Tensor:
        return Stage(partial, "global", reason=f"{self.reason}, so chunks of them are reduced first")


def excess_between_passes(length: Size, columns: Size, machine: Machine | type[Machine]) -> Size:
    """Positive if a block that goes twice down columns of this `length` has no room for its share of them."""
    return length * minimum(columns, machine.walked_columns) - machine.longest_kept_row


def choose_chunks(
    reduction: Reduction,
    machine: Machine,
    guards: list[Requirement],
    run: int,
    enough: int,
    is_revisited: bool = False,
) -> Chunks | None:
    """A block takes one row, or if the last axis is kept, a `run` of columns. `enough` fill the machine.

    Rows that are gone over twice are cut, however many they are, if they would not stay on chip in between.
    """
    shape = reduction.source.shape
    length = product(shape[axis] for axis in reduction.axes)
    if length in (0, 1) or reduction.size == 0:
        return None
    last = max(axis for axis, extent in enumerate(shape) if extent != 1)
    columns = 1 if last in reduction.axes else shape[last]
    blocks = reduction.size if columns == 1 else reduction.size // columns * ceildiv(columns, run)
    width = 1 if columns == 1 else choose("lt", columns, run, columns, run)
    long_rows = choose(
        "gt", length * width, machine.longest_whole_row, choose("ge", length, FEWEST_TO_CUT, 1, 0), 0
    )
    splits = choose("lt", blocks, enough, long_rows, 0)
    reason = _TOO_FEW if example(splits) else _TOO_LONG
    if is_revisited:
        splits = choose("gt", excess_between_passes(length, columns, machine), 0, 1, splits)
    if not isinstance(splits, int):
        guards.append(assumption(splits, "eq", example(splits), "whether rows are few and long"))
    if not example(splits):
        return None
    shortest = SHORTEST_REVISITED_CHUNK if is_revisited else SHORTEST_CHUNK
    wanted = max(shortest, machine.row_chunk // (1 << example(width).bit_length() - 1))
    for axis in reversed(reduction.axes):
        if example(shape[axis]) >= wanted or axis == reduction.axes[0]:
            break
        wanted = -(-wanted // example(shape[axis]))
    inner = tuple(other + 1 for other in reduction.axes if other >= axis)
    outer = tuple(other for other in reduction.axes if other <= axis)
    if isinstance(extent := shape[axis], int) and axis != last:
        # A length that divides the axis needs no masks. Along memory, whole vectors matter more.
        lengths = range(wanted, min(2 * wanted, wanted + _LENGTHS_TRIED))
        wanted = next((n for n in lengths if extent % n == 0), wanted)
    return Chunks(axis, wanted, inner, outer, reason)
