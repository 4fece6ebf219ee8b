"""Divides a row that is too long for a GPU block's registers between them and shared memory."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from fuser.dialects.algebra import variables
from fuser.dialects.compute_ops import Elementwise, Reduce
from fuser.dialects.function import Function
from fuser.dialects.movement_ops import Concat, narrow
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.tensor import ELEMENT_BYTES, Tensor
from fuser.transforms.analysis.kernel_space import ROW_TAIL, KernelSpace
from fuser.transforms.analysis.survey import Access
from fuser.transforms.fusion.segmenter import describe
from fuser.transforms.machine.target import Target


def stage_row_tails(space: KernelSpace, target: Target) -> Function | None:
    """Rewrites the row x as concat(x[:n], stage(x[n:])), where the first n stay in registers.

    It gives None if the row fits already, or would not fit even so, and is to be read again instead.
    """
    reductions = space.survey.reductions
    if not target.is_gpu or not reductions or not space.revisits_rows or space.reduces_across_rows:
        return None
    first, length, capacity = reductions[-1], space.row_length, space.register_capacity
    if space.keeps_rows_in_registers or not isinstance(length, int):
        return None
    # Beyond this, or with weights to load along the row as well, ptxas fetches too far ahead and spills.
    along_rows = (load for load in space.accesses if load.kind == "load" and not _per_row(space, load))
    if length > 2 * capacity or len({load.tensor for load in along_rows}) > 1:
        return None
    row, axis = _shared_row(space, first), first.axes[-1]
    # The fewer registers the head takes, the more are left for loads from the tail.
    heads = (capacity * quarters // 4 for quarters in (2, 3, 4))
    head = next((n for n in heads if (length - n) * ELEMENT_BYTES[row.dtype] <= target.row_budget), None)
    if row.shape[axis] != length or head is None:
        return None
    tail = Stage(narrow(row, axis, head, length - head), "shared", ROW_TAIL, location=first.location)
    divided = Concat((narrow(row, axis, 0, head), tail), axis, location=first.location)
    kernel = space.kernel.mapped(lambda old, tensor: divided if old is row else tensor)
    note = f"staged all but the first {head} elements of each row of {describe(row)}: {ROW_TAIL}"
    return replace(
        kernel, attributes={**kernel.attributes, "notes": (*kernel.attributes.get("notes", ()), note)}
    )


def _per_row(space: KernelSpace, load: Access) -> bool:
    return variables(load.address) <= {dim.variable for dim in space.rows}


def _shared_row(space: KernelSpace, first: Reduce) -> Tensor:
    """The nearest tensor behind the first reduction that a later pass uses too."""
    users = Counter(operand for tensor in space.order for operand in set(tensor.operands))
    row = first.source
    while users[row] == 1 and isinstance(row, Elementwise) and len(set(row.inputs)) == 1:
        row = row.inputs[0]
    return row
