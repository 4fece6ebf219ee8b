"""`--propagate-schedule`: carries the loops of one tensor to all the others, and places each producer."""

from __future__ import annotations

from functools import partial

from fuser.dialects.function import Function
from fuser.transforms.analysis.preconditions import expect_fused, expect_scheduled
from fuser.transforms.machine.names import machine_named
from fuser.transforms.schedulers.propagation import (
    with_inlined_loops,
    with_placed_tiles,
    with_reference_loops,
    with_replayed_loops,
)


def propagate_schedule(function: Function, *, target: str = "") -> Function:
    """Replays a kernel's splits, merges and bindings from the tensor that they are written for to the rest.

    They go forwards to the results and backwards to the producers, through any op that moves data. Each
    producer gets a `compute_at` position, and each stage of `any` memory gets one of the other two:

    - A producer that is not staged is inlined, at the innermost position.
    - A stage stays in `registers` unless a resize or a broadcast makes one thread or lane need what another
      computed, or an outer loop come back to it. Then it moves to `shared` memory, behind a barrier.
    - A tile is filled once per block. It moves inside serial loops if it would not fit otherwise, or if that
      at least halves its work, as where a block strides over the grid.

    The `target` says what fits, and by default is that of `--schedule`. On a function that is not fused yet,
    the pass only shows the replay. Without it, one thread of each block fills a stage that has no loops.
    """
    if not function.calls() and function.loops:
        return with_replayed_loops(function)
    expect_fused("propagate-schedule", function)
    if not any(kernel.loops for kernel in function.kernels()):
        expect_scheduled("propagate-schedule", function)
    return function.with_computing_kernels(partial(_propagate, target=target))


def _propagate(kernel: Function, target: str) -> Function:
    machine = machine_named(target or kernel.attributes.get("machine", "cpu"))
    return with_inlined_loops(with_placed_tiles(with_reference_loops(kernel), machine))
