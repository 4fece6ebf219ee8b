"""Has a reduction down columns ride along with a kernel that passes over the same elements anyway.

A normalization's backward pass reduces along rows for the input's gradient, and down columns for the
weight's. With 16,384 rows in 32 turns, that kernel also tallies 512 rows of partial sums, and a small one
adds those up.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from fuser.dialects.algebra import Size, ceildiv, choose, example, maximum, product
from fuser.dialects.compute_ops import Elementwise, Reduce
from fuser.dialects.function import Function
from fuser.dialects.requirement import Requirement, assumption
from fuser.dialects.tally_ops import Tally
from fuser.dialects.tensor import Tensor
from fuser.dialects.view_ops import Reshape
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.fusion.decomposition import apply
from fuser.transforms.fusion.kernels import fused
from fuser.transforms.machine.model import Machine

FEWEST_TURNS = 8
"""With fewer, writing and reading the partial results costs about as much as reading the source again."""
MOST_TURNS = 64
"""Their terms are added one after another, with no compensation."""
BLOCK_ELEMENTS = 8192
"""Enough for a block to keep its loads coming."""
SHORTEST_ROW = 32
"""Of a reduction beside a tally. A block of shorter rows would read too little in a turn."""


@dataclass(frozen=True)
class Plan:
    """How to tally a reduction's terms, taken from before so many `reshapes`. `axes` are then its own."""

    reshapes: int
    axes: tuple[int, ...]
    axis: int
    count: Size
    mark: int = 0
    """Lets a trial find its tally again."""

    def of_tally(self, reduce: Reduce) -> Reduce:
        """What is left of the reduction. Half-precision terms give a float32 result."""
        terms = _before_reshapes(reduce.source, self.reshapes)
        if terms.dtype in ("f16", "bf16"):
            terms = apply("arith.extf", terms, to="f32")
        tally = Tally(terms, self.count, self.axis, reduce.kind, reduce.unsigned, copy=self.mark)
        return replace(reduce, source=tally, axes=self.axes)


Plans = Mapping[Tensor, Plan]


def plan_tallies(
    function: Function, machine: Machine, guards: list[Requirement], decomposed: Callable[[Plans], Function]
) -> Plans:
    """For the reductions whose tallies find a kernel to share, when the function is fused on trial."""
    columns = [tensor for tensor in function.tensors() if _goes_down_columns(tensor)]
    if not columns or function.loops or any(0 in tensor.shape for tensor in function.tensors()):
        return {}
    users = Counter(operand for tensor in function.tensors() for operand in set(tensor.operands))
    needs = users + Counter(function.results)
    plans: dict[Tensor, Plan] = {}
    for reduce in columns:
        if _has_company(reduce, needs) and (plan := _plan(reduce, users, machine, guards)):
            plans[reduce] = plan
    if not plans:
        return {}
    marked = {reduce: replace(plan, mark=mark) for mark, (reduce, plan) in enumerate(plans.items(), 1)}
    kernels = (
        kernel for kernel in fused(decomposed(marked), machine).kernels() if _carries_well(kernel, machine)
    )
    carried = {result.copy for kernel in kernels for result in kernel.results}
    return {reduce: plan for reduce, plan in plans.items() if marked[reduce].mark in carried}


def _goes_down_columns(tensor: Tensor) -> bool:
    if not isinstance(tensor, Reduce) or tensor.kind.startswith("arg") or not tensor.axes:
        return False
    return any(extent != 1 for extent in tensor.source.shape[tensor.axes[-1] + 1 :])


def _has_company(reduce: Tensor, users: Counter[Tensor]) -> bool:
    """Whether something else needs its terms, or anything as large that they come from."""
    least = example(reduce.looped_over.size)
    pending = [reduce.looped_over]
    for tensor in pending:
        if users[tensor] > 1:
            return True
        if not tensor.in_memory:
            pending += (operand for operand in set(tensor.operands) if example(operand.size) >= least)
    return False


def _plan(reduce: Tensor, users: Counter[Tensor], machine: Machine, guards: list[Requirement]) -> Plan | None:
    reshapes, terms, axes = _as_computed(reduce, users)
    axis = max(axes, key=lambda axis: example(terms.shape[axis]))
    extent = terms.shape[axis]
    others = product(n for other, n in enumerate(terms.shape) if other != axis)
    other_rows = product(n for other, n in enumerate(terms.shape[:-1]) if other != axis)
    rows, elements = _least_turn(machine)
    count = maximum(2, ceildiv(extent, MOST_TURNS), ceildiv(rows, other_rows), ceildiv(elements, others))
    is_long = choose("ge", extent, FEWEST_TURNS * count, 1, 0)
    if not isinstance(is_long, int):
        guards.append(assumption(is_long, "eq", example(is_long), "whether columns are long enough to tally"))
    if isinstance(count, int) and isinstance(extent, int):
        count = ceildiv(extent, ceildiv(extent, count))  # The last turn is then as full as it can be.
    return Plan(reshapes, axes, axis, count) if example(is_long) else None


def _least_turn(machine: Machine) -> tuple[int, int]:
    """The rows and the elements that it takes to keep the machine busy. Turns run one after another."""
    return machine.blocks_to_fill, machine.blocks_to_fill * BLOCK_ELEMENTS


def _as_computed(reduce: Tensor, users: Counter[Tensor]) -> tuple[int, Tensor, tuple[int, ...]]:
    """Looks through reshapes that only regroup the rows for this reduction, as for a bias's gradient.

    It gives their number, the terms in the shape that other kernels know, and the axes to reduce of that.
    """
    found = 0, reduce.looped_over, reduce.reduced_axes
    tensor, kept = reduce.looped_over, reduce.rank
    if reduce.shape != tensor.shape[-kept:] or reduce.reduced_axes[-1] != tensor.rank - kept - 1:
        return found
    while users[tensor] == 1 and (isinstance(tensor, Reshape) or _is_unary(tensor)):
        is_reshape, tensor = isinstance(tensor, Reshape), tensor.operands[0]
        if tensor.rank <= kept or tensor.shape[-kept:] != reduce.shape:
            break
        if is_reshape:
            found = found[0] + 1, tensor, tuple(range(tensor.rank - kept))
    return found


def _is_unary(tensor: Tensor) -> bool:
    return isinstance(tensor, Elementwise) and len(tensor.inputs) == 1


def _before_reshapes(terms: Tensor, reshapes: int) -> Tensor:
    if not reshapes:
        return terms
    source = _before_reshapes(terms.operands[0], reshapes - isinstance(terms, Reshape))
    return source if isinstance(terms, Reshape) else terms.updated(lambda _: source)


def _carries_well(kernel: Function, machine: Machine) -> bool:
    """Whether it has tallies, passes over their terms for some other reason, and does so along rows."""
    tallies = [result for result in kernel.results if isinstance(result, Tally)]
    if not tallies:
        return False
    space = KernelSpace(kernel, machine)
    if space.survey.reductions:
        length = example(space.row_length)
        if length < SHORTEST_ROW or space.reduces_across_rows:
            return False
        if machine.row_registers:
            return space.keeps_rows_in_registers
        return length * sum(tally.itemsize for tally in tallies) <= machine.tile_budget
    largest = max((example(result.size) for result in kernel.results if result not in tallies), default=0)
    along_rows = all(access.streams_along(space.dims[-1].variable) for access in space.moving(space.dims[-1]))
    return 2 * largest >= example(product(space.frame.shape)) and along_rows
