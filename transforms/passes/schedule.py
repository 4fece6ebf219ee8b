"""`--schedule`: writes each kernel's loops into the IR."""

from __future__ import annotations

from functools import partial
from typing import Literal

from fuser.dialects.function import Function
from fuser.transforms.analysis.preconditions import expect_fused
from fuser.transforms.analysis.traffic import bypasses_cache
from fuser.transforms.machine.names import machine_named
from fuser.transforms.schedulers.automatic import Options, schedule_kernel
from fuser.transforms.schedulers.parameters import Settings


def schedule(
    function: Function,
    *,
    target: str = "cpu",
    transpose: Literal["auto", "never"] = "auto",
    tile: int = 0,
    **parameters: str,
) -> Function:
    """Chooses a scheduler for each kernel, names it in `iterdomain.schedule`, and writes `iterdomain.loops`.

    The reference tensor gets loops, and so does each tile whose loops cannot follow from its user's: a
    reduction, or a stage that needs other vectors. Loops that are already there are kept, and checked.
    `transpose=never` forces the plain schedule on a kernel that transposes, and `tile` sets the side of a
    transposed tile, in elements.

    Any other option sets a parameter that a kernel's notes show: `f_0.threads=256` for the kernel `f_0`, and
    `threads=256` for each kernel that has one of that name.
    """
    expect_fused("schedule", function)
    machine, settings = machine_named(target), Settings(parameters)

    def schedule_launch(launch: Function) -> Function:
        options = Options(transpose == "auto", tile, bypasses_cache(launch, machine), settings)
        schedule_member = partial(schedule_kernel, machine=machine, options=options)
        return launch.with_computing_kernels(schedule_member) if launch.calls() else schedule_member(launch)

    scheduled = function.with_kernels(schedule_launch)
    settings.refuse_unused(function.location)
    return scheduled
