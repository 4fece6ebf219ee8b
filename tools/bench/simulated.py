"""The CUDA kernels' counters on the simulator, and their registers. Nothing here is a timing."""

import re
from functools import partial

from fuser.jit import jit
from fuser.tools.bench.contenders import bytes_moved, check_results
from fuser.tools.bench.report import Cell, Report, geomean, progress
from fuser.tools.bench.settings import Settings, arguments_of
from fuser.tools.bench.wider import wider_names
from fuser.tools.workloads import WORKLOADS
from fuser.transforms.codegen.assemble import assemble
from fuser.transforms.machine.gpu import Gpu

ODD_SIZED = ("stencil", "cat_softmax", "slice_column_sum")
"""Their rows start at odd offsets, so a warp's access straddles one sector more than it needs."""

_ARCH = "sm_90"


def cuda(settings: Settings) -> Report:
    """Simulated counters at 1/16 of the elements; registers and spills of the full-size kernels."""
    report = Report(f"CUDA for {_ARCH}: SIMULATED counts at 1/16 of the elements, not measured on a GPU")
    for name in progress("cuda", settings.programs):
        workload = WORKLOADS[name]
        arguments = arguments_of(name, settings.scale / (64 if settings.quick else 16))
        function = jit(workload.function, target="sim", arch=_ARCH, dynamic=False)
        program, expected = function.compile(*arguments), workload.function(*arguments)
        check_results(name, {"sim": partial(program, *arguments)}, expected)
        profile, least = program.profile(*arguments), bytes_moved(workload, arguments, expected)
        modules = [
            kernel.ptx or "" for kernel in function.compile(*arguments_of(name, settings.scale)).kernels
        ]
        resources = [assemble(ptx, _ARCH) for ptx in modules]
        sizes = "odd" if name in ODD_SIZED else "aligned"
        report.rows[name] = {
            "kernels": len(modules),
            "unique / least": profile.unique_bytes / least,
            "instructions / byte": profile.thread_instructions / least,
            "bank conflicts": profile.bank_conflicts,
            "divisions": sum(len(re.findall(r"\b(?:div|rem)\.[su]\d", ptx)) for ptx in modules),
            "registers": max(each.registers for each in resources),
            "spills": sum(each.spill_bytes for each in resources),
            f"requested / sector, {sizes}": profile.requested_bytes / profile.sector_bytes,
        }
    report.judge_column("unique / least", max, "at most", 1.05)
    report.judge_column("instructions / byte", max, "at most", 5)
    for column in "bank conflicts", "divisions", "spills":
        report.judge_column(column, max, "at most", 0)
    report.judge_column("requested / sector, aligned", min, "at least", 0.95)
    report.judge_column("requested / sector, odd", min, "at least", 0.75)
    return report


def predict(settings: Settings) -> Report:
    """The wider set on the simulator, from a sample of each launch, and its predicted share of bandwidth."""
    report = Report(f"The wider set for {_ARCH}: SIMULATED counts and PREDICTIONS, not measured on a GPU")
    names = wider_names() if settings.wider_programs is None else settings.wider_programs
    for name in progress("predict", names):
        report.rows[name] = _predicted_row(name, settings.scale)
    report.judge_column("instructions / byte", geomean, "at most", 2.7)
    report.judge_column("instructions / byte", max, "at most", 5.5, but=["four_steps"])
    report.judge_column("instructions / byte", max, "at most", 9)
    report.judge_column("spills", max, "at most", 0)
    report.judge_column("bank conflicts / KiB", max, "at most", 4)
    report.judge_column("KiB in flight", min, "at least", 32)
    return report


def _predicted_row(name: str, scale: float) -> dict[str, Cell]:
    """The bytes in flight and the limit are those of the launch that is predicted to take longest."""
    from fuser.tools.bench.torch_profiles import profile_regions
    from fuser.tools.torch_workloads import TORCH_WORKLOADS

    workload = TORCH_WORKLOADS[name]
    arguments = workload.arguments(scale)
    regions, results = profile_regions(workload.function, arguments, _ARCH)
    least, profiles = workload.least_bytes(arguments, results), [region.profile for region in regions]
    predictions = [prediction for profile in profiles for prediction in profile.predictions]
    longest = max(predictions, key=lambda prediction: prediction.time)
    least_cycles = Gpu.named(_ARCH).cycles_to_move(least)
    return {
        "kernels": len(predictions),
        "instructions / byte": sum(profile.thread_instructions for profile in profiles) / least,
        "issue slots / byte": sum(profile.issue_slots for profile in profiles) / least,
        "unique / least": sum(profile.unique_bytes for profile in profiles) / least,
        "bank conflicts / KiB": sum(profile.bank_conflicts for profile in profiles) * 1024 / least,
        "spills": sum(prediction.spill_bytes for prediction in predictions),
        "KiB in flight": round((longest.bytes_in_flight or 0) / 1024),
        "predicted share": least_cycles / sum(prediction.time for prediction in predictions),
        "predicted limit": longest.limit,
    }
