"""How many copies of a body a thread runs at once, so that enough bytes are on their way from memory.

An H100 needs 32 KiB in flight on each multiprocessor. With 1,024 threads resident that is 32 bytes for each:
two vectors of an aligned input, or sixteen single elements of a 2-byte one.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from fuser.dialects.algebra import Size, example
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.frame import frame_variables
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.space import Dim, Space
from fuser.transforms.analysis.survey import Survey
from fuser.transforms.machine.gpu import Gpu
from fuser.transforms.schedulers.loop_builder import power_of_two, power_of_two_within, unroll_for_loads

MOST_COPIES = 16
MOST_LOADS = 160
MOST_ARITHMETIC = 1024
"""Instructions. A thread with more to do hides the wait of others, and a longer body is slow to compile."""
MOST_IDLE = 1 / 8
"""Of the copies along a dim, which may overshoot it."""


def fresh_bytes(space: Space) -> float:
    """What one point of the space brings from memory. What it shares with other points counts once."""
    read: dict[Tensor, float] = {}
    for load in (access for access in space.accesses if access.kind == "load"):
        whole = math.inf if load.is_looked_up else example(load.tensor.nbytes)
        read[load.tensor] = min(whole, read.get(load.tensor, 0) + load.weight)
    points = max((access.weight // access.itemsize for access in space.accesses), default=0)
    return sum(read.values()) / max(1, points)


def copies_in_flight(space: Space, lanes: int, gpu: Gpu, surplus: int = 1, most: int = MOST_COPIES) -> int:
    """Of a body of so many lanes: enough for `surplus` times the bytes that each thread must load at once."""
    each = fresh_bytes(space) * lanes * space.copies
    if each == 0:
        return 1
    body = _body_of(space)
    loads = max(1, sum(access.kind == "load" for access in body.accesses))
    affordable = min(most, MOST_LOADS // loads, MOST_ARITHMETIC // max(1, body.arithmetic * lanes))
    # A border that loads nothing must not double the copies.
    wanted = power_of_two(round(surplus * gpu.bytes_in_flight_per_thread / each + 1 / 4))
    return min(wanted, power_of_two_within(affordable // space.copies))


def _body_of(space: Space) -> Survey:
    """What its own loops compute. A kernel's tiles are filled by others."""
    if not isinstance(space, KernelSpace) or not space.survey.tiles:
        return space.survey
    return Survey(space.order, space.frame.roots(frame_variables(space.frame.shape)), through_tiles=False)


def loop_unroll(space: Space, lanes: int, gpu: Gpu) -> int:
    """For a serial loop, whose iterations do not overlap, and which has its own overhead to spread."""
    return max(unroll_for_loads(space), copies_in_flight(space, lanes, gpu, surplus=2, most=2 * MOST_COPIES))


def dividing(steps: Size, unroll: int) -> int:
    """Up to half as many again, if the last iteration then needs no masks."""
    tried = range(unroll, unroll * 3 // 2 + 1) if isinstance(steps, int) else ()
    return next((count for count in tried if steps % count == 0), unroll)


def spare_threads(threads: Size, gpu: Gpu) -> float:
    """How many times over a launch fills the machine. One of run-time size is planned for a large call."""
    return threads / (gpu.multiprocessors * gpu.resident_threads) if isinstance(threads, int) else math.inf


@dataclass(frozen=True)
class Stack:
    """A thread takes the same columns of `rows` neighbouring positions of an outer dim.

    The copies then share their index arithmetic and the conditions on their columns. They also share the
    loads of an operand that is broadcast along the dim, and the rows that a stencil reads twice.
    """

    dim: Dim
    rows: int
    shared_loads: int

    @staticmethod
    def best(space: Space, copies: int, gpu: Gpu) -> Stack | None:
        *outer, last = space.looped
        narrowest = min(access.itemsize for access in space.heavy("load", "store"))
        run, stacks = example(last.extent) * space.copies * narrowest, []
        for dim in reversed(outer):
            # A warp's accesses must still fill whole lines.
            if run >= gpu.line_bytes and (rows := _rows_that_fit(dim, copies)) > 1:
                stacks.append(Stack(dim, rows, _shared_loads(space, dim)))
            run *= example(dim.extent)
        tested = space.dims_in(space.conditions)
        return max(stacks, key=lambda s: (s.shared_loads, s.rows, s.dim not in tested), default=None)


def _rows_that_fit(dim: Dim, rows: int) -> int:
    extent = example(dim.extent)
    while rows > 1 and -extent % rows > MOST_IDLE * extent:
        rows //= 2
    return rows


def _shared_loads(space: Space, dim: Dim) -> int:
    """Those along the row whose elements the next position of the dim wants too."""
    last = space.looped[-1]
    loads = [a for a in space.accesses if a.kind == "load" and a.step(last.variable) != 0]
    places = {(load.tensor, load.address) for load in loads}
    steps = ((load, load.step(dim.variable)) for load in loads)
    return sum(step is not None and (load.tensor, load.address + step) in places for load, step in steps)
