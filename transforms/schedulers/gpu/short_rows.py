"""Takes rows that are short and unaligned through shared memory.

A row of 49 bfloat16s has no aligned vector, and too few elements to pay for a warp's shuffles. But a block's
rows lie end to end. It copies them in whole vectors, and then each thread reduces rows of its own. Results
as long as a row go out the same way.
"""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.algebra import bounds, least, substitute
from fuser.dialects.algebra.indices import dense_strides
from fuser.dialects.folding import fold
from fuser.dialects.function import Function
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.source_ops import layout_of
from fuser.dialects.tensor import Tensor
from fuser.dialects.view_ops import Reshape
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.survey import Access

_REASON = "its rows are too short to be read or written in vectors"


def packed_inputs(space: KernelSpace) -> set[Tensor]:
    """The large inputs whose rows lie end to end, and are read only within the row that is being reduced."""
    kernel = space.kernel
    has_stages = len(space.survey.tiles) > len(space.survey.reductions)
    if not space.rows or has_stages or kernel.stores or kernel.loops or kernel.sweep or space.turn:
        return set()
    loads = [access for access in space.accesses if access.kind == "load"]
    scattered = {load.tensor for load in loads if not _stays_in_row(space, load)}
    return {load.tensor for load in space.heavy("load")} - scattered


def _stays_in_row(space: KernelSpace, load: Access) -> bool:
    tensor, row_bytes = load.tensor, space.row_length * load.itemsize
    if load.is_looked_up or layout_of(tensor)[0] != dense_strides(tensor.shape, tensor.itemsize):
        return False
    steps = [load.step(dim.variable) for dim in space.rows]
    low, high = bounds(substitute(load.address, {dim.variable: 0 for dim in space.rows}))
    return None not in steps and steps[-1] == row_bytes and least(low) >= 0 and least(row_bytes - high) > 0


def with_staged_rows(space: KernelSpace) -> Function:
    inputs = packed_inputs(space)

    def through_stage(old: Tensor, tensor: Tensor) -> Tensor:
        if old not in inputs:
            return tensor
        run = Stage(fold(Reshape(tensor, (tensor.size,))), "shared", reason=_REASON, location=old.location)
        return fold(Reshape(run, tensor.shape))

    def staged_result(result: Tensor) -> Tensor:
        if not space.within_row or result.size != space.reference.size:
            return result
        stage = Stage(result, "shared", reason=_REASON, location=result.location)
        return Reshape(stage, stage.shape, location=result.location)

    kernel = space.kernel.mapped(through_stage)
    staged = {result: staged_result(result) for result in kernel.results}
    return replace(kernel, results=[staged[result] for result in kernel.results])
