from functools import partial

import pytest
from elementwise_kernels import OLDEST_CPU, run_on_cpu, run_on_simulator

RUNNERS = {
    "vector": run_on_cpu,
    "scalar": partial(run_on_cpu, lanes=1),
    "oldest": partial(run_on_cpu, lanes=4, cpu_name=OLDEST_CPU),
    "sim": run_on_simulator,
    "sim-vector": partial(run_on_simulator, lanes=4, arch="sm_100"),
}


@pytest.fixture(params=RUNNERS)
def run(request):
    """Each way of running an elementwise kernel that takes different code."""
    return RUNNERS[request.param]
