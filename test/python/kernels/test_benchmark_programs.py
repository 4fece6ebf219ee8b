"""The twelve programs that speed is judged on: their values, their kernels and their simulated traffic."""

import functools
import re

import numpy as np
import pytest
from agreement import assert_same, bfloat16, sample
from inspection import assert_no_spills, checked, schedules, total_bytes

import fuser
from fuser.tools.workloads import WORKLOADS

# The rest must be exact. These have transcendental functions or sums, whose terms are about `scale` in size.
TOLERANCES = {
    "rotate_residual": {"ulps": 8, "scale": 1.0},
    "swiglu": {"ulps": 8},
    "cat_softmax": {"ulps": 16},
    "layer_norm": {"ulps": 16, "scale": 4.0},
    "slice_column_sum": {"ulps": 64, "scale": 128.0},  # NumPy adds the rows one by one, and strays most.
}
SCHEDULES = {
    "rope": "resize",
    "cat_softmax": "normalization",
    "layer_norm": "normalization",
    "slice_column_sum": "reduction",
    "transpose": "transpose",
    "nchw_to_padded_nhwc": "transpose",
}
# Their rows start at odd offsets, so a warp's access straddles one sector more than it needs.
ODD_SIZED = {"stencil", "cat_softmax", "slice_column_sum"}

SHAPED = {
    "rope": lambda rows, n: (sample(2, 3, rows, n), sample(rows, n), sample(rows, n, seed=1)),
    "rope_qkv_bf16": lambda rows, n: (
        sample(min(n, 2), rows, 6144, dtype=bfloat16),
        sample(rows, 128),
        sample(rows, 128, seed=1),
    ),
    "rotate_residual": lambda rows, n: (sample(rows, n),),
    "stencil": lambda rows, n: (sample(rows, n),),
    "swiglu": lambda rows, n: (sample(rows, 2 * n),),
    "cat_softmax": lambda rows, n: (sample(rows, n), sample(rows, 3)),
    "layer_norm": lambda rows, n: (sample(rows, n), sample(n), sample(n, seed=1)),
    "slice_column_sum": lambda rows, n: (sample(rows, n + 2),),
    "embeddings": lambda rows, n: (sample(2, rows, dtype=np.int64), sample(51, n), sample(60, n)),
    "transpose": lambda rows, n: (sample(rows, n),),
    "nchw_to_padded_nhwc": lambda rows, n: (sample(2, n, rows, 5), sample(n)),
}
SIZES = {"small": (4, 8), "odd": (7, 37), "width 1": (1, 1), "no rows": (0, 8), "no columns": (3, 0)}


def assert_fully_fused(name, program):
    if name == "slice_column_sum":  # It may sum groups of rows, and then those sums.
        assert len(program.kernels) <= 2, program.explain()
    else:
        assert len(program.kernels) <= 1, program.explain()
        assert len(program._artifact.plan.buffers) == len(program._artifact.plan.results)


@functools.cache
def simulated(name):
    """The Program, its profile and the fewest bytes that it could move, at a 64th of the full size."""
    workload = WORKLOADS[name]
    arguments = workload.arguments(scale=1 / 64)
    program = checked(workload.function, *arguments, target="sim", **TOLERANCES.get(name, {}))
    least = workload.bytes_read(*arguments) + total_bytes(workload.function(*arguments))
    return program, program.profile(*arguments), least


@pytest.mark.parametrize("name", WORKLOADS)
def test_full_size(name):
    """Runs on the CPU, and assembles for three generations of GPU."""
    function, arguments = WORKLOADS[name].function, WORKLOADS[name].arguments()
    programs = [checked(function, *arguments, target="cpu", **TOLERANCES.get(name, {}))]
    for arch in "sm_80", "sm_90", "sm_100":
        programs.append(fuser.jit(function, target="cuda", arch=arch).compile(*arguments))
        assert_no_spills(programs[-1])
    for program in programs:
        assert_fully_fused(name, program)
        assert name not in SCHEDULES or schedules(program)[0] == SCHEDULES[name]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", SHAPED)
def test_other_sizes(name, size, target):
    arguments = SHAPED[name](*SIZES[size])
    program = checked(WORKLOADS[name].function, *arguments, target=target, **TOLERANCES.get(name, {}))
    assert_fully_fused(name, program)


def test_narrow_blocks_of_shifted_columns_use_most_of_each_sector():
    x = sample(512, 4096)
    program = fuser.jit(WORKLOADS["slice_column_sum"].function, target="sim", arch="sm_90").compile(x)
    profile = program.profile(x)
    assert profile.requested_bytes >= 0.75 * profile.sector_bytes


@pytest.mark.parametrize("name", WORKLOADS)
def test_simulated_traffic_is_close_to_the_least(name):
    _, profile, least = simulated(name)
    assert profile.unique_bytes <= 1.05 * least
    assert profile.requested_bytes >= (0.75 if name in ODD_SIZED else 0.95) * profile.sector_bytes
    assert profile.thread_instructions <= 5 * least


@pytest.mark.parametrize("name", WORKLOADS)
def test_no_bank_conflicts(name):
    assert simulated(name)[1].bank_conflicts == 0


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", WORKLOADS)
def test_no_thread_divides_integers(name, dynamic):
    """A division by a size becomes a multiplication and a shift, even if the size is a run-time value."""
    workload = WORKLOADS[name]
    arguments = workload.arguments(scale=1 / 64)
    program = fuser.jit(workload.function, target="sim", dynamic=dynamic).compile(*arguments)
    for kernel in program.kernels:
        assert not re.findall(r"\b(?:div|rem)\.[su]\d+.*", kernel.ptx)
    assert_same(program(*arguments), workload.function(*arguments), **TOLERANCES.get(name, {}))
