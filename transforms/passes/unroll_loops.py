"""`--unroll-loops`: makes one iteration of several, so that they fuse into one pass over memory."""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.algebra import Fact, Size, Substitution, Symbol, example, maximum
from fuser.dialects.function import Function
from fuser.dialects.loop_ops import Carried, Final, Loop, Nesting, is_counter, new_counter
from fuser.dialects.scatter_ops import Scatter
from fuser.dialects.tensor import Tensor, Use
from fuser.dialects.update_ops import Update
from fuser.transforms.analysis.demands import positions_of
from fuser.transforms.analysis.frame import frame_variables
from fuser.transforms.analysis.preconditions import expect_concrete, expect_unfused
from fuser.transforms.analysis.survey import Survey
from fuser.transforms.machine.model import Machine
from fuser.transforms.machine.names import machine_named

BALANCED_COST = 4
"""Iterations are joined until their arithmetic takes this many times as long as their memory traffic."""
MOST_JOINED_OPS = 128
STENCIL_STEPS = 2
"""Each further step widens the halo that a tile computes twice."""


def unroll_loops(function: Function, *, target: str = "cpu", factor: int = 0) -> Function:
    """Repeats the body of each innermost counted loop that is bound by memory, and that can fuse with itself.

    An elementwise body is repeated until it is bound by arithmetic. A stencil is repeated only if its state
    is too large for the cache. The iterations left over get a second loop. A `factor` is used for every
    innermost counted loop instead.
    """
    expect_unfused("unroll-loops", function)
    if not any(isinstance(tensor, Loop) for tensor in function.tensors()):
        return function
    expect_concrete("unroll-loops", function)
    for counter in list(Nesting(function.tensors()).loops):
        nesting = Nesting(function.tensors())
        loop = nesting.loops[counter]
        body = [tensor for tensor in function.tensors() if nesting.changes_in(tensor, counter)]
        if loop.count is not None and not any(isinstance(tensor, Loop) for tensor in body):
            times = factor or _times(loop, body, machine_named(target), function)
            function = _unrolled(function, loop, body, times) if times > 1 else function
    return function


def _times(loop: Loop, body: list[Tensor], machine: Machine, function: Function) -> int:
    assert loop.count is not None
    largest = max(example(carried.nbytes) for carried in loop.state)
    is_partial = any(isinstance(tensor, Update) and tensor.share < 0.5 for tensor in body)
    is_scattered = any(tensor.looks_up or isinstance(tensor, Scatter) for tensor in body)
    if is_partial or is_scattered or any(tensor.reduces or tensor.fixes_frame for tensor in body):
        return 1
    large = [new for new in loop.yields if example(new.nbytes) == largest]
    roots = [Use(new, frame_variables(new.shape), ()) for new in large]
    survey = Survey(positions_of(function.tensors()), roots)
    loads = [access for access in survey.accesses if access.tensor.rank]
    moved = sum(tensor.itemsize for tensor in {*large, *(load.tensor for load in loads)})
    wanted = int(BALANCED_COST * moved * machine.byte_cost / max(1, survey.arithmetic))
    wanted = min(wanted, MOST_JOINED_OPS // max(1, sum(tensor.computes for tensor in body)))
    if any(
        isinstance(load.tensor, Carried) and load.index != frame_variables(load.tensor.shape)
        for load in loads
    ):
        outgrows_cache = machine.streaming_bytes is not None and largest >= machine.streaming_bytes
        wanted = min(wanted, STENCIL_STEPS) if outgrows_cache and len(large) == 1 else 1
    wanted = max(1, min(wanted, example(loop.count)))
    divisors = (
        n for n in range(wanted, wanted // 2, -1) if isinstance(loop.count, int) and loop.count % n == 0
    )
    return next(divisors, wanted)


def _unrolled(function: Function, loop: Loop, body: list[Tensor], times: int) -> Function:
    assert loop.count is not None
    count, definitions = maximum(loop.count, 0), dict(function.definitions)
    numbers = [
        value.argument for value in definitions.values() if isinstance(value, Fact) and is_counter(value)
    ]
    later = Symbol(len(definitions), f"i{max(numbers) + 1}", 0, 0)
    initial = [carried.initial for carried in loop.state]
    finals = _repeated(loop, body, initial, loop.counter, count // times, first=0, times=times)
    if count % times != 0:
        definitions[later] = new_counter(max(numbers) + 1)
        finals = _repeated(loop, body, finals, later, count % times, first=count - count % times, times=1)
    new = function.mapped(
        lambda old, tensor: finals[old.position] if isinstance(old, Final) and old.loop is loop else tensor
    )
    return replace(new, definitions=definitions)


def _repeated(
    loop: Loop, body: list[Tensor], initial: list[Tensor], counter: Size, count: Size, first: Size, times: int
) -> list[Tensor]:
    """The results of a loop that does `times` iterations of the old one in each of its own, from `first`."""
    state = tuple(replace(old, initial=value, counter=counter) for old, value in zip(loop.state, initial))
    values: list[Tensor] = list(state)
    for turn in range(times):
        moved = Substitution({loop.counter: first + times * counter + turn}.get)
        new: dict[Tensor, Tensor] = dict(zip(loop.state, values))
        for tensor in body:
            if tensor not in new:
                new[tensor] = tensor.updated(lambda operand: new.get(operand, operand), moved)  # noqa: B023
        values = [new.get(old, old) for old in loop.yields]
    return list(replace(loop, counter=counter, count=count, state=state, yields=tuple(values)).finals())
