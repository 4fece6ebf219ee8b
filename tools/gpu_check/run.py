"""The second step: runs the saved Programs, compares them with NumPy, times them and prints the table."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import fuser
from fuser.errors import DeviceError, FuserError
from fuser.runtime import driver
from fuser.tools.gpu_check.cases import CASES, Case, mismatch
from fuser.tools.gpu_check.export import Manifest, program_path
from fuser.tools.workloads import WORKLOADS

if TYPE_CHECKING:
    from fuser.tools.gpu_check.timing import Timing

# Not the export's seed, so that a Program with run-time sizes meets new ones.
_SEED = 1
# torch.compile is the only slow part. It is not started after this, so that the whole stays within 8 minutes.
_LAST_COMPILE_SECONDS = 6 * 60

_HEADINGS = ("program", "check", "fuser us", "torch.compile us", "eager us", "copy us", "GB/s", "of copy")


def run(folder: Path, timed: bool) -> bool:
    """Says whether every result was right."""
    deadline = time.monotonic() + _LAST_COMPILE_SECONDS
    manifest = Manifest.read(folder)
    gpu = _describe_gpu()
    if timed:
        _require_torch()
    programs = {name: fuser.load(program_path(folder, name)) for name in manifest.compiled}

    problems = {}
    for name, program in programs.items():
        print(f"checking {name}", file=sys.stderr, flush=True)
        if problem := _check(CASES[name], program, manifest.scale, with_torch=timed):
            problems[name] = problem

    timings = {}
    for name, program in programs.items():
        if timed and name in WORKLOADS and name not in problems:
            from fuser.tools.gpu_check.timing import measure

            print(f"timing {name}", file=sys.stderr, flush=True)
            arguments = CASES[name].arguments(_SEED, manifest.scale)
            try:
                timings[name] = measure(program, WORKLOADS[name], arguments, time.monotonic() < deadline)
            except (RuntimeError, MemoryError) as error:  # An earlier fault must not cost us the table.
                problems[name] = f"while timing, {error}"

    rows = [[name, "FAILED" if name in problems else "ok", *_cells(timings.get(name))] for name in programs]
    rows += [[name, "not compiled"] for name in manifest.unsupported]
    print(f"{gpu}, workloads at scale {manifest.scale:g}\n")
    print(_table([list(_HEADINGS if timed else _HEADINGS[:2]), *rows]))
    notes = {name: timing.note for name, timing in timings.items() if timing.note}
    for name, note in (manifest.unsupported | notes | problems).items():
        print(f"{name}: {note}")
    print(f"\n{len(programs) - len(problems)} of {len(programs)} programs are right")
    return bool(programs) and not problems


def _describe_gpu() -> str:
    ordinal = driver.current_device()
    name = driver.call("cuDeviceGetName", 256, driver.call("cuDeviceGet", ordinal)).split(b"\0")[0].decode()
    return f"{name} ({driver.device_arch(ordinal)})"


def _require_torch() -> None:
    try:
        import torch
    except ImportError:
        raise DeviceError("timing needs PyTorch; install it, or pass --no-timing") from None
    if not torch.cuda.is_available():
        raise DeviceError("timing needs a PyTorch that can use the GPU; install one, or pass --no-timing")


def _check(case: Case, program: Callable[..., Any], scale: float, with_torch: bool) -> str | None:
    arguments = case.arguments(_SEED, scale)
    with np.errstate(all="ignore"):
        expected = _outcome(case.function, arguments)
    routes = {"host arrays": program}
    if with_torch:
        from fuser.tools.gpu_check.timing import through_tensors

        routes["device tensors"] = through_tensors(program)
    for route, function in routes.items():
        try:
            actual = _outcome(function, arguments)
        except (FuserError, RuntimeError) as error:
            return f"with {route}, {error}"
        if actual is None or expected is None:
            if actual is not expected:
                return f"with {route}, {'an unexpected' if actual is None else 'no'} IndexError"
            continue
        for position, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            if problem := mismatch(ours, theirs, case.accuracy):
                return f"with {route}, result {position}: {problem}"
    return None


def _outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any] | None:
    """The results, or None for an IndexError."""
    try:
        results = function(*arguments)
    except IndexError:
        return None
    return [np.asarray(each) for each in (results if isinstance(results, tuple) else (results,))]


def _cells(timing: "Timing | None") -> list[str]:
    if timing is None:
        return []
    times = (timing.ours, timing.compiled, timing.eager, timing.copy)
    return [
        *("-" if seconds is None else f"{seconds * 1e6:.1f}" for seconds in times),
        f"{timing.nbytes / timing.ours / 1e9:.0f}",
        f"{timing.copy / timing.ours:.0%}",
    ]


def _table(rows: list[list[str]]) -> str:
    widths = [max(len(row[column]) for row in rows if column < len(row)) for column in range(len(rows[0]))]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for name, *cells in rows
    )
