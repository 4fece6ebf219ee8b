"""Software prefetch on a CPU, where the hardware's cannot see what is coming."""

from __future__ import annotations

from collections.abc import Iterator

from fuser.dialects.algebra import Size, ceildiv, example, maximum, minimum, product, slope, substitute
from fuser.dialects.indices import delinearize, dense_strides, offset
from fuser.dialects.movement_ops import Gather
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.tensor import ELEMENT_BYTES, Tensor, View, topological
from fuser.transforms.analysis.demands import Demands, Lookup, Use, is_input, is_tiled, variables
from fuser.transforms.analysis.nests import KernelNests, Nest
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.elements import Elements, Emitter
from fuser.transforms.lowering.scratch import transposes
from fuser.transforms.lowering.variants import Body
from fuser.transforms.target import CACHE_LINE, Target

GATHER_DISTANCE = 2048
"""Bytes of rows: about as many lines as a core can have on their way from memory."""


class Prefetcher:
    """A prefetch never faults, so its address needs no guard. The indices that it loads on the way do."""

    def __init__(self, emitter: Emitter, nests: KernelNests, target: Target) -> None:
        self._emitter, self._indexer, self._nests, self._target = emitter, emitter.indexer, nests, target

    def emit(self, nest: Nest, body: Body) -> None:
        if self._target.cpu is None:
            return
        if nest.tensor is self._nests.results[0].tensor and nest.lane is not None:
            for staged in filter(transposes, self._nests.tiles):
                self._next_tile(nest, staged)
        for buffer, address in self._streamed_loads(body):
            lookups = [leaf for leaf in variables(address) if isinstance(leaf, Lookup)]
            if len(lookups) == 1:
                self._later_row(nest, buffer, address, lookups[0])
            elif not lookups and self._nests.block != 0 and nest.serial and not transposes(nest):
                self._next_block(nest, buffer, address)

    def _next_block(self, nest: Nest, buffer: Buffer, address: Size) -> None:
        """A block that works in cache leaves memory idle, so each pass over a row fetches a part of the next.

        A lone pass needs no help, unless it only fills a tile.
        """
        passes = [own for own in (*self._nests.tiles, *self._nests.results) if buffer.source in own.reads]
        if len(passes) < 2 and not isinstance(nest.tensor, Stage):
            return
        loop, block = nest.serial[-1], self._nests.block
        step, start = slope(address, loop), substitute(address, {block: block + 1, loop: 0})
        if not isinstance(step, int):
            return
        # A pass that computes more has more time, up to a point: the first should not wait on its fetches.
        weights = [3 + min(own.arithmetic, 6) for own in passes]
        number = [own.tensor for own in passes].index(nest.tensor)
        before, through = (step * sum(weights[:count]) // sum(weights) for count in (number, number + 1))
        share = through - before
        self._fetch(buffer, start + loop.extent * before + loop * share, ceildiv(share, buffer.itemsize))

    def _next_tile(self, nest: Nest, staged: Nest) -> None:
        """While the result is written, fetches the next block's tile of a transposed input, a line at a time.

        Its rows are too many and too short for the hardware to follow.
        """
        assert staged.tile is not None
        *others, read, written = staged.tile.extents
        loops = [loop.extent for loop in nest.serial]
        if not all(isinstance(extent, int) for extent in (read, written, *others)):
            return
        origin = (substitute(at, {self._nests.block: self._nests.block + 1}) for at in staged.tile.origin)
        per_step = len(nest.points) * (self._indexer.lanes or 1)
        position = offset(nest.serial, dense_strides(loops)) * per_step
        *outer, column, row = delinearize(position, (*others, written, ceildiv(read, per_step) * per_step))
        tensor, index = staged.tensor, tuple(start + at for start, at in zip(origin, (*outer, row, column)))
        while isinstance(tensor, View):
            index, tensor = tensor.source_index(index), tensor.source
        if self._outgrows_cache(tensor):
            (buffer,) = self._emitter.buffers[tensor]
            self._fetch(buffer, self._indexer.plain(buffer.address(index)), per_step)

    def _outgrows_cache(self, tensor: Tensor) -> bool:
        assert self._target.cpu is not None
        return (
            is_input(tensor)
            and example(tensor.size) * ELEMENT_BYTES[tensor.dtype] > self._target.cpu.l2_bytes
        )

    def _streamed_loads(self, body: Body) -> Iterator[tuple[Buffer, Size]]:
        """The first lane's address of each whole-vector load from an input that the cache cannot hold."""
        for tensor in filter(self._outgrows_cache, body.demands.wanted):
            (buffer,) = self._emitter.buffers[tensor]
            for index, predicate in body.demands.wanted[tensor].items():
                first, step = self._indexer.across_lanes(self._indexer.plain(buffer.address(index)))
                if step == buffer.itemsize and not predicate:
                    yield buffer, first

    def _fetch(self, buffer: Buffer, address: Size, elements: Size | None = None) -> None:
        for line in range(0, example(elements or self._indexer.lanes or 1) * buffer.itemsize, CACHE_LINE):
            self._emitter.memory.prefetch(buffer, address + line)

    def _later_row(self, nest: Nest, buffer: Buffer, address: Size, lookup: Lookup) -> None:
        """Fetches the same part of the row that a gather will take some iterations from now."""
        loops: list[Size] = [self._nests.block, *nest.serial]
        depth = max((k for k, loop in enumerate(loops) if loop in variables(*lookup.index)), default=None)
        if depth is None or any(is_tiled(t) or isinstance(t, Gather) for t in topological([lookup.indices])):
            return
        inside = product(loop.extent for loop in nest.serial[depth:]) * len(nest.points)
        distance = max(1, GATHER_DISTANCE // (example(inside) * (self._indexer.lanes or 1) * buffer.itemsize))
        later = (substitute(at, {loops[depth]: loops[depth] + distance}) for at in lookup.index)
        index = tuple(maximum(minimum(at, n - 1), 0) for at, n in zip(later, lookup.indices.shape))
        demands = Demands()
        self._nests.pull([Use(lookup.indices, index, ())], demands)
        raw = Elements(self._emitter, demands).value(lookup.indices, index)
        ahead = Lookup(*lookup.fields[:3], *index)
        self._emitter.code.remember(ahead, raw)
        address = substitute(address, {lookup: ahead})
        self._fetch(buffer, address)
        self._emitter.memory.prefetch(buffer, address + (self._indexer.lanes or 1) * buffer.itemsize - 1)
