"""Emits what one block of a kernel does: fill its tiles, wave by wave, and write its part of the results."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

from mlir import ir

from fuser.dialects.algebra import Size, Variable, leaves, product
from fuser.dialects.algebra.indices import Index, Predicate, in_range, unproven, unwrapper
from fuser.dialects.scatter_ops import Deposit
from fuser.dialects.schedule_ops import is_copy_of_input
from fuser.transforms.analysis.nest import Nest, Write
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.analysis.scratch import Scratch, TileLayout
from fuser.transforms.analysis.waves import SharedLoop, Wave
from fuser.transforms.lowering.accumulators import Accumulator
from fuser.transforms.lowering.backend import Backend
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.deposits import Depositor
from fuser.transforms.lowering.elements import Elements, Emitter, batches
from fuser.transforms.lowering.loops import LoopNest, whole_loops
from fuser.transforms.lowering.scans import Scanner
from fuser.transforms.lowering.tallies import Tallier
from fuser.transforms.lowering.variants import Body


class BlockEmitter:
    """`work` estimates the launch in bytes moved, counting arithmetic as the bytes that take as long."""

    def __init__(
        self,
        emitter: Emitter,
        nests: KernelNests,
        results: list[Buffer],
        scratch_pointer: Callable[[], ir.Value],
        backend: Backend,
    ) -> None:
        self._emitter, self._code, self._indexer = emitter, emitter.code, emitter.indexer
        self._nests, self._backend = nests, backend
        self._outlet = backend.outlet(emitter.indexer, nests, results)
        self._results = self._outlet.buffers if self._outlet else results
        self.scratch = Scratch(nests)
        self.work: Size = 0
        self._thread: ir.Value | None = None
        self._accumulators: dict[Nest, Accumulator] = {}
        self._tiles: dict[Nest, Buffer] = {}
        for nest in nests.tiles:
            layout = self.scratch.layouts[nest.tensor]
            self._tiles[nest] = Buffer(
                scratch_pointer, nest.tensor.dtype, nests.machine.tile_alignment, layout.address
            )
            emitter.buffers[nest.tensor] = _readers(self._tiles[nest], nest, layout)
        # One that has no tile is proven to be of no use, but a variant of a body may lose sight of the proof.
        for tensor in filter(nests.stops_at, nests.order):
            if tensor not in emitter.buffers:
                emitter.scalars[tensor] = partial(self._code.zero, tensor.dtype)
        # Only values outside any branch outlive a nest, so rows in registers have no variants.
        self._keeps_values = nests.machine.row_registers > 0 and any(
            nest.tensor.reduces for nest in nests.tiles
        )
        self._scanner = Scanner.of(nests, emitter, backend)
        self._tallier = Tallier(emitter, nests, results) if nests.frame.tallies else None
        self._prefetcher = backend.prefetcher(emitter, nests, list(_all_passes(self.scratch.waves)))

    def emit(self, thread: ir.Value | None) -> None:
        self._thread = thread
        if self._tallier:
            self._enter(self._tallier.nest)
            self._tallier.start()
        self._emit_waves(self.scratch.waves, 0)
        if self._tallier:
            self._enter(self._tallier.nest)
            self._tallier.finish()
        if self._outlet:
            self._outlet.flush(self._prefetcher)

    def _emit_waves(self, waves: list[Wave], depth: int) -> None:
        """Inside so many shared loops."""
        for number, wave in enumerate(waves):
            if number:
                self._backend.barrier(self._emitter)
            for step in _passes(wave):
                if isinstance(step, SharedLoop):
                    self._emit_shared_loop(step, depth)
                elif step[0].tensor.reduces:
                    self._reduce(step, depth)
                else:
                    self._fill(step[0], depth)

    def _emit_shared_loop(self, loop: SharedLoop, depth: int) -> None:
        """Every thread goes round it in full, as it has barriers. Reductions along it carry their sums."""
        carriers = [nest for nest in loop.nests if nest.reducing[:1] == [loop.variable]]

        def iteration() -> None:
            self._emit_waves(loop.waves, depth + 1)
            self._backend.barrier(self._emitter)  # The next iteration overwrites the tiles.

        for nest in carriers:
            self._for_each_slot(nest, Accumulator.reset)
        whole_loops(self._indexer, [loop.variable], iteration)
        for nest in carriers:
            self._for_each_slot(nest, Accumulator.flush)

    def _enter(self, nest: Nest) -> None:
        """Binds the nest's lanes and threads."""
        code, self._indexer.lane = self._code, nest.lane
        width = self._indexer.value(nest.thread.extent if isinstance(nest.thread, Variable) else 1)
        for variable, op in (nest.thread, "arith.remui"), (nest.thread_y, "arith.divui"):
            if isinstance(variable, Variable) and code.recall(variable) is None:
                code.remember(variable, code.apply(op, self._thread, width))

    def _loop_nest(
        self, group: list[Nest], serial: list[Variable], whole: Sequence[Variable] = ()
    ) -> LoopNest:
        first, roots = group[0], [write.value for nest in group for write in nest.writes]
        moved: float = sum(use.tensor.itemsize for use in roots)
        straight = self._keeps_values and not serial and not is_copy_of_input(first.tensor)
        if scanner := self._scanner:
            roots += scanner.roots
            straight, whole = scanner.shuffles, serial if scanner.shuffles else ()
        loops = LoopNest(self._emitter, self._nests, serial, roots, splits=not straight, whole=whole)
        for tensor, wanted in loops.likeliest.demands.wanted.items():
            if tensor.in_memory or tensor.computes:
                each = tensor.itemsize if tensor.in_memory else tensor.cost / self._nests.machine.byte_cost
                moved += each * sum(bool(leaves(*index)) for index in wanted)
        steps = product(loop.extent for loop in (*first.around, *first.serial))
        self.work += self._nests.blocks * steps * round(moved * (self._indexer.lanes or 1))
        return loops

    def _fill(self, nest: Nest, depth: int) -> None:
        self._enter(nest)
        serial = _unopened(nest, depth)
        layout = self.scratch.layouts[nest.tensor] if nest in self._tiles else None
        loops = self._loop_nest([nest], serial)

        def address_of(write: Write) -> Size:
            return self._indexer.plain(self._buffer(nest, write.result).address(write.local))

        joins_stores = any(
            self._emitter.memory.joins_stores(self._buffer(nest, write.result), address_of(write))
            for write in nest.writes[:1]
            if not isinstance(write.value.tensor, Deposit)
        )

        def store(body: Body, elements: Elements) -> None:
            if self._prefetcher:
                self._prefetcher.emit(nest, loops, body)
            elements.load_ahead(body.roots)
            if self._scanner:
                self._scanner.advance(body.roots, elements)
            live = [(write, use) for write, use in zip(nest.writes, body.roots) if use is not None]
            if isinstance(deposit := self._nests.kernel.results[0], Deposit):
                target = self._nests.kernel.stores[0].destination
                depositor = Depositor(deposit, target, self._results[0], self._emitter)
                if self._prefetcher and live:
                    self._prefetcher.later_target(nest, live[0][1], depositor)
                depositor.emit([use for _, use in live], elements)
                return
            # One result may overwrite an element that another has yet to read.
            at_once = (layout and layout.padded) or (self._nests.kernel.stores and len(self._results) > 1)
            for batch in [live] if at_once or joins_stores else batches(live):
                stores: dict[tuple[int | None, Predicate], dict[Size, ir.Value]] = {}
                for write, use in batch:
                    if self._tallier and self._tallier.takes(write):
                        self._tallier.add(write, use, elements.value(use.tensor, use.at))
                        continue
                    predicate = () if layout and layout.padded else use.predicate
                    value = elements.value(use.tensor, use.at)
                    stores.setdefault((write.result, predicate), {})[address_of(write)] = value
                for (result, predicate), values in stores.items():
                    guard = self._indexer.guard(predicate)
                    self._emitter.memory.store(self._buffer(nest, result), values, guard)

        loops.run(serial, store)

    def _buffer(self, nest: Nest, result: int | None) -> Buffer:
        return self._tiles[nest] if result is None else self._results[result]

    def _accumulator(self, nest: Nest) -> Accumulator:
        if nest not in self._accumulators:
            layout, tile = self.scratch.layouts[nest.tensor], self._tiles[nest]
            self._accumulators[nest] = Accumulator(self._emitter, nest, layout, tile, self._backend)
        return self._accumulators[nest]

    def _for_each_slot(self, nest: Nest, step: Callable[[Accumulator], None]) -> None:
        self._enter(nest)
        accumulator = self._accumulator(nest)
        whole_loops(self._indexer, accumulator.spread, partial(step, accumulator))

    def _reduce(self, group: list[Nest], depth: int) -> None:
        first = group[0]
        self._enter(first)
        sums = [self._accumulator(nest) for nest in group]
        serial = _unopened(first, depth)
        outer = [loop for loop in serial if loop not in first.reducing]
        inner = serial[len(outer) :]
        # Every thread must reach the shuffles, so none may leave the outer loops early.
        loops = self._loop_nest(group, serial, whole=outer if self._nests.threads > 1 else ())
        starts = list(accumulate((len(nest.writes) for nest in group), initial=0))

        def add(body: Body, elements: Elements) -> None:
            elements.load_ahead(body.roots)
            for accumulator, start, stop in zip(sums, starts, starts[1:]):
                accumulator.add(body.roots[start:stop], elements)
            if self._prefetcher:
                self._prefetcher.emit(first, loops, body)

        def reduce_rows() -> None:
            begins_here = [] if inner != first.reducing else group  # Or else a shared loop carries the sums.
            for nest in begins_here:
                self._for_each_slot(nest, Accumulator.reset)
            loops.run(inner, add)
            for nest in begins_here:
                self._for_each_slot(nest, Accumulator.flush)

        loops.enter(outer, reduce_rows)


def _unopened(nest: Nest, depth: int) -> list[Variable]:
    """Its serial loops that are left, inside so many shared ones."""
    return [*nest.around, *nest.serial][depth:]


def _readers(buffer: Buffer, nest: Nest, layout: TileLayout) -> list[Buffer]:
    """The tile as its users address it, by the tensor's own indices: a buffer for each partial result."""
    tile, unwrap = nest.tile, unwrapper()
    assert tile is not None

    def local(index: Index) -> Index:
        return tuple(unwrap(at - start) for at, start in zip(index, tile.origin))

    if nest.tensor.reduces:  # It writes its whole tile, overhang and all.
        buffer = replace(buffer, readable=lambda index: unproven(in_range(local(index), tile.extents)))

    def part(number: int) -> Buffer:
        return replace(buffer, address=lambda at: layout.address(local(at)) + number * layout.size)

    return [part(number) for number in range(layout.parts)]


def _passes(wave: Wave) -> list[list[Nest] | SharedLoop]:
    """Reductions with the same loops share a pass."""
    passes: dict[Hashable, list[Nest]] = {}
    for nest in (step for step in wave if isinstance(step, Nest)):
        like = tuple(nest.serial), len(nest.around), nest.lane, nest.thread, nest.thread_y, nest.reduced
        passes.setdefault(like if nest.tensor.reduces else nest, []).append(nest)
    return [*passes.values(), *(step for step in wave if isinstance(step, SharedLoop))]


def _all_passes(waves: list[Wave]) -> Iterator[list[Nest]]:
    for step in (step for wave in waves for step in _passes(wave)):
        yield from _all_passes(step.waves) if isinstance(step, SharedLoop) else [step]
