"""What the compiler hands to the runtime."""

from dataclasses import dataclass

from fuser.runtime.plan import Plan


@dataclass(frozen=True)
class Kernel:
    """One launch of a Program.

    `schedule` is "pointwise", "resize", "transpose", "reduction", "normalization" or "horizontal". `ptx` is
    a whole module whose entry is called `name`, or None on the CPU.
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
