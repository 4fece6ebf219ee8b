"""`--lower-to-cpu`: makes a function of each kernel, for any thread to run over a range of its blocks."""

from __future__ import annotations

from fuser.dialects.module import Module
from fuser.transforms.lowering.cpu.backend import CpuBackend
from fuser.transforms.lowering.module import lower_module


def lower_to_cpu(module: Module, *, target: str = "cpu") -> None:
    """Turns each kernel into a function of `scf`, `vector`, `arith` and `llvm` ops over a range of blocks.

    Loops are split at resize boundaries, so the interior runs unmasked in full vectors. Large results are
    written with streaming stores. The functions go into a nested module, and an `iterdomain.launch` takes the
    place of each kernel's body. Kernels that come out identical share their code.
    """
    lower_module(module, "lower-to-cpu", CpuBackend.named(target))
