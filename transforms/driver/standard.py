"""`--compile`: one flag that stands for the flags of the standard pipeline."""

from __future__ import annotations

from collections.abc import Sequence

from fuser.transforms.analysis.argument_facts import parse_facts
from fuser.transforms.driver.compiler import IMPORT, pipeline_for
from fuser.transforms.driver.pipeline import split_flag
from fuser.transforms.driver.registry import Pass

TYPICAL_EXTENT = 256


def compile_(*, target: str = "cpu", args: str = "") -> list[str]:
    """Runs `--import-upstream`, and then the pipeline that `jit` runs. `--emit` works after it.

    `args` is as for `--concretize`. Without it, the code is for the class of calls in which each `?` extent
    is 256, unless the program fixes it, and each `index` argument is 2.
    """
    concretize, *rest = pipeline_for(parse_facts(args), target)
    return [IMPORT, concretize if args else f"{concretize}=guess={TYPICAL_EXTENT}", *rest]


COMPILE = Pass(compile_)


def spelled_out(flags: Sequence[str], recorded_target: str | None = None) -> list[str]:
    """The flags, with the passes that `--compile` stands for in its place."""
    passes = []
    for flag in flags:
        name, text = split_flag(flag)
        if name == COMPILE.name:
            options = COMPILE.options(text)
            options["target"] = options.get("target") or recorded_target or COMPILE.defaults["target"]
            passes += compile_(**options)
        else:
            passes.append(flag)
    return passes
