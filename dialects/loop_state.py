"""Removes from the state of loops what need not be carried."""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.function import Function
from fuser.dialects.loop_ops import Carried, Final, Loop
from fuser.dialects.tensor import Tensor


def without_dead_state(function: Function) -> Function:
    """An entry that never changes is its first value, and one that no result depends on is dropped."""
    while loops := {t.counter: t for t in function.tensors() if isinstance(t, Loop)}:
        state = {old: new for loop in loops.values() for old, new in zip(loop.state, loop.yields)}
        conditions = {loop.state[-1] for loop in loops.values() if loop.count is None}
        constant = {old for old, new in state.items() if new is old or new is old.initial} - conditions
        needed = _needed(function, state) - constant
        if needed.issuperset(state):
            break
        function = _carrying_only(function, needed)
    return function


def _needed(function: Function, state: dict[Carried, Tensor]) -> set[Tensor]:
    needed = set(function.results)
    pending = list(needed)
    for tensor in pending:
        used: tuple[Tensor, ...]
        if isinstance(tensor, Final):
            loop = tensor.loop
            used = (tensor.carried, loop.state[-1]) if loop.count is None else (tensor.carried,)
        else:
            used = (tensor.initial, state[tensor]) if isinstance(tensor, Carried) else tensor.operands
        pending += (operand for operand in dict.fromkeys(used) if operand not in needed)
        needed.update(used)
    return needed


def _carrying_only(function: Function, needed: set[Tensor]) -> Function:
    new: dict[Tensor, Tensor] = {}
    for tensor in function.tensors():
        if isinstance(tensor, Loop):
            kept = [
                (new[old], new[value]) for old, value in zip(tensor.state, tensor.yields) if old in needed
            ]
            state, yields = zip(*kept) if kept else ((), ())
            is_dead = not kept or (tensor.count is None and tensor.state[-1] not in needed)
            new[tensor] = tensor if is_dead else replace(tensor, state=state, yields=yields)
        elif isinstance(tensor, Final) and tensor.carried in needed:
            position = sum(old in needed for old in tensor.loop.state[: tensor.position])
            new[tensor] = replace(tensor, loop=new[tensor.loop], position=position)  # type: ignore[arg-type]
        elif isinstance(tensor, Final):
            new[tensor] = new[tensor.carried]
        elif isinstance(tensor, Carried) and tensor not in needed:
            new[tensor] = new[tensor.initial]
        else:
            new[tensor] = tensor.updated(new.__getitem__)
    return function.with_tensors(new)
