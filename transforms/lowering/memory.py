"""Loads and stores, in the widest form that the addresses allow. A masked lane touches no memory."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from mlir import ir

from fuser.dialects.algebra import Size, constant_part, leaves
from fuser.transforms.lowering import shuffles
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.code import element_of
from fuser.transforms.lowering.indexer import Guard, Indexer


class Memory:
    """Addresses are plain expressions. A boolean is stored as a byte. Each target has a subclass."""

    widest_strided_run = 16
    joins_pieces = False
    """Whether a load for each lane, from an address that it chooses, beats masked vectors of every piece."""
    bytes_ahead = 0
    """What a body loads before it computes anything, as no load is moved up past a branch in a routine."""

    def __init__(self, indexer: Indexer, vector_bytes: int) -> None:
        self._indexer, self._code, self._vector_bytes = indexer, indexer.code, vector_bytes

    def load(self, buffer: Buffer, addresses: Sequence[Size], guard: Guard) -> list[ir.Value]:
        values: dict[Size, ir.Value] = {}
        for run in self._runs(buffer, addresses, guard):
            values.update(zip(run, self._load_run(buffer, run, guard)))
        if buffer.dtype == "i1":
            return [self._code.compare("ne", values[at], self._code.zero("i8")) for at in addresses]
        return [values[at] for at in addresses]

    def store(self, buffer: Buffer, values: dict[Size, ir.Value], guard: Guard) -> None:
        if buffer.dtype == "i1":
            values = {at: self._code.resized(value, "i8", signed=False) for at, value in values.items()}
        for run in self._runs(buffer, list(values), guard):
            self._store_run(buffer, run, [values[at] for at in run], guard)

    def is_strided(self, buffer: Buffer, address: Size) -> bool:
        return self._indexer.across_lanes(address)[1] not in (None, 0, buffer.itemsize, -buffer.itemsize)

    def joins_stores(self, buffer: Buffer, address: Size) -> bool:
        """Whether stores like this one are much quicker if all of a body's come together."""
        return False

    def _runs(self, buffer: Buffer, addresses: Sequence[Size], guard: Guard) -> Iterator[list[Size]]:
        """Groups strided accesses that lie side by side in each lane, as a transposed square's rows do."""
        runs: dict[Size, list[Size]] = {}
        for address in sorted(dict.fromkeys(addresses), key=constant_part):
            joins = guard.mask is None and self.is_strided(buffer, address)
            run = runs.pop(address - buffer.itemsize) if joins and address - buffer.itemsize in runs else []
            runs[address] = [*run, address]
            if len(runs[address]) == self.widest_strided_run:
                yield runs.pop(address)
        yield from runs.values()

    def _load_run(self, buffer: Buffer, run: list[Size], guard: Guard) -> list[ir.Value]:
        code, lanes, size = self._code, self._indexer.lanes, buffer.itemsize
        first, step = self._indexer.across_lanes(run[0])
        lanes = None if step == 0 else lanes
        declared = code.type(buffer.stored_type, lanes)

        def zeros() -> list[ir.Value]:
            return [code.zero(buffer.stored_type, lanes)] * len(run)

        def unmasked() -> list[ir.Value]:
            if lanes is None:
                return [self._read(buffer, first, None)]
            if len(run) > 1 and step is not None:
                return self._load_columns(buffer, first, step, lanes, len(run))
            if step in (size, -size):
                return [self._reversed(self._read(buffer, lowest_address(first, step, lanes), lanes), step)]
            return [self._load_scattered(buffer, run[0])]

        if guard.mask is None or lanes is None:
            return code.when(self._indexer.anywhere(guard), unmasked, zeros, [declared] * len(run))
        return [self._load_masked(buffer, run[0], guard)]

    def _store_run(self, buffer: Buffer, run: list[Size], values: list[ir.Value], guard: Guard) -> None:
        code, lanes, size = self._code, self._indexer.lanes, buffer.itemsize
        first, step = self._indexer.across_lanes(run[0])
        lanes = None if step == 0 else lanes
        values = [code.splat(value, lanes) for value in values]

        def unmasked() -> None:
            if lanes is None:
                self._write(buffer, first, code.lane(values[0], 0))
            elif len(run) > 1 and step is not None:
                self._store_columns(buffer, first, step, values)
            elif step == size:
                self._write(buffer, first, values[0])
            else:
                self._store_each_lane(buffer, run[0], values[0], None)

        if guard.mask is None or lanes is None:
            code.when(self._indexer.anywhere(guard), unmasked)
        else:
            self._store_masked(buffer, run[0], values[0], guard)

    def _load_columns(
        self, buffer: Buffer, first: Size, step: Size, lanes: int, count: int
    ) -> list[ir.Value]:
        """Of a row of `count` elements for each lane."""
        if step == count * buffer.itemsize:
            return self._load_interleaved(buffer, first, lanes, count)
        rows = [self._read(buffer, first + k * step, count) for k in range(lanes)]
        return shuffles.transpose(self._code, rows)

    def _store_columns(self, buffer: Buffer, first: Size, step: Size, values: list[ir.Value]) -> None:
        if step == len(values) * buffer.itemsize:
            self._write(buffer, first, shuffles.interleave(self._code, values))
            return
        for k, row in enumerate(shuffles.transpose(self._code, values)):
            self._write(buffer, first + k * step, row)

    def _load_interleaved(self, buffer: Buffer, first: Size, lanes: int, count: int) -> list[ir.Value]:
        """The vectors whose elements take turns in memory, as the channels of an image do."""
        # LLVM can abort when it narrows a load that several shuffles share to one that it already has.
        block = self._every_lane(self._read(buffer, first, lanes * count))
        return [self._code.shuffle(block, block, range(k, lanes * count, count)) for k in range(count)]

    def _load_scattered(self, buffer: Buffer, address: Size) -> ir.Value:
        """Of lanes that do not lie side by side."""
        return self._load_each_lane(buffer, address, None)

    def _load_masked(self, buffer: Buffer, address: Size, guard: Guard) -> ir.Value:
        return self._load_each_lane(buffer, address, self._code.both(guard.uniform, guard.mask))

    def _store_masked(self, buffer: Buffer, address: Size, value: ir.Value, guard: Guard) -> None:
        self._store_each_lane(buffer, address, value, self._code.both(guard.uniform, guard.mask))

    def _reversed(self, vector: ir.Value, step: Size | None) -> ir.Value:
        backwards = isinstance(step, int) and step < 0
        return self._code.shuffle(vector, vector, range(vector.type.shape[0])[::-1]) if backwards else vector

    def pointer(self, buffer: Buffer, address: Size) -> ir.Value:
        """The constant goes on last, so that neighbours share a register and differ by an immediate."""
        pointer = buffer.pointer()
        for part in (address - constant_part(address), constant_part(address)):
            pointer = pointer if part == 0 else self._advance(pointer, self._indexer.value(part))
        return pointer

    def _advance(self, pointer: ir.Value, distance: ir.Value) -> ir.Value:
        return self._code.advance(pointer, distance, self._code.type("i8"))

    def _alignment(self, buffer: Buffer, address: Size, dtype: str = "i64") -> ir.Attribute:
        return self._code.attribute(buffer.alignment_at(address), dtype)

    def _read(self, buffer: Buffer, address: Size, lanes: int | None) -> ir.Value:
        code, width = self._code, (lanes or 1) * buffer.itemsize
        declared, pointer = code.type(buffer.stored_type, lanes), self.pointer(buffer, address)
        # Told that three floats are aligned to 16 bytes, LLVM would read a fourth, which may not exist.
        alignment = math.gcd(buffer.alignment_at(address), width)
        return code.op("llvm.load", declared, pointer, alignment=code.attribute(alignment))

    def _every_lane(self, loaded: ir.Value) -> ir.Value:
        """Hides from LLVM which lanes are used."""
        return self._code.op("llvm.freeze", loaded.type, loaded)

    def _write(self, buffer: Buffer, address: Size, value: ir.Value) -> None:
        pointer, alignment = self.pointer(buffer, address), self._alignment(buffer, address)
        self._code.create("llvm.store", [], value, pointer, alignment=alignment)

    def _lane_pointers(self, buffer: Buffer, address: Size) -> list[ir.Value]:
        (first, step), lanes = self._indexer.across_lanes(address), range(self._indexer.lanes or 1)
        if step is not None:
            return [self.pointer(buffer, first + k * step) for k in lanes]
        distances = self._indexer.value(address)
        return [self._advance(buffer.pointer(), self._code.lane(distances, k)) for k in lanes]

    def _load_each_lane(self, buffer: Buffer, address: Size, mask: ir.Value | None) -> ir.Value:
        code, dtype = self._code, buffer.stored_type
        assert self._indexer.lane in leaves(address)
        attributes = {"alignment": self._alignment(buffer, address)}
        if mask is not None and buffer.source is None:
            # LLVM would join the live lanes into a whole vector, and read the unwritten end of a tile.
            attributes["volatile_"] = ir.UnitAttr.get()

        def element(k: int, pointer: ir.Value) -> ir.Value:
            def read() -> list[ir.Value]:
                return [code.op("llvm.load", dtype, pointer, **attributes)]

            live = None if mask is None else code.lane(mask, k)
            return code.when(live, read, lambda: [code.zero(dtype)], [code.type(dtype)])[0]

        return code.vector([element(*entry) for entry in enumerate(self._lane_pointers(buffer, address))])

    def _store_each_lane(self, buffer: Buffer, address: Size, value: ir.Value, mask: ir.Value | None) -> None:
        code = self._code
        assert element_of(value) == buffer.stored_type
        for k, pointer in enumerate(self._lane_pointers(buffer, address)):

            def write(k: int = k, pointer: ir.Value = pointer) -> None:
                code.create(
                    "llvm.store", [], code.lane(value, k), pointer, alignment=self._alignment(buffer, address)
                )

            code.when(None if mask is None else code.lane(mask, k), write)


def lowest_address(first: Size, step: Size | None, lanes: int) -> Size:
    return first + (lanes - 1) * step if isinstance(step, int) and step < 0 else first
