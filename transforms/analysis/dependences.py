"""The order in which a host function's steps must run: its calls, its updates in place, and its loops."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterator
from graphlib import TopologicalSorter

from fuser.dialects.algebra import Size
from fuser.dialects.function import Call, Function, Output
from fuser.dialects.loop_ops import Final, Loop, Nesting
from fuser.dialects.scatter_ops import Settle
from fuser.dialects.tensor import Tensor
from fuser.dialects.update_ops import Overwrite
from fuser.dialects.view_ops import Reshape


def unreshaped(tensor: Tensor) -> Tensor:
    """The host reshapes a buffer for free."""
    while isinstance(tensor, Reshape):
        tensor = tensor.source
    return tensor


class Dependences:
    """A step follows those that make its operands, and those that read what it overwrites.

    `before` has only steps of the same scope, so a loop stands for all that is inside it. Updates that
    `are_stored` overwrite their targets as soon as the kernels that make their values run. A
    scatter always does.
    """

    def __init__(self, host: Function, are_stored: bool = True) -> None:
        self.nesting = Nesting(host.tensors())
        steps = [tensor for tensor in host.tensors() if isinstance(tensor, Call | Overwrite | Loop)]
        self.before: dict[Tensor, set[Tensor]] = {step: set() for step in steps}
        self.readers: dict[Tensor, list[Call]] = {}
        self.overwritten: dict[tuple[Tensor, Tensor], list[tuple[Call, Tensor]]] = {}
        """For a step and a later one, each call in the first with what it reads and the second overwrites."""
        for step in steps:
            for operand in map(unreshaped, (*step.operands, *step.taken_over)):
                self._follow_maker(step, operand)
                if isinstance(step, Call):
                    self.readers.setdefault(operand, []).append(step)
        for step in steps:
            kernel = maker_of(step.value) if isinstance(step, Overwrite if are_stored else Settle) else None
            if isinstance(step, Settle) and kernel is not None:
                self._follow_maker(kernel, step.target)
            for taken in map(unreshaped, step.taken_over):
                self.follow_readers(kernel or step, taken)

    def _follow_maker(self, step: Tensor, operand: Tensor) -> None:
        maker = maker_of(operand)
        if maker is not None and (user := self.seen_from(maker, step)) is not None:
            self.before[user].add(maker)

    def follow_readers(self, writer: Tensor, taken: Tensor) -> None:
        for reader in self.readers.get(taken, ()):
            earlier = self.seen_from(writer, reader)
            if reader is not writer and earlier is not None:
                self.before[writer].add(earlier)
                self.overwritten.setdefault((earlier, writer), []).append((reader, taken))

    def seen_from(self, other: Tensor, step: Tensor) -> Tensor | None:
        """The step, or the loop around it, that is in the other's scope."""
        wanted = self.nesting.scope(other)
        while (scope := self.nesting.scope(step)) != wanted:
            if scope is None:
                return None
            step = self.nesting.loops[scope]
        return step

    def leads_to(self, first: Tensor, later: Collection[Tensor]) -> bool:
        """Whether any of the `later` steps has to wait for the first."""
        return any(first in self.before[step] for step in self._with_earlier_steps(later))

    def _with_earlier_steps(self, steps: Collection[Tensor]) -> set[Tensor]:
        pending, seen = list(steps), set(steps)
        for step in pending:
            pending += (earlier for earlier in self.before[step] if earlier not in seen)
            seen |= self.before[step]
        return seen

    def in_order(self, first: Collection[Tensor] = ()) -> Iterator[Tensor]:
        """As near to the function's own order as they may be. It raises `CycleError` if there is none.

        The `first` steps go before any that they need not wait for.
        """
        urgent = self._with_earlier_steps(first)
        steps = sorted(self.before, key=lambda step: step not in urgent)
        positions = {step: position for position, step in enumerate(steps)}
        sorter = TopologicalSorter(
            {step: sorted(self.before[step], key=positions.__getitem__) for step in steps}
        )
        sorter.prepare()
        ready: list[int] = []
        while sorter.is_active():
            for step in sorter.get_ready():
                heapq.heappush(ready, positions[step])
            yield (step := steps[heapq.heappop(ready)])
            sorter.done(step)

    def by_scope(self, first: Collection[Tensor] = ()) -> dict[Size | None, list[Tensor]]:
        scopes: dict[Size | None, list[Tensor]] = {scope: [] for scope in (None, *self.nesting.loops)}
        for step in self.in_order(first):
            scopes[self.nesting.scope(step)].append(step)
        return scopes


def maker_of(tensor: Tensor) -> Tensor | None:
    """The step that puts it in memory, if one in its scope does."""
    tensor = unreshaped(tensor)
    if isinstance(tensor, Output):
        return tensor.call
    return tensor.loop if isinstance(tensor, Final) else tensor if isinstance(tensor, Overwrite) else None
