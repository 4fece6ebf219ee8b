"""The benchmark's own logic, and one tiny run of it. No test here depends on how long anything took."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from fuser.tools.bench.contenders import WrongResultError, check_results
from fuser.tools.bench.report import Report, geomean
from fuser.tools.bench.timing import Timing, interleave
from fuser.tools.bench.wider import check_tensors


def bench(*arguments):
    command = [sys.executable, "-m", "fuser.tools.bench", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def test_a_tiny_run(tmp_path):
    run = bench(
        "--quick",
        "--scale=0.004",
        "--only",
        "swiglu",
        "softmax_10",
        "--peers",
        "numpy",
        "torch",
        "jax.jit",
        "--output",
        tmp_path,
    )
    assert run.returncode == 0, run.stderr
    assert "partial run" in run.stdout and "SIMULATED" in run.stdout
    assert "warm 1/1: swiglu" in run.stderr

    sections = json.loads((tmp_path / "bench.json").read_text())["sections"]
    sections.pop("gpu", None)
    assert len(sections) == 21
    assert list(sections["host"]["rows"]) == ["cpu, NumPy", "cpu, PyTorch", "cuda, PyTorch"]
    assert [name for name, section in sections.items() if not section["verdicts"]] == ["default"]
    assert all(section["title"] in run.stdout for section in sections.values())
    row = sections["warm"]["rows"]["swiglu"]
    best = min(row[peer]["median"] for peer in ("numpy", "torch", "jax.jit"))
    assert row["best peer / fuser"] == best / row["fuser"]["median"]
    assert row["fuser / copy"] == row["fuser"]["median"] / row["copy"]["median"]
    row = sections["wider"]["rows"]["softmax_10"]
    assert row["best peer / fuser"] == row["torch"]["median"] / row["fuser"]["median"]
    assert row["share of a copy's speed"] == row["copy"]["median"] / row["fuser"]["median"]
    assert 0 < sections["predict"]["rows"]["softmax_10"]["predicted share"] <= 1
    assert len(sections["conflicts"]["rows"]) >= 5
    assert {"fuser", "jax.jit", "swiglu"} <= set(
        ElementTree.parse(tmp_path / "bench.svg").getroot().itertext()
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["hot"], "no section 'hot'"), (["--only", "rop"], "'rop'"), (["--scale=nan"], "--scale must be")],
)
def test_bad_options(arguments, message):
    run = bench(*arguments)
    assert run.returncode == 2 and message in run.stderr


EXPECTED = np.arange(1, 7, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize(
    "wrong",
    [EXPECTED * 1.01, EXPECTED * np.nan, EXPECTED.T.copy().T, EXPECTED.astype(float), (EXPECTED, EXPECTED)],
    ids=["values", "nan", "layout", "dtype", "count"],
)
def test_a_wrong_result_is_refused(wrong):
    with pytest.raises(WrongResultError, match="program: wrong"):
        check_results("program", {"right": lambda: EXPECTED + 1e-6, "wrong": lambda: wrong}, EXPECTED)


@pytest.mark.parametrize("spoil", [lambda x: x * 1.01, lambda x: x * np.nan, torch.Tensor.double, torch.t])
def test_a_wrong_tensor_is_refused(spoil):
    expected = torch.from_numpy(EXPECTED)
    runs = {"right": lambda: expected.T.contiguous().T + 1e-6, "wrong": lambda: spoil(expected)}
    with pytest.raises(WrongResultError, match="program: wrong"):
        check_tensors("program", runs, expected)


def test_contenders_take_turns_in_a_changing_order():
    turns = []

    def note(name):
        if turns[-1:] != [name]:
            turns.append(name)

    times = interleave({name: lambda name=name: note(name) for name in "abc"}, rounds=3)
    assert "".join(turns).endswith("abcbcacab")
    assert all(time.low <= time.median <= time.high for time in times.values())


def test_a_report_judges_only_what_was_measured():
    report = Report(
        "Title", {"a": {"ratio": 1.0, "time": Timing.of([1e-3, 2e-3, 3e-3])}, "b": {"ratio": 4.0}}
    )
    report.judge_column("ratio", geomean, "at least", 1.8)
    report.judge_column("ratio", max, "at most", 3)
    report.judge_column("absent", max, "at most", 3)
    assert str(report).splitlines()[2:] == [
        "|     | ratio |      time |",
        "| --- | ----: | --------: |",
        "| a   | 1.000 | 2 ms ±25% |",
        "| b   |  4.00 |           |",
        "",
        "- met    ratio, geometric mean of 2: 2.00 (target: at least 1.8)",
        "- MISSED ratio, max of 2: 4.00 (target: at most 3)",
    ]
