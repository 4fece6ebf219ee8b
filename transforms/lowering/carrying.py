"""Keeps the elements of a stage in registers from one iteration of a loop to the next.

If row i of a result wants t[i - 1], t[i] and t[i + 1], then the first two are what the row before called t[i]
and t[i + 1]. The loop carries them, and each iteration computes one row of t.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from mlir import ir

from fuser.dialects.algebra import Size, Variable, leaves, substitute
from fuser.dialects.algebra.indices import Index, implies
from fuser.dialects.gather_ops import lookups_in
from fuser.dialects.schedule_ops import is_staged_in
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.demands import Demands, Wanted
from fuser.transforms.lowering.elements import Element, Elements, Emitter


class Carry:
    """What a body's innermost loop can take over from its previous iteration."""

    def __init__(self, emitter: Emitter, demands: Demands, loop: Variable) -> None:
        self._emitter, self._demands, self._loop = emitter, demands, loop
        self._code, self._indexer = emitter.code, emitter.indexer
        self._successors: dict[Element, Index] = {}
        """For each element that is carried, the index whose value it takes next."""
        for tensor, wanted in demands.wanted.items():
            if is_staged_in(tensor, "registers"):
                self._successors |= {(tensor, at): later for at, later in self._handed_on(wanted)}

    def _handed_on(self, wanted: Wanted) -> Iterator[tuple[Index, Index]]:
        plain, loop = self._indexer.plain, self._loop

        def next_time(sizes: Iterable[Size]) -> tuple[Size, ...]:
            return tuple(substitute(plain(size), {loop: loop + 1}) for size in sizes)

        by_position = {tuple(map(plain, index)): index for index in wanted if not lookups_in(*index)}
        for index in (index for index in by_position.values() if loop in leaves(*index)):
            later = by_position.get(next_time(index))
            if later is not None and implies(next_time(wanted[index]), tuple(map(plain, wanted[later]))):
                yield index, later

    def first_values(self, start: ir.Value, stop: ir.Value) -> list[ir.Value]:
        """Those of the first iteration, if there is one."""
        code, lane = self._code, self._indexer.lane
        if not self._successors:
            return []
        kinds = [
            (tensor.dtype, self._indexer.lanes if lane in leaves(*at) else None)
            for tensor, at in self._successors
        ]

        def compute() -> list[ir.Value]:
            code.remember(self._loop, start)
            code.forget(self._loop)
            return self._values(self._successors)

        types = [code.type(*kind) for kind in kinds]
        return code.when(
            code.compare("slt", start, stop), compute, lambda: [code.zero(*kind) for kind in kinds], types
        )

    def take_over(self, values: Sequence[ir.Value]) -> None:
        for (tensor, index), value in zip(self._successors, values):
            self._code.remember((tensor, index), (self._demands.wanted[tensor][index], value))

    def next_values(self) -> list[ir.Value]:
        return self._values([(tensor, later) for (tensor, _), later in self._successors.items()])

    def _values(self, wanted: Iterable[Element]) -> list[ir.Value]:
        elements, indexer = Elements(self._emitter, self._demands), self._indexer

        def value(tensor: Tensor, index: Index) -> ir.Value:
            lanes = indexer.lanes if indexer.lane in leaves(*index) else None
            return self._code.splat(elements.value(tensor, index), lanes)

        return [value(*element) for element in wanted]
