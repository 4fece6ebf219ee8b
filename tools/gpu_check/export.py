"""The first step: compiles the cases into a folder of saved Programs. Inputs are not saved, only seeded."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import fuser
from fuser.errors import FuserValueError
from fuser.tools.gpu_check.cases import CASES
from fuser.tools.isolation import in_fresh_processes

_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Manifest:
    """`unsupported` gives the compiler's reason for each case that it refused."""

    scale: float
    compiled: list[str]
    unsupported: dict[str, str]

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            manifest = cls(**json.loads((folder / _MANIFEST).read_text()))
            unknown = set(manifest.compiled) - CASES.keys()
        except (OSError, ValueError, TypeError) as error:
            raise FuserValueError(f"{folder} does not hold what the export step writes: {error}") from None
        if unknown:
            raise FuserValueError(
                f"{folder} comes from another version of fuser, which has {sorted(unknown)}"
            )
        return manifest


def program_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.fuser"


def export(folder: Path, names: Sequence[str], arch: str | None, scale: float) -> None:
    """With no `arch`, it compiles for this machine's GPU."""
    folder.mkdir(parents=True, exist_ok=True)
    manifest = Manifest(scale, [], {})
    for name, outcome in zip(names, in_fresh_processes(partial(_compile, arch=arch, scale=scale), names)):
        if isinstance(outcome, str):
            manifest.unsupported[name] = outcome
            print(f"{name}: not compiled: {outcome}")
            continue
        outcome.save(program_path(folder, name))
        manifest.compiled.append(name)
        print(f"{name}: {', '.join(kernel.schedule for kernel in outcome.kernels)}")
    (folder / _MANIFEST).write_text(json.dumps(asdict(manifest), indent=2))


def _compile(name: str, arch: str | None, scale: float) -> fuser.Program | str:
    """The Program, or the compiler's reason for refusing."""
    case = CASES[name]
    jitted = fuser.jit(
        case.function, target="cuda", arch=arch, dynamic=case.dynamic, check_indices=case.check_indices
    )
    try:
        return jitted.compile(*case.arguments(seed=0, scale=scale))
    except fuser.UnsupportedError as error:
        return str(error)
