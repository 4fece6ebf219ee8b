"""Software prefetch on a CPU, where the hardware's cannot see what is coming."""

from __future__ import annotations

from fuser.transforms.analysis.nests import KernelNests, Nest
from fuser.transforms.lowering.elements import Emitter
from fuser.transforms.lowering.variants import Body
from fuser.transforms.target import Target


class Prefetcher:
    def __init__(self, emitter: Emitter, nests: KernelNests, target: Target) -> None:
        pass

    def emit(self, group: list[Nest], body: Body) -> None:
        pass
