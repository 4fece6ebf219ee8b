import signal
import subprocess
import sys
from pathlib import Path

import handmade
import numpy as np
import pytest
import torch

from fuser.errors import FuserMemoryError
from fuser.runtime import pool

X = np.arange(1000, dtype=np.float32)


@pytest.mark.parametrize("size", [1, 1000, 1_000_000])
def test_dropped_results_are_reused(size):
    program, x = handmade.program(), np.ones(size, np.float32)
    address = program(x, 1.0).ctypes.data
    assert address % 64 == 0
    assert program(x, 2.0).ctypes.data == address


@pytest.mark.parametrize(
    ("x", "keep"),
    [
        (X, lambda y: y),
        (X, lambda y: y[::-1].view(np.int32)[::-1].view(np.float32)),
        (X, memoryview),
        (X, torch.from_dlpack),
        (torch.from_numpy(X), lambda y: y.view(10, 100).reshape(-1)),
        (torch.from_numpy(X), torch.Tensor.numpy),
    ],
)
def test_memory_that_a_view_uses_is_not_handed_out(x, keep):
    program = handmade.program()
    kept = [keep(program(x, float(factor))) for factor in range(5)]
    pool.empty()
    program(x, -1.0)
    for factor, view in enumerate(kept):
        np.testing.assert_array_equal(np.asarray(view), X * factor + 1)


def test_a_result_can_be_locked_and_unlocked():
    result = handmade.program()(X, 1.0)
    result.flags.writeable = False
    result.flags.writeable = True
    result[0] = 5
    assert result[0] == 5


def test_the_pool_is_capped_and_can_be_emptied():
    program = handmade.program()
    old = pool.set_cap(20_000)
    try:
        results = [program(X, 1.0) for _ in range(20)]
        results.clear()
        assert 20_000 - 4096 < pool.idle_bytes() <= 20_000
        pool.empty()
        assert pool.idle_bytes() == 0
    finally:
        assert pool.set_cap(old) == 20_000


def test_a_long_chain_needs_two_buffers():
    program, x = handmade.program("cpu", ("scale",) * 10), np.ones(1 << 18, np.float32)
    pool.empty()
    assert program(x, 1.0)[-1] == 11
    assert pool.idle_bytes() // x.nbytes == 2


@pytest.mark.parametrize("target", ["cpu", "sim"])
def test_a_result_too_large_for_memory(target):
    program = handmade.program(target)
    with pytest.raises(FuserMemoryError, match="cannot allocate"):
        program(np.broadcast_to(np.float32(0), 1 << 55), 1.0)
    np.testing.assert_array_equal(program(X, 1.0), X + 1)


@pytest.mark.parametrize("side", ["after", "before"])
def test_guard_pages_leave_right_kernels_alone(side):
    with pool.guard_pages(side):
        for size in (0, 1, 16, 1000):
            result = handmade.program("cpu", ("via_scratch", "scale"))(X[:size], 2.0)
            np.testing.assert_array_equal(result, X[:size] * 2 + 1)


@pytest.mark.parametrize(
    ("kernels", "shift"),
    [
        (("write_past_end",), 1.0),
        (("write_past_end",), -1.0),
        (("write_past_end", "scale"), 1.0),
        (("overrun_scratch",), 0.0),
    ],
)
def test_canaries_catch_a_write_beside_a_buffer(kernels, shift):
    with pool.guard_pages(), pytest.raises(AssertionError, match="outside a guarded buffer"):
        handmade.program("cpu", kernels)(X, shift)


@pytest.mark.parametrize(("side", "shift"), [("after", 1.0), ("before", -1.0)])
def test_guard_pages_fault(side, shift):
    script = f"""
import handmade, numpy, resource
from fuser.runtime import pool
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
with pool.guard_pages({side!r}):
    handmade.program("cpu", ("write_past_end",))(numpy.ones(16, "f"), {shift})
"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent).returncode
        == -signal.SIGSEGV
    )
