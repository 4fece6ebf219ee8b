"""The simulator on our own kernels."""

import numpy as np
import pytest

import fuser
from fuser.tools.workloads import WORKLOADS


def test_a_million_element_rope():
    workload = WORKLOADS["rope"]
    arguments = workload.arguments(scale=1 / 16)
    assert arguments[0].size > 1_000_000
    result = fuser.jit(workload.function, target="sim")(*arguments)
    np.testing.assert_array_equal(result, workload.function(*arguments))


@pytest.mark.parametrize("name", ["rope", "rope_qkv_bf16", "swiglu"])
def test_aligned_workloads_waste_no_traffic(name):
    workload = WORKLOADS[name]
    arguments = workload.arguments(scale=1 / 32)
    program = fuser.jit(workload.function, target="sim").compile(*arguments)
    results = program(*arguments)
    results = results if isinstance(results, tuple) else (results,)
    least = workload.bytes_read(*arguments) + sum(each.nbytes for each in results)
    profile = program.profile(*arguments)
    assert least <= profile.unique_bytes <= 1.05 * least
    assert profile.requested_bytes >= 0.95 * profile.sector_bytes
    assert profile.thread_instructions <= 5 * least
    assert program.kernels[0].name in str(profile)
