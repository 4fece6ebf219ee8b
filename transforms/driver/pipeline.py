"""Runs passes in MLIR's pass manager, from the same flags that `fuser-opt` takes."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial

from mlir import ir
from mlir.passmanager import PassManager

from fuser.dialects.context import from_mlir_error, print_module
from fuser.dialects.module import Module
from fuser.errors import FuserValueError
from fuser.transforms.driver.registry import PASSES

Observer = Callable[[str, ir.Operation], None]
"""Is shown the module after each pass, with the pass's name."""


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


class Pipeline:
    """Our passes and upstream ones, mixed as the flags say. A flag may also be an upstream pipeline."""

    def __init__(self, flags: Sequence[str], observe: Observer | None = None) -> None:
        self.manager = manager = PassManager("builtin.module")
        self._running: list[Module] = []  # The callbacks hold this list, and not the manager that holds them.
        for flag in flags:
            name, text = split_flag(flag)
            if name in PASSES:
                self._add(name, partial(PASSES[name].run, options=PASSES[name].options(text)))
            else:
                self._add("write", Module.forget)
                element = f"{name}{{{text}}}" if flag.startswith("-") and text else flag.lstrip("-")
                _add_upstream(manager, flag, element)
            if observe:
                self._add("observe", partial(_show, observe, name))
        self._add("write", Module.operation)

    def _add(self, name: str, step: Callable[[Module], object]) -> None:
        running = self._running
        self.manager.add(lambda _op, _pass: step(running[0]), name, name)

    def run(self, op: ir.Operation) -> Module:
        self._running[:] = [Module(op)]
        try:
            with ir.Location.unknown():
                self.manager.run(op)
            return self._running[0]
        except ir.MLIRError as error:
            raise from_mlir_error(error, None) from None
        finally:
            self._running.clear()


def _show(observe: Observer, name: str, module: Module) -> None:
    observe(name, module.operation())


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
