"""Sums that wait for an earlier reduction of the same row, as a softmax's does for the maximum.

A long row would be read once for each. Instead, each chunk takes its own maximum or mean and then its sum,
while it is on chip. The chunks' sums are corrected to the whole row's maximum or mean as they are joined.
"""

from __future__ import annotations

from dataclasses import dataclass

from fuser.dialects.compute_ops import Elementwise, Reduce, Reduction, Shortcut, Welford
from fuser.dialects.folding import fold
from fuser.dialects.function import Function
from fuser.dialects.tensor import Tensor, topological
from fuser.dialects.view_ops import Broadcast, Reshape
from fuser.transforms.fusion.chunks import Chunks
from fuser.transforms.fusion.decomposition import exponentials_in_chunks, squares_in_chunks

Rows = tuple[Tensor, tuple[int, ...]]
"""A tensor, before any widening, and the axes that are reduced."""


@dataclass(frozen=True)
class SecondPass:
    """The sum of `exp(source - centre)`, or of that difference squared. There is a `centre` for each row."""

    source: Tensor
    centre: Tensor
    is_exponential: bool
    shortcut: Shortcut | None

    @staticmethod
    def of(reduce: Tensor) -> SecondPass | None:
        """Going by its form alone."""
        if not isinstance(reduce, Reduce) or reduce.kind != "sum" or reduce.dtype not in ("f32", "f64"):
            return None
        term = reduce.source
        if term.name not in ("math.exp", "arith.mulf") or len(set(term.operands)) > 1:
            return None
        gap = term.operands[0]
        if gap.name != "arith.subf" or not isinstance(spread := gap.operands[1], Broadcast):
            return None
        for_each_row = tuple(1 if axis in reduce.axes else n for axis, n in enumerate(gap.shape))
        if (1,) * (gap.rank - spread.source.rank) + spread.source.shape != for_each_row:
            return None
        centre = fold(Reshape(spread.source, reduce.shape))
        shortcut = term.shortcut if isinstance(term, Elementwise) else None
        return SecondPass(gap.operands[0], centre, term.name == "math.exp", shortcut)

    def follows_first_pass(self, axes: tuple[int, ...]) -> bool:
        """Whether its centre comes from the maximum, or the mean, of the same rows."""
        kind = "max" if self.is_exponential else "sum"
        behind = topological([self.centre], lambda tensor: not isinstance(tensor, Elementwise | Reshape))
        firsts = (
            t for t in behind if isinstance(t, Reduction) and rows_of(t) == (_narrow(self.source), axes)
        )
        return any((first.kind if isinstance(first, Reduce) else "sum") == kind for first in firsts)

    def in_chunks(self, chunks: Chunks) -> Tensor:
        if self.is_exponential:
            return exponentials_in_chunks(self.source, self.centre, chunks, self.shortcut)
        return squares_in_chunks(self.source, self.centre, chunks)


def rows_of(reduction: Reduction) -> Rows:
    return _narrow(reduction.source), reduction.axes


def _narrow(tensor: Tensor) -> Tensor:
    return tensor.operands[0] if tensor.name == "arith.extf" else tensor


def second_passes(function: Function) -> dict[Tensor, Rows]:
    """The reductions that go over rows again, or twice by themselves, and those rows."""
    found: dict[Tensor, Rows] = {}
    for tensor in (tensor for tensor in function.tensors() if isinstance(tensor, Reduction)):
        if isinstance(tensor, Welford) and tensor.part == "deviations":
            found[tensor] = rows_of(tensor)
        elif (second := SecondPass.of(tensor)) and second.follows_first_pass(tensor.axes):
            found[tensor] = _narrow(second.source), tensor.axes
    return found
