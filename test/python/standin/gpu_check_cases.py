"""Both steps of the GPU check, with the stand-in driver for a GPU."""

import contextlib
import os
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import fuser
from fuser.tools.gpu_check.__main__ import main
from fuser.tools.gpu_check.cases import CASES, mismatch

SCALE = str(1 / 1024)

WITHOUT_THE_COMPILER = """
import runpy, sys, standin_driver
standin_driver.install()
sys.modules.update(dict.fromkeys(["mlir", "torch", "fuser.transforms", "fuser.runtime._native"]))
runpy.run_module("fuser.tools.gpu_check", run_name="__main__")
"""


def export(folder, *names):
    assert main(["export", str(folder), "--scale", SCALE, *(["--only", *names] if names else [])]) == 0


def test_every_case_is_right_where_there_is_no_compiler(driver, tmp_path):
    export(tmp_path)
    command = [sys.executable, "-c", WITHOUT_THE_COMPILER, "run", tmp_path, "--no-timing"]
    search_path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    outcome = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": search_path}
    )
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert outcome.stdout.startswith("stand-in (sm_90)")
    assert f"{len(CASES)} of {len(CASES)} programs are right" in outcome.stdout


def test_a_wrong_result_fails_the_check(driver, tmp_path, capsys):
    export(tmp_path, "transpose", "stencil", "rope_decode")
    (x,) = CASES["transpose"].arguments(seed=0, scale=float(SCALE))
    fuser.jit(lambda x: x * 1, target="cuda").compile(x).save(tmp_path / "transpose.fuser")
    assert main(["run", str(tmp_path), "--no-timing"]) == 1
    assert "2 of 3 programs are right" in capsys.readouterr().out


def test_a_driver_failure_fails_the_check(driver, tmp_path, capsys):
    export(tmp_path, "rope_decode")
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


def test_the_timing_half_fills_in_the_table(driver, tmp_path, capsys, monkeypatch):
    """Tensors stay on the host and each round takes a made-up 1 ms: this checks only the plumbing."""
    torch = pytest.importorskip("torch")
    from fuser.tools.gpu_check import timing

    event = types.SimpleNamespace(record=list, synchronize=list, elapsed_time=lambda end: 1.0)
    monkeypatch.setattr(timing, "DEVICE", "cpu")
    monkeypatch.setattr(timing, "_ROUNDS", 1)
    monkeypatch.setattr(torch, "compile", lambda function, dynamic: function)
    monkeypatch.setattr(torch.compiler, "reset", list)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "Event", lambda enable_timing: event)
    monkeypatch.setattr(torch.cuda, "Stream", object)
    monkeypatch.setattr(torch.cuda, "stream", contextlib.nullcontext)
    export(tmp_path, "rope_qkv_bf16", "odd_offsets")
    capsys.readouterr()
    assert main(["run", str(tmp_path)]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["rope_qkv_bf16", "ok", *["100.0"] * 4, "1", "100%"] in rows
    assert ["odd_offsets", "ok"] in rows
