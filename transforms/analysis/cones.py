"""What one element of a tensor costs to compute from scratch."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from fuser.dialects.algebra import example
from fuser.dialects.tensor import Tensor, View

MAX_CONE = 48
"""A larger cone is simply "large", which keeps the analysis linear in the size of the graph."""


@dataclass(frozen=True)
class Cone:
    """The ops that compute a tensor, back to the tensors in memory that they read."""

    ops: frozenset[Tensor] = frozenset()
    reads: frozenset[Tensor] = frozenset()
    large: bool = False

    @cached_property
    def arithmetic(self) -> int:
        return sum(op.cost for op in self.ops) + len(self.reads) + 4 * MAX_CONE * self.large

    @property
    def is_view(self) -> bool:
        return not self.ops and not self.large

    def bytes_read(self, tensor: Tensor) -> float:
        """Per element of `tensor`. A smaller input is mostly found in cache."""
        size = max(1, example(tensor.size))
        return sum(read.itemsize * min(1, example(read.size) / size) for read in self.reads)


def cones(tensors: Iterable[Tensor], in_memory: Callable[[Tensor], bool]) -> dict[Tensor, Cone]:
    """For tensors in topological order. The cone of one that is `in_memory` just reads it."""
    found: dict[Tensor, Cone] = {}
    for tensor in tensors:
        if in_memory(tensor):
            found[tensor] = Cone(reads=frozenset([tensor] if tensor.rank else []))
        elif isinstance(tensor, View):
            found[tensor] = Cone() if _repeats_along_rows(tensor) else found[tensor.source]
        else:
            parts = [found[operand] for operand in tensor.operands]
            ops = frozenset([tensor] if parts else []).union(*(part.ops for part in parts))
            reads = frozenset[Tensor]().union(*(part.reads for part in parts))
            large = any(part.large for part in parts) or len(ops) + len(reads) > MAX_CONE
            found[tensor] = Cone(large=True) if large else Cone(ops, reads)
    return found


def _repeats_along_rows(view: View) -> bool:
    """Whether it stretches one element over each row, so that its source leaves the innermost loop."""
    return view.source.shape[-1:] in ((), (1,)) and view.shape[-1:] != (1,) and view.size != view.source.size
