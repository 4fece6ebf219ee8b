"""`--schedule`: writes each kernel's loops into the IR."""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.algebra import example
from fuser.dialects.axis_ops import Axis, Merge, Root, Split, axes_of, split
from fuser.dialects.compute_ops import Reduce
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function
from fuser.dialects.movement_ops import Concat, Pad, Slice
from fuser.dialects.schedule_ops import Loops
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.demands import is_tiled
from fuser.transforms.analysis.footprint import Tile
from fuser.transforms.analysis.frame import Frame
from fuser.transforms.analysis.kernel_space import KernelSpace, reference_tensor
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.analysis.space import MAX_UNROLLED, SHORT_AXIS
from fuser.transforms.analysis.survey import positions_of
from fuser.transforms.lowering.scratch import Scratch
from fuser.transforms.registry import choice, expect_fused, function_pass, map_kernels
from fuser.transforms.schedule_rules import block_size, reference_loops, verified_nests
from fuser.transforms.schedulers.loop_builder import Style
from fuser.transforms.schedulers.pointwise import schedule_pointwise
from fuser.transforms.schedulers.reduction import runs_across_rows, schedule_reduction
from fuser.transforms.schedulers.tiles import tile_loops
from fuser.transforms.schedulers.transpose import (
    default_sides,
    find_transposition,
    schedule_transpose,
    stage_disagreeing,
)
from fuser.transforms.target import Target, target_named

SHRINKS = (1, 2, 4, 8, 32, 1024)


@function_pass("schedule")
def schedule(function: Function, *, target: str = "cpu", transpose: str = "auto", tile: int = 0) -> Function:
    """Chooses a scheduler for each kernel, names it in `iterdomain.schedule`, and writes `iterdomain.loops`.

    The reference tensor gets loops, and so does each staged tensor and reduction. Loops that are already
    there are kept, and checked. `transpose=never` forces the plain schedule on a kernel that transposes, and
    `tile` sets the side of a transposed tile, in elements.
    """
    choice("schedule", "transpose", transpose, "auto", "never")
    expect_fused("schedule", function)
    machine = target_named(target)
    return map_kernels(function, lambda kernel: _schedule(kernel, machine, transpose == "auto", tile))


def _schedule(kernel: Function, target: Target, transposes: bool, side: int) -> Function:
    if "schedule" in kernel.attributes:
        verified_nests(kernel, target)
        return kernel
    space = KernelSpace(kernel)
    traffic = _traffic(space)
    rows = set(space.rows)
    space.coalesce(lambda outer, inner: outer not in rows and inner not in rows)
    name = _name(space)
    written = reference_loops(kernel) or _reference_for_reduction(kernel, space.reference)
    if written:
        threads = block_size(kernel.loops.values(), target) or 1
        scheduled = _with_tiles(kernel, written, [], Style(target, threads), runs_across_rows(space, target))[
            0
        ]
    else:
        if not space.survey.reductions:
            space.unroll_short_axes(SHORT_AXIS if target.is_gpu else MAX_UNROLLED - 1)
        scheduled, name = _choose(space, target, transposes, side, name)
    if kernel.loops:
        verified_nests(scheduled, target)
    notes = (traffic, *kernel.attributes.get("notes", ()))
    return replace(scheduled, attributes={**kernel.attributes, "schedule": name, "notes": notes})


def _name(space: KernelSpace) -> str:
    if space.survey.reductions:
        return "normalization" if space.normalizes else "reduction"
    return (
        "resize" if any(isinstance(tensor, Pad | Slice | Concat) for tensor in space.order) else "pointwise"
    )


def _choose(
    space: KernelSpace, target: Target, transposes: bool, side: int, name: str
) -> tuple[Function, str]:
    """Tries smaller and smaller tiles until they fit."""
    kernel, own = space.kernel, list[Tensor]()
    found = find_transposition(space)
    transposition = found if transposes else None
    if transposition:
        (kernel, own), name = stage_disagreeing(space, transposition), "transpose"
    attempts = []
    for shrink in SHRINKS:
        lanes = 64
        while True:
            # Unrolling over rows would make a small tile of the plain schedule, which is there for
            # comparison.
            style = Style(target, most_lanes=lanes, unrolls=transposition is found)
            if transposition:
                sides = [side] * 2 if side else default_sides(transposition, target)
                loops = schedule_transpose(space, transposition, style, [max(1, n // shrink) for n in sides])
                loops = loops.moved_to(reference_tensor(Frame.of(kernel)))
            else:
                loops = (schedule_reduction if space.survey.reductions else schedule_pointwise)(
                    space, style, shrink
                )
            scheduled, scratch = _with_tiles(kernel, loops, own, style, runs_across_rows(space, target))
            # Rows stay in registers only if every pass over them uses vectors of one width.
            if style.row_capacity is None or len(style.row_lanes) <= 1:
                break
            lanes = min(style.row_lanes)
        attempts.append((scratch, scheduled))
        if scratch <= target.tile_budget or side or (len(attempts) > 1 and scratch >= attempts[-2][0]):
            break
    # Shrinking is worth it only where it saves memory in earnest.
    least = min(scratch for scratch, _ in attempts)
    return next(kernel for scratch, kernel in attempts if scratch <= max(least, target.tile_budget)), name


def _with_tiles(
    kernel: Function, reference: Loops, own: list[Tensor], style: Style, across: bool
) -> tuple[Function, int]:
    """The kernel with loops for the reference and every tile, and the bytes that a block's tiles take."""
    chosen = {reference.tensor: reference}
    scheduled = replace(kernel, loops=chosen)
    if not own and not any(map(is_tiled, kernel.tensors())):
        return scheduled, 0
    order = positions_of(kernel.tensors())

    def loops_for(tensor: Tensor, tile: Tile) -> Loops:
        chosen[tensor] = kernel.loops.get(tensor) or tile_loops(tensor, tile, order, style, across)
        scheduled.requirements = [*kernel.requirements, *dict.fromkeys(style.guards)]
        return chosen[tensor]

    scheduled.requirements = [*kernel.requirements, *style.guards]
    nests = KernelNests(scheduled, reference, own, loops_for, style.threads if style.target.is_gpu else None)
    return scheduled, example(Scratch(nests, style.target).size)


def _reference_for_reduction(kernel: Function, reference: Tensor) -> Loops | None:
    """When a reduction's own loops bind `block`, the result's blocks take the same rows."""
    reduce = kernel.results[0]
    loops = kernel.loops.get(reduce)
    if not isinstance(reduce, Reduce) or loops is None or "block" not in loops.bindings:
        return None
    rest: list[Axis] = axes_of(reference)

    def over_result(axis: Axis) -> Axis:
        if isinstance(axis, Merge):
            return Merge(over_result(axis.outer), over_result(axis.inner))
        if isinstance(axis, Split):
            parts = split(over_result(axis.axis), axis.factor)
            rest.append(parts[not axis.inner])
            return parts[axis.inner]
        assert isinstance(axis, Root)
        if axis.position in reduce.axes:
            raise diagnostic(
                "loops: a reduced axis is bound to 'block', so blocks would race", loops.location
            )
        rest.remove(root := Root(reference, reduce.kept.index(axis.position)))
        return root

    block = over_result(loops.axes[loops.bindings.index("block")])
    return Loops(reference, (block, *rest), ("block", *("serial" for _ in rest)), location=loops.location)


def _traffic(space: KernelSpace) -> str:
    written = 0
    read: dict[Tensor, int] = {}
    for access in space.accesses:
        if access.kind == "store":
            written += example(access.tensor.size) * access.itemsize
        elif access.kind == "load":
            whole = example(access.tensor.size) * access.itemsize
            read[access.tensor] = min(whole, read.get(access.tensor, 0) + access.weight)
    return f"reads {sum(read.values()):,} bytes and writes {written:,}"
