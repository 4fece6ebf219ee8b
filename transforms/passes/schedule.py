"""`--schedule`: writes each kernel's loops into the IR."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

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
from fuser.transforms.analysis.schedule_rules import block_size, reference_loops, verified_nests
from fuser.transforms.analysis.scratch import Scratch
from fuser.transforms.analysis.space import MAX_UNROLLED, SHORT_AXIS
from fuser.transforms.analysis.survey import positions_of
from fuser.transforms.driver.registry import choice, expect_fused, function_pass, map_kernels
from fuser.transforms.machine.target import Target, target_named
from fuser.transforms.schedulers.loop_builder import Style
from fuser.transforms.schedulers.pointwise import schedule_pointwise
from fuser.transforms.schedulers.reduction import runs_across_rows, schedule_reduction
from fuser.transforms.schedulers.tiles import tile_loops
from fuser.transforms.schedulers.transpose import (
    Transposition,
    default_sides,
    find_transposition,
    has_gaps,
    schedule_transpose,
    stage_disagreeing,
)

Scheduler = Callable[[Style, int], Loops]
"""Gives the reference's loops, with tiles that many times smaller than it would like."""

SHRINKS = (2, 4, 8, 32, 1024)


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


def fits_in_shared_memory(kernel: Function, target: Target) -> bool:
    """Whether the tiles of a kernel that is not scheduled yet would fit, at their smallest."""
    scheduled = _schedule(kernel, target, transposes=False, side=0)
    reference = reference_loops(scheduled)
    assert reference is not None
    style = Style(target, block_size(scheduled.loops.values(), target) or 1)
    return _with_tiles(scheduled, reference, [], style, across=False)[1] <= target.shared_limit


def _schedule(kernel: Function, target: Target, transposes: bool, side: int) -> Function:
    if "schedule" in kernel.attributes:
        verified_nests(kernel, target)
        return kernel
    space = KernelSpace(kernel)
    traffic = _traffic(space)
    rows = set(space.rows)
    space.coalesce(lambda outer, inner: outer not in rows and inner not in rows)
    across = runs_across_rows(space, target)
    name = _name(space)
    if written := reference_loops(kernel) or _reference_for_reduction(kernel, space.reference):
        style = Style(target, block_size(kernel.loops.values(), target) or 1)
        scheduled, _ = _with_tiles(kernel, written, [], style, across)
    elif space.survey.reductions:
        scheduled = _fitted(kernel, partial(schedule_reduction, space), Style(target), across=across)
    else:
        space.unroll_short_axes(SHORT_AXIS if target.is_gpu else MAX_UNROLLED - 1)
        transposition = find_transposition(space)
        if transposition and any(has_gaps(space, load) for load in transposition.loads):
            # A tile would span both halves of a paired axis and all between. Reading twice is cheaper.
            unpaired = KernelSpace(kernel, pairs=False)
            unpaired.coalesce()
            if simpler := find_transposition(unpaired):
                space, transposition = unpaired, simpler
        if transposition and transposes:
            scheduled, name = _transposed(space, transposition, target, side), "transpose"
        else:
            # Unrolling over rows would make a small tile of the plain schedule, and spoil the comparison.
            style = Style(target, unrolls=transposition is None)
            scheduled = _fitted(kernel, partial(schedule_pointwise, space), style)
    if kernel.loops:
        verified_nests(scheduled, target)
    notes = (traffic, *kernel.attributes.get("notes", ()))
    return replace(scheduled, attributes={**kernel.attributes, "schedule": name, "notes": notes})


def _name(space: KernelSpace) -> str:
    if space.survey.reductions:
        return "normalization" if space.normalizes else "reduction"
    resizes = any(isinstance(tensor, Pad | Slice | Concat) for tensor in space.order)
    return "resize" if resizes else "pointwise"


def _transposed(space: KernelSpace, transposition: Transposition, target: Target, side: int) -> Function:
    kernel, own = stage_disagreeing(space, transposition)

    def scheduler(style: Style, shrink: int) -> Loops:
        sides = (
            [side] * 2 if side else [max(1, n // shrink) for n in default_sides(space, transposition, target)]
        )
        loops = schedule_transpose(space, transposition, style, sides)
        return loops.moved_to(reference_tensor(Frame.of(kernel)))

    return _fitted(kernel, scheduler, Style(target, transposes=True), own)


def _fitted(
    kernel: Function, scheduler: Scheduler, given: Style, own: Sequence[Tensor] = (), across: bool = False
) -> Function:
    """Tries smaller and smaller tiles, until they fit or stop getting smaller."""

    def attempt(shrink: int, lanes: int) -> tuple[Function, int]:
        style = replace(given, most_lanes=lanes, row_lanes=set(), guards=[])
        outcome = _with_tiles(kernel, scheduler(style, shrink), own, style, across)
        # Rows stay in registers only if every pass over them uses vectors of one width.
        uneven = style.row_capacity is not None and len(style.row_lanes) > 1
        return attempt(shrink, min(style.row_lanes)) if uneven else outcome

    best, scratch = attempt(1, given.most_lanes)
    for shrink in SHRINKS:
        if scratch <= given.target.tile_budget:
            break
        smaller, less = attempt(shrink, given.most_lanes)
        if less < scratch:
            best, scratch = smaller, less
        elif scratch <= given.target.row_budget:
            break
    return best


def _with_tiles(
    kernel: Function, reference: Loops, own: Sequence[Tensor], style: Style, across: bool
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
