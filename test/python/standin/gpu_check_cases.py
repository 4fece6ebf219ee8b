"""Both steps of the GPU check, with the stand-in driver for a GPU."""

import json
import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import fuser
from fuser.tools.gpu_check import run, timing
from fuser.tools.gpu_check.__main__ import main
from fuser.tools.gpu_check.cases import CASES, mismatch

SCALE = str(1 / 1024)

WITHOUT_THE_COMPILER = """
import runpy, sys, standin_driver
standin_driver.install()
absent = ["mlir", "torch", "jax", "cupy", "fuser.transforms", "fuser.runtime._native"]
sys.modules.update(dict.fromkeys(absent))
runpy.run_module("fuser.tools.gpu_check", run_name="__main__")
"""


@pytest.fixture(autouse=True)
def without_real_gpu_libraries(monkeypatch):
    """They need the real driver."""
    for name in "cupy", "jax":
        monkeypatch.setitem(sys.modules, name, None)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    assert main(["export", str(folder), "--scale", SCALE]) == 0
    return folder


@pytest.fixture
def export(everything, tmp_path):
    """Puts some of the programs into `tmp_path`."""

    def choose(*names):
        shutil.copytree(everything, tmp_path, dirs_exist_ok=True)
        manifest = tmp_path / "manifest.json"
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"compiled": names}))

    return choose


def test_every_case_is_right_where_there_is_no_compiler(driver, everything):
    command = [sys.executable, "-c", WITHOUT_THE_COMPILER, "run", everything, "--no-timing"]
    search_path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    outcome = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": search_path}
    )
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert outcome.stdout.startswith("stand-in (sm_90)")
    assert f"{len(CASES)} of {len(CASES)} programs are right" in outcome.stdout


def test_a_wrong_result_fails_the_check(driver, export, tmp_path, capsys):
    export("transpose", "stencil", "rope_decode")
    (x,) = CASES["transpose"].arguments(seed=0, scale=float(SCALE))
    fuser.jit(lambda x: x * 1, target="cuda").compile(x).save(tmp_path / "transpose.fuser")
    assert main(["run", str(tmp_path), "--no-timing"]) == 1
    assert "2 of 3 programs are right" in capsys.readouterr().out


def test_a_driver_failure_fails_the_check(driver, export, tmp_path, capsys):
    export("rope_decode")
    driver.fail("cuLaunchKernel", "LAUNCH_FAILED")
    assert main(["run", str(tmp_path), "--no-timing"]) == 1
    assert "CUDA_ERROR_LAUNCH_FAILED" in capsys.readouterr().out


def test_a_folder_that_was_not_exported(driver, tmp_path, capsys):
    assert main(["run", str(tmp_path)]) == 2
    assert "does not hold what the export step writes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("accuracy", "tolerated", "wrong"),
    [("exact", 1.0, 1 + 2**-23), ("ulps", 1 + 2**-21, 1 + 2**-19), ("summed", 1.00001, 1.001)],
)
def test_tolerances(accuracy, tolerated, wrong):
    expected = np.float32([1, np.nan, np.inf])
    assert mismatch(np.float32([tolerated, np.nan, np.inf]), expected, accuracy) is None
    for actual in ([wrong, np.nan, np.inf], [1, 0, np.inf], [1, np.nan, 3e38], [np.nan, np.nan, np.inf]):
        assert "1 wrong" in mismatch(np.float32(actual), expected, accuracy)
    assert "float64[3] instead of float32[3]" in mismatch(np.float64(expected), expected, accuracy)


def test_every_route_is_checked_and_the_table_is_filled_in(
    driver, export, torch, cupy, tmp_path, capsys, monkeypatch
):
    """The times are the simulator's, and eager PyTorch plays Inductor's part."""
    monkeypatch.setattr(timing, "CALLS_PER_ROUND", 2)
    monkeypatch.setattr(run, "_ROUNDS", 2)
    monkeypatch.setattr(torch, "compile", lambda function, dynamic: function)
    export("rope_decode", "odd_offsets", "gather_out_of_range")
    capsys.readouterr()
    assert main(["run", str(tmp_path)]) == 0
    output = capsys.readouterr().out
    assert "with host arrays, tensors, tensors again, a CUDA graph, CuPy arrays\n" in output
    rows = {line.split()[0]: line.split()[1:] for line in output.splitlines() if line}
    assert rows["odd_offsets"] == rows["gather_out_of_range"] == ["ok"]
    verdict, *figures = rows["rope_decode"]
    assert verdict == "ok" and len(figures) == 9
    assert all(float(time) > 0 for time in figures[:4] + figures[6:])


def test_a_kernels_time_is_that_of_one_call_in_a_replay(driver, torch, monkeypatch):
    """On a clock that only the stream's work moves, by 3 ms for each call."""
    clock = types.SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr("standin_torch.time", clock)
    result = torch.zeros(8, device="cuda:0")

    def call():
        stream = driver.stream(torch.cuda.current_stream().cuda_stream, 0)
        stream.enqueue(lambda: setattr(clock, "now", clock.now + 0.003))
        return result

    times = timing.measure({timing.OURS: call}, bytes_read=100, rounds=2)
    assert (times.nbytes, times.kernels[timing.OURS].median) == (132, pytest.approx(0.003))
