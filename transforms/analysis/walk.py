"""The order that a kernel's scans or its deposit need its points in, and whether some loops keep to it."""

from __future__ import annotations

from dataclasses import dataclass

from fuser.dialects.algebra import Size, Variable
from fuser.dialects.algebra.indices import Index, dense_strides, offset
from fuser.dialects.axis_ops import Axis, Merge, Split, ancestry, axes_of, split
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function
from fuser.dialects.schedule_ops import Loops
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.demands import Wanted
from fuser.transforms.analysis.frame import Frame, frame_variables
from fuser.transforms.analysis.survey import Survey, survey_of
from fuser.transforms.machine.model import Machine


@dataclass(frozen=True)
class Walk:
    """One block must go through these axes of the frame in row-major order, or through each `span` of one."""

    axes: tuple[int, ...]
    span: int | None = None

    @staticmethod
    def for_op(tensor: Tensor, wanted: Wanted, frame: Index) -> Walk | None:
        """None unless each point of the frame wants an element of its own, and between them they want all."""
        index, *others = wanted
        moving = [(at, extent) for at, extent in zip(index, tensor.shape) if extent != 1]
        points = [(at, at.extent) for at in frame if isinstance(at, Variable)]
        is_looked_up = any(at != 0 for at, extent in zip(index, tensor.shape) if extent == 1)
        if others or is_looked_up or len(moving) != len(points) or set(moving) != set(points):
            return None
        axes = (frame.index(index[axis]) for axis in tensor.ordered_axes if tensor.shape[axis] != 1)
        return Walk(tuple(axes), tensor.restarts_after)

    def position(self, frame: Index) -> Size:
        """How far along it a point is."""
        own = [at for axis in self.axes if isinstance(at := frame[axis], Variable)]
        position = offset(own, dense_strides([at.extent for at in own]))
        return position % self.span if self.span else position

    def loops_along(self, loops: Loops) -> list[Axis] | None:
        """The loops that make up its position, outermost first. None if one is merged with another axis."""
        roots, derived = axes_of(loops.tensor), ancestry(*loops.axes)
        along: list[Axis] = [roots[axis] for axis in self.axes]
        along = [split(axis, self.span)[1] for axis in along] if self.span else along
        factors = {axis.axis: axis.factor for axis in derived if isinstance(axis, Split)}
        while unbound := [n for n, axis in enumerate(along) if axis not in loops.axes]:
            splits = (n for n in unbound if along[n] in factors)
            pairs = (n for n in range(len(along) - 1) if Merge(*along[n : n + 2]) in derived)
            if (at := next(splits, None)) is not None:
                along[at : at + 1] = split(along[at], factors[along[at]])
            elif (pair := next(pairs, None)) is not None:
                along[pair : pair + 2] = [Merge(*along[pair : pair + 2])]
            else:
                return None
        return along


def walk_of(kernel: Function, survey: Survey | None = None) -> Walk | None:
    """None if no op of the kernel fixes its frame. `survey` is that of the whole frame."""
    fixing = [tensor for tensor in kernel.tensors() if tensor.fixes_frame]
    if not fixing:
        return None
    index = frame_variables(Frame.of(kernel).shape)
    wanted = (survey or survey_of(kernel)).demands.wanted
    walks = {Walk.for_op(tensor, wanted[tensor], index) for tensor in fixing if tensor in wanted} or {
        Walk(())
    }
    if None in walks or len(walks) > 1 or any(tensor.needs_tile for tensor in kernel.tensors()):
        message = f"a kernel with a {fixing[0].name} must loop over just its elements, and have no tiles"
        raise diagnostic(message, fixing[0].location)
    return walks.pop()


def verify_order(walk: Walk, loops: Loops, machine: Machine, has_scans: bool) -> None:
    """A scan's lanes, and a warp's threads, may take neighbours at once. A deposit's lanes take turns."""
    along = walk.loops_along(loops)
    binding_of = dict(loops.bound)
    at_once = [binding for binding in machine.thread_bindings[:1] if has_scans]
    inner = ["unroll", *at_once, "vector"]
    in_turn = [axis for axis, name in loops.bound if name not in ("block", *machine.thread_bindings, *inner)]
    in_turn += (axis for name in inner for axis in loops.axes if binding_of[axis] == name)
    if along is None or along != [axis for axis in in_turn if axis in along]:
        message = f"loops: one block must go through the axes {list(walk.axes)} in order, or it would race"
        raise diagnostic(message, loops.location)
    if not has_scans:
        return
    if any(name == "unroll" and axis not in along for axis, name in loops.bound):
        raise diagnostic("loops: beside a scan, only the scanned axis can be unrolled", loops.location)
    for threads in (axis.extent for axis in along if binding_of[axis] in at_once):
        if not isinstance(threads, int) or machine.warp_size % threads:
            raise diagnostic(f"loops: a scan's {threads} threads do not divide a warp", loops.location)
