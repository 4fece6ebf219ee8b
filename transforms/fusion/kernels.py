"""Makes a kernel of each segment, and calls them in an order that respects their dependences."""

from __future__ import annotations

from dataclasses import replace
from graphlib import TopologicalSorter

from fuser.dialects.function import Function, Output
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.tensor import Tensor
from fuser.dialects.view_ops import Reshape
from fuser.transforms.analysis.schedule_rules import reference_loops
from fuser.transforms.fusion.in_place import with_updates_in_place
from fuser.transforms.fusion.library_steps import with_library_steps_apart
from fuser.transforms.fusion.long_concats import with_long_concats_in_groups
from fuser.transforms.fusion.outlining import outline
from fuser.transforms.fusion.overwrites import with_old_values_kept
from fuser.transforms.fusion.segmenter import Segmenter
from fuser.transforms.fusion.segments import Segment, Written
from fuser.transforms.machine.model import Machine


def fused(function: Function, machine: Machine) -> Function:
    """The function as calls to kernels, which have no names yet."""
    function = with_updates_in_place(with_long_concats_in_groups(function))
    function = with_old_values_kept(with_library_steps_apart(function))
    return replace(function, results=call_kernels(function, machine), loops={})


def call_kernels(function: Function, machine: Machine) -> list[Tensor]:
    """The function's results, as outputs of new kernels."""
    segmenter = Segmenter(function, machine)
    outputs: dict[Written, Tensor] = {}
    placed = {tensor: loops for tensor, loops in function.loops.items() if not loops.is_inlined}

    on_host: dict[Tensor, Tensor] = {}

    def stored(tensor: Tensor) -> Tensor:
        return on_host.get(tensor, tensor) if tensor.in_memory else outputs[segmenter.operands[tensor]]

    def call(segment: Segment) -> None:
        def outside(tensor: Tensor) -> Tensor | None:
            if tensor in segment.reads:
                return outputs[segmenter.in_memory[tensor]]
            return stored(tensor) if tensor.in_memory else None

        results = [_unstaged(written.tensor) for written in segment.written]
        loops = {t: own for t, own in placed.items() if t is segment.scheduled or outside(t) is None}
        for written, result in zip(segment.written, results):
            if written.tensor in loops and result is not written.tensor:
                loops.setdefault(result, loops[written.tensor].moved_to(result))
        axes = tuple(axis for written in segment.written for axis in written.axes)
        made = outline(results, outside, loops, {"frame_axes": axes, "notes": tuple(segment.notes)})
        made = replace(made, kernel=_with_stage_after(made.kernel))
        outputs.update(zip(segment.written, made.outputs()))

    order = {
        segment: [producer.current() for producer in segment.producers] for segment in segmenter.segments
    }
    for segment in TopologicalSorter(order).static_order():
        if segment.host_op is None:
            call(segment)
        else:
            on_host[segment.host_op] = segment.host_op.updated(stored)
    results = [on_host.get(result, result) for result in function.results]
    for slot, written in segmenter.outputs.items():
        output, wanted = outputs[written], results[slot]
        assert isinstance(output, Output)
        results[slot] = (
            output
            if output.shape == wanted.shape
            else Reshape(output, wanted.shape, location=wanted.location)
        )
    return results


def _unstaged(tensor: Tensor) -> Tensor:
    return tensor.source if isinstance(tensor, Stage) and tensor.memory == "global" else tensor


def _with_stage_after(kernel: Function) -> Function:
    """A producer that the schedule is written for is computed by those loops: once, wherever it is wanted."""
    written = reference_loops(kernel)
    if written is None or written.tensor in kernel.results or written.tensor.in_memory:
        return kernel
    producer = written.tensor
    if all(isinstance(user, Stage) for user in kernel.tensors() if producer in user.operands):
        return kernel
    stage = Stage(producer, "any", reason="the schedule is written for it", location=producer.location)
    staged = kernel.mapped(lambda old, tensor: stage if old is producer else tensor)
    others = {tensor: loops for tensor, loops in staged.loops.items() if tensor is not stage}
    return replace(staged, loops={producer: written, **others})
