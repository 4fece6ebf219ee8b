"""The twelve programs on a GPU, beside Inductor, eager PyTorch and a copy."""

from functools import partial

from fuser.jit import jit
from fuser.program import Program
from fuser.runtime import driver
from fuser.tools.bench.contenders import check_results
from fuser.tools.bench.report import Cell, Report, geomean, progress
from fuser.tools.bench.settings import ONE_TOKEN, Settings, repetitive_arguments
from fuser.tools.bench.throughput import OVER_COPY, SPEEDUP
from fuser.tools.bench.timing import fastest
from fuser.tools.gpu_check.tensors import on_gpu, torch_gpu
from fuser.tools.gpu_check.timing import COPY, INDUCTOR, OURS, contenders, measure
from fuser.tools.isolation import in_fresh_processes
from fuser.tools.workloads import WORKLOADS

# Each holds a context and one program's arrays on the GPU.
_MOST_COMPILING = 6


def gpu(settings: Settings) -> Report:
    """Kernel time from replays of CUDA graphs, and host time per call. It needs PyTorch with a GPU."""
    ordinal = torch_gpu().index
    report = Report(f"Time per call on {driver.device_name(ordinal)} ({driver.device_arch(ordinal)})")
    programs = in_fresh_processes(partial(_compile, settings=settings), settings.programs, _MOST_COMPILING)
    for name, program in zip(progress("gpu", settings.programs), programs, strict=True):
        report.rows[name] = _race(name, program, settings)
    large = [row for name, row in report.rows.items() if name != ONE_TOKEN]
    if large:
        means = {column: geomean(_figures(large, column)) for column in (OVER_COPY, SPEEDUP)}
        report.rows["geometric mean, large programs"] = dict(means)
    return report


def _figures(rows: list[dict[str, Cell]], column: str) -> list[float]:
    return [cell for row in rows if isinstance(cell := row[column], float)]


def _compile(name: str, settings: Settings) -> Program:
    """Also leaves Inductor's kernels in its cache. PyTorch does not wait for its index checks either."""
    workload, arguments = WORKLOADS[name], repetitive_arguments(name, settings.scale)
    tensors = on_gpu(arguments)
    program = jit(workload.function, check_indices="deferred").compile(*tensors)
    contenders(program, workload, tensors, INDUCTOR in settings.peers)
    return program


def _race(name: str, program: Program, settings: Settings) -> dict[str, Cell]:
    workload, arguments = WORKLOADS[name], repetitive_arguments(name, settings.scale)
    runs, note = contenders(program, workload, on_gpu(arguments), INDUCTOR in settings.peers)
    check_results(name, runs, workload.function(*arguments))
    times = measure(runs, workload.bytes_read(*arguments), settings.rounds)
    peers = {peer: times.kernels[peer] for peer in runs if peer != OURS}
    return {
        "MB": times.nbytes / 1e6,
        **times.kernels,
        OVER_COPY: times.kernels[OURS] / times.kernels[COPY],
        SPEEDUP: fastest(peers) / times.kernels[OURS],
        **{f"{contender}, host": time for contender, time in times.host.items()},
        **({"note": note} if note else {}),
    }
