"""`--sink-loops`: moves a loop into its kernel, where the kernel's points do not depend on each other."""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.algebra import Symbol, leaves, product, slope
from fuser.dialects.function import Call, Function
from fuser.dialects.loop_ops import Loop
from fuser.dialects.schedule_ops import Sweep
from fuser.dialects.tensor import Tensor, sizes_of
from fuser.dialects.update_ops import Store, Update
from fuser.transforms.analysis.demands import positions_of
from fuser.transforms.analysis.dependences import Dependences
from fuser.transforms.analysis.frame import Frame, frame_variables
from fuser.transforms.analysis.overlap import indices_read
from fuser.transforms.analysis.preconditions import expect_bufferized, expect_unscheduled
from fuser.transforms.fusion.outlining import also_taking, name_kernels


def sink_loops(function: Function) -> Function:
    """Finds loops that sweep along an axis with one kernel, in which each point keeps to a line of its own.

    In `x[:, j] -= w * x[:, j - 1]`, no row needs another. So a block can take a few rows from end to end
    while they stay in cache, and the loop becomes one launch. The kernel gets an `iterdomain.sweep`.
    """
    if not any(isinstance(tensor, Loop) for tensor in function.tensors()):
        return function
    expect_bufferized("sink-loops", function)
    expect_unscheduled("sink-loops", function)
    dependences = Dependences(function)
    scopes = dependences.by_scope()
    sweeps: dict[Tensor, Sweep] = {}
    for counter, loop in dependences.nesting.loops.items():
        call, *others = [step for step in scopes[counter] if not isinstance(step, Update)] or [loop]
        stays = all(
            isinstance(new, Update) and new.target is old for old, new in zip(loop.state, loop.yields)
        )
        is_one_call = isinstance(call, Call) and not others and stays
        if (
            is_one_call
            and isinstance(counter, Symbol)
            and loop.count is not None
            and _can_sweep(call, counter)
        ):
            sweeps[call] = Sweep(counter, loop.count)

    def sweeping(old: Tensor, call: Tensor) -> Tensor:
        if old not in sweeps or not isinstance(call, Call):
            return call
        call = also_taking(call, [], [sweeps[old].count])
        kernel = replace(call.kernel, sweep=sweeps[old]).noting(
            "each block runs the whole loop, in one launch"
        )
        return replace(call, kernel=kernel)

    return name_kernels(function.mapped(sweeping)) if sweeps else function


def _can_sweep(call: Tensor, counter: Symbol) -> bool:
    assert isinstance(call, Call)
    kernel = call.kernel
    if kernel.sweep or kernel.has_fixed_frame or len(kernel.stores) < len(kernel.results):
        return False
    if any(tensor.needs_tile or tensor.looks_up for tensor in kernel.tensors()):
        return False
    starts = [start for store in kernel.stores for start in store.starts]
    sizes = [*starts, *(size for tensor in kernel.tensors() for size in sizes_of(tensor))]
    # Moving along an array bounds the count, so the launch ends soon enough for Ctrl-C to wait for it.
    if counter not in leaves(*starts) or not all(isinstance(slope(size, counter), int) for size in sizes):
        return False
    return all(_keeps_to_its_line(kernel, store, counter) for store in kernel.stores)


def _keeps_to_its_line(kernel: Function, store: Store, counter: Symbol) -> bool:
    """Whether a point reads and writes the destination only where the frame's axes have its own position."""
    frame = Frame.of(kernel)
    roots = list(frame.roots(frame_variables(frame.shape)))
    result = roots[store.result]
    across = [axis for axis, extent in enumerate(result.tensor.shape) if extent != 1]
    if result.tensor.size != product(frame.shape) or counter in leaves(
        *(store.starts[axis] for axis in across)
    ):
        return False
    own = store.index(result.at)
    read = indices_read(roots, positions_of(kernel.tensors())).get(store.destination, ())
    return all(index[axis] == own[axis] for index in read for axis in across)
