"""A GPU's loads, which are quick only in whole, aligned vectors, and only when many are issued together."""

from __future__ import annotations

import math
from copy import copy
from dataclasses import replace
from typing import Self

from mlir import ir

from fuser.dialects.algebra import Size, constant_part, substitute
from fuser.dialects.algebra.indices import unproven
from fuser.dialects.gather_ops import lookups_in
from fuser.transforms.analysis.traffic import can_overread, fills_vectors
from fuser.transforms.lowering import shuffles
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.gpu.instructions import WORD_BYTES, load_if, shifted_down
from fuser.transforms.lowering.indexer import Guard
from fuser.transforms.lowering.memory import Memory, lowest_address

_IMMEDIATE_REACH = 1 << 30


class GpuMemory(Memory):
    """A guard on a load from global memory becomes the instruction's predicate, and not a branch."""

    joins_pieces, bytes_ahead = True, 64
    _live: ir.Value | None = None

    def _where(self, condition: ir.Value | None) -> Self:
        """The same memory, whose loads happen only where the condition holds too."""
        narrowed = copy(self)
        narrowed._live = self._code.both(self._live, condition)
        return narrowed

    def _load_run(self, buffer: Buffer, run: list[Size], guard: Guard) -> list[ir.Value]:
        is_masked = guard.mask is not None and self._indexer.across_lanes(run[0])[1] != 0
        if buffer.source is None or is_masked:
            return super()._load_run(buffer, run, guard)
        return Memory._load_run(self._where(self._indexer.anywhere(guard)), buffer, run, Guard())

    def _load_masked(self, buffer: Buffer, address: Size, guard: Guard) -> ir.Value:
        """Takes each aligned piece that has a live lane."""
        indexer, lanes = self._indexer, self._indexer.lanes or 1
        first, step = indexer.across_lanes(address)
        slopes = [indexer.across_lanes(condition) for condition in guard.by_lane]
        even = [(start, slope) for start, slope in slopes if isinstance(slope, int)]
        lowest = lowest_address(first, step, lanes)
        is_a_run = step in (buffer.itemsize, -buffer.itemsize) and 0 < len(even) == len(slopes)
        pieces = self._pieces(buffer, lowest, lanes) if is_a_run else None
        if pieces is None:
            return super()._load_masked(buffer, address, guard)
        values = []
        for piece in pieces:
            held = range(lanes)[:: 1 if lowest == first else -1][max(0, piece.start) : piece.stop]
            best = unproven(start + max(slope * held[0], slope * held[-1]) for start, slope in even)
            memory = self._where(guard.uniform)._where(indexer.condition(best))
            values.append(memory._read_whole(buffer, lowest + piece.start * buffer.itemsize, len(piece)))
        return self._reversed(self._joined(values, pieces, lanes), step)

    def _load_each_lane(self, buffer: Buffer, address: Size, mask: ir.Value | None) -> ir.Value:
        code, lane, live = self._code, self._indexer.lane, self._code.both(self._live, mask)
        lanes = range(self._indexer.lanes or 1)
        if buffer.source is None or lane is None or (live is None and lookups_in(address)):
            return super()._load_each_lane(buffer, address, mask)
        if live is not None and lookups_in(address):
            alignment = buffer.alignment_at(address)
            pointers = enumerate(self._lane_pointers(buffer, address))
            return code.vector(
                [self._read_if(code.lane(live, k), buffer, at, 0, alignment, None) for k, at in pointers]
            )
        memories = (self if mask is None else self._where(code.lane(mask, k)) for k in lanes)
        return code.vector(
            [
                memory._read_whole(buffer, substitute(address, {lane: k}), None)
                for k, memory in enumerate(memories)
            ]
        )

    def _read(self, buffer: Buffer, address: Size, lanes: int | None) -> ir.Value:
        pieces = self._pieces(buffer, address, lanes) if lanes else None
        if lanes and pieces is None and self._realigns(buffer, address, lanes * buffer.itemsize):
            return self._read_realigned(buffer, address, lanes)
        if lanes is None or pieces is None or pieces[0].start == 0:
            return self._read_whole(buffer, address, lanes)
        size = buffer.itemsize
        values = [self._read_whole(buffer, address + piece.start * size, len(piece)) for piece in pieces]
        return self._joined(values, pieces, lanes)

    def _realigns(self, buffer: Buffer, address: Size, width: int) -> bool:
        """Whole words are loaded one by one more cheaply."""
        if buffer.source is None or buffer.changes or width % self._vector_bytes:
            return False
        return buffer.alignment_at(address) < WORD_BYTES and fills_vectors(buffer.source, self._vector_bytes)

    def _read_realigned(self, buffer: Buffer, address: Size, lanes: int) -> ir.Value:
        """From the aligned vectors around an address whose distance from them is known only at run time."""
        code, granule, width = self._code, self._vector_bytes, lanes * buffer.itemsize
        # The last is found from the final byte, so that an address which happens to be aligned reads no more.
        ends = [*(address + ahead for ahead in range(0, width, granule)), address + width - 1]
        as_words, count = replace(buffer, dtype="i32"), granule // WORD_BYTES
        vectors = [self._read_whole(as_words, end // granule * granule, count) for end in ends]
        words = [code.lane(vector, k) for vector in vectors for k in range(count)]
        words = shifted_down(code, words, self._indexer.value(address % granule), granule)
        return code.op("llvm.bitcast", code.type(buffer.stored_type, lanes), code.vector(words))

    def _pieces(self, buffer: Buffer, address: Size, lanes: int) -> list[range] | None:
        """The aligned vectors that cover a run of elements, counted from its first, if they may be read.

        Two of them beat a load for each lane: the second is a neighbour's first, and so is in the cache.
        """
        width = math.gcd(lanes * buffer.itemsize, self._vector_bytes)
        each, ahead = width // buffer.itemsize, constant_part(address) % width
        if buffer.source is None or buffer.changes or each < 2 or ahead % buffer.itemsize:
            return None
        if not can_overread(buffer.source, width) or buffer.alignment_at(address - ahead) < width:
            return None
        return [range(start, start + each) for start in range(-ahead // buffer.itemsize, lanes, each)]

    def _joined(self, values: list[ir.Value], pieces: list[range], lanes: int) -> ir.Value:
        whole, ahead = shuffles.concatenate(self._code, values), -pieces[0].start
        return self._code.shuffle(whole, whole, range(ahead, ahead + lanes))

    def _read_whole(self, buffer: Buffer, address: Size, lanes: int | None) -> ir.Value:
        if self._live is None:
            value = super()._read(buffer, address, lanes)
            return self._every_lane(value) if lanes else value  # Or LLVM would split the load.
        code, offset = self._code, constant_part(address)
        # LLVM merges equal loads, but not equal assembly.
        key = buffer.source, self._indexer.value(address - offset), offset, buffer.dtype, lanes, self._live
        known = None if buffer.changes else code.recall(key)
        if known is None:
            known = self._read_if(self._live, buffer, *self._place(buffer, address), lanes=lanes)
        return code.remember(key, known)

    def _place(self, buffer: Buffer, address: Size) -> tuple[ir.Value, int, int]:
        """A pointer, the bytes to add to it, and the alignment of their sum."""
        offset = constant_part(address) if abs(constant_part(address)) < _IMMEDIATE_REACH else 0
        return self.pointer(buffer, address - offset), offset, buffer.alignment_at(address)

    def _read_if(
        self,
        live: ir.Value,
        buffer: Buffer,
        pointer: ir.Value,
        offset: int,
        alignment: int,
        lanes: int | None,
    ) -> ir.Value:
        code, width = self._code, (lanes or 1) * buffer.itemsize
        each = math.gcd(alignment, width, self._vector_bytes)
        words = [
            word
            for start in range(offset, offset + width, each)
            for word in load_if(code, live, pointer, start, each, read_only=not buffer.changes)
        ]
        bits = code.vector(words) if len(words) > 1 else words[0]
        return code.op("llvm.bitcast", code.type(buffer.stored_type, lanes), bits)
