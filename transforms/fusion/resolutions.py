"""Rewrites a kernel as the cost model chose for each of its conflicts."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from fuser.dialects.algebra.indices import Index
from fuser.dialects.function import Function
from fuser.dialects.schedule_ops import Stage, describe
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.conflicts import Conflict, ConflictSweep
from fuser.transforms.analysis.specialize import specialize
from fuser.transforms.fusion.kernels import call_kernels
from fuser.transforms.machine.model import Machine


def cut(kernel: Function, cuts: dict[Tensor, Conflict], machine: Machine) -> Function:
    def stored(old: Tensor, tensor: Tensor) -> Tensor:
        if old not in cuts:
            return tensor
        return Stage(tensor, "global", reason=f"{cuts[old]}; storing it is cheapest", location=old.location)

    pieces = replace(kernel, results=call_kernels(kernel.mapped(stored), machine), loops={})
    last = pieces.calls()[-1].kernel
    last.attributes["notes"] = (*last.notes, *kernel.notes)
    return pieces


def clone_and_stage(
    kernel: Function, sweep: ConflictSweep, staged: dict[Tensor, Conflict], recomputed: list[Conflict]
) -> Function:
    copies: Counter[Tensor] = Counter()

    def finish(tensor: Tensor, index: Index, clone: Tensor) -> Tensor:
        if tensor in staged:
            return Stage(clone, "any", reason=str(staged[tensor]), location=tensor.location)
        copies[tensor] += 1
        is_computed = bool(tensor.operands) and not tensor.in_memory
        return replace(clone, copy=copies[tensor] - 1) if is_computed and copies[tensor] > 1 else clone

    resolved = kernel.with_tensors(specialize(kernel, sweep.demands, sweep.roots, finish, sweep.kept))
    stagings = (f"staged {describe(tensor)}: {conflict}" for tensor, conflict in reversed(staged.items()))
    return resolved.noting(*stagings, *_recomputation_notes(recomputed))


def _recomputation_notes(conflicts: list[Conflict]) -> list[str]:
    """One note for each cone of recomputed ops, at the op nearest to the results."""
    notes = []
    covered: set[Tensor] = set()
    for conflict in conflicts:
        if conflict.tensor not in covered:
            ratio = conflict.evaluations / max(1, conflict.distinct)
            cost = (
                "each element is still evaluated once"
                if ratio < 1.05
                else f"{ratio:.2g} evaluations an element"
            )
            notes.append(f"recomputed {describe(conflict.tensor)}: {conflict}; {cost}")
        pending = list(conflict.tensor.operands)
        while pending:
            tensor = pending.pop()
            if tensor not in covered and not tensor.needs_tile:
                covered.add(tensor)
                pending += tensor.operands
    return notes[::-1]
