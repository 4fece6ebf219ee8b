"""Times calls on a GPU: their kernels by replaying a CUDA graph, and the host's share apart from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from fuser.tools.bench.timing import Run, Timing, seconds_per_call
from fuser.tools.gpu_check.tensors import Function, torch_gpu
from fuser.tools.workloads import Workload, as_tuple

OURS, INDUCTOR, EAGER, COPY = "fuser", "torch.compile", "torch", "copy"

# Enough to hide the start of a replay, and far fewer launches than would fill the GPU's queue.
CALLS_PER_ROUND = 10


@dataclass(frozen=True)
class Times:
    """Per call, by contender. `nbytes` is the least that the program can move, and what the copy moves."""

    kernels: dict[str, Timing]
    host: dict[str, Timing]
    nbytes: int


def contenders(
    program: Function, workload: Workload, tensors: Sequence[Any], with_inductor: bool
) -> tuple[dict[str, Run], str]:
    """The runs, and the reason if Inductor's is missing."""
    import torch

    runs: dict[str, Run] = {
        OURS: partial(program, *tensors),
        EAGER: partial(workload.torch_function, *tensors),
    }
    if with_inductor:
        try:
            torch.compiler.reset()
            compiled = partial(torch.compile(workload.torch_function, dynamic=False), *tensors)
            compiled()
            runs[INDUCTOR] = compiled
        except Exception as error:  # It needs Triton and a C compiler, and fails in many ways without them.
            return runs, f"torch.compile failed: {error!r:.200}"
    return runs, ""


def measure(runs: Mapping[str, Run], bytes_read: int, rounds: int) -> Times:
    """The contenders take turns, and the first round is a rehearsal."""
    import torch

    nbytes = bytes_read + sum(each.nbytes for each in as_tuple(runs[OURS]()))
    source = torch.zeros(nbytes // 2, dtype=torch.uint8, device=torch_gpu())
    target = torch.empty_like(source)
    graphs = {name: _captured(run) for name, run in runs.items()}
    graphs[COPY] = _captured(partial(target.copy_, source))
    replays = [{name: _replay_seconds(graph) for name, graph in graphs.items()} for _ in range(1 + rounds)]
    queueing = [{name: _host_seconds(run) for name, run in runs.items()} for _ in range(1 + rounds)]
    return Times(_summary(replays[1:]), _summary(queueing[1:]), nbytes)


def _summary(rounds: list[dict[str, float]]) -> dict[str, Timing]:
    return {name: Timing.of([each[name] for each in rounds]) for name in rounds[0]}


def _captured(run: Run) -> Any:
    import torch

    run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS_PER_ROUND):
            run()
    return graph


def _replay_seconds(graph: Any) -> float:
    import torch

    event: Any = torch.cuda.Event
    start, end = event(enable_timing=True), event(enable_timing=True)
    graph.replay()  # Keeps the GPU busy while the timed replay is being queued.
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000 / CALLS_PER_ROUND


def _host_seconds(run: Run) -> float:
    """The time to queue the work, which nothing waits for."""
    import torch

    torch.cuda.synchronize()
    return seconds_per_call(run, CALLS_PER_ROUND)
