"""Software prefetch on a CPU. The hardware's loses any stream that pauses, hops, or comes in pairs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import starmap

from mlir import ir

from fuser.dialects.algebra import (
    Size,
    ceildiv,
    constant_part,
    example,
    maximum,
    minimum,
    slope,
    substitute,
    variables,
)
from fuser.dialects.algebra.indices import delinearize, dense_strides, offset
from fuser.dialects.gather_ops import Lookup, lookups_in
from fuser.dialects.scan_ops import Scan
from fuser.dialects.scatter_ops import Deposit
from fuser.dialects.tensor import Tensor, Use, View, topological
from fuser.transforms.analysis.demands import Demands
from fuser.transforms.analysis.nest import Nest
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.analysis.scratch import transposes
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.deposits import Depositor
from fuser.transforms.lowering.elements import Elements, Emitter
from fuser.transforms.lowering.loops import LoopNest
from fuser.transforms.lowering.variants import Body
from fuser.transforms.machine.cpu import Cpu

NEAREST, FARTHEST = 4 << 10, 64 << 10
"""Bytes that a stream is fetched ahead. Nearer, lines come late; much farther, they are evicted unused."""

FIRST_CACHE, SECOND_CACHE = 3, 2
"""LLVM's hints for where a line should go."""

MOST_LINES = 8
"""Of a tile, in one step. More would only wait for each other."""

ROWS_AHEAD = 12
"""Of a scatter. A row takes a tenth or so of the time that a line needs to come from memory."""

PASS_COST = 8
"""What a pass over a row takes apart from its arithmetic. One that takes longer has time to fetch more."""

Trips = dict[Size, int]
"""How often each loop goes round, from the block inwards."""


@dataclass(frozen=True)
class Stream:
    """The `length` bytes from `address` that one iteration loads."""

    buffer: Buffer
    address: Size
    length: int


class Prefetcher:
    """A prefetch never faults, so its address needs no guard. The indices that it loads on the way do.

    `passes` are the nests that share their loops, in the order that a block runs them.
    """

    def __init__(self, emitter: Emitter, nests: KernelNests, passes: list[list[Nest]], cpu: Cpu) -> None:
        self._emitter, self._indexer, self._nests, self._cpu = emitter, emitter.indexer, nests, cpu
        self._passes = passes
        self._runs: list[tuple[Nest, Stream]] = []

    def emit(self, nest: Nest, loops: LoopNest, body: Body) -> None:
        trips: Trips = {self._nests.block: 1}
        trips |= {loop: loops.usual_trips(loop) for loop in (*nest.around, *nest.serial)}
        if nest is self._nests.results[0] and nest.lane is not None:
            for staged in (tile for tile in self._nests.tiles if transposes(tile) and not tile.around):
                self._next_tile(nest, [trips[loop] for loop in nest.serial], staged)
        for stream in self._streams(body):
            lookups = lookups_in(stream.address)
            if len(lookups) == 1:
                self._later_row(nest, trips, stream, lookups[0])
            elif not lookups and not transposes(nest):
                self._later_run(nest, trips, stream)
                self._runs.append((nest, stream))

    def next_block(self, line: ir.Value) -> None:
        if stream := next(filter(None, starmap(self._in_next_block, self._runs)), None):
            code = self._emitter.code
            first = self._emitter.memory.pointer(stream.buffer, stream.address)
            self._prefetch_at(code.advance(first, line, code.type("i8", Cpu.cache_line)))

    def _in_next_block(self, nest: Nest, stream: Stream) -> Stream | None:
        """If the stream only moves forwards, the first of its next block's lines that is not yet fetched."""
        loops, block = (*nest.around, *nest.serial), self._nests.block
        steps = (slope(stream.address, loop) for loop in loops)
        if block not in variables(stream.address) or any(s is None or example(s) < 0 for s in steps):
            return None
        start = substitute(stream.address, {**dict.fromkeys(loops, 0), block: block + 1})
        return replace(stream, address=start + NEAREST)

    def later_target(self, nest: Nest, use: Use, depositor: Depositor) -> None:
        """Fetches the same part of the row that a scatter will write to some elements from now."""
        (deposit,), target = self._nests.kernel.results, self._nests.kernel.stores[0].destination
        assert isinstance(deposit, Deposit)
        at = tuple(use.at[axis] for axis in deposit.index_axes)
        loop = next((loop for loop in reversed(nest.serial) if loop in variables(*at)), None)
        # Pieces that are apart each keep to a few rows.
        if loop is None or nest.lane in variables(*at) or deposit.apart or not self._outgrows_cache(target):
            return
        later = (substitute(position, {loop: loop + ROWS_AHEAD}) for position in at)
        index = tuple(maximum(minimum(own, n - 1), 0) for own, n in zip(later, deposit.indices[0].shape))
        demands = Demands()
        self._nests.pull([Use(indices, index, ()) for indices in deposit.indices], demands)
        elements = Elements(self._emitter, demands)
        buffer, address = depositor.place(use, [elements.value(each, index) for each in deposit.indices])
        first, step = self._indexer.across_lanes(address)
        if step == target.itemsize:
            self._fetch(Stream(buffer, first, target.itemsize * (self._indexer.lanes or 1)))

    def _later_run(self, nest: Nest, trips: Trips, stream: Stream) -> None:
        """Fetches what the same load will read a few iterations of some loop from now."""
        span = stream.length * len(nest.points)
        if not (chosen := _loop_to_advance(trips, stream.address, span)):
            return
        later = replace(stream, address=substitute(stream.address, chosen))
        passes = [own for own in self._passes if any(stream.buffer.source in each.reads for each in own)]
        around_passes = [self._nests.block, *(loop for tile in self._nests.tiles for loop in tile.around)]
        if any(loop in chosen for loop in around_passes):
            self._fetch(self._share(nest, later, passes))
            return
        self._fetch(later)
        # A long row's later passes find it in cache, and so have time to bring the next block's nearer.
        is_again = any(nest in own for own in passes[1:]) and self._nests.block in variables(stream.address)
        if is_again and span * math.prod(trips.values()) <= 2 * self._cpu.l2_bytes:
            following = substitute(stream.address, {self._nests.block: self._nests.block + 1})
            self._fetch(self._share(nest, replace(stream, address=following), passes[1:]), SECOND_CACHE)

    def _share(self, nest: Nest, stream: Stream, passes: list[list[Nest]]) -> Stream:
        """A block that works in cache would leave memory idle, so each pass over a row fetches a part."""
        number = next((number for number, own in enumerate(passes) if nest in own), None)
        loop = nest.serial[-1] if nest.serial else None
        if number is None or len(passes) < 2 or loop is None or slope(stream.address, loop) != stream.length:
            return stream
        weights = [PASS_COST + sum(each.arithmetic for each in own) for own in passes]
        before, through = (stream.length * sum(weights[:n]) // sum(weights) for n in (number, number + 1))
        start = substitute(stream.address, {loop: 0}) + loop.extent * before
        return Stream(stream.buffer, start + loop * (through - before), through - before)

    def _next_tile(self, nest: Nest, trips: list[int], staged: Nest) -> None:
        """While the result is written, fetches the next block's tile of a transposed input, a line at a time.

        Its rows are too many and too short for the hardware to follow.
        """
        assert staged.tile is not None
        usual = zip(map(example, staged.tile.extents), map(example, staged.tensor.shape))
        *others, read, written = (min(extents) for extents in usual)
        per_line = Cpu.cache_line // staged.tensor.itemsize
        lines = (*others, written, -(-read // per_line))
        count, steps = math.prod(lines), math.prod(trips)
        line = offset(nest.serial, dense_strides(trips)) * count // steps
        *outer, column, row = delinearize(line, lines)
        origin = (substitute(at, {self._nests.block: self._nests.block + 1}) for at in staged.tile.origin)
        # A row seldom starts a line. Its first elements came with the tile before, and its last need a fetch.
        local = *outer, row * per_line + per_line - 1, column
        tensor, index = staged.tensor, tuple(start + at for start, at in zip(origin, local))
        while isinstance(tensor, View):
            index, tensor = tensor.source_index(index), tensor.source
        if self._outgrows_cache(tensor):
            (buffer,) = self._emitter.buffers[tensor]
            address = self._indexer.plain(buffer.address(index))
            self._fetch(Stream(buffer, address, min(-(-count // steps), MOST_LINES) * Cpu.cache_line))

    def _outgrows_cache(self, tensor: Tensor) -> bool:
        return tensor.in_memory and example(tensor.nbytes) > self._cpu.l2_bytes

    def _streams(self, body: Body) -> Iterator[Stream]:
        """The unmasked loads that use every line that they span, from inputs that the cache cannot hold."""
        lanes = self._indexer.lanes or 1
        for tensor in filter(self._outgrows_cache, body.demands.wanted):
            (buffer,) = self._emitter.buffers[tensor]
            unmasked = (index for index, predicate in body.demands.wanted[tensor].items() if not predicate)
            addresses = (self._indexer.plain(buffer.address(index)) for index in unmasked)
            ends: dict[Size, int] = {}
            for address in sorted(addresses, key=constant_part):
                first, step = self._indexer.across_lanes(address)
                if isinstance(step, int) and 0 < abs(step) <= Cpu.cache_line:
                    start = first + min(0, step) * (lanes - 1)
                    shift = constant_part(start)
                    # The neighbours in a stencil, or the channels of a pixel, are in the same lines.
                    if shift >= ends.get(start - shift, shift):
                        ends[start - shift] = shift + abs(step) * lanes
                        yield Stream(buffer, start, abs(step) * lanes)

    def _prefetch(self, buffer: Buffer, address: Size, hint: int = FIRST_CACHE) -> None:
        self._prefetch_at(self._emitter.memory.pointer(buffer, address), hint)

    def _prefetch_at(self, pointer: ir.Value, hint: int = FIRST_CACHE) -> None:
        code = self._emitter.code
        reading, level, data = (code.attribute(value, "i32") for value in (0, hint, 1))
        code.create("llvm.intr.prefetch", [], pointer, rw=reading, hint=level, cache=data)

    def _fetch(self, stream: Stream, hint: int = FIRST_CACHE) -> None:
        for line in range(0, stream.length, Cpu.cache_line):
            self._prefetch(stream.buffer, stream.address + line, hint)

    def _later_row(self, nest: Nest, trips: Trips, stream: Stream, lookup: Lookup) -> None:
        """Fetches the same part of the row that a gather will take some iterations from now."""
        if any(t.needs_tile or t.looks_up or isinstance(t, Scan) for t in topological([lookup.indices])):
            return
        chosen = _loop_to_advance(trips, stream.address, stream.length * len(nest.points), lookup)
        if chosen is None:
            return
        later = (substitute(at, chosen) for at in lookup.index)
        index = tuple(maximum(minimum(at, n - 1), 0) for at, n in zip(later, lookup.indices.shape))
        demands = Demands()
        self._nests.pull([Use(lookup.indices, index, ())], demands)
        raw = Elements(self._emitter, demands).value(lookup.indices, index)
        ahead = Lookup(lookup.gather, lookup.number, lookup.extent, index)
        self._emitter.code.remember(ahead, raw)
        address = substitute(stream.address, {lookup: ahead})
        self._fetch(replace(stream, address=address))
        self._prefetch(stream.buffer, address + stream.length - 1)


def _loop_to_advance(
    trips: Trips, address: Size, span: int, lookup: Lookup | None = None
) -> dict[Size, Size] | None:
    """A loop, and where it will be once the address has moved far enough. One iteration moves it by `span`.

    The last iterations of an inner loop would run off its end, so this takes the first that is long enough
    for that not to matter. For a gather, the loop must also change the row.
    """
    chosen: dict[Size, Size] | None = None
    for loop, count in reversed(trips.items()):
        if loop in variables(address) and span <= FARTHEST:
            if lookup is None or loop in variables(*lookup.index):
                chosen = {loop: loop + ceildiv(NEAREST, span)}
            if chosen and lookup and span * count >= 8 * NEAREST:
                break
            span *= count
    return chosen
