"""The counters that predictions rest on, from kernels whose answers are known, and sampled profiles."""

import numpy as np
import pytest
from cuda_c import Result, kernel, run

import fuser
from fuser.profiling import predict
from fuser.runtime import sim
from fuser.runtime.sim import LaunchShape
from fuser.simulator import Counters
from fuser.simulator.costs import cost_of
from fuser.transforms.codegen.assemble import Resources
from fuser.transforms.machine.gpu import GPUS

H100 = GPUS["sm_90"]
WARPS = 8


@pytest.mark.parametrize(
    ("body", "waits"),
    [
        ("y[i] = 1;", 0),
        ("y[i] = x[i];", 1),
        ("y[i] = x[i] + x[i + 256] + x[i + 512];", 1),
        ("y[i] = x[256 + x[i]];", 2),
        ("y[i] = x[x[i]];", 1),  # The second load finds its sector in the cache.
        ("int a = x[i]; y[i] = a; __syncthreads(); y[i] = a + x[i + 256];", 2),
        ('int s = 0; _Pragma("unroll 1") for (int k = 0; k < 3; k++) s += x[i + 256 * k]; y[i] = s;', 3),
    ],
)
def test_loads_that_are_issued_together_cost_one_wait(body, waits):
    x = np.arange(768, dtype=np.int32)
    counters = run(kernel("const int *x, int *y", body), 2, 128, x, Result(256, np.int32))[-1]
    assert counters.memory_waits == waits * WARPS
    assert counters.loaded_bytes == counters.unique_bytes - 1024


def test_a_warp_pays_for_its_idle_lanes():
    def slots(live):
        body = f"if (threadIdx.x < {live}) y[i] = sqrtf(x[i]);"
        ptx = kernel("const float *x, float *y", body)
        counters = run(ptx, 1, 32, np.ones(32, np.float32), Result(live))[-1]
        return counters.issue_slots, counters.special_functions

    assert slots(2) == slots(31) and slots(2)[1] == 32


@pytest.mark.parametrize(
    ("opcode", "cost"),
    [
        ("mov.b64", (0, 0)),
        ("ld.param.b64", (0, 0)),
        ("ld.global.nc.v2.b64", (1, 0)),
        ("add.s64", (2, 0)),
        ("div.rn.f32", (10, 1)),
        ("ex2.approx.ftz.f32", (1, 1)),
        ("cvt.rn.bf16x2.f32", (1, 0)),
        ("cvt.rzi.s32.f32", (1, 1)),
    ],
)
def test_instructions_are_weighed(opcode, cost):
    assert cost_of(opcode, (1, 1)) == cost


@pytest.mark.parametrize(
    ("threads", "registers", "shared", "blocks"),
    [(128, 32, 0, 16), (128, 33, 0, 12), (32, 16, 0, 32), (1024, 64, 0, 1), (128, 32, 48 << 10, 4)],
)
def test_resident_blocks(threads, registers, shared, blocks):
    assert H100.resident_blocks(threads, registers, shared) == blocks


@pytest.mark.parametrize(
    ("change", "limit", "share"),
    [
        ({}, "memory", 1),
        ({"memory_waits": 4 << 20}, "bytes in flight", 0.5),
        ({"issue_slots": 20 << 31}, "instructions", 128 / 14.5 / 20),
        ({"special_functions": 2 << 31}, "special functions", 16 / 14.5 / 2),
    ],
)
def test_the_longest_limit_is_the_prediction(change, limit, share):
    copy = {"requested_bytes": 2 << 30, "unique_bytes": 2 << 30, "loaded_bytes": 1 << 30}
    counters = Counters(**{**copy, "memory_waits": 1 << 20, **change})
    prediction = predict(counters, LaunchShape(1 << 18, 128, 0), Resources(32, 0), H100)
    assert (prediction.limit, prediction.share_of_bandwidth) == (limit, pytest.approx(share))


def test_a_sample_gives_the_counts_of_the_whole_and_writes_nothing(monkeypatch):
    def function(x, w):
        x[...] = np.concatenate([x[:, 100:], x[:, :100]], axis=1) * w

    x, w = np.ones((1024, 512), np.float32), np.full(512, 2, np.float32)
    program = fuser.jit(function, target="sim").compile(x, w)
    whole = program.profile(x.copy(), w)
    monkeypatch.setattr(sim, "SAMPLED_FROM", 1 << 20)
    monkeypatch.setattr(sim, "SAMPLE_BYTES", 1 << 18)
    sample = program.profile(x, w)
    assert sample.sampled and not whole.sampled and (x == 1).all()
    for counter in "requested_bytes", "unique_bytes", "thread_instructions", "issue_slots":
        assert getattr(sample, counter) == pytest.approx(getattr(whole, counter), rel=0.02)
    assert "from a sample" in str(sample) and "predicted for sm_80" in str(sample)
    assert sample.predicted_share_of_bandwidth == pytest.approx(whole.predicted_share_of_bandwidth, rel=0.1)
