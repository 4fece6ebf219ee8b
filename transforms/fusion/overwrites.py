"""Keeps kernels from needing a tensor both before and after its memory is overwritten.

In `old = x[0] * 2; x[0] = 0; y = old + x[1]`, inlining `old` into `y` would read row 0 too late. So `old` is
stored first, as NumPy stores it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from fuser.dialects.function import Function
from fuser.dialects.loop_ops import Nesting
from fuser.dialects.scatter_ops import Settle
from fuser.dialects.schedule_ops import Stage, is_staged_in
from fuser.dialects.source_ops import Argument, Strided
from fuser.dialects.tally_ops import Tally
from fuser.dialects.tensor import Tensor, topological
from fuser.dialects.update_ops import Overwrite
from fuser.dialects.view_ops import Broadcast


class Timing(NamedTuple):
    """The overwrites, one bit each, that computing something must come `before` and `after`."""

    before: int = 0
    after: int = 0

    def joined(self, other: Timing) -> Timing:
        return Timing(self.before | other.before, self.after | other.after)

    def clashes_with(self, other: Timing) -> bool:
        return bool(self.before & other.after or self.after & other.before)


class Overwrites:
    """The timing of each tensor of a function whose updates have been marked."""

    def __init__(self, function: Function) -> None:
        tensors = function.tensors()
        self.nesting = Nesting(tensors)
        self._bits = {taker: 1 << n for n, taker in enumerate(t for t in tensors if t.taken_over)}
        self._taken = {taken: bit for taker, bit in self._bits.items() for taken in taker.taken_over}
        self.computing: dict[Tensor, Timing] = {}
        self.using: dict[Tensor, Timing] = {}
        for tensor in tensors if self._bits else ():
            self.note(tensor, tensor)

    def note(self, tensor: Tensor, original: Tensor) -> None:
        scope = self.nesting.scope(original)
        timing = Timing(0, 0 if scope is None else self._bits[self.nesting.loops[scope]])
        for operand in tensor.operands:
            timing = timing.joined(self.using[operand])
        self.computing[tensor] = timing
        is_inlined = not _is_stored(tensor)
        self.using[tensor] = Timing(
            timing.before * is_inlined | self._taken.get(original, 0),
            timing.after | self._bits.get(original, 0),
        )

    def of_value(self, update: Overwrite) -> Timing:
        """What the kernel that makes an update's value needs if it is to write into the target itself."""
        return Timing(self._bits[update], self.using[update.target].after)


def _is_stored(tensor: Tensor) -> bool:
    return tensor.in_memory or isinstance(tensor, Tally) or is_staged_in(tensor, "global")


def _is_argument(tensor: Tensor) -> bool:
    return isinstance(tensor, Argument | Strided)


def with_old_values_kept(function: Function) -> Function:
    """Stores each operand that reads what its user comes too late for."""
    overwrites = Overwrites(function)
    if not overwrites.using:
        return function
    kept: dict[Tensor, Tensor] = {}

    settles = {tensor.value: tensor for tensor in function.tensors() if isinstance(tensor, Settle)}

    def keep(tensor: Tensor, reason: str = "what it reads is overwritten before its users run") -> Tensor:
        if tensor not in kept:
            if isinstance(tensor, Broadcast):
                kept[tensor] = replace(tensor, source=keep(tensor.source, reason))
            else:
                kept[tensor] = Stage(tensor, "global", reason=reason, location=tensor.location)
            overwrites.using[kept[tensor]] = Timing(0, overwrites.using[tensor].after)
        return kept[tensor]

    def with_timely_operands(old: Tensor, tensor: Tensor) -> Tensor:
        overwrites.note(tensor, old)
        if not tensor.stored_operands:
            done = overwrites.computing[tensor].after
            if settle := settles.get(old):
                # It goes straight into the target, so it must not read that, nor what went before.
                done |= overwrites.using[settle].after
                tensor = tensor.updated(keep_checks) if _is_argument(settle.home) else tensor
            tensor = tensor.updated(
                lambda operand: keep(operand) if overwrites.using[operand].before & done else operand
            )
            overwrites.note(tensor, old)
        return tensor

    def keep_checks(operand: Tensor) -> Tensor:
        inlined = topological([operand], _is_stored)
        checks = any(tensor.checks_indices and not _is_stored(tensor) for tensor in inlined)
        return keep(operand, "a bad index must not change the target") if checks else operand

    return function.mapped(with_timely_operands)
