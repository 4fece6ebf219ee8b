"""`--expand-arithmetic`: leaves only arithmetic that the machine compiles to NumPy's answers."""

from __future__ import annotations

from fuser.dialects.context import diagnostic, location_of
from fuser.dialects.module import Module
from fuser.dialects.reader import uses_dialect
from fuser.transforms.lowering.module import lowered_for
from fuser.transforms.machine.names import machine_named
from fuser.transforms.maths.expansion import expand_kernels


def expand_arithmetic(module: Module, *, target: str = "cpu") -> None:
    """Rewrites the arithmetic in lowered kernels into ops that the target compiles, with NumPy's answers.

    Half-precision ops compute in `f32` and round after each. On a CPU, `math` ops become vector routines.
    """
    op, machine = module.operation(), machine_named(target)
    lowered, place = lowered_for(op), location_of(op.location)
    if lowered is not None and lowered.kind != machine.kind:
        raise diagnostic(f"--expand-arithmetic needs target={lowered.name}, as lowered, not {target}", place)
    if lowered is None and uses_dialect(op):
        raise diagnostic(
            "--expand-arithmetic found tensors; run --lower-to-cpu or --lower-to-gpu first", place
        )
    expand_kernels(op, machine)
