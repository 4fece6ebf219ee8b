"""Shapes the blocks of a kernel with no tiles, so that memory is read and written in long runs."""

from __future__ import annotations

from fuser.dialects.algebra import example, leaves, substitute, variables
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.space import Dim
from fuser.transforms.machine.cpu import Cpu
from fuser.transforms.schedulers.loop_builder import WHOLE, power_of_two, power_of_two_within

BLOCK_ELEMENTS = 8192
"""Enough to forget a block's index arithmetic, and few enough to share evenly among threads."""
WRITE_RUN = 2048
"""Elements: memory takes writes at full speed in runs of this length."""
MOST_STREAMS = 2
"""Reading 4 rows of an input in turn took a tenth longer than reading 2, and 16 a third longer."""
ROWS_PER_STREAM = 64
NARROWEST_STRIP, WIDEST_STRIP = 64, 256
STENCIL_ROWS, SHORTEST_STENCIL_BYTES = 32, 4096
"""Of a block that takes a strip of a stencil. Narrower strips lost more in memory than they won in cache."""


def block_shape(space: KernelSpace, cpu: Cpu) -> tuple[dict[Dim, int], list[Dim]]:
    """A block's extent on each dim, in the order of its loops, and the dims in which neighbours differ."""
    *outer, last = space.looped
    row = example(last.extent) * space.copies
    may_be_long = row > 2 * BLOCK_ELEMENTS or bool(leaves(last.extent))
    columns = {last: BLOCK_ELEMENTS if may_be_long else WHOLE}
    if not outer:
        return columns, []
    rows = dict.fromkeys(outer, 1)
    if strip := _strip_of_tables(space, last, cpu):
        return rows | {outer[-1]: BLOCK_ELEMENTS // strip, last: strip}, outer
    if strip := _strip_of_stencil(space, outer[-1], last, cpu):
        return rows | {outer[-1]: STENCIL_ROWS, last: strip}, []
    written, read = outer[-1], _next_in_main_input(space, outer)
    if read is not written and row < WRITE_RUN:
        # Short rows in another order: a few at a time make runs of the result, as the input streams by.
        streams = min(MOST_STREAMS, power_of_two(WRITE_RUN // row))
        others = {dim: 1 for dim in outer if dim not in (read, written)}
        return others | {read: ROWS_PER_STREAM, written: streams} | columns, [read]
    rows[written] = power_of_two_within(BLOCK_ELEMENTS // row)
    return rows | columns, _revisiting(space, outer, cpu.tile_budget) or _through_planes(space, outer, cpu)


def _strip_of_tables(space: KernelSpace, last: Dim, cpu: Cpu) -> int | None:
    """If a row takes a short piece from each of several large tables, the columns to finish before others.

    That keeps one table's page entries in cache at a time, and made 3 GB of tables 1.4 times as quick.
    """
    tables = {row.tensor for row in space.looked_up_rows(last)}
    side_by_side = any(last.variable in variables(condition) for condition in space.conditions)
    reach = sum(example(table.nbytes) for table in tables)
    if len(tables) < 3 or not side_by_side or reach < cpu.tlb_reach:
        return None
    strip = max(NARROWEST_STRIP, *(power_of_two(example(table.shape[-1])) for table in tables))
    return strip if strip <= WIDEST_STRIP and 2 * strip < example(last.extent) else None


def _strip_of_stencil(space: KernelSpace, down: Dim, last: Dim, cpu: Cpu) -> int | None:
    """If the next row reads what this one did, and that outgrows the first cache, the columns that fit it."""
    itemsizes = _rows_read_again(space, down, last)
    if not itemsizes:
        return None
    strip = max(power_of_two_within(cpu.l1_bytes // sum(itemsizes)), SHORTEST_STENCIL_BYTES // max(itemsizes))
    return strip if 3 * strip <= 2 * example(last.extent) else None


def _rows_read_again(space: KernelSpace, down: Dim, last: Dim) -> list[int]:
    """The item size of each row that a point reads, if the next point `down` reads any of them too."""
    rows = {
        (load.tensor, tuple(at for at in load.index if last.variable not in variables(at)))
        for load in space.heavy("load")
        if load.streams_along(last.variable) and load.step(down.variable)
    }
    step = {down.variable: down.variable + 1}
    again = any((tensor, tuple(substitute(at, step) for at in row)) in rows for tensor, row in rows)
    return [tensor.itemsize for tensor, _ in rows] if again else []


def _through_planes(space: KernelSpace, outer: list[Dim], cpu: Cpu) -> list[Dim]:
    """The dim across a stencil's planes, if they outgrow the cache: a band goes through them all."""
    for dim in outer[-2:-1]:
        plane = example(outer[-1].extent * space.looped[-1].extent)
        if plane * max(_rows_read_again(space, dim, space.looped[-1]), default=0) > cpu.tile_budget:
            return [dim]
    return []


def _next_in_main_input(space: KernelSpace, outer: list[Dim]) -> Dim:
    """The dim along which the heaviest input's rows lie closest."""
    load = next(iter(space.heavy("load")), None)
    steps = {dim: load.step(dim.variable) if load else None for dim in outer}
    return min(outer, key=lambda dim: abs(example(steps[dim] or 0))) if all(steps.values()) else outer[-1]


def _revisiting(space: KernelSpace, outer: list[Dim], cache_bytes: int) -> list[Dim]:
    """The dims over which an input that outgrows the cache is broadcast, to run while its tile stays."""
    for load in (access for access in space.accesses if access.kind == "load"):
        dims = [dim for dim in outer[:-1] if load.step(dim.variable) == 0]
        if dims and load.weight > cache_bytes and load.step(outer[-1].variable) != 0:
            return dims
    return []
