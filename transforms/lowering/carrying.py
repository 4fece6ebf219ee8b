"""Keeps the elements of a stage in registers from one iteration of a loop to the next.

If row i of a result wants t[i - 1], t[i] and t[i + 1], then the first two are what the row before called t[i]
and t[i + 1]. The loop carries them, and each iteration computes one row of t. It also carries the vectors
that `shifts.py` asks for.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from mlir import ir

from fuser.dialects.algebra import Size, Variable, leaves, substitute
from fuser.dialects.algebra.indices import Index, implies
from fuser.dialects.gather_ops import lookups_in
from fuser.dialects.schedule_ops import is_staged_in
from fuser.transforms.analysis.demands import Wanted
from fuser.transforms.lowering.elements import Element, Elements, Emitter
from fuser.transforms.lowering.shifts import lines_of
from fuser.transforms.lowering.variants import Body


class Carry:
    """What a body's innermost loop can take over from its previous iteration."""

    def __init__(self, emitter: Emitter, body: Body, loop: Variable) -> None:
        self._emitter, self._demands, self._loop = emitter, body.demands, loop
        self._code, self._indexer = emitter.code, emitter.indexer
        self._successors: dict[Element, Index] = {}
        """For each element that is carried, the index whose value it takes next."""
        for tensor, wanted in body.demands.wanted.items():
            if is_staged_in(tensor, "registers"):
                self._successors |= {(tensor, at): later for at, later in self._handed_on(wanted)}
        self._lines = lines_of(body, loop, self._indexer)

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
        code = self._code
        if not self._successors and not self._lines:
            return []
        kinds = [(tensor.dtype, self._lanes(at)) for tensor, at in self._successors]
        kinds += [(line.tensor.dtype, line.lanes) for line in self._lines]

        def compute() -> list[ir.Value]:
            code.remember(self._loop, start)
            code.forget(self._loop)
            elements = Elements(self._emitter, self._demands)
            staged = self._values(elements, self._successors)
            return [*staged, *(line.before_first(code, elements) for line in self._lines)]

        types = [code.type(*kind) for kind in kinds]
        return code.when(
            code.compare("slt", start, stop), compute, lambda: [code.zero(*kind) for kind in kinds], types
        )

    def take_over(self, elements: Elements, values: Sequence[ir.Value]) -> None:
        for (tensor, index), value in zip(self._successors, values):
            self._code.remember((tensor, index), (self._demands.wanted[tensor][index], value))
        for line, previous in zip(self._lines, values[len(self._successors) :]):
            line.follow(elements, previous)

    def next_values(self, elements: Elements) -> list[ir.Value]:
        staged = self._values(elements, [(tensor, later) for (tensor, _), later in self._successors.items()])
        return [*staged, *(line.leading(self._code, elements) for line in self._lines)]

    def _values(self, elements: Elements, wanted: Iterable[Element]) -> list[ir.Value]:
        return [self._code.splat(elements.value(tensor, at), self._lanes(at)) for tensor, at in wanted]

    def _lanes(self, index: Index) -> int | None:
        return self._indexer.lanes if self._indexer.lane in leaves(*index) else None
