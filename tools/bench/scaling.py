"""How time and memory follow the number of threads and the amount of data."""

from functools import partial

from fuser.jit import jit
from fuser.runtime import _native, pool
from fuser.runtime.cpu import thread_count
from fuser.tools.bench import allocator
from fuser.tools.bench.contenders import CONTENDERS, bytes_moved, bytes_of, check_results
from fuser.tools.bench.copying import copies
from fuser.tools.bench.report import Report, geomean, progress
from fuser.tools.bench.settings import Settings, arguments_of, repetitive_arguments
from fuser.tools.bench.timing import Run, interleave
from fuser.tools.workloads import WORKLOADS


def threads(settings: Settings) -> Report:
    """One thread against all of them. Memory may allow little gain, so a copy's gain is the yardstick."""
    most = thread_count()
    report = Report(f"One thread against {most}")
    for name in progress("threads", settings.large_programs):
        workload, arguments = WORKLOADS[name], arguments_of(name, settings.scale)
        run, expected = CONTENDERS["fuser"](workload, arguments), workload.function(*arguments)
        check_results(name, {"fuser": run}, expected)
        with copies(bytes_moved(workload, arguments, expected)) as limits:
            copy = limits["compiled copy"]
            runs = {"one": (run, 1), "all": (run, most), "copy one": (copy, 1), "copy all": (copy, most)}
            times = interleave(
                {key: partial(_on_threads, *pair) for key, pair in runs.items()}, settings.rounds
            )
        _native.set_threads(most)
        gain, copy_gain = times["one"] / times["all"], times["copy one"] / times["copy all"]
        report.rows[name] = {
            "one thread": times["one"],
            "all threads": times["all"],
            "gain": gain,
            "a copy's gain": copy_gain,
            "gain / a copy's": gain / copy_gain,
        }
    report.judge_column("gain / a copy's", geomean, "at least", 0.9)
    return report


def data(settings: Settings) -> Report:
    """The full size against ten times as much. It needs about 6 GB.

    Some of the full size still fits in a large cache, so a copy's ratio is given for comparison.
    """
    report = Report("Ten times the data")
    for name in progress("data", settings.large_programs):
        workload, runs, moved = WORKLOADS[name], {}, {}
        for size, factor in ("full size", 1), ("ten times", 10):
            arguments = repetitive_arguments(name, factor * settings.scale)
            runs[size] = CONTENDERS["fuser"](workload, arguments)
            moved[size] = bytes_moved(workload, arguments, runs[size]())
        times = interleave(runs, settings.rounds)
        del arguments, runs
        pool.empty()
        with copies(moved["full size"]) as small, copies(moved["ten times"]) as large:
            copy = interleave(
                {"small": small["compiled copy"], "large": large["compiled copy"]}, settings.rounds
            )
        pool.empty()
        ratios = {
            "ratio": times["ten times"] / times["full size"],
            "a copy's ratio": copy["large"] / copy["small"],
        }
        report.rows[name] = {**times, **ratios}
    report.judge_column("ratio", max, "at most", 11)
    return report


def memory(settings: Settings) -> Report:
    """Peak resident memory during a call that starts with an empty pool. It needs Linux and glibc."""
    return allocator.with_defaults(_peak_memory, settings)


def _peak_memory(settings: Settings) -> Report:
    report = Report("Peak memory of a call")
    for name in progress("memory", settings.large_programs):
        arguments = repetitive_arguments(name, settings.scale)
        function = jit(WORKLOADS[name].function)
        inputs, results = bytes_of(arguments), bytes_of(function(*arguments))
        growth = allocator.peak_growth(partial(function, *arguments))
        report.rows[name] = {
            "inputs (MB)": inputs / 1e6,
            "results (MB)": results / 1e6,
            "growth (MB)": growth / 1e6,
            "peak / inputs and results": (inputs + growth) / (inputs + results),
        }
    report.judge_column("peak / inputs and results", max, "at most", 1.1)
    return report


def _on_threads(run: Run, count: int) -> object:
    _native.set_threads(count)
    return run()
