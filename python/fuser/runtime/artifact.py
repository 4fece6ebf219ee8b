"""What the compiler hands to the runtime."""

import hashlib
import re
from dataclasses import dataclass

from fuser.runtime.plan import Plan

_REFERENCE = re.compile(r"(dense_resource<held_[0-9a-f]{64}>)( : tensor<\w+>)")


@dataclass(frozen=True)
class Kernel:
    """One launch of a Program.

    `schedule` is "pointwise", "resize", "transpose", "reduction", "normalization", "scan", "scatter" or
    "horizontal"; or "library" for a library step. `ptx` is a whole module whose entry is called `name`, or
    None on the CPU and for a library step.
    """

    name: str
    schedule: str
    ptx: str | None


@dataclass(frozen=True)
class Artifact:
    """A compiled function, free of any reference to the compiler.

    `kernels` match `plan.launches` one to one; launches of identical code share a name. For the CPU,
    `object_code` is one relocatable object that defines every kernel, and `cpu_features` are the LLVM
    features that it may use. For a GPU, `arch` is what the PTX targets.
    """

    plan: Plan
    kernels: tuple[Kernel, ...]
    arch: str | None
    object_code: bytes | None
    cpu_features: tuple[str, ...]
    traced_ir: str
    pipeline: tuple[str, ...]
    explanation: str

    @property
    def compiled(self) -> list[Kernel]:
        """The kernels that are not library steps."""
        return [kernel for kernel, launch in zip(self.kernels, self.plan.launches) if not launch.library_step]

    @property
    def traced_text(self) -> str:
        """`traced_ir` with the elements of its large constants. One that no kernel reads is all zeros."""
        if not _REFERENCE.search(self.traced_ir):
            return self.traced_ir
        constants = {reference_to(data): data for data in self.plan.constants}

        def spelled(match: re.Match[str]) -> str:
            if data := constants.get(match[1]):
                return f'dense<"0x{data.hex().upper()}">{match[2]}'
            return f"dense<{'0.0' if 'f' in match[2] else '0'}>{match[2]}"

        return _REFERENCE.sub(spelled, self.traced_ir)


def reference_to(data: bytes) -> str:
    """What stands for a large constant's elements in `traced_ir`."""
    return f"dense_resource<held_{hashlib.sha256(data).hexdigest()}>"
