"""Streams results whose rows do not fill whole cache lines, by gathering each block's part on the stack.

Rows of 262 halves begin and end inside lines, so their vectors cannot bypass the cache, and every line is
read from memory only to be overwritten. But a block's 16 rows are one run of 131 lines, 129 of them whole.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from fuser.dialects.algebra import Size, example, minimum, product, substitute
from fuser.dialects.axis_ops import Axis, Merge, Root, Split, split
from fuser.dialects.schedule_ops import Loops
from fuser.transforms.analysis.nest import Nest, Write
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.lowering.backend import Prefetch
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.cpu.memory import CpuMemory
from fuser.transforms.lowering.indexer import Indexer
from fuser.transforms.machine.cpu import Cpu

SHORTEST_RUN_BYTES = 1024
"""The two ends of a run are stored in the usual way, so a shorter one has little to gain."""
STACK_BYTES = 64 << 10


class GatheredRuns:
    """A block writes to `buffers` in place of the results, and then calls `flush`."""

    def __init__(self, indexer: Indexer, nests: KernelNests, results: list[Buffer], cpu: Cpu) -> None:
        self._indexer, self._memory, self.buffers = indexer, CpuMemory(indexer, cpu), list(results)
        self._runs: list[tuple[Buffer, Buffer, Size, Size]] = []
        nest, frame = nests.results[0], nests.frame
        shape = _run_shape(nest.loops)
        if shape is None or nests.results[1:] or nests.kernel.sweep or frame.tallies:
            return
        rows, all_rows, row_length = shape
        taken = 0
        for number, result in enumerate(results):
            own_axes = [
                (axis, extent) for axis, extent in zip(frame.axes[number], frame.results[number].shape)
            ]
            is_like_frame = _long(own_axes) == _long(list(enumerate(frame.shape)))
            write = next((write for write in nest.writes if write.result == number), None)
            row_bytes = row_length * result.itemsize
            fits = SHORTEST_RUN_BYTES <= rows * row_bytes <= STACK_BYTES - taken
            if write and is_like_frame and fits and self._misses_lines(nest, write, result):
                loops = [*nest.around, *nest.serial, *filter(None, [nest.lane])]
                start = substitute(indexer.plain(result.address(write.local)), dict.fromkeys(loops, 0))
                length = minimum(rows, all_rows - start // row_bytes % all_rows) * row_bytes
                self.buffers[number] = self._on_stack(result, start, taken)
                self._runs.append((self.buffers[number], result, start, length))
                taken += rows * row_bytes + -(rows * row_bytes) % Cpu.cache_line

    def flush(self, prefetcher: Prefetch | None) -> None:
        """Memory serves reads and writes sooner when they mix, so the input is fetched meanwhile."""
        meanwhile = prefetcher.next_block if prefetcher else lambda line: None
        for gathered, result, start, length in self._runs:
            self._memory.copy_run(gathered.pointer(), result, start, length, meanwhile)

    def _misses_lines(self, nest: Nest, write: Write, result: Buffer) -> bool:
        """Whether the result should bypass the cache, and its vectors cannot."""
        self._indexer.lane = nest.lane
        first, step = self._indexer.across_lanes(self._indexer.plain(result.address(write.local)))
        is_unaligned = result.alignment_at(first) < min(nest.lanes * result.itemsize, Cpu.cache_line)
        return bool(example(result.streams)) and step == result.itemsize and is_unaligned

    def _on_stack(self, result: Buffer, start: Size, place: int) -> Buffer:
        pointer = partial(self._memory.stack, STACK_BYTES, place)
        return replace(result, pointer=pointer, address=lambda at: result.address(at) - start, streams=0)


def _long(axes: list[tuple[int, Size]]) -> list[tuple[int, Size]]:
    return [(axis, extent) for axis, extent in axes if extent != 1]


def _run_shape(loops: Loops) -> tuple[int, Size, int] | None:
    """If a block takes consecutive rows: how many, out of how many that are split so, and their length."""
    inside = _undone({axis for axis, binding in loops.bound if binding != "block"})
    parts = [axis for axis in inside if isinstance(axis, Split) and axis.inner]
    whole = sorted((axis for axis in inside if isinstance(axis, Root)), key=lambda root: root.position)
    if len(parts) > 1 or len(parts) + len(whole) < len(inside):
        return None
    rows, all_rows = (parts[0].factor, parts[0].axis.extent) if parts else (1, 1)
    taken = [root for root in (*(_merged(parts[0].axis) if parts else ()), *whole) if root.extent != 1]
    roots = [Root(loops.tensor, axis) for axis, _ in _long(list(enumerate(loops.tensor.shape)))]
    row_length = product(root.extent for root in whole)
    is_innermost = taken == roots[len(roots) - len(taken) :]
    if is_innermost and isinstance(rows, int) and isinstance(row_length, int):
        return rows, all_rows, row_length
    return None


def _undone(axes: set[Axis]) -> set[Axis]:
    """The earliest axes that run through the same positions."""
    for axis in axes:
        if isinstance(axis, Merge):
            return _undone(axes - {axis} | {axis.outer, axis.inner})
        if isinstance(axis, Split) and (halves := set(split(axis.axis, axis.factor))) <= axes:
            return _undone(axes - halves | {axis.axis})
    return axes


def _merged(axis: Axis) -> list[Axis]:
    return [*_merged(axis.outer), *_merged(axis.inner)] if isinstance(axis, Merge) else [axis]
