"""Emits a reduction: each lane and thread accumulates a share, and these combine in a fixed order."""

from __future__ import annotations

from mlir import ir

from fuser.dialects.algebra import Size, Variable, example, greatest, product, variables
from fuser.dialects.algebra.indices import Index, Predicate, dense_strides, offset
from fuser.dialects.source_ops import Constant
from fuser.dialects.tensor import Use
from fuser.transforms.analysis.nest import Nest
from fuser.transforms.analysis.scratch import TileLayout, shuffled_rows, shuffled_threads
from fuser.transforms.lowering.backend import Backend
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.elements import Elements, Emitter, batches, combine_in_pairs

PLAIN_SUM_STEPS = 8
"""A longer chain of additions keeps its rounding errors in a second accumulator."""


class Accumulator:
    """`spread` loops pick rows inside the reduction, so each of their iterations has a slot of its own.

    Slots are on the stack; LLVM keeps those with a fixed place in registers.
    """

    def __init__(
        self, emitter: Emitter, nest: Nest, layout: TileLayout, tile: Buffer, backend: Backend
    ) -> None:
        reduce = nest.tensor
        self._emitter, self._code, self._indexer = emitter, emitter.code, emitter.indexer
        self._nest, self._layout, self._tile, self._backend = nest, layout, tile, backend
        self._dtype = reduce.dtype
        self._combiner, start = reduce.combiner()
        assert isinstance(start, Constant)
        self._identity = self._code.constant(start)
        self._reduced = reduced = nest.reduced
        self.spread: list[Variable] = [loop for loop in nest.reducing if loop not in reduced]
        self._rows: dict[Index, list[int]] = {}
        for number, point in enumerate(nest.points):
            self._rows.setdefault(tuple(point.local[axis] for axis in reduce.kept_axes), []).append(number)
        steps = product(loop.extent for loop in nest.reducing if loop in reduced)
        long = not isinstance(steps, int) or steps > PLAIN_SUM_STEPS
        self._compensated = self._combiner == "arith.addf" and long
        self._lanes = example(nest.lane.extent) if nest.lane else None
        if self._lanes and nest.lane in reduced:
            kept = backend.accumulator_lanes(reduce, self._lanes, len(self._rows))
            self._lanes = kept if kept > 1 else None
        count = len(self._rows) * int(greatest(product(loop.extent for loop in self.spread)))
        self._slots = [self._allocate(count) for _ in range(1 + self._compensated)]

    def _allocate(self, count: int) -> ir.Value:
        code = self._code
        element = ir.TypeAttr.get(code.type(self._dtype, self._lanes))
        return code.in_prologue(
            object(),
            lambda: code.op("llvm.alloca", "!llvm.ptr", code.integer(count, "i32"), elem_type=element),
        )

    def _pointers(self, row: int) -> list[ir.Value]:
        slot = offset(self.spread, dense_strides([loop.extent for loop in self.spread], len(self._rows)))
        position, element = self._indexer.value(slot + row), self._code.type(self._dtype, self._lanes)
        return [self._code.advance(slots, position, element) for slots in self._slots]

    def _read(self, pointers: list[ir.Value]) -> list[ir.Value]:
        return [self._code.op("llvm.load", self._code.type(self._dtype, self._lanes), p) for p in pointers]

    def _write(self, pointers: list[ir.Value], values: list[ir.Value]) -> None:
        for pointer, value in zip(pointers, values):
            self._code.create("llvm.store", [], self._code.splat(value, self._lanes), pointer)

    def reset(self) -> None:
        for row in range(len(self._rows)):
            self._write(self._pointers(row), [self._identity] * 2)

    def add(self, roots: list[Use | None], elements: Elements) -> None:
        for row, numbers in enumerate(self._rows.values()):
            uses = [use for use in (roots[number] for number in numbers) if use is not None]
            for batch in batches(uses):
                values = [self._masked(elements.value(use.tensor, use.at), use.predicate) for use in batch]
                self._add_to(row, combine_in_pairs(self._code, self._combiner, values))

    def _add_to(self, row: int, value: ir.Value) -> None:
        code, pointers = self._code, self._pointers(row)
        value = code.in_any_order(value) if self._nest.lane in self._reduced else value
        value, old = code.fold_lanes(self._combiner, value, self._lanes), self._read(pointers)
        new = [code.combine(self._combiner, old[0], value)]
        if self._compensated:
            new.append(code.apply("arith.addf", old[1], self._rounding_error(old[0], value, new[0])))
        self._write(pointers, new)

    def _masked(self, value: ir.Value, predicate: Predicate) -> ir.Value:
        # A mask on the kept axes need not touch the value, as its lanes are never stored. One with no
        # variable may be on either kind: an axis that is unrolled whole has none.
        relevant = tuple(c for c in predicate if not variables(c) or variables(c) & self._reduced)
        value = self._code.select(self._indexer.condition(relevant), value, self._identity)
        return self._code.splat(value, self._indexer.lanes)

    def _rounding_error(self, a: ir.Value, b: ir.Value, total: ir.Value) -> ir.Value:
        """Dekker's a + b - total. It is exact unless b is the larger, and then within b's last bit.

        That is as much as b lost when its own terms were added, and does not grow with the sum's length.
        """
        return self._code.apply("arith.subf", b, self._code.apply("arith.subf", total, a))

    def flush(self) -> None:
        code, nest, indexer = self._code, self._nest, self._indexer
        group, rows = (count(nest, self._backend.machine) for count in (shuffled_threads, shuffled_rows))
        distances = [1 << bit for bit in range(group.bit_length() - 1)]
        distances += (nest.width << bit for bit in range(rows.bit_length() - 1))
        for row, (local, numbers) in enumerate(self._rows.items()):
            value, *error = self._read(self._pointers(row))
            if error:
                # The error of a sum that overflowed, or met an infinity, is not finite either.
                finite = code.apply("math.isfinite", error[0], to="i1")
                value = code.select(finite, code.apply("arith.addf", value, error[0]), value)
            if nest.lane in self._reduced:
                value = code.fold_lanes(self._combiner, value)
            for distance in distances:
                value = code.combine(
                    self._combiner, value, self._backend.from_neighbour(code, value, distance)
                )
            own = [c for c in nest.points[numbers[0]].in_tile if not variables(c) & self._reduced]
            own += [-(nest.thread % group), -(nest.thread_y % rows), nest.height - 1 - nest.thread_y]
            address = indexer.plain(self._layout.address(local) + self._part(group, rows) * self._layout.size)
            guard = indexer.guard(tuple(c for c in own if c != 0))
            self._emitter.memory.store(self._tile, {address: value}, guard)

    def _part(self, group: int, rows: int) -> Size:
        nest = self._nest
        across = nest.width // group if nest.thread in self._reduced else 1
        return nest.thread // group * (across != 1) + (
            nest.thread_y // rows * across if nest.thread_y in self._reduced else 0
        )
