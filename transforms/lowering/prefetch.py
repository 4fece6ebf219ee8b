"""Software prefetch on a CPU, where the hardware's cannot see what is coming."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fuser.dialects.algebra import (
    Size,
    Variable,
    ceildiv,
    constant_part,
    example,
    maximum,
    minimum,
    product,
    slope,
    substitute,
)
from fuser.dialects.indices import delinearize, dense_strides, offset
from fuser.dialects.movement_ops import Gather
from fuser.dialects.tensor import ELEMENT_BYTES, Tensor, View, topological
from fuser.transforms.analysis.demands import Demands, Lookup, Use, is_input, is_tiled, variables
from fuser.transforms.analysis.nests import KernelNests, Nest
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.elements import Elements, Emitter
from fuser.transforms.lowering.scratch import transposes
from fuser.transforms.lowering.variants import Body
from fuser.transforms.target import CACHE_LINE, Target

GATHER_DISTANCE = 4096
"""Bytes of rows: about as many lines as a core can have on their way from memory."""

NEAREST, FARTHEST = 4 << 10, 128 << 10
"""Bytes that a stream is fetched ahead. Nearer, lines come late; much farther, they are evicted unused."""


@dataclass(frozen=True)
class Stream:
    """The `length` bytes from `address` that one iteration loads."""

    buffer: Buffer
    address: Size
    length: int

    def follows(self, loop: Variable) -> bool:
        return loop in variables(self.address)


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
        for stream in self._streams(body):
            lookups = [leaf for leaf in variables(stream.address) if isinstance(leaf, Lookup)]
            if len(lookups) == 1:
                self._later_row(nest, stream, lookups[0])
            elif not lookups and not transposes(nest):
                self._later_run(nest, stream)

    def _later_run(self, nest: Nest, stream: Stream) -> None:
        """Fetches what the same load will read a few iterations of some loop from now."""
        loops = self._loops(nest)
        spans = {
            loop: stream.length
            * example(product(own.extent for own in loops[depth + 1 :] if stream.follows(own)))
            for depth, loop in enumerate(loops)
            if stream.follows(loop)
        }
        # An outer loop is best, since the last iterations of any other run off its end.
        loop = next((loop for loop, span in spans.items() if span * len(nest.points) <= FARTHEST), None)
        if loop is None:
            return
        ahead = substitute(stream.address, {loop: loop + ceildiv(NEAREST, spans[loop] * len(nest.points))})
        passes = [
            own for own in (*self._nests.tiles, *self._nests.results) if stream.buffer.source in own.reads
        ]
        if len(passes) > 1 and loop is self._nests.block:
            self._share_among(passes, nest, replace(stream, address=ahead))
        else:
            self._fetch(replace(stream, address=ahead))

    def _share_among(self, passes: list[Nest], nest: Nest, stream: Stream) -> None:
        """A block that works in cache would leave memory idle, so each pass over a row fetches a part."""
        loop = nest.serial[-1] if nest.serial else None
        step = slope(stream.address, loop) if loop else None
        if loop is None or not isinstance(step, int) or step != stream.length:
            return self._fetch(stream)
        # A pass that computes more has more time, up to a point: the first should not wait on its fetches.
        weights = [3 + min(own.arithmetic, 6) for own in passes]
        number = [own.tensor for own in passes].index(nest.tensor)
        before, through = (step * sum(weights[:count]) // sum(weights) for count in (number, number + 1))
        start = substitute(stream.address, {loop: 0}) + loop.extent * before
        self._fetch(Stream(stream.buffer, start + loop * (through - before), through - before))

    def _loops(self, nest: Nest) -> list[Variable]:
        return [loop for loop in (self._nests.block, *nest.serial) if isinstance(loop, Variable)]

    def _next_tile(self, nest: Nest, staged: Nest) -> None:
        """While the result is written, fetches the next block's tile of a transposed input, a line at a time.

        Its rows are too many and too short for the hardware to follow.
        """
        assert staged.tile is not None
        *others, read, written = staged.tile.extents
        loops = [loop.extent for loop in nest.serial]
        if not all(isinstance(extent, int) for extent in (*staged.tile.extents, *loops)):
            return
        per_line = CACHE_LINE // ELEMENT_BYTES[staged.tensor.dtype]
        lines = (*others, written, ceildiv(read, per_line))
        count, steps = example(product(lines)), example(product(loops))
        line = offset(nest.serial, dense_strides(loops)) * count // steps
        *outer, column, row = delinearize(line, lines)
        origin = (substitute(at, {self._nests.block: self._nests.block + 1}) for at in staged.tile.origin)
        # A row seldom starts a line. Its first elements came with the tile before, and its last need a fetch.
        local = *outer, row * per_line + per_line - 1, column
        tensor, index = staged.tensor, tuple(start + at for start, at in zip(origin, local))
        while isinstance(tensor, View):
            index, tensor = tensor.source_index(index), tensor.source
        if self._outgrows_cache(tensor):
            (buffer,) = self._emitter.buffers[tensor]
            self._fetch(
                Stream(buffer, self._indexer.plain(buffer.address(index)), -(-count // steps) * CACHE_LINE)
            )

    def _outgrows_cache(self, tensor: Tensor) -> bool:
        assert self._target.cpu is not None
        return (
            is_input(tensor)
            and example(tensor.size) * ELEMENT_BYTES[tensor.dtype] > self._target.cpu.l2_bytes
        )

    def _streams(self, body: Body) -> Iterator[Stream]:
        """The unmasked loads that use every line that they span, from inputs that the cache cannot hold."""
        lanes = self._indexer.lanes or 1
        for tensor in filter(self._outgrows_cache, body.demands.wanted):
            (buffer,) = self._emitter.buffers[tensor]
            unmasked = (index for index, predicate in body.demands.wanted[tensor].items() if not predicate)
            ends: dict[Size, int] = {}
            for address in sorted(
                (self._indexer.plain(buffer.address(at)) for at in unmasked), key=constant_part
            ):
                first, step = self._indexer.across_lanes(address)
                if isinstance(step, int) and 0 < abs(step) <= CACHE_LINE:
                    start = first + min(0, step) * (lanes - 1)
                    shift = constant_part(start)
                    # The neighbours in a stencil, or the channels of a pixel, are in the same lines.
                    if shift >= ends.get(start - shift, shift):
                        ends[start - shift] = shift + abs(step) * lanes
                        yield Stream(buffer, start, abs(step) * lanes)

    def _fetch(self, stream: Stream) -> None:
        for line in range(0, stream.length, CACHE_LINE):
            self._emitter.memory.prefetch(stream.buffer, stream.address + line)

    def _later_row(self, nest: Nest, stream: Stream, lookup: Lookup) -> None:
        """Fetches the same part of the row that a gather will take some iterations from now."""
        loops: list[Size] = [self._nests.block, *nest.serial]
        depth = max((k for k, loop in enumerate(loops) if loop in variables(*lookup.index)), default=None)
        if depth is None or any(is_tiled(t) or isinstance(t, Gather) for t in topological([lookup.indices])):
            return
        inside = product(loop.extent for loop in nest.serial[depth:]) * len(nest.points)
        distance = max(1, GATHER_DISTANCE // (example(inside) * stream.length))
        later = (substitute(at, {loops[depth]: loops[depth] + distance}) for at in lookup.index)
        index = tuple(maximum(minimum(at, n - 1), 0) for at, n in zip(later, lookup.indices.shape))
        demands = Demands()
        self._nests.pull([Use(lookup.indices, index, ())], demands)
        raw = Elements(self._emitter, demands).value(lookup.indices, index)
        ahead = Lookup(*lookup.fields[:3], *index)
        self._emitter.code.remember(ahead, raw)
        address = substitute(stream.address, {lookup: ahead})
        self._fetch(replace(stream, address=address))
        self._emitter.memory.prefetch(stream.buffer, address + stream.length - 1)
