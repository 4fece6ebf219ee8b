"""The kernels that one launch runs, and where each finds its operands among the launch's parameters."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function, Output
from fuser.dialects.source_ops import Argument, Strided
from fuser.dialects.tensor import Tensor

LEAST_COPIES = 3
"""Looking parameters up costs each block a little, which two calls of one kernel do not repay."""


@dataclass(frozen=True)
class Member:
    """A kernel that computes. `slots` has a parameter for each of its arguments, and then for each result.

    Calls of one kernel share its code as `copies`, if their parameters are evenly spaced: copy 2 of a member
    with the slots (0, 1, 9) and the `strides` (2, 2, 1) has the slots (4, 5, 11).
    """

    kernel: Function
    slots: tuple[int, ...]
    copies: int = 1
    strides: tuple[int, ...] = ()

    def slots_of(self, copy: int) -> tuple[int, ...]:
        return tuple(slot + copy * stride for slot, stride in zip(self.slots, self.strides))


def members_of(launch: Function) -> list[Member]:
    """Equal ops are merged again here, so that clones which meet at one element are evaluated once."""
    calls, members = list(_calls(launch)), []
    first = 0
    while first < len(calls):
        member = _longest_run(calls, first)
        members.append(replace(member, kernel=member.kernel.rewritten()))
        first += member.copies
    return members


def _longest_run(calls: list[Member], first: int) -> Member:
    lone = calls[first]
    if first + 1 == len(calls):
        return lone
    run = replace(lone, strides=tuple(b - a for a, b in zip(lone.slots, calls[first + 1].slots)))
    for call in calls[first + 1 :]:
        if call.kernel is not run.kernel or call.slots != run.slots_of(run.copies):
            break
        run = replace(run, copies=run.copies + 1)
    return run if run.copies >= LEAST_COPIES else lone


def _calls(launch: Function) -> Iterator[Member]:
    """A size has no slot of its own, and gets -1."""
    passed = [argument for argument in launch.arguments if isinstance(argument, Argument)]
    slot_of: dict[object, int] = {argument: slot for slot, argument in enumerate(passed)}
    if not launch.calls():
        results = range(len(passed), len(passed) + len(launch.results))
        yield Member(launch, (*(slot_of.get(argument, -1) for argument in launch.arguments), *results))
    places = {
        result.identity(): slot
        for slot, result in enumerate(launch.results, len(passed))
        if isinstance(result, Output)
    }
    for call in launch.calls():
        inputs = [operand.argument if isinstance(operand, Strided) else operand for operand in call.inputs]
        outputs = [places.get(output.identity(), -1) for output in call.outputs()]
        is_independent = all(isinstance(each, Argument) or not isinstance(each, Tensor) for each in inputs)
        if -1 in outputs or len(places) < len(launch.results) or not is_independent:
            raise diagnostic(
                "the members of a horizontal kernel must be independent, and all returned", call.location
            )
        yield Member(call.kernel, (*(slot_of.get(each, -1) for each in inputs), *outputs))
