"""`--fuse`: cuts a function into kernels."""

from __future__ import annotations

from dataclasses import replace
from graphlib import TopologicalSorter

from fuser.dialects.compute_ops import Reduce, Reduction
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function, Output
from fuser.dialects.movement_ops import Reshape
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.source_ops import Undefined
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.demands import is_input
from fuser.transforms.driver.registry import expect_concrete, expect_unfused, function_pass
from fuser.transforms.fusion.outlining import name_kernels, outline
from fuser.transforms.fusion.segmenter import Segmenter
from fuser.transforms.fusion.segments import Segment, Written
from fuser.transforms.machine.target import Target, target_named


@function_pass("fuse")
def fuse(function: Function, *, target: str = "cpu") -> Function:
    """Cuts the function into private kernels, and a host function that calls them.

    Everything is inlined into its users, except where that would repeat a reduction or a costly tensor.
    Results that share a producer or an input share a kernel, unless their sizes are far apart. A kernel's
    `iterdomain.notes` give the reason for each cut, and `iterdomain.frame_axes` lines its results up.
    """
    expect_unfused("fuse", function)
    expect_concrete("fuse", function)
    for tensor in function.tensors():
        if 0 in tensor.shape and not (isinstance(tensor, Undefined) and tensor in function.results):
            raise diagnostic("--fuse found an empty tensor; run --simplify first", tensor.location)
        plain = (
            isinstance(tensor, Reduce) and "arg" not in tensor.kind and tensor.dtype not in ("f16", "bf16")
        )
        if isinstance(tensor, Reduction) and not plain:
            raise diagnostic(f"--fuse found {tensor.name}; run --decompose-reductions first", tensor.location)
    return name_kernels(replace(function, results=call_kernels(function, target_named(target)), loops={}))


def call_kernels(function: Function, target: Target) -> list[Tensor]:
    """The function's results, as outputs of new kernels."""
    segmenter = Segmenter(function, target)
    outputs: dict[Written, Tensor] = {}

    def call(segment: Segment) -> None:
        def outside(tensor: Tensor) -> Tensor | None:
            if tensor in segment.reads:
                return outputs[segmenter.in_memory[tensor]]
            return tensor if is_input(tensor) else None

        results = [_unstaged(written.tensor) for written in segment.written]
        loops = dict(function.loops)
        for written, result in zip(segment.written, results):
            if written.tensor in loops and result is not written.tensor:
                loops.setdefault(result, loops[written.tensor].moved_to(result))
        axes = tuple(axis for written in segment.written for axis in written.axes)
        made = outline(results, outside, loops, {"frame_axes": axes, "notes": tuple(segment.notes)})
        outputs.update(zip(segment.written, made.outputs()))

    order = {
        segment: [producer.current() for producer in segment.producers] for segment in segmenter.segments
    }
    for segment in TopologicalSorter(order).static_order():
        call(segment)
    results = list(function.results)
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
