"""`--recompute`: makes every computed tensor of a kernel wanted at just one index."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from fuser.dialects.algebra.indices import Index
from fuser.dialects.function import Call, Function, Output
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.conflicts import Conflict, ConflictSweep
from fuser.transforms.analysis.demands import is_input, is_tiled
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.specialize import specialize
from fuser.transforms.driver.registry import choice, expect_fused, expect_unscheduled, function_pass
from fuser.transforms.fusion.cost_model import CostModel
from fuser.transforms.fusion.long_rows import stage_row_tails
from fuser.transforms.fusion.outlining import inline, name_kernels
from fuser.transforms.fusion.segmenter import describe
from fuser.transforms.machine.target import Target, target_named
from fuser.transforms.passes.fuse import call_kernels
from fuser.transforms.passes.schedule import fits_in_shared_memory

MAX_CUT_DEPTH = 3
"""Pieces are cut again only so often, as fusing them afresh can bring the same conflict back."""


@function_pass("recompute")
def recompute(function: Function, *, target: str = "cpu", strategy: str = "auto") -> Function:
    """Finds tensors wanted through conflicting resizes, and resolves each conflict in the cheapest way.

    - `recompute` clones the producers, one clone per distinct index, marked `iterdomain.copy`. Clones that
      meet at the same element in one iteration are evaluated once.
    - `stage` computes a tile and its halo once per block, in shared memory or a scratch buffer.
    - `cut` writes the tensor to memory, and moves its users to another kernel.

    `strategy` is `auto`, or one of these to take wherever it is possible.
    """
    choice("recompute", "strategy", strategy, "auto", "recompute", "stage", "cut")
    expect_fused("recompute", function)
    expect_unscheduled("recompute", function)
    resolved = _resolve_calls(function, target_named(target), strategy)
    return function if resolved is function else name_kernels(resolved)


def _resolve_calls(function: Function, target: Target, strategy: str, depth: int = 0) -> Function:
    new: dict[Tensor, Tensor] = {}
    replacements: dict[Tensor, list[Tensor]] = {}
    for tensor in function.tensors():
        if isinstance(tensor, Output):
            new[tensor] = replacements[tensor.call][tensor.number]
            continue
        new[tensor] = updated = tensor.updated(new.__getitem__)
        if isinstance(updated, Call):
            kernel = _resolve(updated.kernel, target, strategy, depth)
            call = updated if kernel is updated.kernel else replace(updated, kernel=kernel)
            replacements[tensor] = inline(call) if kernel.calls() else list(call.outputs())
    changed = any(isinstance(t, Output) and new[t].identity() != t.identity() for t in new)
    return function.with_tensors(new) if changed else function


def _resolve(kernel: Function, target: Target, strategy: str, depth: int, may_stage: bool = True) -> Function:
    """The kernel with its conflicts resolved. If there is a cut, it comes back as calls to its pieces."""
    if any(tensor.copy for tensor in kernel.tensors()):
        return kernel
    space = KernelSpace(kernel)
    given = kernel
    if divided := stage_row_tails(space, target):
        kernel, space = divided, KernelSpace(divided)
    model = CostModel(space, target, strategy, may_stage, may_cut=depth < MAX_CUT_DEPTH)
    sweep = ConflictSweep(space, target, model)
    if not model.decisions:
        return kernel
    notes = list(kernel.attributes.get("notes", ()))
    cuts = {conflict.tensor: conflict for conflict, way in model.decisions.items() if way == "cut"}
    if cuts:
        return _resolve_calls(_cut(kernel, cuts, target), target, strategy, depth + 1)
    staged = {conflict.tensor: conflict for conflict, way in model.decisions.items() if way == "stage"}
    notes += (f"staged {describe(tensor)}: {conflict}" for tensor, conflict in reversed(staged.items()))
    notes += _recomputation_notes([c for c, way in model.decisions.items() if way == "recompute"])
    resolved = replace(_clone(kernel, sweep, staged), attributes={**kernel.attributes, "notes": tuple(notes)})
    # The model only estimates a tile, and on a GPU there is a hard limit.
    if staged and target.is_gpu and not kernel.loops and not fits_in_shared_memory(resolved, target):
        return _resolve(given, target, strategy, depth, may_stage=False)
    return resolved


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
            if tensor not in covered and not is_tiled(tensor):
                covered.add(tensor)
                pending += tensor.operands
    return notes[::-1]


def _cut(kernel: Function, cuts: dict[Tensor, Conflict], target: Target) -> Function:
    def stored(old: Tensor, tensor: Tensor) -> Tensor:
        if old not in cuts:
            return tensor
        return Stage(tensor, "global", f"{cuts[old]}; storing it is cheapest", location=old.location)

    pieces = replace(kernel, results=call_kernels(kernel.mapped(stored), target), loops={})
    last = pieces.calls()[-1].kernel
    last.attributes["notes"] = (*last.attributes["notes"], *kernel.attributes.get("notes", ()))
    return pieces


def _clone(kernel: Function, sweep: ConflictSweep, staged: dict[Tensor, Conflict]) -> Function:
    copies: Counter[Tensor] = Counter()

    def finish(tensor: Tensor, index: Index, clone: Tensor) -> Tensor:
        if tensor in staged:
            return Stage(clone, "shared", str(staged[tensor]), location=tensor.location)
        copies[tensor] += 1
        is_computed = bool(tensor.operands) and not is_input(tensor)
        return replace(clone, copy=copies[tensor] - 1) if is_computed and copies[tensor] > 1 else clone

    return kernel.with_tensors(specialize(kernel, sweep.demands, sweep.roots, finish, sweep.kept))
