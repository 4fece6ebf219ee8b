"""`--bufferize`: has kernels write straight into the targets of updates, wherever that is safe."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from graphlib import CycleError
from itertools import pairwise

from fuser.dialects.algebra import Size, example
from fuser.dialects.context import diagnostic
from fuser.dialects.fingerprint import fingerprint
from fuser.dialects.function import Call, Function, Output
from fuser.dialects.loop_ops import Loop, Nesting
from fuser.dialects.schedule_ops import describe
from fuser.dialects.source_ops import layout_of
from fuser.dialects.tensor import Tensor, sizes_of
from fuser.dialects.update_ops import Overwrite, Update
from fuser.transforms.analysis.demands import positions_of
from fuser.transforms.analysis.dependences import Dependences, maker_of, unreshaped
from fuser.transforms.analysis.frame import Frame, frame_variables
from fuser.transforms.analysis.overlap import reads_what_it_overwrites
from fuser.transforms.analysis.preconditions import expect_fused, expect_unscheduled
from fuser.transforms.fusion.outlining import also_taking, copy_of, name_kernels, reading_copy


def bufferize(function: Function) -> Function:
    """Gives each update that is `in_place` a kernel that stores its value into its target.

    That is the kernel that computes the value, unless it reads other elements of the window, must run before
    another reader of the target, or could meet a bad index while the target may be the caller's. Then the
    value gets a buffer, and is copied.
    A kernel that still needs a tensor after its memory is overwritten reads a copy. Kernels that come out
    equal, as those of an unrolled loop do, become one.
    """
    expect_fused("bufferize", function)
    if not any(tensor.stored_operands for tensor in function.tensors()):
        return function
    expect_unscheduled("bufferize", function)
    if any(kernel.stores for kernel in function.kernels()):
        return function
    function = _with_calls_in_their_loops(function)
    while (ordered := _with_a_cycle_broken(function)) is not function:
        function = ordered
    return name_kernels(_with_equal_kernels_shared(_with_stores(function)))


def _with_calls(function: Function, change: Callable[[Call, Call], Call]) -> Function:
    return function.mapped(
        lambda old, new: change(old, new) if isinstance(old, Call) and isinstance(new, Call) else new
    )


def _with_calls_in_their_loops(function: Function) -> Function:
    """What a loop overwrites must be made anew each time, so the call that makes it takes the counter."""
    nesting = Nesting(function.tensors())
    counters: dict[Tensor | None, Size] = {}
    for step in function.tensors():
        if (scope := nesting.scope(step)) is not None:
            needed = step.stored_operands if isinstance(step, Overwrite) else step.taken_over
            counters |= dict.fromkeys(map(maker_of, needed), scope)
        if isinstance(step, Loop):
            counters |= dict.fromkeys(map(maker_of, step.yields), step.counter)

    def pinned(old: Call, call: Call) -> Call:
        is_outside = old in counters and nesting.scope(old) != counters[old]
        return also_taking(call, [], [counters[old]]) if is_outside else call

    return _with_calls(function, pinned)


def _with_a_cycle_broken(function: Function) -> Function:
    dependences = Dependences(function, are_stored=False)
    try:
        list(dependences.in_order())
    except CycleError as error:
        reads = [read for edge in pairwise(error.args[1]) for read in dependences.overwritten.get(edge, ())]
    else:
        return function
    # A copy of any but the earliest tensor might itself come too late, and so on without end.
    earliest = min((taken for _, taken in reads), key=positions_of(function.tensors()).__getitem__)
    late = {reader for reader, taken in reads if taken is earliest}
    copies: dict[Tensor, Tensor] = {}

    def reading_copies(old: Call, call: Call) -> Call:
        for before, passed in list(zip(old.operands, call.operands)):
            if old in late and unreshaped(before) is earliest:
                note = f"keeps {describe(before)}, which is read after it is overwritten"
                call = reading_copy(call, passed, copies.setdefault(passed, copy_of(passed, note)))
        return call

    return _with_calls(function, reading_copies)


def _with_stores(function: Function) -> Function:
    dependences = Dependences(function, are_stored=False)
    operands = (operand for tensor in function.tensors() for operand in tensor.operands)
    uses = Counter(unreshaped(used).identity() for used in (*operands, *function.results))
    obstacles: dict[Tensor, str] = {}
    direct: dict[Tensor, list[Overwrite]] = {}
    for update in [step for step in dependences.in_order() if isinstance(step, Overwrite)]:
        if isinstance(update, Update) and (obstacle := _obstacle(update, dependences, uses)):
            obstacles[update] = obstacle
        else:
            call = maker_of(update.value)
            if not isinstance(call, Call) or uses[update.value.identity()] > 1:
                raise diagnostic("settle: needs a kernel's deposit, and all to itself", update.location)
            direct.setdefault(call, []).append(update)
            dependences.before[call] |= dependences.before[update] - {call}

    new: dict[Tensor, Tensor] = {}

    def rebuild(tensor: Tensor) -> Tensor:
        made = tensor.updated(new.__getitem__)
        if isinstance(made, Call):
            for update in direct.get(tensor, ()):
                assert isinstance(update.value, Output)
                made = _storing(made, update.value.number, new[update.target], update)
        elif isinstance(made, Update) and tensor in obstacles:
            copy = copy_of(made.value, f"copies {describe(made.value)} into place, as {obstacles[tensor]}")
            return replace(made, value=_storing(copy.call, 0, made.target, made).outputs()[0])
        return made

    # A call now needs the targets that it stores into, which the function's own order may make only later.
    pending = function.tensors()[::-1]
    while pending:
        tensor = pending.pop()
        needed = (*tensor.operands, *(update.target for update in direct.get(tensor, ())))
        if missing := [operand for operand in needed if operand not in new]:
            pending += tensor, *missing
        elif tensor not in new:
            new[tensor] = rebuild(tensor)
    return function.with_tensors(new)


def _obstacle(update: Update, dependences: Dependences, uses: Counter[tuple[object, ...]]) -> str | None:
    """Why the kernel that computes the value cannot store it, if it cannot."""
    value = update.value
    if not isinstance(value, Output) or uses[value.identity()] > 1:
        return "it is needed elsewhere too"
    call = value.call
    is_fresh = isinstance(update.target.home, Output)  # If the call raises, nobody sees that buffer.
    if not is_fresh and any(tensor.checks_indices for tensor in call.kernel.tensors()):
        return "a bad index must not change the target"
    if call.kernel.library_step:
        return "it is a library step"
    if call.kernel.loops:
        return "its kernel has a schedule of its own"
    if maker_of(update.target) is call or dependences.leads_to(call, dependences.before[update] - {call}):
        return "the target is needed after it is computed"
    aliases = [
        n
        for n, passed in enumerate(call.inputs)
        if isinstance(passed, Tensor) and unreshaped(passed) is unreshaped(update.target)
    ]
    if any(call.inputs[n] is not update.target or _clashes(update, value, n) for n in aliases):
        return "it is computed from other elements of the window"
    return None


def _clashes(update: Update, value: Output, position: int) -> bool:
    kernel = value.call.kernel
    frame = Frame.of(kernel)
    roots = list(frame.roots(frame_variables(frame.shape)))
    inside = replace(update, target=kernel.parameter(position), value=kernel.results[value.number])
    # Where it does not follow an axis of the frame, points all along that axis read what the first writes.
    follows_frame = all(n == 1 or axis in frame.axes[value.number] for axis, n in enumerate(frame.shape))
    own = update.target_index(roots[value.number].at) if follows_frame else None
    return reads_what_it_overwrites(inside, roots, own, positions_of(kernel.tensors()))


def _storing(call: Call, number: int, target: Tensor, update: Overwrite) -> Call:
    call = also_taking(call, [target], sizes_of(update))
    kernel = call.kernel
    destination = kernel.parameter(next(n for n, passed in enumerate(call.inputs) if passed is target))
    store = update.store(destination, number)
    kernel = replace(kernel, stores=[*kernel.stores, store]).noting(
        f"stores {describe(kernel.results[number])} in place"
    )
    return replace(call, kernel=_in_memory_order(kernel))


def _in_memory_order(kernel: Function) -> Function:
    """Turns the frame so that its last axis is the one along which the destinations' elements are nearest."""
    if kernel.has_fixed_frame or any(tensor.needs_tile for tensor in kernel.tensors()):
        return kernel
    axes, *others = dict.fromkeys(Frame.of(kernel).axes)
    if others or len(kernel.stores) < len(kernel.results):
        return kernel
    strides = layout_of(kernel.stores[0].destination)[0]
    moving = [axis for axis, place in enumerate(axes) if place >= 0]
    by_distance = sorted(moving, key=lambda axis: -abs(example(strides[axis])))
    places = dict(zip(by_distance, sorted(axes[axis] for axis in moving)))
    turned = tuple(places.get(axis, -1) for axis in range(len(axes)))
    return replace(kernel, attributes={**kernel.attributes, "frame_axes": turned * len(kernel.results)})


def _with_equal_kernels_shared(function: Function) -> Function:
    first: dict[bytes, Function] = {}
    return function.with_kernels(
        lambda kernel: (
            kernel if kernel.loops else first.setdefault(fingerprint(replace(kernel, name="")), kernel)
        )
    )
