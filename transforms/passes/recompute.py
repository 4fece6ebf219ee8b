"""`--recompute`: makes every computed tensor of a kernel wanted at just one index."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from fuser.dialects.algebra import example
from fuser.dialects.function import Call, Function, Output
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.conflicts import ConflictSweep
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.preconditions import expect_fused, expect_unscheduled
from fuser.transforms.fusion.cost_model import CostModel
from fuser.transforms.fusion.long_rows import stage_row_tails
from fuser.transforms.fusion.outlining import inline, name_kernels
from fuser.transforms.fusion.resolutions import clone_and_stage, cut
from fuser.transforms.machine.model import Machine
from fuser.transforms.machine.names import machine_named
from fuser.transforms.schedulers.automatic import trial_schedule

Strategy = Literal["auto", "recompute", "stage", "cut"]

MAX_CUT_DEPTH = 3
"""Pieces are cut again only so often, as fusing them afresh can bring the same conflict back."""


def recompute(function: Function, *, target: str = "cpu", strategy: Strategy = "auto") -> Function:
    """Finds tensors wanted through conflicting resizes, and resolves each conflict in the cheapest way.

    - `recompute` clones the producers, one clone per distinct index, marked `iterdomain.copy`. Clones that
      meet at the same element in one iteration are evaluated once.
    - `stage` computes each element once per block. `--propagate-schedule` decides where it is kept.
    - `cut` writes the tensor to memory, and moves its users to another kernel.

    `strategy` is `auto`, or one of these to take wherever it is possible.
    """
    expect_fused("recompute", function)
    expect_unscheduled("recompute", function)
    resolved = _resolve_calls(function, machine_named(target), strategy)
    return function if resolved is function else name_kernels(resolved)


def _resolve_calls(function: Function, machine: Machine, strategy: str, depth: int = 0) -> Function:
    new: dict[Tensor, Tensor] = {}
    replacements: dict[Tensor, list[Tensor]] = {}
    for tensor in function.tensors():
        if isinstance(tensor, Output):
            new[tensor] = replacements[tensor.call][tensor.number]
            continue
        new[tensor] = updated = tensor.updated(new.__getitem__)
        if isinstance(updated, Call):
            kernel = _resolve(updated.kernel, machine, strategy, depth)
            call = updated if kernel is updated.kernel else replace(updated, kernel=kernel)
            replacements[tensor] = inline(call) if kernel.calls() else list(call.outputs())
    changed = any(isinstance(t, Output) and new[t].identity() != t.identity() for t in new)
    return function.with_tensors(new) if changed else function


def _resolve(
    kernel: Function, machine: Machine, strategy: str, depth: int, may_stage: bool = True
) -> Function:
    """The kernel with its conflicts resolved. If there is a cut, it comes back as calls to its pieces."""
    if kernel.library_step:
        return kernel
    if any(tensor.copy for tensor in kernel.tensors()):
        return kernel
    space = KernelSpace(kernel, machine)
    given = kernel
    if divided := stage_row_tails(space):
        kernel, space = divided, KernelSpace(divided, machine)
    model = CostModel(space, strategy, may_stage and not space.walk, may_cut=depth < MAX_CUT_DEPTH)
    sweep = ConflictSweep(space, model)
    if not model.decisions:
        return kernel
    cuts = {conflict.tensor: conflict for conflict, way in model.decisions.items() if way == "cut"}
    if cuts:
        return _resolve_calls(cut(kernel, cuts, machine), machine, strategy, depth + 1)
    staged = {conflict.tensor: conflict for conflict, way in model.decisions.items() if way == "stage"}
    recomputed = [conflict for conflict, way in model.decisions.items() if way == "recompute"]
    resolved = clone_and_stage(kernel, sweep, staged, recomputed)
    if staged and not kernel.loops and not _stages_hold_up(resolved, space, model):
        return _resolve(given, machine, strategy, depth, may_stage=False)
    return resolved


def _stages_hold_up(kernel: Function, space: KernelSpace, model: CostModel) -> bool:
    """The model guesses each tile from one point of the frame. A trial schedule shows what blocks do."""
    limit = space.machine.tile_limit
    if limit is None and space.survey.reductions and model.largest_stage <= example(space.row_length):
        return True  # A block takes whole rows, as the model took it to.
    nests, tile_bytes = trial_schedule(kernel, space.machine)
    return (limit is None or tile_bytes <= limit) and model.accepts(nests)
