"""`--print-conflicts`: shows the exclusivity analysis."""

from __future__ import annotations

import sys

from fuser.dialects.function import Function
from fuser.dialects.schedule_ops import describe
from fuser.transforms.analysis.conflicts import MAX_CLONES, Conflict, ConflictSweep
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.preconditions import expect_fused
from fuser.transforms.machine.names import machine_named


def print_conflicts(function: Function, *, target: str = "cpu") -> Function:
    """Prints each conflict to standard error: the tensor, the competing indices, and where they differ.

    A producer may be computed at its consumer's resized index only if nothing else needs it at another. The
    indices are in terms of the kernel's loops, `i0`, `i1` and so on. The IR is left alone.
    """
    expect_fused("print-conflicts", function)
    for kernel in function.kernels():
        conflicts: list[Conflict] = []

        def record(conflict: Conflict, conflicts: list[Conflict] = conflicts) -> str:
            conflicts.append(conflict)
            return "recompute" if len(conflict.indices) <= MAX_CLONES else "cut"

        ConflictSweep(KernelSpace(kernel, machine_named(target)), record)
        lines = [f"@{kernel.name}: {describe(c.tensor)} is {c}" for c in reversed(conflicts) if c.axes]
        print(*lines or [f"@{kernel.name}: no conflicts"], sep="\n", file=sys.stderr)
    return function
