"""Times fuser beside NumPy, PyTorch, JAX and Numba, and says which of its targets are met.

Results are checked first. Contenders take turns in one process, on the same cores, and a time is the median
of whole calls, allocation included, ± half the distance between the quartiles.
"""

import argparse
import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from fuser.errors import FuserError
from fuser.runtime.cpu import thread_count
from fuser.tools.bench import (
    allocator,
    chart,
    choices,
    compile_time,
    idioms,
    scaling,
    simulated,
    stepping,
    throughput,
    training,
)
from fuser.tools.bench.contenders import WrongResultError
from fuser.tools.bench.gpu import gpu
from fuser.tools.bench.host import host
from fuser.tools.bench.model import model
from fuser.tools.bench.report import Report
from fuser.tools.bench.settings import PEERS, Settings
from fuser.tools.bench.wider import wider, wider_names
from fuser.tools.gpu_check.tensors import has_torch_gpu
from fuser.tools.workloads import WORKLOADS

# `cold` comes first: it needs Inductor's cache to be empty, and fills it for the others.
SECTIONS: dict[str, Callable[[Settings], Report]] = {
    section.__name__: section
    for section in (
        compile_time.cold,
        compile_time.length,
        throughput.warm,
        throughput.default,
        throughput.small,
        wider,
        training.cache,
        training.parts,
        training.train,
        stepping.simulate,
        stepping.steps,
        idioms.everyday,
        idioms.primitives,
        host,
        choices.dynamic,
        choices.conflicts,
        choices.transpose,
        scaling.threads,
        scaling.data,
        scaling.memory,
        simulated.cuda,
        simulated.predict,
        gpu,
        model,
    )
}


def main() -> None:
    options = _parse()
    try:
        _confine(thread_count())
        allocator.restart_warm(sys.argv[1:])
        with tempfile.TemporaryDirectory(prefix="fuser-bench-") as empty:
            os.environ["FUSER_CACHE_DIR"] = ""
            if "cold" in options.sections:
                os.environ["TORCHINDUCTOR_CACHE_DIR"] = empty
                os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
            _run(options)
    except (FuserError, WrongResultError, OSError) as error:
        sys.exit(f"fuser-bench: {error}")


def _run(options: argparse.Namespace) -> None:
    settings = Settings(tuple(WORKLOADS), tuple(options.peers), options.scale, options.quick)
    if options.only:
        twelve = tuple(name for name in options.only if name in WORKLOADS)
        others = tuple(name for name in options.only if name not in WORKLOADS)
        settings = replace(settings, programs=twelve, wider_programs=others)
    machine = f"{_processor()}, {thread_count()} threads"
    peers = settings.peers if "simulate" in options.sections else settings.array_peers
    libraries = dict.fromkeys(["numpy", *map(_library, peers)])
    versions = {library: importlib.metadata.version(library) for library in libraries}
    print(f"# {machine}; {', '.join(map(' '.join, versions.items()))}", flush=True)
    if settings != Settings():
        print("\nThis is a partial run, so its verdicts are only a guide.", flush=True)
    options.output.mkdir(parents=True, exist_ok=True)
    started, reports = time.perf_counter(), {}
    for name in (name for name in SECTIONS if name in options.sections):
        reports[name] = SECTIONS[name](settings)
        print(f"\n{reports[name]}", flush=True)
        # Written after each section, so that an interrupted run keeps what it measured.
        figures = {"machine": machine, "versions": versions, "settings": asdict(settings)}
        sections = {section: asdict(report) for section, report in reports.items()}
        (options.output / "bench.json").write_text(
            json.dumps(figures | {"sections": sections}, indent=1) + "\n"
        )
        if name == "warm" and settings.large_programs:
            chart.draw(reports[name], machine, options.output / "bench.svg")
    verdicts = [(name, verdict) for name, report in reports.items() for verdict in report.verdicts]
    missed = [f"- {name}: {verdict}" for name, verdict in verdicts if not verdict.met]
    print(f"\n## {len(verdicts) - len(missed)} of {len(verdicts)} targets met", *missed, sep="\n")
    print(f"\nTook {time.perf_counter() - started:.0f} s. The figures are in {options.output}.")


def _parse() -> argparse.Namespace:
    summaries = (f"  {name:10} {(run.__doc__ or '').splitlines()[0]}" for name, run in SECTIONS.items())
    parser = argparse.ArgumentParser(
        prog="fuser-bench",
        description=__doc__,
        epilog="\n".join(["sections:", *summaries]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "sections",
        nargs="*",
        metavar="SECTION",
        help="default: all but train and model, and gpu if there is one",
    )
    add("--only", nargs="+", metavar="NAME", help=f"{', '.join(WORKLOADS)}; or rows of the section wider")
    add(
        "--peers", nargs="*", choices=PEERS, default=PEERS, metavar="PEER", help="%(choices)s; or leave empty"
    )
    add("--quick", action="store_true", help="fewer rounds, shorter chains and smaller simulations")
    add("--scale", type=float, default=1.0, help="multiplies the number of elements")
    add("--output", type=Path, default=Path("build/bench"), help="the folder for bench.json and bench.svg")
    options = parser.parse_args()
    if not options.sections and options.only and WORKLOADS.keys().isdisjoint(options.only):
        options.sections = ["wider"]
    if not options.sections:
        left_out = ["train", "model"] if has_torch_gpu() else ["train", "model", "gpu"]
        options.sections = [name for name in SECTIONS if name not in left_out]
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; there are: {', '.join(SECTIONS)}")
    if others := [name for name in options.only or () if name not in WORKLOADS]:
        known = [*WORKLOADS, *(wider_names() if importlib.util.find_spec("torch") else ())]
        if unknown := [name for name in others if name not in known]:
            parser.error(f"there is no program {unknown[0]!r}; there are: {', '.join(known)}")
    if not 0 < options.scale <= 1000:
        parser.error(f"--scale must be above 0 and at most 1000, not {options.scale}")
    needed = {*map(_library, options.peers), *(["matplotlib"] if "warm" in options.sections else [])}
    needed |= {"torch"} if {"wider", "predict", "cache", "parts"} & {*options.sections} else set()
    needed |= {"transformers"} if {"train", "model"} & {*options.sections} else set()
    needed -= set() if "simulate" in options.sections else {"numba"}
    if missing := sorted(library for library in needed if importlib.util.find_spec(library) is None):
        parser.error(f"this run needs {', '.join(missing)}: install 'fuser-mlir[bench]'")
    return options


def _library(peer: str) -> str:
    return peer.partition(".")[0]


def _confine(threads: int) -> None:
    """Gives every library the same cores. JAX has no setting for its threads, but obeys affinity."""
    os.environ["OMP_NUM_THREADS"] = str(threads)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])


def _processor() -> str:
    description = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", description.read_text()) if description.exists() else []
    return names[0] if names else platform.machine()


if __name__ == "__main__":
    main()
