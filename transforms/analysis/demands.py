"""Pulls indices back through a kernel: which elements of each tensor are needed, and under what condition.

This is the one index generator. Fusion, recomputation and scheduling run it to see what a kernel would do,
and the lowering runs it to find what to emit.
"""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from fuser.dialects.algebra import Atom, Role, Size, leaves, variable, variables
from fuser.dialects.algebra.indices import Index, Predicate, conjoin, implies, in_range, settle
from fuser.dialects.compute_ops import Reduce
from fuser.dialects.movement_ops import Broadcast, Concat, Gather, Pad
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.source_ops import Argument, Constant, Strided
from fuser.dialects.tensor import Tensor, View

Oracle = Callable[[Size], "bool | None"]
"""Says whether a condition is known to hold or to fail in the code being generated."""
Wanted = dict[Index, Predicate]


class Lookup(Atom):
    """An element of one of a gather's index tensors, made safe for a table axis of this `extent`."""

    gather: Gather
    number: int
    extent: Size
    index: Index

    def _ordered_by(self) -> tuple[Any, ...]:
        return None, self.number, self.extent, *self.index

    def _find_leaves(self) -> None:
        self.leaves = leaves(*self.index) | {self}
        self.varying = True

    @property
    def parts(self) -> tuple[Size, ...]:
        return self.extent, *self.index

    @property
    def indices(self) -> Tensor:
        return self.gather.indices[self.number]

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        return Lookup(self.gather, self.number, visit(self.extent), tuple(map(visit, self.index)))

    def _bounds(self) -> tuple[Size, Size]:
        return 0, self.extent - 1

    def _spelled(self) -> str:
        return f"lookup{list(self.index)}"


class Use(NamedTuple):
    """An element that another needs. A pad or a concat takes its first use whose `selector` holds."""

    tensor: Tensor
    at: Index
    predicate: Predicate
    selector: Predicate = ()


def is_input(tensor: Tensor) -> bool:
    """Whether the tensor is in memory, or a scalar parameter, before any kernel runs."""
    return isinstance(tensor, Argument | Strided) or (isinstance(tensor, Constant) and tensor.rank > 0)


def is_tiled(tensor: Tensor) -> bool:
    """Whether each block computes a tile of the tensor ahead of its users."""
    return isinstance(tensor, Stage | Reduce)


def reduced_index(reduce: Reduce, index: Index, *tag: int) -> Index:
    """The source's index for one element of the result, with a variable on each reduced axis."""
    kept = iter(index)
    return tuple(
        variable(Role.ROW, extent, *tag, reduce.axes.index(axis)) if axis in reduce.axes else next(kept)
        for axis, extent in enumerate(reduce.source.shape)
    )


class Demands:
    """The distinct elements wanted of each tensor. Every predicate keeps its index inside the tensor."""

    def __init__(self, oracle: Oracle = lambda _: None) -> None:
        self.wanted: dict[Tensor, Wanted] = {}
        self.uses: dict[tuple[Tensor, Index], list[Use]] = {}
        self._oracle = oracle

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
            wanted[use.at] = self._only(common, use)

    def _only(self, conditions: Iterable[Size], use: Use) -> Predicate:
        """A weaker predicate than the use's own, which is still safe."""
        # Where the bounds cannot be met, neither can the use's predicate, and the element is never computed.
        predicate = self.restrict((), [*conditions, *in_range(use.at, use.tensor.shape)])
        return (-1,) if predicate is None else predicate

    def settle(self, predicate: Predicate, condition: Size) -> bool | None:
        known = settle(predicate, condition)
        return self._oracle(condition) if known is None else known

    def restrict(self, predicate: Predicate, conditions: Iterable[Size]) -> Predicate | None:
        for condition in conditions:
            known = self.settle(predicate, condition)
            narrower = predicate if known else None if known is False else conjoin(predicate, [condition])
            if narrower is None:
                return None
            predicate = narrower
        return predicate

    def inline(self, tensor: Tensor, wanted: Wanted) -> Iterator[Use]:
        """What it takes to compute these elements where they are used."""
        for index, predicate in wanted.items():
            self.uses[tensor, index] = uses = list(self._uses(tensor, index, predicate))
            yield from uses

    def _uses(self, tensor: Tensor, index: Index, predicate: Predicate) -> Iterator[Use]:
        if isinstance(tensor, Broadcast):
            yield self._unbroadcast(Use(tensor.source, tensor.source_index(index), predicate))
        elif isinstance(tensor, View):
            yield Use(tensor.source, tensor.source_index(index), predicate)
        elif isinstance(tensor, Pad):
            yield from self._pad_uses(tensor, index, predicate)
        elif isinstance(tensor, Concat):
            yield from self._concat_uses(tensor, index, predicate)
        elif isinstance(tensor, Gather):
            at = tuple(index[axis] for axis in tensor.index_axes)
            extents = (tensor.table.shape[axis] for axis in tensor.looked_up)
            lookups = (Lookup(tensor, number, extent, at) for number, extent in enumerate(extents))
            yield Use(
                tensor.table,
                tuple(next(lookups) if a < 0 else index[a] for a in tensor.table_axes),
                predicate,
            )
            yield from (self._unbroadcast(Use(indices, at, predicate)) for indices in tensor.indices)
        elif not is_input(tensor):
            yield from (Use(operand, index, predicate) for operand in tensor.operands)

    def _unbroadcast(self, use: Use) -> Use:
        """Drops conditions on loops that the element does not depend on, so that it can leave those loops."""
        own = variables(*use.at)
        relevant = [condition for condition in use.predicate if variables(condition) <= own]
        return (
            use if len(relevant) == len(use.predicate) else use._replace(predicate=self._only(relevant, use))
        )

    def _pad_uses(self, pad: Pad, index: Index, predicate: Predicate) -> Iterator[Use]:
        at = pad.source_index(index)
        conditions = [
            condition
            for position, extent, widths in zip(at, pad.source.shape, pad.widths)
            for condition, width in zip(in_range([position], [extent]), widths)
            if not settle((), -width)
        ]
        inside = self.restrict(predicate, conditions)
        if inside is not None:
            yield Use(pad.source, at, inside, tuple(c for c in inside if c not in predicate))
        if inside != predicate:
            yield Use(pad.fill, (), ())

    def _concat_uses(self, concat: Concat, index: Index, predicate: Predicate) -> Iterator[Use]:
        position, offsets, count = index[concat.axis], concat.offsets, len(concat.pieces)

        def reaches(number: int) -> bool | None:
            return self.settle(predicate, position - offsets[number])

        # Bisection finds only pieces that are known to lie before the position, so it is safe to skip them.
        first = bisect_left(range(1, count), True, key=lambda number: not reaches(number))
        for number in range(first, count):
            before = [position - offsets[number]] if number > first else []
            after = [offsets[number + 1] - 1 - position] if number + 1 < count else []
            inside = self.restrict(predicate, before + after)
            ends_here = not after or self.settle(predicate, after[0])
            if inside is not None:
                selector = () if ends_here else tuple(after)
                yield Use(concat.pieces[number], concat.piece_index(number, index), inside, selector)
            if ends_here:
                break
