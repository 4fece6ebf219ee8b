"""The CUDA kernels' counters on the simulator, and their registers. Nothing here is a timing."""

import re
from functools import partial

from fuser.jit import jit
from fuser.tools.bench.contenders import bytes_moved, check_results
from fuser.tools.bench.report import Report, progress
from fuser.tools.bench.settings import Settings, arguments_of
from fuser.tools.workloads import WORKLOADS
from fuser.transforms.codegen.assemble import assemble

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
