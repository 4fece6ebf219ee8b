"""A GPU's loads, which are quick only in whole, aligned vectors."""

from __future__ import annotations

from mlir import ir

from fuser.dialects.algebra import Size, constant_part
from fuser.transforms.analysis.traffic import can_overread
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.memory import Memory


class GpuMemory(Memory):
    def _read(self, buffer: Buffer, address: Size, lanes: int | None) -> ir.Value:
        if lanes is None:
            return super()._read(buffer, address, lanes)
        width = lanes * buffer.itemsize
        skip = constant_part(address) % width
        if skip and self._reads_around(buffer, address - skip, width):
            low, high = (self._read(buffer, address - skip + k, lanes) for k in (0, width))
            return self._code.shuffle(low, high, [skip // buffer.itemsize + k for k in range(lanes)])
        return self._every_lane(super()._read(buffer, address, lanes))  # Or LLVM would split the load.

    def _reads_around(self, buffer: Buffer, start: Size, width: int) -> bool:
        """Two aligned vectors beat a load per lane: the second is a neighbour's first, in cache."""
        if buffer.source is None or buffer.changes or width > self._vector_bytes:
            return False
        return can_overread(buffer.source, width) and buffer.alignment_at(start) >= width
