"""The second step: runs the saved Programs, compares them with NumPy, times them and prints the table."""

import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import fuser
from fuser.errors import FuserError
from fuser.runtime import driver
from fuser.tools.bench.timing import Timing
from fuser.tools.gpu_check.cases import CASES, Case, mismatch
from fuser.tools.gpu_check.export import Manifest, program_path
from fuser.tools.gpu_check.tensors import Function, on_gpu, routes, torch_gpu
from fuser.tools.gpu_check.timing import COPY, EAGER, INDUCTOR, OURS, Times, contenders, measure
from fuser.tools.workloads import WORKLOADS, as_tuple

# Not the export's seed, so that a Program with run-time sizes meets new ones.
_SEED = 1
# torch.compile is the only slow part. It is not started after this, so that the whole stays within 8 minutes.
_LAST_COMPILE_SECONDS = 6 * 60
_ROUNDS = 15

_HEADINGS = ("program", "check", "fuser us", "torch.compile us", "eager us", "copy us", "GB/s", "of copy")
_HEADINGS_OF_HOST = ("fuser host us", "torch.compile host us", "eager host us")


def run(folder: Path, timed: bool) -> bool:
    """Says whether every result was right."""
    deadline = time.monotonic() + _LAST_COMPILE_SECONDS
    manifest = Manifest.read(folder)
    ordinal = driver.current_device()
    gpu = f"{driver.device_name(ordinal)} ({driver.device_arch(ordinal)})"
    if timed:
        torch_gpu()
    programs = {name: fuser.load(program_path(folder, name)) for name in manifest.compiled}

    problems, ways = {}, routes()
    for name, program in programs.items():
        print(f"checking {name}", file=sys.stderr, flush=True)
        if problem := _check(CASES[name], program, manifest.scale, ways):
            problems[name] = problem

    timings, notes = {}, {}
    for name, program in programs.items():
        if timed and name in WORKLOADS and name not in problems:
            print(f"timing {name}", file=sys.stderr, flush=True)
            try:
                timings[name], notes[name] = _time(name, program, manifest.scale, time.monotonic() < deadline)
            except (RuntimeError, MemoryError) as error:  # An earlier fault must not cost us the table.
                problems[name] = f"while timing, {error}"

    rows = [[name, "FAILED" if name in problems else "ok", *_cells(timings.get(name))] for name in programs]
    rows += [[name, "not compiled"] for name in manifest.unsupported]
    print(f"{gpu}, workloads at scale {manifest.scale:g}, with {', '.join(ways)}\n")
    print(_table([[*_HEADINGS, *_HEADINGS_OF_HOST] if timed else list(_HEADINGS[:2]), *rows]))
    for name, note in (manifest.unsupported | notes | problems).items():
        if note:
            print(f"{name}: {note}")
    print(f"\n{len(programs) - len(problems)} of {len(programs)} programs are right")
    return bool(programs) and not problems


def _check(case: Case, program: Function, scale: float, ways: Mapping[str, Function]) -> str | None:
    arguments = case.arguments(_SEED, scale)
    with np.errstate(all="ignore"):
        expected = _outcome(case.function, *arguments)
    for name, route in ways.items():
        try:
            actual = _outcome(route, program, *arguments)
        except (FuserError, RuntimeError, ImportError) as error:
            return f"with {name}, {error}"
        if actual is not None and (problem := _difference(actual, expected, case)):
            return f"with {name}, {problem}"
    return None


def _outcome(function: Function, *arguments: Any) -> Any:
    """What it gives, or the class IndexError."""
    try:
        return function(*arguments)
    except IndexError:
        return IndexError


def _difference(actual: Any, expected: Any, case: Case) -> str | None:
    if actual is IndexError or expected is IndexError:
        return (
            None if actual is expected else f"{'an unexpected' if actual is IndexError else 'no'} IndexError"
        )
    for position, (ours, theirs) in enumerate(zip(as_tuple(actual), as_tuple(expected), strict=True)):
        if problem := mismatch(np.asarray(ours), np.asarray(theirs), case.accuracy):
            return f"result {position}: {problem}"
    return None


def _time(name: str, program: Function, scale: float, may_compile: bool) -> tuple[Times, str]:
    workload, arguments = WORKLOADS[name], CASES[name].arguments(_SEED, scale)
    runs, note = contenders(program, workload, on_gpu(arguments), may_compile)
    times = measure(runs, workload.bytes_read(*arguments), _ROUNDS)
    return times, note if may_compile else "torch.compile was left out, for lack of time"


def _cells(times: Times | None) -> list[str]:
    if times is None:
        return []
    ours = times.kernels[OURS]
    return [
        *(_microseconds(times.kernels.get(name)) for name in (OURS, INDUCTOR, EAGER, COPY)),
        f"{times.nbytes / ours.median / 1e9:.0f}",
        f"{times.kernels[COPY] / ours:.0%}",
        *(_microseconds(times.host.get(name)) for name in (OURS, INDUCTOR, EAGER)),
    ]


def _microseconds(timing: Timing | None) -> str:
    return "-" if timing is None else f"{timing.median * 1e6:.1f}"


def _table(rows: list[list[str]]) -> str:
    widths = [max(len(row[column]) for row in rows if column < len(row)) for column in range(len(rows[0]))]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for name, *cells in rows
    )
