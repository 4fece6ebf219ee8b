"""What one element of a tensor costs to compute from scratch."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from fuser.dialects.algebra import example
from fuser.dialects.compute_ops import ELEMENTWISE_COSTS, Elementwise
from fuser.dialects.movement_ops import Broadcast
from fuser.dialects.tensor import ELEMENT_BYTES, Tensor, View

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
        return sum(map(cost, self.ops)) + len(self.reads) + 4 * MAX_CONE * self.large

    @property
    def is_view(self) -> bool:
        return not self.ops and not self.large

    def bytes_read(self, tensor: Tensor) -> float:
        """Per element of `tensor`. A smaller input is mostly found in cache."""
        size = max(1, example(tensor.size))
        return sum(ELEMENT_BYTES[read.dtype] * min(1, example(read.size) / size) for read in self.reads)


def cost(tensor: Tensor) -> int:
    if not isinstance(tensor, Elementwise):
        return 1
    return ELEMENTWISE_COSTS[tensor.op] * (2 if tensor.inputs[0].dtype in ("f64", "i64") else 1)


def cones(tensors: Iterable[Tensor], in_memory: Callable[[Tensor], bool]) -> dict[Tensor, Cone]:
    """For tensors in topological order. The cone of one that is `in_memory` just reads it."""
    found: dict[Tensor, Cone] = {}
    for tensor in tensors:
        if in_memory(tensor):
            found[tensor] = Cone(reads=frozenset([tensor] if tensor.rank else []))
        elif (
            isinstance(tensor, Broadcast)
            and tensor.source.shape[-1:] in ((), (1,))
            and tensor.shape[-1:] != (1,)
        ):
            found[tensor] = Cone()  # Computed outside the innermost loop.
        elif isinstance(tensor, View):
            found[tensor] = found[tensor.source]
        else:
            parts = [found[operand] for operand in tensor.operands]
            ops = frozenset([tensor] if parts else []).union(*(part.ops for part in parts))
            reads = frozenset[Tensor]().union(*(part.reads for part in parts))
            large = any(part.large for part in parts) or len(ops) + len(reads) > MAX_CONE
            found[tensor] = Cone(large=True) if large else Cone(ops, reads)
    return found
