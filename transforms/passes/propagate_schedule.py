"""`--propagate-schedule`: replays a kernel's loops onto its other tensors."""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.axis_ops import Axis, Merge, Root, Split, axes_of
from fuser.dialects.function import Function
from fuser.dialects.movement_ops import Broadcast, Gather, Permute, Reshape
from fuser.dialects.schedule_ops import Loops, looped_over
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.demands import is_tiled
from fuser.transforms.analysis.frame import Frame
from fuser.transforms.analysis.schedule_rules import reference_loops
from fuser.transforms.driver.registry import (
    expect_fused,
    expect_scheduled,
    function_pass,
    kernels_of,
    map_kernels,
)


@function_pass("propagate-schedule")
def propagate_schedule(function: Function) -> Function:
    """Replays the splits, merges, order and bindings of each scheduled tensor onto those inlined into it.

    A resize only changes an extent, so the loops pass straight through it: if y pads x's axis I to I + 2 and
    has loops [block(ceil((I + 2) / 4)), 4], then x gets [block(ceil(I / 4)), 4]. They pass through permutes,
    broadcasts and gathers on the axes that survive, and stop at a reshape that regroups axes.
    """
    if not function.calls() and function.loops:
        return _propagate(function)
    expect_fused("propagate-schedule", function)
    if not any(kernel.loops for kernel in kernels_of(function)):
        expect_scheduled("propagate-schedule", function)
    return map_kernels(function, _propagate)


def _propagate(kernel: Function) -> Function:
    loops = dict(kernel.loops)
    reference = reference_loops(kernel)
    if reference is not None and "kernel" in kernel.attributes:
        frame = Frame.of(kernel)
        for result, axes in zip(frame.results, frame.axes):
            if result not in loops and not is_tiled(result):
                loops[result] = _replay(reference, result, {axis: own for own, axis in enumerate(axes)})
    for tensor in reversed(kernel.tensors()):
        for operand in tensor.operands if tensor in loops else ():
            axes_map = _operand_axes(tensor, operand)
            is_scalar = not (operand.source if isinstance(operand, Broadcast) else operand).rank
            if operand not in loops and not is_scalar and not is_tiled(operand) and axes_map is not None:
                loops[operand] = _replay(loops[tensor], operand, axes_map)
    return kernel if len(loops) == len(kernel.loops) else replace(kernel, loops=loops)


def _operand_axes(tensor: Tensor, operand: Tensor) -> dict[int, int] | None:
    """For each axis that the tensor loops over, the operand's axis that moves with it."""
    if isinstance(tensor, Permute):
        return dict(enumerate(tensor.order))
    if isinstance(tensor, Broadcast):
        added = tensor.rank - operand.rank
        return {axis + added: axis for axis, extent in enumerate(operand.shape) if extent != 1}
    if isinstance(tensor, Reshape):
        plain = all(len(olds) == len(news) == 1 for olds, news in tensor.groups)
        return {news[0]: olds[0] for olds, news in tensor.groups} if plain else None
    if isinstance(tensor, Gather):
        follows = tensor.table_axes if operand is tensor.table else tensor.index_axes
        return {axis: own for own, axis in enumerate(follows)}
    return {axis: axis for axis in range(looped_over(tensor).rank)}


def _replay(loops: Loops, tensor: Tensor, axes: dict[int, int]) -> Loops:
    def replayed(axis: Axis) -> Axis | None:
        if isinstance(axis, Merge):
            outer, inner = replayed(axis.outer), replayed(axis.inner)
            return Merge(outer, inner) if outer and inner else outer or inner
        if isinstance(axis, Split):
            parent = replayed(axis.axis)
            return parent and replace(axis, axis=parent)
        assert isinstance(axis, Root)
        return Root(tensor, axes[axis.position]) if axis.position in axes else None

    reached = {own for axis, own in axes.items() if axis >= 0}
    bound = [(axis, "serial") for position, axis in enumerate(axes_of(tensor)) if position not in reached]
    bound += ((new, binding) for axis, binding in zip(loops.axes, loops.bindings) if (new := replayed(axis)))
    return Loops(
        tensor, tuple(axis for axis, _ in bound), tuple(binding for _, binding in bound), replayed=True
    )
