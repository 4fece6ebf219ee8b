"""Emits a scatter's writes: whole vectors along a row of the target, and otherwise one lane after another."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mlir import ir

from fuser.dialects.algebra import Size, common_factor
from fuser.dialects.algebra.indices import offset
from fuser.dialects.scatter_ops import Deposit
from fuser.dialects.source_ops import layout_of
from fuser.dialects.tensor import Tensor, Use
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.code import lanes_of
from fuser.transforms.lowering.elements import Elements, Emitter
from fuser.transforms.lowering.lookups import MONOTONIC

_ATOMIC_OPS = {
    "exchange": 0,
    "addi": 1,
    "andi": 3,
    "ori": 5,
    "xori": 6,
    "maxsi": 7,
    "minsi": 8,
    "maxui": 9,
    "minui": 10,
    "addf": 11,
}
"""LLVM's AtomicBinOp, by the name of the op in `arith`."""

_ON_BITS = {"maximumf": {"sge": "maxsi", "slt": "minui"}, "minimumf": {"sge": "minsi", "slt": "maxui"}}
"""The op on integers that orders floats, by how the new one's bits compare with zero."""


class Depositor:
    """`buffer` is the memory of `target`."""

    def __init__(self, deposit: Deposit, target: Tensor, buffer: Buffer, emitter: Emitter) -> None:
        self._deposit, self._target = deposit, target
        self._code, self._indexer, self._memory = emitter.code, emitter.indexer, emitter.memory
        self._strides = layout_of(target)[0]
        alignment = math.gcd(buffer.alignment, *(common_factor(self._strides[a]) for a in deposit.looked_up))
        self._buffer = replace(buffer, alignment=alignment, changes=True)

    def emit(self, points: Sequence[Use], elements: Elements) -> None:
        for use in points:
            self._emit_point(use, elements)

    def _emit_point(self, use: Use, elements: Elements) -> None:
        code, indexer, deposit = self._code, self._indexer, self._deposit
        value = elements.value(deposit.value, use.at)
        at = tuple(use.at[axis] for axis in deposit.index_axes)
        distance, is_inside = self._looked_up([elements.value(indices, at) for indices in deposit.indices])
        address = self._followed(use)
        is_atomic = deposit.unordered and deposit.kind != "set"
        is_a_row = not lanes_of(distance) and indexer.across_lanes(address)[1] == deposit.itemsize
        if is_a_row and not is_atomic:
            code.when(is_inside, partial(self._write_row, distance, address, value, use))
            return
        is_live = code.both(is_inside, indexer.condition(use.predicate))
        if address != 0:
            distance = code.apply("arith.addi", distance, code.resized(indexer.value(address), "i64"))
        value = code.resized(value, "i8", signed=False) if deposit.dtype == "i1" else value
        alignment = code.attribute(math.gcd(self._buffer.alignment_at(address), deposit.itemsize))
        for lane in range(indexer.lanes or 1):
            write = partial(self._write_lane, lane, distance, value, alignment, is_atomic)
            code.when(code.lane(is_live, lane), write)

    def place(self, use: Use, positions: Sequence[ir.Value]) -> tuple[Buffer, Size]:
        """Where the point would go if its indices were these. It may lie outside the target."""
        distance, _ = self._looked_up(positions)
        return replace(self._buffer, pointer=partial(self._moved, distance)), self._followed(use)

    def _followed(self, use: Use) -> Size:
        followed = [0 if axis < 0 else use.at[axis] for axis in self._deposit.target_axes]
        return self._indexer.plain(offset(followed, self._strides))

    def _looked_up(self, positions: Sequence[ir.Value]) -> tuple[ir.Value, ir.Value]:
        """How many bytes the indices move the element by, and whether they are all in range."""
        code, deposit = self._code, self._deposit
        distance, is_inside = code.zero("i64"), None
        for axis, position in zip(deposit.looked_up, positions):
            extent = self._indexer.as_data(self._target.shape[axis])
            is_inside = code.both(is_inside, code.compare("ult", position, extent))
            along = code.apply("arith.muli", position, self._indexer.as_data(self._strides[axis]))
            distance = code.apply("arith.addi", distance, along)
        return distance, is_inside

    def _moved(self, distance: ir.Value) -> ir.Value:
        return self._code.advance(self._buffer.pointer(), distance, self._code.type("i8"))

    def _write_row(self, distance: ir.Value, address: Size, value: ir.Value, use: Use) -> None:
        row, guard = (
            replace(self._buffer, pointer=partial(self._moved, distance)),
            self._indexer.guard(use.predicate),
        )
        if self._deposit.kind != "set":
            (old,) = self._memory.load(row, [address], guard)
            value = self._code.apply(self._deposit.combiner()[0], old, value)
        self._memory.store(row, {address: value}, guard)

    def _write_lane(
        self, lane: int, distances: ir.Value, values: ir.Value, alignment: ir.Attribute, is_atomic: bool
    ) -> None:
        code = self._code
        pointer, value = self._moved(code.lane(distances, lane)), code.lane(values, lane)
        if is_atomic:
            combiner = self._deposit.combiner()[0].removeprefix("arith.")
            if combiner in _ON_BITS:
                self._float_extreme(combiner, pointer, value)
            else:
                self._atomic(combiner, pointer, value)
            return
        if self._deposit.kind != "set":
            old = code.op("llvm.load", value.type, pointer, alignment=alignment)
            value = code.apply(self._deposit.combiner()[0], old, value)
        code.create("llvm.store", [], value, pointer, alignment=alignment)

    def _atomic(self, name: str, pointer: ir.Value, value: ir.Value) -> ir.Value:
        code = self._code
        ordering = {"ordering": code.attribute(MONOTONIC), "syncscope": ir.StringAttr.get("device")}
        op = code.attribute(_ATOMIC_OPS[name])
        return code.op("llvm.atomicrmw", value.type, pointer, value, bin_op=op, **ordering)

    def _float_extreme(self, combiner: str, pointer: ir.Value, value: ir.Value) -> None:
        """No instruction does it. Whoever brings a NaN, or may have displaced one, stores a NaN after."""
        code, integers = self._code, f"i{8 * self._deposit.itemsize}"
        bits = code.op("arith.bitcast", code.type(integers), value)

        def store_nan() -> None:
            self._atomic("exchange", pointer, code.integer(-1, integers))

        def combine(name: str) -> None:
            old = code.op("arith.bitcast", value.type, self._atomic(name, pointer, bits))
            has_nan = code.compare("uno", old, value, "arith.cmpf")
            code.when(has_nan, store_nan)

        for sign, name in _ON_BITS[combiner].items():
            code.when(code.compare(sign, bits, code.zero(integers)), partial(combine, name))
