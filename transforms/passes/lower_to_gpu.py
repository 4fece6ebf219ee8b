"""`--lower-to-gpu`: makes a `gpu.module` of each kernel."""

from __future__ import annotations

from fuser.dialects.module import Module
from fuser.transforms.lowering.gpu.backend import GpuBackend
from fuser.transforms.lowering.module import lower_module


def lower_to_gpu(module: Module, *, target: str = "sm_80") -> None:
    """Turns each kernel into a `gpu.module`, with barriers between filling and reading shared memory.

    Indices are 32 bits wide where the sizes allow, and division by a run-time size is a multiplication. An
    `iterdomain.launch` takes the place of each kernel's body. Kernels that come out identical share their
    code.
    """
    lower_module(module, "lower-to-gpu", GpuBackend.named(target))
