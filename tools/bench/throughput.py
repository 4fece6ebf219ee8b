"""Whole calls in the steady state, beside the peers and beside a copy of the same bytes."""

from contextlib import ExitStack

from fuser.tools.bench import allocator
from fuser.tools.bench.contenders import CONTENDERS, bytes_moved, check_results
from fuser.tools.bench.copying import copies
from fuser.tools.bench.report import Cell, Report, geomean, progress
from fuser.tools.bench.settings import ONE_TOKEN, Settings, arguments_of
from fuser.tools.bench.timing import fastest, interleave
from fuser.tools.workloads import WORKLOADS

SPEEDUP = "best peer / fuser"
OVER_COPY = "fuser / copy"


def warm(settings: Settings) -> Report:
    """The twelve programs with the allocator warm for everyone: the headline."""
    state = "allocator warm" if allocator.is_warm() else "allocator NOT warm, as that needs glibc"
    report = Report(f"Time per call, {state}")
    for name in progress("warm", settings.programs):
        report.rows[name] = _race(name, settings.scale, settings, with_copy=name != ONE_TOKEN)
    report.judge_column(SPEEDUP, geomean, "at least", 1.8)
    report.judge_column(SPEEDUP, min, "at least", 1)
    report.judge_column(OVER_COPY, geomean, "at most", 1.25)
    if isinstance(speedup := report.rows.get(ONE_TOKEN, {}).get(SPEEDUP), float):
        report.judge(f"{SPEEDUP} on {ONE_TOKEN}", speedup, "at least", 2)
    return report


def default(settings: Settings) -> Report:
    """The same with the allocator's defaults, where the peers pay for fresh pages."""
    return allocator.with_defaults(_with_page_faults, settings)


def small(settings: Settings) -> Report:
    """The large programs at 1/64 of their elements, which fit in cache."""
    report = Report("Time per call at 1/64 of the elements")
    for name in progress("small", settings.large_programs):
        report.rows[name] = _race(name, settings.scale / 64, settings)
    report.judge_column(SPEEDUP, geomean, "more than", 1)
    return report


def _with_page_faults(settings: Settings) -> Report:
    report = Report("Time per call with the allocator's defaults (no target)")
    for name in progress("default", settings.programs):
        report.rows[name] = _race(name, settings.scale, settings, rounds=3)
    speedups = [cell for row in report.rows.values() if isinstance(cell := row.get(SPEEDUP), float)]
    if speedups:
        report.rows["geometric mean"] = {SPEEDUP: geomean(speedups)}
    return report


def _race(
    name: str, scale: float, settings: Settings, *, with_copy: bool = False, rounds: int | None = None
) -> dict[str, Cell]:
    workload, arguments = WORKLOADS[name], arguments_of(name, scale)
    runs = {
        contender: CONTENDERS[contender](workload, arguments)
        for contender in ("fuser", *settings.array_peers)
    }
    expected = workload.function(*arguments)
    check_results(name, runs, expected)
    moved = bytes_moved(workload, arguments, expected)
    with ExitStack() as stack:
        limits = stack.enter_context(copies(moved)) if with_copy else {}
        times = interleave(runs | limits, rounds or settings.rounds)
    row: dict[str, Cell] = {"MB": moved / 1e6, **{contender: times[contender] for contender in runs}}
    if limits:
        row["copy"] = limit = fastest({way: times[way] for way in limits})
        row[OVER_COPY] = times["fuser"] / limit
    if settings.array_peers:
        row[SPEEDUP] = fastest({peer: times[peer] for peer in settings.array_peers}) / times["fuser"]
    return row
