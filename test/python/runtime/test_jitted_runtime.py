"""The runtime, beneath the real compiler."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import fuser
from fuser.runtime import pool

TABLE = np.arange(6, dtype=np.float32)


def rotate(x, gain):
    half = x.shape[-1] // 2
    return np.concatenate([-x[..., half:], x[..., :half]], axis=-1) * gain


def with_constant(x, gain):
    return {"rotated": rotate(x, gain) + TABLE, "sum": x.sum(), "label": "done"}


def sample(*shape):
    return np.random.default_rng(0).integers(-9, 9, shape).astype(np.float32)


def run_python(script, *arguments, **environment):
    subprocess.run(
        [sys.executable, "-c", script, *arguments], env=os.environ | environment, check=True, timeout=300
    )


def test_the_example_in_the_manual():
    page = (Path(__file__).parents[3] / "docs/runtime.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    scope = {}
    exec(example, scope)
    assert scope["loaded"].kernels == scope["program"].kernels


@pytest.mark.parametrize(
    ("target", "missing"),
    [("sim", ["mlir", "llvm", "fuser.runtime._native", "cuda"]), ("cpu", ["mlir", "cuda"])],
)
def test_a_saved_program_runs_without_the_compiler(tmp_path, target, missing):
    jitted = fuser.jit(with_constant, target=target, dynamic=True)
    jitted.compile(sample(9, 6), 2.0).save(tmp_path / "program")
    np.savez(tmp_path / "case", x=sample(7, 6), **with_constant(sample(7, 6), 3.0))
    script = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))  # Importing these now fails.
import fuser, numpy as np
case = np.load(sys.argv[1] + "/case.npz")
results = fuser.load(sys.argv[1] + "/program")(gain=3.0, x=case["x"])
assert list(results) == ["rotated", "sum", "label"] and type(results["sum"]) is np.float32
for name, result in results.items():
    np.testing.assert_array_equal(result, case[name])
"""
    run_python(script, tmp_path, *missing)


def test_a_second_process_finds_the_code_on_disk(tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))
import fuser, numpy as np
x = np.arange(64, dtype=np.float32)
assert np.array_equal(fuser.jit(lambda x: x[1:] - x[:-1])(x), np.diff(x))
"""
    run_python(script, FUSER_CACHE_DIR=str(tmp_path))
    run_python(script, "mlir", FUSER_CACHE_DIR=str(tmp_path))


@pytest.mark.parametrize("target", ["cpu", "sim"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_tensors_and_jax_arrays(target, dtype):
    jitted, x = fuser.jit(rotate, target=target), sample(3, 40)
    for _ in range(2):
        tensor = jitted(torch.from_numpy(x).to(getattr(torch, dtype)), 2)
        assert (tensor.dtype, tensor.tolist()) == (getattr(torch, dtype), rotate(x, 2).tolist())
        array = jitted(jnp.asarray(x, dtype), 2)
        assert isinstance(array, jnp.ndarray)
        assert (array.dtype.name, array.tolist()) == (dtype, rotate(x, 2).tolist())


@pytest.mark.parametrize("side", ["after", "before"])
def test_compiled_kernels_stay_between_guard_pages(side):
    jitted = fuser.jit(rotate, dynamic=True)
    with pool.guard_pages(side):
        for width in 6, 31, 32, 33, 100:
            np.testing.assert_array_equal(jitted(sample(3, width), 2.0), rotate(sample(3, width), 2.0))


def test_threads_compile_and_call_at_once():
    jitted = fuser.jit(rotate)

    def agrees(rows):
        x = sample(rows, 256)
        return all(np.array_equal(jitted(x, float(gain)), rotate(x, gain)) for gain in range(20))

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(agrees, [2, 700, 3, 900] * 4))


def test_a_forked_child_can_call_and_compile():
    script = """
import os, fuser, numpy as np
x = np.ones(1 << 20, np.float32)
double = fuser.jit(lambda x: x * 2)
double(x)
if os.fork() == 0:
    os._exit(0 if (double(x) == 2).all() and (fuser.jit(lambda x: x * 3)(x) == 3).all() else 1)
assert os.wait()[1] == 0
"""
    run_python(script, FUSER_CACHE_DIR="")
