"""Pulls indices back through a kernel: which elements of each tensor are needed, and under what condition.

This is the one index generator. Fusion, recomputation and scheduling run it to see what a kernel would do,
and the lowering runs it to find what to emit.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping

from fuser.dialects.algebra import Role, variable
from fuser.dialects.algebra.indices import Index, Oracle, Predicate, Prover, implies, settle
from fuser.dialects.tensor import Tensor, Use

Wanted = dict[Index, Predicate]


def reduced_index(reduce: Tensor, index: Index, *tag: int) -> Index:
    """The source's index for one element of the result, with a variable on each reduced axis."""
    kept = iter(index)
    return tuple(
        variable(Role.ROW, extent, *tag, reduce.reduced_axes.index(axis))
        if axis in reduce.reduced_axes
        else next(kept)
        for axis, extent in enumerate(reduce.looped_over.shape)
    )


class Demands:
    """The distinct elements wanted of each tensor. Every predicate keeps its index inside the tensor."""

    def __init__(self, oracle: Oracle = lambda _: None) -> None:
        self.wanted: dict[Tensor, Wanted] = {}
        self.uses: dict[tuple[Tensor, Index], list[Use]] = {}
        self.prover = Prover(oracle)

    def pull(self, order: Mapping[Tensor, int], visit: Callable[[Tensor, Wanted], Iterable[Use]]) -> None:
        """Visits what is wanted, users first, and wants whatever each visit returns."""
        heap = [(-order[tensor], tensor) for tensor in self.wanted]
        heapq.heapify(heap)
        while heap:
            tensor = heapq.heappop(heap)[1]
            for use in visit(tensor, self.wanted[tensor]):
                if use.tensor not in self.wanted:
                    heapq.heappush(heap, (-order[use.tensor], use.tensor))
                self.want(use)

    def want(self, use: Use) -> None:
        wanted = self.wanted.setdefault(use.tensor, {})
        old, new = wanted.get(use.at), use.predicate
        if old is None or implies(old, new):
            wanted[use.at] = new
        elif not implies(new, old):
            common = [c for c in old if settle(new, c)] + [c for c in new if settle(old, c)]
            wanted[use.at] = use.weakened(common, self.prover).predicate

    def inline(self, tensor: Tensor, wanted: Wanted) -> Iterator[Use]:
        """What it takes to compute these elements where they are used."""
        for index, predicate in wanted.items():
            self.uses[tensor, index] = uses = list(tensor.uses(index, predicate, self.prover))
            yield from uses


def positions_of(tensors: Iterable[Tensor]) -> dict[Tensor, int]:
    return {tensor: position for position, tensor in enumerate(tensors)}
