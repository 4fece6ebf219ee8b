"""A CPU's loads and stores: with masks, and past the cache."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from mlir import ir

from fuser.dialects.algebra import Size, leaves, minimum
from fuser.transforms.analysis.traffic import span_of
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.code import element_of, lanes_of
from fuser.transforms.lowering.cpu.columns import read_columns, rows_end_to_end, write_columns
from fuser.transforms.lowering.cpu.spans import copy_span, live_span
from fuser.transforms.lowering.indexer import Guard, Indexer
from fuser.transforms.lowering.memory import Memory, lowest_address
from fuser.transforms.lowering.shuffles import interleave
from fuser.transforms.machine.cpu import Cpu

NARROWEST_STREAMED = 16
"""Bytes: there is no streaming store of a shorter vector."""


class CpuMemory(Memory):
    widest_strided_run = 64

    def __init__(self, indexer: Indexer, cpu: Cpu) -> None:
        super().__init__(indexer, cpu.vector_bytes)
        self._cpu = cpu

    def joins_stores(self, buffer: Buffer, address: Size) -> bool:
        return self.is_strided(buffer, address)

    def store(self, buffer: Buffer, values: dict[Size, ir.Value], guard: Guard) -> None:
        """Vectors that take turns in memory are stored as one, even where only some lanes are live."""
        rest, is_masked = dict(values), guard.mask is not None and buffer.dtype != "i1"
        span = live_span(self._indexer, guard.by_lane) if is_masked and len(values) > 1 else None
        for run in self._runs(buffer, list(values), Guard()) if span else ():
            first, step = self._indexer.across_lanes(run[0])
            if span and len(run) > 1 and step == len(run) * buffer.itemsize:
                code, count = self._code, len(run)
                joined = interleave(code, [code.splat(rest.pop(at), self._indexer.lanes) for at in run])
                if guard.prefix:
                    live = self._fit(joined, guard.prefix * count)
                    write = partial(self._write, replace(buffer, streams=0), first, live)
                else:
                    write = partial(self._store_span, buffer, first, joined, *(end * count for end in span))
                code.when(guard.uniform, write)
        super().store(buffer, rest, guard)

    def _square_side(self, buffer: Buffer, lanes: int, count: int) -> int | None:
        """If so many rows and columns are best turned a segment at a time, its elements."""
        side = self._cpu.segment_bytes // buffer.itemsize
        return side if side <= min(lanes, count) else None

    def _load_columns(
        self, buffer: Buffer, first: Size, step: Size, lanes: int, count: int
    ) -> list[ir.Value]:
        side = self._square_side(buffer, lanes, count)
        if side is None:
            return super()._load_columns(buffer, first, step, lanes, count)

        def read(row: int, column: int) -> ir.Value:
            return self._read(buffer, first + row * step + column * buffer.itemsize, side)

        return read_columns(self._code, read, lanes, count, side)

    def _store_columns(self, buffer: Buffer, first: Size, step: Size, values: list[ir.Value]) -> None:
        code, lanes, count, size = self._code, values[0].type.shape[0], len(values), buffer.itemsize
        side = self._square_side(buffer, lanes, count)
        is_one_square = lanes == count and size >= 4 and step != count * size  # That takes fewer stores.
        if side is None or is_one_square:
            super()._store_columns(buffer, first, step, values)
            return
        if step == count * size:
            for number, vector in enumerate(rows_end_to_end(code, values, side)):
                self._write(buffer, first + number * lanes * size, vector)
            return
        cached = replace(buffer, streams=0)  # A segment is only part of a line.

        def write(row: int, column: int, segment: ir.Value) -> None:
            self._write(cached, first + row * step + column * size, segment)

        write_columns(code, write, values, side)

    def stack(self, size: int, offset: int = 0) -> ir.Value:
        """A place within so many bytes. All who ask for one size share them."""
        code = self._code

        def allocate() -> ir.Value:
            byte, line = ir.TypeAttr.get(code.type("i8")), code.attribute(self._cpu.cache_line)
            return code.op(
                "llvm.alloca", "!llvm.ptr", code.integer(size, "i32"), elem_type=byte, alignment=line
            )

        return self._advance(code.in_prologue(("stack", size), allocate), code.integer(offset, "i64"))

    def copy_run(
        self,
        source: ir.Value,
        buffer: Buffer,
        start: Size,
        length: Size,
        per_line: Callable[[ir.Value], None],
    ) -> None:
        """Copies bytes into a result. Its whole lines can bypass the cache, and the ends cannot.

        `per_line` is given the number of each whole line as it is copied.
        """
        code, value, line = self._code, self._indexer.value, self._cpu.cache_line
        target, head = self.pointer(buffer, start), minimum(-start % line, length)
        lines = (length - head) // line
        sizes = range(buffer.itemsize.bit_length() - 1, min(self._vector_bytes, line // 2).bit_length())
        for first, count in (0, head), (head + lines * line, (length - head) % line):
            ends = (self._advance(base, value(first)) for base in (source, target))
            copy_span(code, next(ends), next(ends), value(count), sizes, line - buffer.itemsize)
        source, target = (self._advance(base, value(head)) for base in (source, target))

        def copy_line(number: ir.Value) -> None:
            per_line(number)
            declared = code.type("i64", line // 8)
            piece = code.op(
                "llvm.load", declared, code.advance(source, number, declared), alignment=code.attribute(1)
            )
            pointer = code.advance(target, number, declared)
            self._write(replace(buffer, pointer=lambda: pointer, dtype="i64", alignment=line), 0, piece)

        code.loop(value(0), value(lines), copy_line)

    def _load_scattered(self, buffer: Buffer, address: Size) -> ir.Value:
        (first, step), lanes = self._indexer.across_lanes(address), self._indexer.lanes
        if lanes is None or step != 2 * buffer.itemsize:
            return super()._load_scattered(buffer, address)
        # The second vector starts one early, so as not to read past the last lane's element.
        low, high = (self._read(buffer, first + k * buffer.itemsize, lanes) for k in (0, lanes - 1))
        return self._code.shuffle(low, high, [2 * k + (2 * k >= lanes) for k in range(lanes)])

    def _load_masked(self, buffer: Buffer, address: Size, guard: Guard) -> ir.Value:
        """Elements too narrow for a mask would be loaded one by one.

        So their vector is read whole wherever it lies between the ends of its input, as all but a few do.
        """
        lanes, (first, step) = self._indexer.lanes or 1, self._indexer.across_lanes(address)
        contiguous = step in (buffer.itemsize, -buffer.itemsize)
        if buffer.itemsize >= self._cpu.narrowest_masked or buffer.source is None or not contiguous:
            return self._load_under_mask(buffer, address, guard)
        code, start, (low, high) = self._code, lowest_address(first, step, lanes), span_of(buffer.source)
        inside = self._indexer.condition((start - low, high - start - lanes * buffer.itemsize))
        types = [code.type(buffer.stored_type, lanes)]

        def whole() -> list[ir.Value]:
            return [self._reversed(self._read(buffer, start, lanes), step)]

        def at_an_end() -> list[ir.Value]:
            return code.when(
                self._indexer.anywhere(guard),
                lambda: [self._load_under_mask(buffer, address, guard)],
                lambda: [code.zero(buffer.stored_type, lanes)],
                types,
            )

        return code.when(inside, whole, at_an_end, types)[0]

    def _load_under_mask(self, buffer: Buffer, address: Size, guard: Guard) -> ir.Value:
        code, lanes = self._code, self._indexer.lanes or 1
        first, step = self._indexer.across_lanes(address)
        declared, zeros = code.type(buffer.stored_type, lanes), partial(code.zero, buffer.stored_type, lanes)
        if guard.uniform is not None:
            # A row that does not exist may have no page, and a masked load then takes hundreds of cycles.
            def where_present() -> list[ir.Value]:
                return [self._load_under_mask(buffer, address, replace(guard, uniform=None))]

            return code.when(guard.uniform, where_present, lambda: [zeros()], [declared])[0]
        if guard.prefix is not None and step == buffer.itemsize:
            # A short row moves more quickly in exact pieces than under a mask.
            return self._fit(self._read(buffer, first, guard.prefix), lanes)
        mask, alignment = guard.mask, self._alignment(buffer, address, "i32")
        assert mask is not None
        is_constant = leaves(*guard.by_lane) == {self._indexer.lane}
        if not is_constant and not self._cpu.masks_stores:
            mask = self._never_constant(mask)
        # LLVM would leave the unused lanes of a mask undefined, and then take the load for a plain one.
        if step not in (buffer.itemsize, -buffer.itemsize):
            operands = self.pointer(buffer, address), mask, zeros()
            return self._every_lane(
                code.op("llvm.intr.masked.gather", declared, *operands, alignment=alignment)
            )
        operands = (
            self.pointer(buffer, lowest_address(first, step, lanes)),
            self._reversed(mask, step),
            zeros(),
        )
        loaded = code.op("llvm.intr.masked.load", declared, *operands, alignment=alignment)
        return self._reversed(self._every_lane(loaded), step)

    def _never_constant(self, mask: ir.Value) -> ir.Value:
        """Without AVX-512, LLVM 22 drops the mask of a register whose lanes it finds, late, to be all off."""
        code, (empty, registers) = self._code, map(ir.StringAttr.get, ("", "=r,0"))
        lanes = self._indexer.lanes or 1

        def hidden_false() -> ir.Value:
            zero = code.integer(0, "i32")
            hidden = code.op("llvm.inline_asm", zero.type, zero, asm_string=empty, constraints=registers)
            return code.compare("sgt", hidden, code.integers(range(lanes), "i32"))

        return code.apply("arith.ori", mask, code.in_prologue(("hidden false", lanes), hidden_false))

    def _store_masked(self, buffer: Buffer, address: Size, value: ir.Value, guard: Guard) -> None:
        code, (first, step) = self._code, self._indexer.across_lanes(address)
        contiguous, count = step == buffer.itemsize, guard.prefix
        if count is not None and contiguous:
            code.when(
                guard.uniform, lambda: self._write(replace(buffer, streams=0), first, self._fit(value, count))
            )
            return
        if contiguous and not self._cpu.masks_stores and (span := live_span(self._indexer, guard.by_lane)):
            code.when(guard.uniform, partial(self._store_span, buffer, first, value, *span))
            return
        if contiguous:
            name, pointer, mask = "store", self.pointer(buffer, first), code.both(guard.uniform, guard.mask)
        else:
            name, mask, pointer = (
                "scatter",
                code.both(guard.uniform, guard.mask),
                self.pointer(buffer, address),
            )
        alignment = self._alignment(buffer, address, "i32")
        code.create(f"llvm.intr.masked.{name}", [], value, pointer, mask, alignment=alignment)

    def _store_span(self, buffer: Buffer, first: Size, value: ir.Value, start: Size, stop: Size) -> None:
        """Lanes from `start` to before `stop`, which may be none."""
        code, size, lanes = self._code, buffer.itemsize, value.type.shape[0]
        stack = self.stack(lanes * size)
        code.create("llvm.store", [], value, stack)
        skipped, length = self._indexer.value(start * size), self._indexer.value((stop - start) * size)
        source, target = (self._advance(base, skipped) for base in (stack, self.pointer(buffer, first)))
        sizes = range(size.bit_length() - 1, min(self._vector_bytes, lanes * size).bit_length())
        copy_span(code, source, target, length, sizes, lanes * size)

    def _fit(self, vector: ir.Value, lanes: int) -> ir.Value:
        """Drops the last lanes, or adds zeros."""
        have = vector.type.shape[0]
        return self._code.shuffle(
            vector, self._code.zero(element_of(vector), have), [min(k, have) for k in range(lanes)]
        )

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

        # A line that is partly streamed and partly stored in the usual way takes ten times as long.
        if (
            buffer.streams == 0
            or width < NARROWEST_STREAMED
            or buffer.alignment_at(address) < min(width, self._cpu.cache_line)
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
