"""Completes a kernel's schedule from the one tensor that it is written for, in three steps."""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.algebra import variables
from fuser.dialects.algebra.indices import Index, Prover, Shape
from fuser.dialects.axis_ops import Root, ancestry
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function
from fuser.dialects.schedule_ops import INLINED, Loops, Stage, is_staged_in
from fuser.dialects.tensor import Tensor, View
from fuser.transforms.analysis.demands import reduced_index
from fuser.transforms.analysis.frame import Frame, frame_variables, reference_tensor
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.analysis.schedule_rules import block_size, reference_loops, results_with_own_nests
from fuser.transforms.analysis.survey import survey_of
from fuser.transforms.machine.model import Machine
from fuser.transforms.schedulers.placement import Placement, demands_of_a_point
from fuser.transforms.schedulers.replay import replay_forwards, replay_inlined


def with_reference_loops(kernel: Function) -> Function:
    """Carries a schedule that is written for a producer or a reduction forwards, to the kernel's frame."""
    whole = [loops for loops in kernel.loops.values() if loops.divides_among_blocks]
    if not whole:
        return kernel
    written, frame = reference_loops(kernel) or whole[0], Frame.of(kernel)
    tensor = written.tensor
    is_producer = tensor in kernel.tensors() and tensor not in frame.results
    if not tensor.needs_tile and not is_producer and tensor.shape == frame.shape:
        return kernel
    if tensor not in kernel.tensors():
        return kernel  # Nothing relates it to the frame, and verifying says so.
    _refuse_racing_blocks(written)
    index = _wanted_by_frame(kernel, tensor)
    reference = replay_forwards(written, reference_tensor(frame), index)
    others = {t: loops for t, loops in kernel.loops.items() if t is not tensor or tensor.reduces}
    return replace(kernel, loops={**others, reference.tensor: replace(reference, location=written.location)})


def _wanted_by_frame(kernel: Function, tensor: Tensor) -> Index:
    """An index into `tensor.looped_over` that one point of the frame leads to."""
    index = next(iter(survey_of(kernel).demands.wanted.get(tensor, ())), (0,) * tensor.rank)
    return reduced_index(tensor, index)


def _refuse_racing_blocks(loops: Loops) -> None:
    divided = ancestry(*(axis for axis, binding in loops.bound if binding == "block"))
    if any(isinstance(axis, Root) and axis.position in loops.tensor.reduced_axes for axis in divided):
        raise diagnostic("loops: a reduced axis is bound to 'block', so blocks would race", loops.location)


def with_placed_tiles(kernel: Function, machine: Machine) -> Function:
    """Gives each tile its loops and its position, and each stage its memory."""
    reference = reference_loops(kernel)
    if reference is None:
        return kernel
    tiles = [tensor for tensor in kernel.tensors() if tensor.needs_tile]
    inlined: set[Tensor] = set()
    if any(tile not in kernel.loops or kernel.loops[tile].compute_at is None for tile in tiles):
        placement, threads = Placement(), block_size(kernel.loops.values(), machine)
        nests = KernelNests(kernel, machine, reference, results_with_own_nests(kernel), placement, threads)
        kernel, inlined = replace(kernel, loops=kernel.loops | placement.loops), nests.inlined

    def with_memory(old: Tensor, tensor: Tensor) -> Tensor:
        if isinstance(tensor, Stage) and tensor.memory == "any":
            return replace(tensor, memory="registers" if old in inlined else "shared")
        return tensor

    return kernel.mapped(with_memory) if any(is_staged_in(tile, "any") for tile in tiles) else kernel


def with_inlined_loops(kernel: Function) -> Function:
    """Gives each other tensor that computes or resizes the loops of the first nest that it is part of."""
    loops = dict(kernel.loops)
    for nest in (own for own in kernel.loops.values() if not own.is_inlined):
        replays: dict[tuple[Index, Shape], Loops] = {}
        demands = demands_of_a_point(kernel, nest, lambda tensor: tensor.needs_tile)
        for tensor, wanted in demands.wanted.items():
            index = next(iter(wanted))
            has_work = bool(tensor.operands) and not isinstance(tensor, View) and not tensor.in_memory
            if has_work and not tensor.needs_tile and tensor not in loops and variables(*index):
                if (index, tensor.shape) not in replays:
                    replays[index, tensor.shape] = replay_inlined(nest, tensor, index)
                like = replays[index, tensor.shape]
                loops[tensor] = Loops(tensor, like.axes, like.bindings, INLINED)
    return kernel if len(loops) == len(kernel.loops) else replace(kernel, loops=loops)


def with_replayed_loops(function: Function) -> Function:
    """For a function with no kernels yet: the loops that each tensor would get, were it inlined."""
    loops = dict(with_inlined_loops(function).loops)
    written = [own for own in function.loops.values() if own.divides_among_blocks]
    for consumer in (t for t in function.tensors() if t not in loops and not t.needs_tile):
        index = frame_variables(consumer.shape)
        for use in consumer.uses(index, (), Prover()):
            source = next((own for own in written if own.tensor is use.tensor), None)
            if source is not None and consumer not in loops:
                written.append(replay_forwards(source, consumer, reduced_index(use.tensor, use.at)))
                loops[consumer] = replace(written[-1], compute_at=INLINED)
    return function if len(loops) == len(function.loops) else replace(function, loops=loops)
