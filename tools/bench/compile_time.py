"""How long compiling takes: beside the peers, from the disk cache, and as programs grow."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from fuser.jit import jit
from fuser.tools.bench.first_call import first_call
from fuser.tools.bench.programs import chain, stacked_rotations, stacked_stencils
from fuser.tools.bench.report import Report, progress
from fuser.tools.bench.settings import Settings
from fuser.tools.bench.timing import Timing, seconds_per_call

_MOST_OF_PEERS_TIME = {"torch.compile": 0.2, "jax.jit": 2.0}
# Time counts as proportional to length if ten times the length takes at most twelve times as long.
_PROPORTIONAL = 1.2


def cold(settings: Settings) -> Report:
    """The first call in a fresh process, with nothing cached and then with fuser's disk cache."""
    report = Report("First call in a fresh process: whole, and less the imports made during it (*)")
    peers = [peer for peer in settings.peers if peer in _MOST_OF_PEERS_TIME]
    if "torch.compile" in peers:
        # It probes the C++ compiler and precompiles a header once per machine, which is not held against it.
        for _ in progress("cold", ["torch.compile's set-up"]):
            first_call("torch.compile", "transpose", settings.scale / 1000, {})
    columns: defaultdict[str, list[float]] = defaultdict(list)
    for name in progress("cold", settings.programs):
        with tempfile.TemporaryDirectory(prefix="fuser-bench-") as cache:
            own = first_call("fuser", name, settings.scale, {"FUSER_CACHE_DIR": cache})
            cached = first_call("fuser", name, settings.scale, {"FUSER_CACHE_DIR": cache})
        calls = {"fuser": own} | {peer: first_call(peer, name, settings.scale, {}) for peer in peers}
        report.rows[name] = {}
        for contender, call in (calls | {"from disk": cached}).items():
            for column, seconds in (contender, call.whole), (f"{contender}*", call.without_imports):
                columns[column].append(seconds)
                report.rows[name][column] = Timing.of([seconds])
    medians = {column: Timing.of(samples) for column, samples in columns.items()}
    report.rows["median"] = dict(medians)
    for star in "*", "":
        for peer in peers:
            ratio = medians[f"fuser{star}"] / medians[f"{peer}{star}"]
            report.judge(f"fuser{star} / {peer}{star}, medians", ratio, "at most", _MOST_OF_PEERS_TIME[peer])
    report.judge("fuser / from disk, medians", medians["fuser"] / medians["from disk"], "at least", 5)
    return report


def length(settings: Settings) -> Report:
    """Compile time against the number of ops, and against the depth of stacked conflicts."""
    report = Report("Compile time against length")
    series: dict[str, tuple[Callable[..., Any], Sequence[int]]] = {
        "ops in a chain": (chain, (50, 500, 5000)),
        "stacked rotations": (stacked_rotations, (6, 12, 24)),
        "stacked stencils": (stacked_stencils, (5, 10, 20)),
    }
    x = np.zeros((1024, 1024), np.float32)
    jit(chain).compile(x, 4)  # This loads the compiler.
    for name in progress("length", series):
        function, lengths = series[name]
        lengths = lengths[:2] if settings.quick else lengths
        seconds: dict[int, list[float]] = {n: [] for n in lengths}
        for _ in range(1 if settings.quick else 3):
            for n in lengths:
                seconds[n].append(seconds_per_call(partial(jit(function).compile, x, n)))
        times = {n: Timing.of(samples) for n, samples in seconds.items()}
        for n in lengths:
            report.rows[f"{n} {name}"] = {"compile": times[n]}
        for short, long in pairwise(lengths):
            subject = f"{long} {name} / {short}"
            report.judge(subject, times[long] / times[short], "at most", _PROPORTIONAL * long / short)
    return report
