"""The part of the check that needs PyTorch: device tensors, and timing with CUDA events."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from fuser.tools.workloads import Arguments, Workload, from_torch, to_torch

DEVICE = "cuda"

_ROUNDS = 15
# Calls are queued back to back, so the host's share shows only where the GPU has to wait for it.
_CALLS_PER_ROUND = 10


@dataclass(frozen=True)
class Timing:
    """Median seconds per call. `nbytes` is the least that the program can move, and what `copy` moves."""

    ours: float
    eager: float
    copy: float
    compiled: float | None
    nbytes: int
    note: str


def through_tensors(program: Callable[..., Any]) -> Callable[..., tuple[Any, ...]]:
    """`program` on NumPy arrays, but given tensors on a stream that does not wait for the default one."""

    def call(*arguments: Any) -> tuple[Any, ...]:
        with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
            results = program(*(to_torch(each).to(DEVICE) for each in arguments))
            return tuple(map(from_torch, _as_tuple(results)))

    return call


def measure(
    program: Callable[..., Any], workload: Workload, arguments: Arguments, may_compile: bool
) -> Timing:
    tensors = [to_torch(each).to(DEVICE) for each in arguments]
    nbytes = workload.bytes_read(*arguments) + sum(each.nbytes for each in _as_tuple(program(*tensors)))
    source = torch.zeros(nbytes // 2, dtype=torch.uint8, device=DEVICE)
    target = torch.empty_like(source)
    calls: dict[str, Callable[[], Any]] = {
        "ours": lambda: program(*tensors),
        "eager": lambda: workload.torch_function(*tensors),
        "copy": lambda: target.copy_(source),
    }
    note = "torch.compile was left out, for lack of time"
    if may_compile:
        try:
            torch.compiler.reset()
            compiled = torch.compile(workload.torch_function, dynamic=False)
            compiled(*tensors)
            calls["compiled"], note = lambda: compiled(*tensors), ""
        except Exception as error:  # It needs Triton and a C compiler, and fails in many ways without them.
            note = f"torch.compile failed: {error!r:.200}"

    rounds = [{name: _seconds_per_call(call) for name, call in calls.items()} for _ in range(1 + _ROUNDS)]
    medians = {name: statistics.median(each[name] for each in rounds[1:]) for name in calls}
    return Timing(medians["ours"], medians["eager"], medians["copy"], medians.get("compiled"), nbytes, note)


def _seconds_per_call(call: Callable[[], Any]) -> float:
    event: Any = torch.cuda.Event
    start, end = event(enable_timing=True), event(enable_timing=True)
    call()  # Keeps the GPU busy while the first timed call is being queued.
    start.record()
    for _ in range(_CALLS_PER_ROUND):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000 / _CALLS_PER_ROUND


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)
