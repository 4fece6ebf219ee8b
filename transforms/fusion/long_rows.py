"""Divides a row that is too long for a GPU block's registers between them and shared memory."""

from __future__ import annotations

from collections import Counter

from fuser.dialects.algebra import variables
from fuser.dialects.function import Function
from fuser.dialects.resize_ops import Concat, narrow
from fuser.dialects.schedule_ops import Stage, describe
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.survey import Access

_REASON = "registers cannot hold the whole row"


def stage_row_tails(space: KernelSpace) -> Function | None:
    """Rewrites the row x as concat(x[:n], stage(x[n:])), where the first n stay in registers.

    It gives None if the row fits already, or would not fit even so, and is to be read again instead.
    """
    machine, reductions = space.machine, space.survey.reductions
    if not machine.row_registers or not reductions or not space.revisits_rows or space.reduces_across_rows:
        return None
    first, length, capacity = reductions[-1], space.row_length, space.register_capacity
    if space.keeps_rows_in_registers or not isinstance(length, int):
        return None
    # Beyond this, or with weights to load along the row as well, ptxas fetches too far ahead and spills.
    along_rows = (load for load in space.accesses if load.kind == "load" and not _per_row(space, load))
    if length > 2 * capacity or len({load.tensor for load in along_rows}) > 1:
        return None
    row, axis = _shared_row(space, first), first.reduced_axes[-1]
    # The head saves a store and a load for each element, but must leave registers for loads from the tail.
    heads = (capacity * eighths // 8 for eighths in (6, 7))
    head = next((n for n in heads if (length - n) * row.itemsize <= machine.row_budget), None)
    if row.shape[axis] != length or head is None:
        return None
    rest = narrow(row, axis, head, length - head)
    tail = Stage(rest, "shared", row_tail=True, reason=_REASON, location=first.location)
    divided = Concat((narrow(row, axis, 0, head), tail), axis, location=first.location)
    # The first pass runs beside the one that fills the stage, and shares its loads.
    kernel = space.kernel.mapped(
        lambda old, tensor: divided if old is row else old if old is first else tensor
    )
    note = f"staged all but the first {head} elements of each row of {describe(row)}: {_REASON}"
    return kernel.noting(note)


def _per_row(space: KernelSpace, load: Access) -> bool:
    return variables(load.address) <= {dim.variable for dim in space.rows}


def _shared_row(space: KernelSpace, first: Tensor) -> Tensor:
    """The nearest tensor behind the first reduction that a later pass uses too."""
    users = Counter(operand for tensor in space.order for operand in set(tensor.operands))
    row = first.looped_over
    while users[row] == 1 and row.computes and len(set(row.operands)) == 1:
        row = row.operands[0]
    return row
