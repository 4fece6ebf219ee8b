"""Emits a kernel's tallies. Each element of one belongs to one thread, which comes back to it every turn."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from mlir import ir

from fuser.dialects.algebra import Size, substitute
from fuser.dialects.algebra.indices import conjoin
from fuser.dialects.tensor import Use
from fuser.transforms.analysis.nest import Write
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.elements import Emitter
from fuser.transforms.lowering.loops import whole_loops


class Tallier:
    """Totals stay in registers if a turn is unrolled whole. Otherwise they are kept in the result itself."""

    def __init__(self, emitter: Emitter, nests: KernelNests, results: Sequence[Buffer]) -> None:
        self._code, self._indexer, self._memory = emitter.code, emitter.indexer, emitter.memory
        self.nest = nests.results[0]
        self._turn, *self._within_turn = self.nest.serial
        self._tallies, self._results = nests.frame.tallies, results
        self._slots: dict[Write, ir.Value] = {}

    def takes(self, write: Write) -> bool:
        return write.result in self._tallies

    def start(self) -> None:
        if self._within_turn:
            whole_loops(self._indexer, self._within_turn, lambda: self._store_each(self._identity))
            return
        for write in self._writes():
            self._slots[write] = self._allocate(write)
            self._code.create("llvm.store", [], self._identity(write), self._slots[write])

    def add(self, write: Write, use: Use, value: ir.Value) -> None:
        code, indexer = self._code, self._indexer
        assert write.result is not None
        combiner = self._tallies[write.result].combiner()[0]
        if self._within_turn:
            buffer, address, guard = (
                self._results[write.result],
                self._address(write),
                indexer.guard(use.predicate),
            )
            (total,) = self._memory.load(buffer, [address], guard)
            self._memory.store(buffer, {address: code.apply(combiner, total, value)}, guard)
        else:
            term = code.select(indexer.condition(use.predicate), value, self._identity(write))
            code.create("llvm.store", [], code.apply(combiner, self._total(write), term), self._slots[write])

    def finish(self) -> None:
        if not self._within_turn:
            self._store_each(self._total)

    def _writes(self) -> Iterator[Write]:
        return filter(self.takes, self.nest.writes)

    def _store_each(self, value: Callable[[Write], ir.Value]) -> None:
        for write in self._writes():
            assert write.result is not None
            predicate = conjoin((), map(self._in_first_turn, write.value.predicate))
            if predicate is not None:
                values = {self._address(write): value(write)}
                self._memory.store(self._results[write.result], values, self._indexer.guard(predicate))

    def _in_first_turn(self, size: Size) -> Size:
        """There, the source's positions are the tally's own."""
        return substitute(self._indexer.plain(size), {self._turn: 0})

    def _address(self, write: Write) -> Size:
        assert write.result is not None
        return self._in_first_turn(self._results[write.result].address(write.local))

    def _identity(self, write: Write) -> ir.Value:
        assert write.result is not None
        start = self._code.constant(self._tallies[write.result].combiner()[1])
        return self._code.splat(start, self._indexer.lanes)

    def _type(self, write: Write) -> ir.Type:
        return self._code.type(write.value.tensor.dtype, self._indexer.lanes)

    def _allocate(self, write: Write) -> ir.Value:
        code, element = self._code, ir.TypeAttr.get(self._type(write))
        return code.in_prologue(
            object(), lambda: code.op("llvm.alloca", "!llvm.ptr", code.integer(1, "i32"), elem_type=element)
        )

    def _total(self, write: Write) -> ir.Value:
        return self._code.op("llvm.load", self._type(write), self._slots[write])
