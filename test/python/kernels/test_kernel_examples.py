"""Runs the examples that need only NumPy. Each checks its own values."""

import runpy
import sys
from pathlib import Path

from fuser.transforms.codegen.assemble import assemble

EXAMPLES = Path(__file__).parents[3] / "examples"


def output_of(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    output = capsys.readouterr().out
    assert "the same values as NumPy" in output
    assert "1 kernel for cpu" in output
    return output


def test_rope(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output, ptx = output_of("rope.py", capsys), tmp_path / "build" / "rope.ptx"
    assert "times as fast" in output
    assert str(ptx) in output
    assert assemble(ptx.read_text(), "sm_90").spill_bytes == 0


def test_embedding_layer(capsys):
    error = output_of("embedding_layer.py", capsys).splitlines()[-1]
    assert error.startswith("IndexError") and error.count("3000") == 2


def test_image_stencil(capsys):
    output = output_of("image_stencil.py", capsys)
    assert "compiles: 1\n" in output
    assert "kernel (simulated)" in output


def test_cavity(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["cavity.py", str(tmp_path / "flow.png")])
    runpy.run_path(str(EXAMPLES / "cavity.py"), run_name="__main__")
    assert "centre line is -0.21" in capsys.readouterr().out
    assert (tmp_path / "flow.png").read_bytes().startswith(b"\x89PNG")
