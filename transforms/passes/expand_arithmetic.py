"""`--expand-arithmetic`: leaves only arithmetic that the machine compiles to NumPy's answers."""

from __future__ import annotations

from fuser.dialects.context import diagnostic
from fuser.dialects.module import Module
from fuser.dialects.reader import uses_dialect
from fuser.transforms.lowering.module import lowered_for
from fuser.transforms.machine.names import machine_named
from fuser.transforms.maths.expansion import expand_kernels


def expand_arithmetic(module: Module, *, target: str = "cpu") -> None:
    """Rewrites the arithmetic in lowered kernels into ops that the target compiles, with NumPy's answers.

    Half-precision ops compute in `f32` and round after each. On a CPU, `math` ops become vector routines.
    """
    op = module.operation()
    if not module.has_code and uses_dialect(op) and lowered_for(module) is None:
        message = "--expand-arithmetic found tensors; run --lower-to-cpu or --lower-to-gpu first"
        raise diagnostic(message, module.location)
    expand_kernels(op, machine_named(target))
