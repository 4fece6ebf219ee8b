"""Loads and stores, in the widest form that the addresses allow. A masked lane touches no memory."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlir import ir

from fuser.dialects.algebra import Size, constant_part, leaves
from fuser.transforms.lowering import shuffles
from fuser.transforms.lowering.buffers import Buffer, can_overread
from fuser.transforms.lowering.code import element_of, lanes_of
from fuser.transforms.lowering.indexer import Guard, Indexer
from fuser.transforms.machine.target import Target

_WIDEST_STRIDED_RUN = 16


class Memory:
    """Addresses are plain expressions. A boolean is stored as a byte."""

    def __init__(self, indexer: Indexer, target: Target) -> None:
        self._indexer, self._code, self._target = indexer, indexer.code, target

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

    def prefetch(self, buffer: Buffer, address: Size) -> None:
        attribute = self._code.attribute
        reading, first_level, data = (attribute(value, "i32") for value in (0, 3, 1))
        self._code.create(
            "llvm.intr.prefetch", [], self.pointer(buffer, address), rw=reading, hint=first_level, cache=data
        )

    def is_strided(self, buffer: Buffer, address: Size) -> bool:
        return self._indexer.across_lanes(address)[1] not in (None, 0, buffer.itemsize, -buffer.itemsize)

    def _runs(self, buffer: Buffer, addresses: Sequence[Size], guard: Guard) -> Iterator[list[Size]]:
        """Groups strided accesses that lie side by side in each lane, as a transposed square's rows do."""
        runs: dict[Size, list[Size]] = {}
        for address in sorted(dict.fromkeys(addresses), key=constant_part):
            joins = guard.mask is None and self.is_strided(buffer, address)
            run = runs.pop(address - buffer.itemsize) if joins and address - buffer.itemsize in runs else []
            runs[address] = [*run, address]
            if len(runs[address]) == _WIDEST_STRIDED_RUN:
                yield runs.pop(address)
        yield from runs.values()

    def _load_run(self, buffer: Buffer, run: list[Size], guard: Guard) -> list[ir.Value]:
        code, lanes, size = self._code, self._indexer.lanes, buffer.itemsize
        first, step = self._indexer.across_lanes(run[0])
        lanes = None if step == 0 else lanes
        declared = code.type(_stored(buffer), lanes)

        def zeros() -> list[ir.Value]:
            return [code.zero(_stored(buffer), lanes)] * len(run)

        def unmasked() -> list[ir.Value]:
            if lanes is None:
                return [self._read(buffer, first, None)]
            if len(run) > 1 and step is not None:
                if step == len(run) * size:
                    block = self._read(buffer, first, lanes * len(run))
                    return [
                        code.shuffle(block, block, range(k, lanes * len(run), len(run)))
                        for k in range(len(run))
                    ]
                return shuffles.transpose(
                    code, [self._read(buffer, first + k * step, len(run)) for k in range(lanes)]
                )
            if step in (size, -size):
                return [self._reversed(self._read(buffer, _lowest(first, step, lanes), lanes), step)]
            if step == 2 * size and not self._target.is_gpu:
                # The second vector starts one early, so as not to read past the last lane's element.
                low, high = (self._read(buffer, first + k * size, lanes) for k in (0, lanes - 1))
                return [code.shuffle(low, high, [2 * k + (2 * k >= lanes) for k in range(lanes)])]
            return [self._gather(buffer, run[0], None)]

        if guard.mask is None or lanes is None:
            return code.when(self._indexer.anywhere(guard), unmasked, zeros, [declared] * len(run))
        if (count := self._prefix(guard, step == size)) is not None:
            return code.when(
                guard.uniform, lambda: [self._fit(self._read(buffer, first, count), lanes)], zeros, [declared]
            )
        mask = code.both(guard.uniform, guard.mask)
        if step not in (size, -size) or self._target.is_gpu:
            return [self._gather(buffer, run[0], mask)]
        start = _lowest(first, step, lanes)
        operands = self.pointer(buffer, start), self._reversed(mask, step), zeros()[0]
        loaded = code.op(
            "llvm.intr.masked.load", declared, *operands, alignment=self._alignment(buffer, run[0], "i32")
        )
        return [self._reversed(self._every_lane(loaded), step)]

    def _store_run(self, buffer: Buffer, run: list[Size], values: list[ir.Value], guard: Guard) -> None:
        code, lanes, size = self._code, self._indexer.lanes, buffer.itemsize
        first, step = self._indexer.across_lanes(run[0])
        lanes = None if step == 0 else lanes
        values = [code.splat(value, lanes) for value in values]

        def unmasked() -> None:
            if lanes is None:
                self._write(buffer, first, code.lane(values[0], 0))
            elif len(run) > 1 and step == len(run) * size:
                self._write(buffer, first, shuffles.interleave(code, values))
            elif len(run) > 1 and step is not None:
                for k, row in enumerate(shuffles.transpose(code, values)):
                    self._write(buffer, first + k * step, row)
            elif step == size:
                self._write(buffer, first, values[0])
            else:
                self._scatter(buffer, run[0], values[0], None)

        if guard.mask is None or lanes is None:
            code.when(self._indexer.anywhere(guard), unmasked)
        elif (count := self._prefix(guard, step == size)) is not None:
            code.when(
                guard.uniform,
                lambda: self._write(replace(buffer, streams=0), first, self._fit(values[0], count)),
            )
        elif step != size or self._target.is_gpu:
            self._scatter(buffer, run[0], values[0], code.both(guard.uniform, guard.mask))
        else:
            operands = values[0], self.pointer(buffer, first), code.both(guard.uniform, guard.mask)
            code.create(
                "llvm.intr.masked.store", [], *operands, alignment=self._alignment(buffer, run[0], "i32")
            )

    def _prefix(self, guard: Guard, contiguous: bool) -> int | None:
        """The length of a short row, which a CPU moves more quickly in exact pieces than under a mask."""
        return guard.prefix if contiguous and not self._target.is_gpu else None

    def _fit(self, vector: ir.Value, lanes: int) -> ir.Value:
        """Drops the last lanes, or adds zeros."""
        have = vector.type.shape[0]
        return self._code.shuffle(
            vector, self._code.zero(element_of(vector), have), [min(k, have) for k in range(lanes)]
        )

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
        skip = constant_part(address) % width
        if lanes and skip and self._reads_around(buffer, address - skip, width):
            low, high = (self._read(buffer, address - skip + k, lanes) for k in (0, width))
            return code.shuffle(low, high, [skip // buffer.itemsize + k for k in range(lanes)])
        declared, pointer = code.type(_stored(buffer), lanes), self.pointer(buffer, address)
        # Told that three floats are aligned to 16 bytes, LLVM would read a fourth, which may not exist.
        alignment = math.gcd(buffer.alignment_at(address), width)
        value = code.op("llvm.load", declared, pointer, alignment=code.attribute(alignment))
        return self._every_lane(value) if lanes and self._target.is_gpu else value

    def _every_lane(self, loaded: ir.Value) -> ir.Value:
        """Hides from LLVM which lanes are used.

        On a GPU it would split the load. On x86 it would leave the unused lanes of a mask undefined, and LLVM
        22 then takes such a masked load for a plain one.
        """
        return self._code.op("llvm.freeze", loaded.type, loaded)

    def _reads_around(self, buffer: Buffer, start: Size, width: int) -> bool:
        """On a GPU, two aligned vectors beat a load per lane: the second is a neighbour's first, in cache."""
        if not self._target.is_gpu or buffer.source is None or width > self._target.vector_bytes:
            return False
        return can_overread(buffer.source, width) and buffer.alignment_at(start) >= width

    def _write(self, buffer: Buffer, address: Size, value: ir.Value) -> None:
        code, pointer, alignment = self._code, self.pointer(buffer, address), self._alignment(buffer, address)
        width = (lanes_of(value) or 1) * buffer.itemsize

        def cached() -> None:
            code.create("llvm.store", [], value, pointer, alignment=alignment)

        def streamed() -> None:
            code.create("llvm.store", [], value, pointer, alignment=alignment, nontemporal=ir.UnitAttr.get())

        def kept_apart() -> None:
            # Without something between them, LLVM merges the two branches' stores into an ordinary one.
            self._opaque()
            streamed()
            self._opaque()

        if (
            buffer.streams == 0
            or width < 16
            or buffer.alignment_at(address) < min(width, self._target.vector_bytes)
        ):
            cached()
        elif buffer.streams == 1:
            streamed()
        else:
            code.when(self._indexer.condition((buffer.streams - 1,)), kept_apart, cached)

    def _opaque(self) -> None:
        empty, effects = ir.StringAttr.get(""), ir.UnitAttr.get()
        self._code.create(
            "llvm.inline_asm", [], asm_string=empty, constraints=empty, has_side_effects=effects
        )

    def _lane_pointers(self, buffer: Buffer, address: Size) -> list[ir.Value]:
        (first, step), lanes = self._indexer.across_lanes(address), range(self._indexer.lanes or 1)
        if step is not None:
            return [self.pointer(buffer, first + k * step) for k in lanes]
        distances = self._indexer.value(address)
        return [self._advance(buffer.pointer(), self._code.lane(distances, k)) for k in lanes]

    def _gather(self, buffer: Buffer, address: Size, mask: ir.Value | None) -> ir.Value:
        code, lanes, dtype = self._code, self._indexer.lanes, _stored(buffer)
        assert self._indexer.lane in leaves(address)
        if mask is not None and not self._target.is_gpu:
            operands = self.pointer(buffer, address), mask, code.zero(dtype, lanes)
            alignment = self._alignment(buffer, address, "i32")
            declared = code.type(dtype, lanes)
            return self._every_lane(
                code.op("llvm.intr.masked.gather", declared, *operands, alignment=alignment)
            )

        def element(k: int, pointer: ir.Value) -> ir.Value:
            def read() -> list[ir.Value]:
                return [code.op("llvm.load", dtype, pointer, alignment=self._alignment(buffer, address))]

            live = None if mask is None else code.lane(mask, k)
            return code.when(live, read, lambda: [code.zero(dtype)], [code.type(dtype)])[0]

        return code.vector([element(*entry) for entry in enumerate(self._lane_pointers(buffer, address))])

    def _scatter(self, buffer: Buffer, address: Size, value: ir.Value, mask: ir.Value | None) -> None:
        code = self._code
        assert element_of(value) == _stored(buffer)
        if mask is not None and not self._target.is_gpu:
            operands = value, self.pointer(buffer, address), mask
            code.create(
                "llvm.intr.masked.scatter", [], *operands, alignment=self._alignment(buffer, address, "i32")
            )
            return
        for k, pointer in enumerate(self._lane_pointers(buffer, address)):

            def write(k: int = k, pointer: ir.Value = pointer) -> None:
                code.create(
                    "llvm.store", [], code.lane(value, k), pointer, alignment=self._alignment(buffer, address)
                )

            code.when(None if mask is None else code.lane(mask, k), write)


def _stored(buffer: Buffer) -> str:
    return "i8" if buffer.dtype == "i1" else buffer.dtype


def _lowest(first: Size, step: Size | None, lanes: int) -> Size:
    return first + (lanes - 1) * step if isinstance(step, int) and step < 0 else first
