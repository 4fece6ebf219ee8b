"""The compiler's decisions, timed against their alternatives."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from fuser.jit import jit
from fuser.tools.bench.contenders import check_results
from fuser.tools.bench.programs import CONFLICTS, PLAIN_SCHEDULE, STRATEGIES, compile_with
from fuser.tools.bench.report import Report, geomean, progress
from fuser.tools.bench.settings import Settings, arguments_of
from fuser.tools.bench.timing import Run, Timing, fastest, interleave
from fuser.tools.workloads import WORKLOADS, Arguments


def dynamic(settings: Settings) -> Report:
    """Kernels for run-time sizes against kernels specialized on them."""
    report = Report("Run-time sizes against specialized ones")
    for name in progress("dynamic", settings.large_programs):
        function = WORKLOADS[name].function
        variants = {"specialized": jit(function, dynamic=False), "dynamic": jit(function, dynamic=True)}
        times = _compare(name, function, variants, arguments_of(name, settings.scale), settings)
        report.rows[name] = {**times, "dynamic / specialized": times["dynamic"] / times["specialized"]}
    report.judge_column("dynamic / specialized", geomean, "at most", 1.15)
    return report


def conflicts(settings: Settings) -> Report:
    """Recomputing, staging and cutting against the automatic choice among them."""
    arguments = arguments_of("rotate_residual", settings.scale)
    report = Report(f"Resolutions of a conflict, on float32{list(arguments[0].shape)}")
    for name in progress("conflicts", CONFLICTS):
        programs = {
            strategy: compile_with(CONFLICTS[name], arguments, f"--recompute=strategy={strategy}")
            for strategy in (*STRATEGIES, "auto")
        }
        times = _compare(name, CONFLICTS[name], programs, arguments, settings)
        code = {strategy: program._artifact.object_code for strategy, program in programs.items()}
        report.rows[name] = {
            **times,
            "auto's code is that of": ", ".join(s for s in STRATEGIES if code[s] == code["auto"]) or "a mix",
            "auto / best": times["auto"] / fastest({strategy: times[strategy] for strategy in STRATEGIES}),
        }
    report.judge_column("auto / best", max, "at most", 1.15)
    return report


def transpose(settings: Settings) -> Report:
    """The tiled schedule for a transpose against the plain one."""
    (matrix,) = arguments_of("transpose", settings.scale)
    report = Report(f"Transposing {list(matrix.shape)}")
    dtypes = {"float32": np.float32, "bfloat16": ml_dtypes.bfloat16}
    for name in progress("transpose", dtypes):
        arguments = (matrix.astype(dtypes[name]),)
        programs: dict[str, Callable[..., Any]] = {
            "tiled": jit(np.transpose),
            "plain": compile_with(np.transpose, arguments, PLAIN_SCHEDULE),
        }
        times = _compare(name, np.transpose, programs, arguments, settings)
        report.rows[name] = {**times, "plain / tiled": times["plain"] / times["tiled"]}
    report.judge_column("plain / tiled", min, "at least", 2)
    return report


def _compare(
    name: str,
    reference: Callable[..., Any],
    variants: Mapping[str, Callable[..., Any]],
    arguments: Arguments,
    settings: Settings,
) -> dict[str, Timing]:
    runs: dict[str, Run] = {label: partial(variant, *arguments) for label, variant in variants.items()}
    check_results(name, runs, reference(*arguments))
    return interleave(runs, settings.rounds)
