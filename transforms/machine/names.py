"""From the value of a `target=` option to a machine."""

from __future__ import annotations

from functools import cache

from fuser.transforms.machine.cpu import Cpu
from fuser.transforms.machine.gpu import Gpu
from fuser.transforms.machine.model import Machine


@cache
def machine_named(name: str) -> Machine:
    """`cpu` is this processor, and `cuda` is `sm_80`. Baselines such as `x86-64-v3` name other processors."""
    if name in ("cuda", "sim", "gpu"):
        return Gpu.named("sm_80")
    return Gpu.named(name) if name.startswith("sm_") else Cpu.named(name)


def is_same_machine(a: str, b: str) -> bool:
    names = {machine_named(name).name for name in (a, b)}
    return len(names) == 1 or names == {"cpu", "native"}
