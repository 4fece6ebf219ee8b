"""Runs the examples that use other libraries."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize("layers", [2, pytest.param(None, marks=pytest.mark.long, id="all")])
def test_huggingface_model(layers, capsys):
    example = runpy.run_path(str(EXAMPLES / "huggingface_model.py"))
    try:
        tokenizer, model = example["load"]()
    except OSError as error:
        pytest.skip(str(error))
    model.config.num_hidden_layers = layers or model.config.num_hidden_layers  # The model stops there.
    example["main"](tokenizer, model)
    lines = capsys.readouterr().out.splitlines()
    assert "same tokens as eager: True" in lines
    assert "compiles for 32 more: 0" in lines
    assert any(line.startswith("  fused") for line in lines)


def test_dask_stencil():
    command = [sys.executable, EXAMPLES / "dask_stencil.py"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    assert run.stdout.splitlines() == [
        "16 chunks on 2 worker processes",
        "same as NumPy on the whole array: True",
    ]


def test_the_examples_in_the_manual(capsys):
    manual = (EXAMPLES.parent / "docs" / "pytorch.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})
    output = capsys.readouterr().out
    assert "forward graph" in output and "backward graph" in output
    assert "not run yet" not in output
