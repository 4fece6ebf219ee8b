"""Runs passes in MLIR's pass manager, from the same flags that `fuser-opt` takes."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Sequence

from mlir import ir
from mlir.passmanager import PassManager

from fuser.dialects.context import diagnostic, from_mlir_error, location_of, print_module
from fuser.dialects.reader import uses_dialect
from fuser.errors import FuserValueError
from fuser.transforms.driver.emission import lowered_target
from fuser.transforms.driver.registry import PASSES as PASSES
from fuser.transforms.driver.registry import module_pass
from fuser.transforms.machine.target import target_named
from fuser.transforms.maths.expansion import expand_arithmetic
from fuser.transforms.passes import (  # noqa: F401  (Importing a pass registers it.)
    concretize,
    decompose_reductions,
    fuse,
    fuse_horizontal,
    lower,
    print_conflicts,
    propagate_schedule,
    recompute,
    schedule,
    simplify,
)

Observer = Callable[[str, ir.Operation], None]
"""Is shown the module after each pass, with the pass's name."""


@module_pass("expand-arithmetic")
def _expand_arithmetic(module: ir.Operation, *, target: str = "cpu") -> None:
    """Rewrites the arithmetic in lowered kernels into ops that the target compiles, with NumPy's answers.

    Half-precision ops compute in `f32` and round after each. On a CPU, `math` ops become vector routines.
    """
    cpu, place = target_named(target).cpu, location_of(module.location)
    if "iterdomain.target" in module.attributes:
        lowered = lowered_target(module)
        if lowered.is_gpu != (cpu is None):
            raise diagnostic(
                f"--expand-arithmetic needs target={lowered.name}, as lowered, not {target}", place
            )
    elif uses_dialect(module):
        raise diagnostic(
            "--expand-arithmetic found tensors; run --lower-to-cpu or --lower-to-gpu first", place
        )
    expand_arithmetic(module, "cpu" if cpu else "gpu", cpu.features if cpu else ())


def split_flag(flag: str) -> tuple[str, str]:
    """`--name=options` as its name and its options."""
    name, _, options = flag.lstrip("-").partition("=")
    return name, options


def flags_of(pipeline: str) -> list[str]:
    """The flags for a pipeline such as `builtin.module(simplify,fuse{target=cpu},func.func(cse))`."""
    anchored = re.fullmatch(r"\s*builtin\.module\s*\((.*)\)\s*", pipeline, re.DOTALL)
    if anchored is None:
        raise FuserValueError(f"a pipeline has the form builtin.module(...), not '{pipeline}'")
    elements, depth = [""], 0
    for character in anchored[1]:
        depth += (character in "({") - (character in ")}")
        if character == "," and depth == 0:
            elements.append("")
        else:
            elements[-1] += character
    return [
        re.sub(r"(?s)^([\w-]+)\s*\{(.*)\}$", r"--\1=\2", part.strip()) for part in elements if part.strip()
    ]


def pass_manager(flags: Sequence[str], observe: Observer | None = None) -> PassManager:
    """Our passes and upstream ones, mixed as the flags say. A flag may also be an upstream pipeline."""
    manager = PassManager("builtin.module")
    for flag in flags:
        name, text = split_flag(flag)
        if name in PASSES:
            manager.add(_callback(name, text), name, name)
        else:
            _add_upstream(
                manager, flag, f"{name}{{{text}}}" if flag.startswith("-") and text else flag.lstrip("-")
            )
        if observe:
            manager.add(lambda module, _, name=name: observe(name, module), "observe")
    return manager


def _add_upstream(manager: PassManager, flag: str, element: str) -> None:
    try:
        manager.add(element)
    except ValueError as error:
        anchor = re.search(
            r"restricted to '([\w.]+)' on a PassManager intended to run on 'builtin", str(error)
        )
        if anchor and not element.startswith(anchor[1]):
            return _add_upstream(manager, flag, f"{anchor[1]}({element})")
        reason = str(error).split("error: ")[-1].strip().partition("\n")[0]
        raise FuserValueError(f"{flag} is no pass of ours, and MLIR says: {reason}") from None


def _callback(name: str, text: str) -> Callable[[ir.Operation, object], None]:
    registered = PASSES[name]
    options = registered.options(text)
    return lambda module, _: registered.run(module, **options)


def run_passes(module: ir.Module, manager: PassManager) -> None:
    try:
        with ir.Location.unknown():
            manager.run(module.operation)
    except ir.MLIRError as error:
        raise from_mlir_error(error, None) from None


def dump_header(name: str) -> str:
    return f"// -----// IR Dump After {name} //----- //"


def dumper() -> Observer | None:
    """Prints the module to standard error at the stages that FUSER_DUMP names."""
    stages = {name.strip().lstrip("-") for name in os.environ.get("FUSER_DUMP", "").split(",")} - {""}
    unknown = stages - {"traced", "all", *PASSES}
    if unknown:
        raise FuserValueError(
            f"FUSER_DUMP names {', '.join(sorted(unknown))}; choose from traced, all, {', '.join(PASSES)}"
        )

    def dump(name: str, module: ir.Operation) -> None:
        if name in stages or "all" in stages:
            print(dump_header(name), print_module(module), sep="\n", file=sys.stderr)

    return dump if stages else None
