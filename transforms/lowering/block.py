"""Emits what one block of a kernel does: fill its tiles, wave by wave, then write its part of the results."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import accumulate

from mlir import ir

from fuser.dialects.algebra import Size, Variable, leaves, product
from fuser.dialects.algebra.indices import Index, Predicate, in_range, unproven, unwrapper
from fuser.dialects.compute_ops import Elementwise, Reduce
from fuser.dialects.tensor import ELEMENT_BYTES
from fuser.transforms.analysis.cones import cost
from fuser.transforms.analysis.demands import is_input
from fuser.transforms.analysis.nests import KernelNests, Nest
from fuser.transforms.analysis.scratch import Scratch, TileLayout
from fuser.transforms.lowering.accumulators import Accumulator
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.elements import Elements, Emitter, batches
from fuser.transforms.lowering.loops import LoopNest
from fuser.transforms.lowering.prefetch import Prefetcher
from fuser.transforms.lowering.variants import Body
from fuser.transforms.machine.target import Target


class BlockEmitter:
    """`work` estimates the launch in bytes moved, counting arithmetic as the bytes that take as long."""

    def __init__(
        self,
        emitter: Emitter,
        nests: KernelNests,
        results: list[Buffer],
        scratch_pointer: Callable[[], ir.Value],
        target: Target,
    ) -> None:
        self._emitter, self._code, self._indexer = emitter, emitter.code, emitter.indexer
        self._nests, self._results, self._target = nests, results, target
        self.scratch = Scratch(nests, target)
        self.work: Size = 0
        self._tiles: dict[Nest, Buffer] = {}
        for nest in nests.tiles:
            layout = self.scratch.layouts[nest.tensor]
            self._tiles[nest] = Buffer(
                scratch_pointer, nest.tensor.dtype, self.scratch.alignment, layout.address
            )
            emitter.buffers[nest.tensor] = _readers(self._tiles[nest], nest, layout)
        # Only values outside any branch outlive a nest, so rows in registers have no variants.
        reduces = any(isinstance(nest.tensor, Reduce) for nest in nests.tiles)
        self._keeps_values = target.is_gpu and reduces and len(self.scratch.levels[-1]) + len(nests.tiles) > 1
        self._waves = [_passes(level) for level in self.scratch.levels]
        self._prefetcher = Prefetcher(emitter, nests, [own for wave in self._waves for own in wave], target)

    def emit(self, thread: ir.Value | None) -> None:
        for number, wave in enumerate(self._waves):
            if number and self._target.is_gpu:
                self._code.create("gpu.barrier", [])
                self._emitter.release_staged()
            for group in wave:
                self._indexer.lane = group[0].lane
                self._bind_threads(group[0], thread)
                if isinstance(group[0].tensor, Reduce) and group[0] in self._tiles:
                    self._reduce(group)
                else:
                    self._fill(group[0])

    def _bind_threads(self, nest: Nest, thread: ir.Value | None) -> None:
        code = self._code
        width = self._indexer.value(nest.thread.extent if isinstance(nest.thread, Variable) else 1)
        for variable, op in (nest.thread, "arith.remui"), (nest.thread_y, "arith.divui"):
            if isinstance(variable, Variable) and code.recall(variable) is None:
                code.remember(variable, code.apply(op, thread, width))

    def _loop_nest(self, group: list[Nest], whole: Sequence[Variable] = ()) -> LoopNest:
        first, roots = group[0], [write.value for nest in group for write in nest.writes]
        straight = self._keeps_values and not first.serial
        loops = LoopNest(self._emitter, self._nests, first.serial, roots, splits=not straight, whole=whole)
        moved: float = sum(ELEMENT_BYTES[use.tensor.dtype] for use in roots)
        for tensor, wanted in loops.likeliest.demands.wanted.items():
            if is_input(tensor) or isinstance(tensor, Elementwise):
                each = (
                    ELEMENT_BYTES[tensor.dtype] if is_input(tensor) else cost(tensor) / self._target.byte_cost
                )
                moved += each * sum(bool(leaves(*index)) for index in wanted)
        steps = product(loop.extent for loop in first.serial)
        self.work += self._nests.blocks * steps * round(moved * (self._indexer.lanes or 1))
        return loops

    def _fill(self, nest: Nest) -> None:
        layout = self.scratch.layouts[nest.tensor] if nest in self._tiles else None
        loops = self._loop_nest([nest])

        def store(body: Body, elements: Elements) -> None:
            self._prefetcher.emit(nest, loops, body)
            live = [(write, use) for write, use in zip(nest.writes, body.roots) if use is not None]
            for batch in [live] if layout and layout.padded else batches(live):
                stores: dict[tuple[int | None, Predicate], dict[Size, ir.Value]] = {}
                for write, use in batch:
                    predicate = () if layout and layout.padded else use.predicate
                    address = self._indexer.plain(self._buffer(nest, write.result).address(write.local))
                    stores.setdefault((write.result, predicate), {})[address] = elements.value(
                        use.tensor, use.at
                    )
                for (result, predicate), values in stores.items():
                    guard = self._indexer.guard(predicate)
                    self._emitter.memory.store(self._buffer(nest, result), values, guard)

        loops.run(nest.serial, store)

    def _buffer(self, nest: Nest, result: int | None) -> Buffer:
        return self._tiles[nest] if result is None else self._results[result]

    def _reduce(self, group: list[Nest]) -> None:
        sums = [
            Accumulator(
                self._emitter, nest, self.scratch.layouts[nest.tensor], self._tiles[nest], self._target
            )
            for nest in group
        ]
        # Every thread must reach the shuffles, so none may leave the outer loops early.
        loops = self._loop_nest(group, whole=sums[0].outer if self._target.is_gpu else ())
        starts = list(accumulate((len(nest.writes) for nest in group), initial=0))

        def add(body: Body, elements: Elements) -> None:
            for accumulator, start, stop in zip(sums, starts, starts[1:]):
                accumulator.add(body.roots[start:stop], elements)
            self._prefetcher.emit(group[0], loops, body)

        def each(step: Callable[[Accumulator], None]) -> None:
            for accumulator in sums:
                loops.enter(accumulator.spread, lambda: step(accumulator), clipped=False)  # noqa: B023

        def reduce_rows() -> None:
            each(Accumulator.reset)
            loops.run(sums[0].inner, add)
            each(Accumulator.flush)

        loops.enter(sums[0].outer, reduce_rows)


def _readers(buffer: Buffer, nest: Nest, layout: TileLayout) -> list[Buffer]:
    """The tile as its users address it, by the tensor's own indices: a buffer for each partial result."""
    tile, unwrap = nest.tile, unwrapper()
    assert tile is not None

    def local(index: Index) -> Index:
        return tuple(unwrap(at - start) for at, start in zip(index, tile.origin))

    if isinstance(nest.tensor, Reduce):  # It writes its whole tile, overhang and all.
        buffer = replace(buffer, readable=lambda index: unproven(in_range(local(index), tile.extents)))

    def part(number: int) -> Buffer:
        return replace(buffer, address=lambda at: layout.address(local(at)) + number * layout.size)

    return [part(number) for number in range(layout.parts)]


def _passes(level: list[Nest]) -> list[list[Nest]]:
    passes: dict[Hashable, list[Nest]] = {}
    for nest in level:
        passes.setdefault(_pass_key(nest), []).append(nest)
    return list(passes.values())


def _pass_key(nest: Nest) -> Hashable:
    """Reductions with the same loops share a pass."""
    if not isinstance(nest.tensor, Reduce) or nest.writes[0].result is not None:
        return nest
    return tuple(nest.serial), nest.lane, nest.thread, nest.thread_y, nest.reduced()
