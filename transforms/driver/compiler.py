"""The compiler's entry points for front ends. MLIR is loaded only when the disk cache misses."""

from __future__ import annotations

import gc
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING

from fuser import disk_cache
from fuser.dialects.fingerprint import fingerprint
from fuser.dialects.function import Function
from fuser.runtime.artifact import Artifact, reference_to
from fuser.transforms.analysis.argument_facts import Facts, format_facts
from fuser.transforms.machine.names import machine_named

if TYPE_CHECKING:
    from mlir import ir

LOCK = threading.RLock()
"""Held while compiling, which pauses the garbage collector for the whole process."""

# A fork waits for any compile in progress, or the child would inherit it half done and the lock held.
os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release)

IMPORT = "--import-upstream"
"""Comes before the pipeline wherever the input is text, which may have upstream's ops."""

_log = logging.getLogger("fuser.compiler")


def pipeline_for(facts: Sequence[Facts], target: str) -> tuple[str, ...]:
    option = f"=target={target}"
    return (
        f"--concretize=args={format_facts(facts)}" if facts else "--concretize",
        "--simplify",
        "--cheapen-arithmetic",
        f"--unroll-loops{option}",
        f"--decompose-reductions{option}",
        f"--fuse{option}",
        f"--recompute{option}",
        "--bufferize",
        "--sink-loops",
        "--fuse-horizontal",
        f"--schedule{option}",
        "--propagate-schedule",
        f"--lower-to-{machine_named(target).kind}{option}",
        f"--expand-arithmetic{option}",
    )


def _module_of(function: Function) -> ir.Module:
    from mlir import ir

    from fuser.dialects.writer import write_module

    module = ir.Module.create()
    write_module(module.operation, [function])
    return module


def compile_function(function: Function, facts: Sequence[Facts], target: str) -> Artifact:
    """Compiles for arguments like these. `target` is "cpu", a CPU baseline, or an architecture: "sm_90"."""
    pipeline = pipeline_for(facts, target)
    return _compile(fingerprint(function), lambda context: _module_of(function), pipeline, target)


def compile_side_by_side(
    name: str, members: Sequence[tuple[Function, Sequence[Facts]]], target: str
) -> Artifact:
    """One artifact for many calls of static functions, whose kernels share launches.

    It takes the arguments of each member in turn. Its pipeline starts where those of the members meet.
    """
    uses = [(function, pipeline_for(facts, target)) for function, facts in members]
    meeting = uses[0][1].index("--fuse-horizontal")
    digests = {function: fingerprint(function) for function in dict(uses)}
    source = repr([(digests[function], pipeline[0]) for function, pipeline in uses]).encode()

    def build(context: ir.Context) -> ir.Module:
        from fuser.transforms.driver.pipeline import Pipeline
        from fuser.transforms.driver.side_by_side import side_by_side

        @cache
        def fused(function: Function, pipeline: tuple[str, ...]) -> Function:
            return Pipeline(pipeline[:meeting]).run(_module_of(function).operation).functions()[0]

        return _module_of(side_by_side(name, [fused(*use) for use in uses]))

    return _compile(source, build, ("--fuse-horizontal=kernels=all", *uses[0][1][meeting + 1 :]), target)


def compile_text(text: str, facts: Sequence[Facts], target: str, options: Sequence[str] = ()) -> Artifact:
    """`options` are flags such as `--recompute=strategy=stage`, whose options are added to the pipeline's."""
    pipeline = [IMPORT, *pipeline_for(facts, target)]
    for name, _, extra in (option.partition("=") for option in options):
        position = [flag.partition("=")[0] for flag in pipeline].index(name)
        pipeline[position] += f" {extra}" if "=" in pipeline[position] else f"={extra}"
    return compile_module(text, tuple(pipeline), target)


def compile_module(text: str, pipeline: tuple[str, ...], target: str = "cpu") -> Artifact:
    """Compiles IR from any stage, with the passes that are left."""

    def build(context: ir.Context) -> ir.Module:
        from fuser.dialects.context import parse

        return parse(text, context)

    return _compile(text.encode(errors="replace"), build, pipeline, target)


def read_text(text: str) -> Function:
    """The one public function of a module in textual IR."""
    from fuser.dialects.context import TEXT, diagnostic, new_context, parse
    from fuser.dialects.module import Module
    from fuser.dialects.requirement import Location
    from fuser.transforms.passes.import_upstream import import_upstream

    with LOCK, new_context() as context:
        parsed = parse(text, context)
        module = Module(parsed.operation)
        import_upstream(module)
        functions = module.functions()
    if len(functions) != 1:
        raise diagnostic(f"expected one public function, not {len(functions)}", Location(TEXT, 1, 1))
    return functions[0]


def _compile(
    source: bytes, build: Callable[[ir.Context], ir.Module], pipeline: tuple[str, ...], target: str
) -> Artifact:
    key = [source, repr((pipeline, machine_named(target))).encode()]
    artifact = None if os.environ.get("FUSER_DUMP") else disk_cache.fetch(key)
    if artifact is not None:
        return artifact
    from mlir import ir

    from fuser.dialects.attributes import large_constants_by_reference
    from fuser.dialects.context import new_context
    from fuser.transforms.driver.emission import emit_artifact
    from fuser.transforms.driver.pipeline import Pipeline, dumper

    start = time.perf_counter()
    dump = dumper()
    holding = nullcontext() if dump else large_constants_by_reference(reference_to)
    with LOCK, _collection_paused(), new_context() as context, ir.Location.unknown(), holding:
        module = build(context)
        traced = module.operation.get_asm(enable_debug_info=True)
        if dump:
            dump("traced", module.operation)
        artifact = emit_artifact(Pipeline(pipeline, dump).run(module.operation), traced, pipeline)
    _log.debug("compiled %d kernels in %.0f ms", len(artifact.kernels), (time.perf_counter() - start) * 1e3)
    disk_cache.store(key, artifact)
    return artifact


@contextmanager
def _collection_paused() -> Iterator[None]:
    """Compiling makes many objects, and one full collection in a process that has PyTorch outlasts it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
