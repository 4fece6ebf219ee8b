"""Emits the elements that `Demands` found to be needed, each (tensor, index) once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from mlir import ir

from fuser.dialects.algebra import Atom, leaves, variables
from fuser.dialects.algebra.indices import Index, implies
from fuser.dialects.gather_ops import Lookup, lookups_in
from fuser.dialects.requirement import Location
from fuser.dialects.scan_ops import Scan
from fuser.dialects.schedule_ops import is_copy_of_input
from fuser.dialects.tensor import Tensor, Use, topological
from fuser.transforms.analysis.demands import Demands
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.code import Code, lanes_of
from fuser.transforms.lowering.indexer import Indexer
from fuser.transforms.lowering.lookups import LookupChecker
from fuser.transforms.lowering.memory import Memory
from fuser.transforms.lowering.pieces import Source, common_source
from fuser.transforms.lowering.rules import Site, lower_element

Element = tuple[Tensor, Index]
Item = TypeVar("Item")

BATCH = 8


@dataclass
class Emitter:
    """What emitting a kernel's body takes. `buffers` has an entry for each partial result of a tile."""

    code: Code
    indexer: Indexer
    memory: Memory
    checker: LookupChecker
    buffers: dict[Tensor, list[Buffer]]
    scalars: dict[Tensor, Callable[[], ir.Value]]
    locate: Callable[[Location | None], ir.Location]
    from_stages: set[Element] = field(default_factory=set)

    def release_staged(self) -> None:
        """Forgets what came from staged tiles: it is there to be read again, and need not hold registers."""
        for element in self.from_stages:
            self.code.remember(element, None)
        self.from_stages.clear()


class Shifted(NamedTuple):
    """A vector to pick from the lanes of `previous`, and then of the same tensor at `leader`."""

    previous: ir.Value
    leader: Index
    picks: Sequence[int]


class Elements:
    """A value is remembered with its predicate, and is meaningless where that fails."""

    def __init__(self, emitter: Emitter, demands: Demands) -> None:
        self._emitter, self._demands = emitter, demands
        self._code, self._indexer = emitter.code, emitter.indexer
        self.shifted: dict[Element, Shifted] = {}
        self._sources: dict[Element, Source | None] = {}

    def value(self, tensor: Tensor, index: Index) -> ir.Value:
        stack = [(tensor, index)]
        while stack:
            element = stack[-1]
            if self._known(element) is not None:
                stack.pop()
            elif missing := [needed for needed in self._needs(element) if self._known(needed) is None]:
                stack += reversed(missing)
            else:
                self._emit(stack.pop())
        return self._known((tensor, index))

    def load_ahead(self, roots: Sequence[Use | None]) -> None:
        """Emits the first loads from memory that these will need."""
        room, seen = self._emitter.memory.bytes_ahead, set()
        pending = [(root.tensor, root.at) for root in reversed(roots) if root is not None]
        while pending and room > 0:
            tensor, index = element = pending.pop()
            if element in seen or self._known(element) is not None:
                continue
            seen.add(element)
            if (tensor.in_memory or self._source(element)) and not self._waits_for_scan(element):
                room -= max(4, tensor.itemsize * (lanes_of(self.value(tensor, index)) or 1))  # A register.
            else:
                pending += reversed(list(self._needs(element)))

    def _waits_for_scan(self, element: Element) -> bool:
        """A scan has no value until the body advances it, and so nor has an address that it picks."""
        indices = [lookup.indices for lookup in self._lookups(element)]
        return any(isinstance(tensor, Scan) for tensor in topological(indices))

    def hoist(self, loop: Atom) -> None:
        """Emits now whatever does not change in the loop that is about to open."""
        for tensor, wanted in self._demands.wanted.items():
            for index, predicate in wanted.items():
                if loop not in leaves(*index, *predicate) and self._stands_alone(tensor, index, loop):
                    self.value(tensor, index)
        for lookup in dict.fromkeys(
            leaf for element in self._demands.uses for leaf in self._lookups(element)
        ):
            if self._known((lookup.indices, lookup.index)) is not None:
                self._bind(lookup)

    def _stands_alone(self, tensor: Tensor, index: Index, loop: Atom) -> bool:
        """False if sharing with another user gave something upstream a predicate on the loop."""
        pending, seen = [(tensor, index)], set()
        while pending:
            element = pending.pop()
            if element not in seen and self._known(element) is None:
                seen.add(element)
                if loop in leaves(*self._demands.wanted[element[0]][element[1]]):
                    return False
                pending += self._needs(element)
        return True

    def _known(self, element: Element) -> ir.Value:
        known = self._code.recall(element)
        usable = known is not None and implies(self._demands.wanted[element[0]][element[1]], known[0])
        return known[1] if usable else None

    def _lookups(self, element: Element) -> list[Lookup]:
        """Those in the element's address or conditions, or in an operand's index."""
        if element in self.shifted:
            return []
        tensor, index = element
        uses = self._demands.uses.get(element, ())
        selectors = [condition for use in uses for condition in use.selector]
        own = (*index, *self._demands.wanted[tensor][index], *selectors) if selectors or not uses else ()
        return lookups_in(*own, *(at for use in uses for at in use.at))

    def _needs(self, element: Element) -> Iterator[Element]:
        if shifted := self.shifted.get(element):
            yield element[0], shifted.leader
            return
        if self._source(element):
            return
        yield from ((lookup.indices, lookup.index) for lookup in self._lookups(element))
        yield from ((use.tensor, use.at) for use in self._demands.uses.get(element, ()))

    def _source(self, element: Element) -> Source | None:
        if self._emitter.memory.joins_pieces and element not in self._sources:
            self._sources[element] = common_source(
                *element, self._demands, self._indexer, self._emitter.buffers
            )
        return self._sources.get(element)

    def _bind(self, lookup: Lookup) -> None:
        """Lookups loaded under different predicates can share a plain form, so each use binds it anew."""
        raw, key = self._known((lookup.indices, lookup.index)), ("checked", lookup)
        checked, position = self._code.recall(key) or (None, None)
        if checked is not raw:
            predicate = self._demands.wanted[lookup.indices][lookup.index]
            position = self._emitter.checker.position(lookup, raw, predicate)
            self._code.remember(key, (raw, position))
        self._code.remember(self._indexer.plain(lookup), position)

    def _emit(self, element: Element) -> None:
        tensor, index = element
        for lookup in self._lookups(element):
            self._bind(lookup)
        self._code.location = self._emitter.locate(tensor.location)
        predicate = self._demands.wanted[tensor][index]
        is_staged = tensor.needs_tile and not tensor.reduces and not is_copy_of_input(tensor)
        if is_staged or not self._emitter.from_stages.isdisjoint(self._needs(element)):
            self._emitter.from_stages.add(element)
        if tensor in self._emitter.buffers:
            self._load(tensor, index)
        else:
            self._code.remember(element, (predicate, self._compute(tensor, index)))

    def _compute(self, tensor: Tensor, index: Index) -> ir.Value:
        if tensor in self._emitter.scalars:
            return self._emitter.scalars[tensor]()
        if shifted := self.shifted.get((tensor, index)):
            leading = self._code.splat(self._known((tensor, shifted.leader)), self._indexer.lanes)
            return self._code.shuffle(shifted.previous, leading, shifted.picks)
        if source := self._source((tensor, index)):
            (buffer,), guard = (
                self._emitter.buffers[source.tensor],
                self._indexer.guard(self._demands.wanted[tensor][index]),
            )
            return self._emitter.memory.load(buffer, [buffer.address(source.at)], guard)[0]
        uses = self._demands.uses.get((tensor, index), [])
        return lower_element(
            tensor, Site(self._indexer, index, uses, [self._known((u.tensor, u.at)) for u in uses])
        )

    def _load(self, tensor: Tensor, index: Index) -> None:
        buffers, wanted, indexer = self._emitter.buffers[tensor], self._demands.wanted[tensor], self._indexer
        predicate, together = wanted[index], [index]
        if self._emitter.memory.is_strided(buffers[0], indexer.plain(buffers[0].address(index))):
            # Strided loads that lie side by side are fetched as one.
            loops = variables(*index)
            together = [at for at, own in wanted.items() if own == predicate and variables(*at) == loops]
        readable = buffers[0].readable
        guard = indexer.guard(tuple(c for at in together for c in readable(at)) if readable else predicate)
        parts = [
            self._emitter.memory.load(buffer, [indexer.plain(buffer.address(at)) for at in together], guard)
            for buffer in buffers
        ]
        for at, values in zip(together, zip(*parts)):
            name = tensor.combiner()[0] if tensor.reduces else ""
            self._code.remember((tensor, at), (predicate, combine_in_pairs(self._code, name, list(values))))


def batches(items: list[Item]) -> Iterator[list[Item]]:
    """Unrolled values are used up a few at a time: enough for their loads to overlap, but not to spill."""
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))


def combine_in_pairs(code: Code, name: str, values: list[ir.Value]) -> ir.Value:
    """A tree rather than a chain: it is shorter to wait for, and rounds less."""
    while len(values) > 1:
        pairs = [code.combine(name, a, b) for a, b in zip(values[::2], values[1::2])]
        values = pairs + values[2 * len(pairs) :]
    return values[0]
