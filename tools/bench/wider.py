"""The wider set, through the PyTorch back end, beside eager, Inductor and a copy of the same bytes."""

import statistics
from collections.abc import Mapping
from functools import partial
from typing import Any

from fuser.tools.bench import allocator
from fuser.tools.bench.contenders import WrongResultError
from fuser.tools.bench.copying import copies
from fuser.tools.bench.report import Cell, Report, geomean, progress
from fuser.tools.bench.settings import Settings
from fuser.tools.bench.throughput import SPEEDUP
from fuser.tools.bench.timing import Run, fastest, interleave

SHARE = "share of a copy's speed"

# Results are compared in pieces of this many elements, whose temporaries stay in cache.
_PIECE = 1 << 18


def wider(settings: Settings) -> Report:
    """Thirty PyTorch programs beside eager and Inductor, with the allocator warm."""
    state = "allocator warm" if allocator.is_warm() else "allocator NOT warm, as that needs glibc"
    report = Report(f"The wider set: time per call through torch.compile, {state}")
    names = wider_names() if settings.wider_programs is None else settings.wider_programs
    for name in progress("wider", names):
        report.rows[name] = _race(name, settings)
    report.judge_column(SPEEDUP, geomean, "at least", 2.8)
    report.judge_column(SPEEDUP, min, "at least", 1.1)
    report.judge_column(SHARE, statistics.mean, "at least", 0.75)
    return report


def wider_names() -> tuple[str, ...]:
    from fuser.tools.torch_workloads import TORCH_WORKLOADS

    return tuple(TORCH_WORKLOADS)


def _race(name: str, settings: Settings) -> dict[str, Cell]:
    import torch

    from fuser.tools.torch_workloads import TORCH_WORKLOADS
    from fuser.torch_backend import backend

    workload = TORCH_WORKLOADS[name]
    arguments = workload.arguments(settings.scale)
    torch.compiler.reset()  # Programs that share a function would count as recompiles of it.
    functions = {
        "fuser": torch.compile(workload.function, backend=backend, dynamic=False, fullgraph=True),
        "torch": workload.function,
        "torch.compile": torch.compile(workload.function, dynamic=False, fullgraph=True),
    }
    peers = [peer for peer in settings.peers if peer in functions]
    runs = {contender: partial(functions[contender], *arguments) for contender in ("fuser", *peers)}
    expected = workload.function(*arguments)
    check_tensors(name, {contender: run for contender, run in runs.items() if contender != "torch"}, expected)
    moved = workload.least_bytes(arguments, expected)
    del expected
    with copies(moved) as limits:
        times = interleave({**runs, **limits}, settings.rounds)
    limit = fastest({way: times[way] for way in limits})
    row: dict[str, Cell] = {"MB": moved / 1e6, **{contender: times[contender] for contender in runs}}
    row |= {"copy": limit, SHARE: limit / times["fuser"]}
    if peers:
        row[SPEEDUP] = fastest({peer: times[peer] for peer in peers}) / times["fuser"]
    return row


def check_tensors(program: str, runs: Mapping[str, Run], expected: Any) -> None:
    """Calls each run once, and compares its tensors with eager PyTorch's."""
    import torch

    from fuser.tools.torch_workloads import tensors_of

    wanted = tensors_of(expected)
    for name, run in runs.items():
        results = tensors_of(run())
        if [(r.shape, r.dtype) for r in results] != [(tensor.shape, tensor.dtype) for tensor in wanted]:
            raise WrongResultError(f"{program}: {name} gives results of the wrong shape or type")
        for result, tensor in zip(results, wanted):
            order = sorted(range(tensor.ndim), key=tensor.stride, reverse=True)
            pieces = (torch.split(whole.permute(order).flatten(), _PIECE) for whole in (result, tensor))
            if not all(map(_agree, *pieces)):
                raise WrongResultError(f"{program}: {name} differs from eager PyTorch")


def _agree(result: Any, wanted: Any) -> bool:
    """Eager rounds each half-precision intermediate and Inductor does not, which is worth a few ulp."""
    import torch

    if not wanted.is_floating_point():
        return bool(torch.equal(result, wanted))
    tolerance = max(4 * torch.finfo(wanted.dtype).eps, 1e-4)
    magnitude = wanted.float().abs()
    return bool(((result.float() - wanted.float()).abs() <= tolerance * (magnitude + magnitude.mean())).all())
