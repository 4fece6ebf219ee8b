"""The rest of a PyTorch job: writes to a cache, the optimizer, losses, whole steps and generation.

Each contender gets tensors and a model of its own, from one seed, and must give eager's first results.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fuser.tools.bench import allocator
from fuser.tools.bench.report import Cell, Report, progress
from fuser.tools.bench.settings import Settings
from fuser.tools.bench.throughput import SPEEDUP
from fuser.tools.bench.timing import Run, Timing, fastest, interleave
from fuser.tools.bench.wider import check_tensors

if TYPE_CHECKING:
    from fuser.tools.bench.torch_jobs import Job

_BACKENDS = {"fuser": "fuser", "torch": None, "torch.compile": "inductor"}
_OVERHEAD = "PyTorch's call"
_NET = "(fuser - call) / torch"
_MEMORY = "fuser's peak / Inductor's"


def cache(settings: Settings) -> Report:
    """Writes one token into a static key cache of several sizes."""
    from fuser.tools.bench import torch_jobs

    report = Report("One token into a static cache. PyTorch's call is that of a compiled graph with no work")
    for name in progress("cache", writes := torch_jobs.cache_writes(settings.scale)):
        runs = _prepared(name, writes[name], settings)
        runs[_OVERHEAD] = writes[name](torch_jobs.idle_backend)
        runs[_OVERHEAD]()
        times = interleave(runs, settings.rounds)
        report.rows[name] = dict(times)
        if "torch" in times:
            net = times["fuser"].median - times[_OVERHEAD].median
            report.rows[name][_NET] = net / times["torch"].median
    report.judge_column(_NET, max, "at most", 1.5)
    return report


def parts(settings: Settings) -> Report:
    """AdamW over 200 tensors; cross entropy and EmbeddingBag, forward and backward."""
    from fuser.tools.bench import torch_jobs

    report = Report("Parts of a training step")
    for name in progress("parts", jobs := torch_jobs.parts(settings.scale)):
        report.rows[name] = _row(interleave(_prepared(name, jobs[name], settings), settings.rounds))
    report.judge_column(SPEEDUP, min, "more than", 1)
    return report


def train(settings: Settings) -> Report:
    """Whole training steps of a Llama and a ResNet, and `generate()`. It needs transformers."""
    from fuser.tools.bench import torch_jobs

    report = Report("Whole steps with AdamW, and generation. A peak is the resident memory that a step adds")
    for name in progress("train", jobs := torch_jobs.models(settings.scale)):
        runs = _prepared(name, jobs[name], settings)
        row = report.rows[name] = _row(interleave(runs, 2 * settings.rounds))
        if name != "generate":
            row.update(_peaks(runs))
    report.judge_column(SPEEDUP, min, "at least", 1)
    report.judge_column(_MEMORY, max, "at most", 1)
    return report


def _prepared(name: str, job: "Job", settings: Settings) -> dict[str, Run]:
    """Each contender's run, compiled and checked."""
    import torch

    torch.compiler.reset()
    runs = {each: job(backend) for each, backend in _BACKENDS.items() if each in ("fuser", *settings.peers)}
    check_tensors(name, runs, job(None)())
    for run in runs.values():  # An optimizer's first step makes its state, and the second compiles again.
        run()
    return runs


def _row(times: dict[str, Timing]) -> dict[str, Cell]:
    peers = {name: time for name, time in times.items() if name != "fuser"}
    return {**times, SPEEDUP: fastest(peers) / times["fuser"]} if peers else dict(times)


def _peaks(runs: dict[str, Run]) -> Iterator[tuple[str, Cell]]:
    peaks = {name: min(allocator.peak_growth(run) for _ in range(3)) for name, run in runs.items()}
    yield from ((f"{name} (MB)", peak / 1e6) for name, peak in peaks.items())
    if "torch.compile" in peaks:
        yield _MEMORY, peaks["fuser"] / max(1, peaks["torch.compile"])
