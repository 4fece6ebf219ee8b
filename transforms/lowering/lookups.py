"""Makes a gather's indices safe, and reports those that are out of range."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from fuser.dialects.algebra import leaves
from fuser.dialects.algebra.indices import Predicate
from fuser.dialects.gather_ops import Gather, Lookup
from fuser.dialects.requirement import located
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.indexer import Indexer
from fuser.transforms.lowering.memory import Memory

MONOTONIC = 2  # LLVM's AtomicOrdering


class LookupChecker:
    """`messages` collects one for each table axis that is checked. The first has the number `first_check`."""

    def __init__(
        self, indexer: Indexer, memory: Memory, status: Callable[[], ir.Value], first_check: int
    ) -> None:
        self._indexer, self._code, self._memory, self._status = indexer, indexer.code, memory, status
        self._first_check = first_check
        self._checks: dict[tuple[Gather, int], int] = {}

    @property
    def messages(self) -> tuple[str, ...]:
        text = "gather: index {{index}} is out of bounds for axis {} with size {{extent}}"
        return tuple(
            located(gather.failure or text.format(gather.looked_up[n]), gather.location)
            for gather, n in self._checks
        )

    def position(self, lookup: Lookup, raw: ir.Value, predicate: Predicate) -> ir.Value:
        """The index with a negative one wrapped, clamped into the table."""
        code, gather = self._code, lookup.gather
        # Indices that are broadcast come as a scalar, but addresses expect one for each lane.
        if self._indexer.lane in leaves(self._indexer.plain(lookup)):
            raw = code.splat(raw, self._indexer.lanes)
        size, zero = code.resized(self._indexer.value(lookup.extent), "i64"), code.zero("i64")
        wrapped = code.select(code.compare("slt", raw, zero), code.apply("arith.addi", raw, size), raw)
        last = code.apply("arith.subi", size, code.integer(1, "i64"))
        if gather.clamp:
            return code.resized(
                code.apply("arith.minsi", code.apply("arith.maxsi", wrapped, zero), last), self._indexer.dtype
            )
        outside = code.both(code.compare("uge", wrapped, size), self._indexer.condition(predicate))
        check = self._checks.setdefault((gather, lookup.number), self._first_check + len(self._checks))
        code.when(self._indexer.any_lane(outside), lambda: self._report(check, raw, outside, size))
        return code.resized(code.apply("arith.minui", wrapped, last), self._indexer.dtype)

    def _report(self, check: int, raw: ir.Value, outside: ir.Value, size: ir.Value) -> None:
        """Only the thread that claims the status word describes its index, so that reports never mix."""
        code, status = self._code, self._status()
        index = code.fold_lanes("arith.maxsi", code.select(outside, raw, code.integer(-(1 << 63), "i64")))
        ordering = code.attribute(MONOTONIC)
        swap = code.op(
            "llvm.cmpxchg",
            "!llvm.struct<(i64, i1)>",
            *(status, code.zero("i64"), code.integer(check + 1, "i64")),
            success_ordering=ordering,
            failure_ordering=ordering,
        )
        claimed = code.op("llvm.extractvalue", "i1", swap, position=ir.DenseI64ArrayAttr.get([1]))
        words = Buffer(lambda: status, "i64", 8, lambda index: 0)

        def describe() -> None:
            for address, value in (8, index), (16, size):
                code.create("llvm.store", [], value, self._memory.pointer(words, address))

        code.when(claimed, describe)
