"""Finds the schedule in a kernel, and refuses one that could not run or would race."""

from __future__ import annotations

from collections.abc import Collection

from fuser.dialects.algebra import example, greatest, product, variables
from fuser.dialects.axis_ops import Align, Root, ancestry, axes_of, split
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function
from fuser.dialects.scan_ops import Scan
from fuser.dialects.schedule_ops import Loops
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.frame import Frame
from fuser.transforms.analysis.nest import Nest, alignment_of
from fuser.transforms.analysis.nests import KernelNests, Readers
from fuser.transforms.analysis.scratch import Scratch
from fuser.transforms.analysis.walk import verify_order, walk_of
from fuser.transforms.machine.model import Machine

MAX_ACCUMULATOR_BYTES = 64 << 10
"""Accumulators live on the stack."""


def reference_loops(kernel: Function) -> Loops | None:
    """The loops that belong to no tile and follow from no others. A kernel has at most one such."""
    return next((own for t, own in kernel.loops.items() if own.compute_at is None and not t.needs_tile), None)


def results_with_own_nests(kernel: Function) -> list[Tensor]:
    placed = (own for own in kernel.loops.values() if own.compute_at is not None and not own.is_inlined)
    return [loops.tensor for loops in placed if not loops.tensor.needs_tile]


def block_size(schedule: Collection[Loops], machine: Machine) -> int:
    """As many threads as any nest uses, in whole warps if they are to shuffle."""
    threads = 1
    for loops in (loops for loops in schedule if not loops.is_inlined):
        count = example(product(map(loops.extent_of, machine.thread_bindings)))
        if count > machine.max_threads:
            message = f"loops: a block of {count} threads is over the limit of {machine.max_threads}"
            raise diagnostic(message, loops.location)
        threads = max(threads, count)
    reduces = any(loops.tensor.reduces for loops in schedule)
    return -(-threads // machine.warp_size) * machine.warp_size if reduces else threads


def verified_nests(kernel: Function, machine: Machine, threads: int | None = None) -> KernelNests:
    """`threads` is the size of a block that the kernel shares with others."""
    reference = reference_loops(kernel)
    if reference is None:
        raise diagnostic("the kernel has no loops for its reference tensor; run --schedule", kernel.location)
    frame, own = Frame.of(kernel), results_with_own_nests(kernel)
    if reference.tensor.shape != frame.shape:
        raise diagnostic(
            "loops: the reference tensor must have the shape of the kernel's frame", reference.location
        )
    for tensor in own:
        _verify_own_result(kernel.loops[tensor], reference, frame)
    for loops in (loops for loops in kernel.loops.values() if not loops.is_inlined):
        _verify_alignment(loops, may_align=loops is reference and not own)
    if frame.tallies:
        _verify_turns(kernel, reference, frame)
    if walk := walk_of(kernel):
        verify_order(walk, reference, machine, any(isinstance(tensor, Scan) for tensor in kernel.tensors()))
    threads = threads or block_size(kernel.loops.values(), machine)
    nests = KernelNests(kernel, machine, reference, own, _loops_as_written, threads)
    for nest in (*nests.tiles, *nests.results):
        _verify_nest(nest)
    if machine.tile_capacity is not None and (needed := example(Scratch(nests).size)) > machine.tile_capacity:
        message = (
            f"the tiles need {needed} bytes of shared memory, but {machine.name} has {machine.tile_capacity}"
        )
        raise diagnostic(message, nests.tiles[-1].tensor.location)
    return nests


def _loops_as_written(nests: KernelNests, readers: Readers) -> Loops:
    """A stage that was never given loops is filled once per block, by one thread."""
    tensor = readers.tensor
    if tensor in nests.kernel.loops:
        return nests.kernel.loops[tensor]
    if tensor.reduces:
        raise diagnostic(f"{tensor.name} has no loops; run --schedule", tensor.location)
    return Loops.of(tensor, [(axis, "serial") for axis in axes_of(tensor)])


def _verify_own_result(loops: Loops, reference: Loops, frame: Frame) -> None:
    """Each block writes its own part of the result once, after the reference's loops or beside them."""
    tensor = loops.tensor
    if tensor not in frame.results or loops.compute_at != 0:
        message = (
            "loops: only a stage or a reduction has a tile, and a result's own loops have compute_at = 0"
        )
        raise diagnostic(message, loops.location)
    followed = frame.axes[frame.results.index(tensor)]
    divided = ancestry(*(axis for axis, binding in reference.bound if binding == "block"))
    if any(isinstance(axis, Root) and axis.extent != 1 and axis.position not in followed for axis in divided):
        raise diagnostic(
            "loops: the result lacks an axis that is bound to 'block', so blocks would race", loops.location
        )


def _verify_turns(kernel: Function, reference: Loops, frame: Frame) -> None:
    """A thread must find the same element of a tally at the same point of each turn."""
    (axis, count), *others = frame.turns
    if others or kernel.has_fixed_frame or any(store.result in frame.tallies for store in kernel.stores):
        message = "a kernel's tallies must share an axis and a count, and go with no scan, scatter or store"
        raise diagnostic(f"tally: {message}", kernel.location)
    first = next((own for own, binding in reference.bound if binding not in ("block", "unroll")), None)
    is_serial = (first, "serial") in reference.bound
    if not is_serial or first != split(Root(reference.tensor, axis), count)[0]:
        message = f"loops: the first serial loop must be the outer part of axis {axis} split by {count}"
        raise diagnostic(f"{message}, for the kernel's tally", reference.location)
    if alignment_of(*reference.axes) or results_with_own_nests(kernel):
        message = "loops: a kernel with a tally has no aligned axis, and no result with loops of its own"
        raise diagnostic(message, reference.location)


def _verify_alignment(loops: Loops, may_align: bool) -> None:
    aligned = [axis for axis in ancestry(*loops.axes) if isinstance(axis, Align)]
    if len(aligned) > may_align:
        raise diagnostic(
            "loops: only one axis may be aligned, in the loops that write every result", loops.location
        )


def _verify_nest(nest: Nest) -> None:
    tensor, location = nest.tensor, nest.loops.location
    lanes = nest.lanes
    if lanes & lanes - 1:
        raise diagnostic(f"loops: a vector of {lanes} lanes is not a power of two", location)
    if not tensor.reduces:
        return
    reduced = nest.reduced
    if reduced & variables(*(point.local[axis] for point in nest.points for axis in tensor.kept_axes)):
        raise diagnostic("loops: a reduced axis is merged with one that is kept, so sums would mix", location)
    slots = product(loop.extent for loop in nest.reducing if loop not in reduced)
    if greatest(slots) * lanes * tensor.itemsize > MAX_ACCUMULATOR_BYTES:
        raise diagnostic(
            f"loops: the kept axes inside a reduced one need {slots * lanes} accumulators", location
        )
