"""Runs part of a Program's pipeline again, to show the IR on the way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mlir import ir

from fuser.dialects.context import new_context, parse, print_module
from fuser.errors import FuserValueError
from fuser.transforms.driver.compiler import LOCK
from fuser.transforms.driver.pipeline import Pipeline, split_flag


def flags_through(pipeline: Sequence[str], name: str) -> Sequence[str]:
    names = [split_flag(flag)[0] for flag in pipeline]
    name = split_flag(name)[0]
    if name != "traced" and name not in names:
        raise FuserValueError(f"the pipeline has no pass '{name}'; it has {', '.join(names)}")
    return pipeline[: names.index(name) + 1] if name != "traced" else ()


@contextmanager
def module_after(traced_ir: str, pipeline: Sequence[str], name: str) -> Iterator[ir.Operation]:
    with LOCK, new_context() as context:
        module = parse(traced_ir, context)
        Pipeline(flags_through(pipeline, name)).run(module.operation)
        yield module.operation


def ir_after(traced_ir: str, pipeline: Sequence[str], name: str) -> str:
    with module_after(traced_ir, pipeline, name) as module:
        return print_module(module)
