"""Finds the schedule in a kernel, and refuses one that could not run or would race."""

from __future__ import annotations

from collections.abc import Collection

from fuser.dialects.algebra import example, greatest, product, variables
from fuser.dialects.compute_ops import Reduce
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function
from fuser.dialects.schedule_ops import Loops
from fuser.dialects.tensor import ELEMENT_BYTES, Tensor
from fuser.transforms.analysis.demands import is_tiled
from fuser.transforms.analysis.footprint import Tile
from fuser.transforms.analysis.frame import Frame
from fuser.transforms.analysis.nests import KernelNests, Nest, bound_extent
from fuser.transforms.analysis.scratch import Scratch
from fuser.transforms.machine.target import Target

MAX_THREADS = 1024
MAX_ACCUMULATOR_BYTES = 64 << 10
"""Accumulators live on the stack."""


def reference_loops(kernel: Function) -> Loops | None:
    """The loops that divide the kernel among blocks: the first that belong to no tile."""
    return next((loops for t, loops in kernel.loops.items() if not loops.replayed and not is_tiled(t)), None)


def block_size(schedule: Collection[Loops], target: Target) -> int | None:
    """The threads in a GPU block: as many as any nest uses, in whole warps if they are to shuffle."""
    if not target.is_gpu:
        return None
    threads = 1
    for loops in schedule:
        count = (
            1 if loops.replayed else example(bound_extent(loops, "thread") * bound_extent(loops, "thread_y"))
        )
        if count > MAX_THREADS:
            raise diagnostic(
                f"loops: a block of {count} threads is over the limit of {MAX_THREADS}", loops.location
            )
        threads = max(threads, count)
    reduces = any(isinstance(loops.tensor, Reduce) for loops in schedule)
    return -(-threads // target.warp_size) * target.warp_size if reduces else threads


def verified_nests(kernel: Function, target: Target, threads: int | None = None) -> KernelNests:
    """`threads` is the size of a block that the kernel shares with others."""
    reference = reference_loops(kernel)
    if reference is None:
        raise diagnostic("the kernel has no loops for its reference tensor; run --schedule", kernel.location)
    if reference.tensor.shape != Frame.of(kernel).shape:
        raise diagnostic(
            "loops: the reference tensor must have the shape of the kernel's frame", reference.location
        )
    own = [
        t
        for t, loops in kernel.loops.items()
        if not loops.replayed and loops is not reference and not is_tiled(t)
    ]
    for tensor in own:
        if tensor not in kernel.results or tensor.size != reference.tensor.size:
            message = (
                "loops: beside the reference, only a stage, a reduction or a result of its size has loops"
            )
            raise diagnostic(message, kernel.loops[tensor].location)

    def loops_for(tensor: Tensor, tile: Tile) -> Loops:
        if tensor not in kernel.loops or kernel.loops[tensor].replayed:
            raise diagnostic(f"{tensor.name} has no loops; run --schedule", tensor.location)
        return kernel.loops[tensor]

    nests = KernelNests(
        kernel, reference, own, loops_for, threads or block_size(kernel.loops.values(), target)
    )
    for nest in (*nests.tiles, *nests.results):
        _verify_nest(nest)
    needed = example(Scratch(nests, target).size)
    if target.is_gpu and needed > target.shared_limit:
        message = (
            f"the tiles need {needed} bytes of shared memory, but {target.name} has {target.shared_limit}"
        )
        raise diagnostic(message, nests.tiles[-1].tensor.location)
    return nests


def _verify_nest(nest: Nest) -> None:
    tensor, location = nest.tensor, nest.loops.location
    lanes = example(nest.lane.extent) if nest.lane else 1
    if lanes & lanes - 1:
        raise diagnostic(f"loops: a vector of {lanes} lanes is not a power of two", location)
    if not isinstance(tensor, Reduce):
        return
    reduced = nest.reduced()
    if reduced & variables(*(point.local[axis] for point in nest.points for axis in tensor.kept)):
        raise diagnostic("loops: a reduced axis is merged with one that is kept, so sums would mix", location)
    slots = product(loop.extent for loop in nest.reducing() if loop not in reduced)
    if greatest(slots) * lanes * ELEMENT_BYTES[tensor.dtype] > MAX_ACCUMULATOR_BYTES:
        raise diagnostic(
            f"loops: the kept axes inside a reduced one need {slots * lanes} accumulators", location
        )
