"""The two example programs are one kernel each, whether their extents are static or not."""

import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from agreement import assert_same, sample

import fuser
from fuser.dialects.compute_ops import ELEMENTWISE_COSTS
from fuser.tools.opt import run
from fuser.transforms.codegen.assemble import assemble
from fuser.transforms.importing.reader import accepted_ops

EXAMPLES = Path(__file__).parents[3] / "examples"


def rotate(x):
    padded = np.pad(x, ((0, 0), (1, 3)))
    half = padded.shape[1] // 2
    return np.concatenate([-padded[:, half:], padded[:, :half]], axis=1)


def softmax(x):
    exponentials = np.exp(x - x.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def text_of(reference, dynamic):
    """The static form takes 6 by 100."""
    text = (EXAMPLES / f"{reference.__name__}_upstream.mlir").read_text()
    if dynamic:
        return text
    cast = r"(%fixed: tensor<6x100xf32>)\1\n%x = tensor.cast %fixed : tensor<6x100xf32> to tensor<?x?xf32>"
    return re.sub(r"\(%x: tensor<\?x\?xf32>\)(.*)", cast, text)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("reference", [rotate, softmax])
def test_one_kernel(reference, dynamic, target):
    function = fuser.from_mlir(text_of(reference, dynamic), target=target)
    for shape in [(6, 100), (9, 102)] if dynamic else [(6, 100)]:
        x = sample(*shape)
        assert_same(function(x), reference(x), ulps=8 * (reference is softmax))
        assert len(function.compile(x).kernels) == 1
    assert function.cache_info().compiles == 1


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("reference", [rotate, softmax])
def test_the_ptx_assembles(reference, dynamic, tmp_path):
    file = tmp_path / "program.mlir"
    file.write_text(text_of(reference, dynamic))
    assert run([str(file), "--compile=target=sm_90", "--emit=ptx", "-o", str(file)]) == 0
    ptx = file.read_text()
    assert ptx.count(".entry") == 1 and ".target sm_90" in ptx
    assert assemble(ptx, "sm_90").spill_bytes == 0


def test_empty_and_single_rows():
    function = fuser.from_mlir(text_of(softmax, dynamic=True))
    assert function(sample(3, 0)).shape == (3, 0)
    assert_same(function(sample(3, 1)), np.ones((3, 1), np.float32))


def test_a_program_shows_its_import():
    program = fuser.from_mlir(text_of(softmax, dynamic=True)).compile(sample(6, 100))
    assert "linalg.reduce" in program.ir() and "linalg." not in program.ir(after="import-upstream")
    assert "digraph" in program.graphviz()


def test_the_page_lists_each_op_and_its_commands_run(monkeypatch):
    page = (EXAMPLES.parent / "docs/upstream.md").read_text()
    for dialect, names in accepted_ops().items():
        (row,) = re.findall(rf"(?m)^\| `{dialect}` \|.*", page)
        assert [n for n in names if f"`{n}`" not in row and f"{dialect}.{n}" not in ELEMENTWISE_COSTS] == []
    monkeypatch.chdir(EXAMPLES.parent)
    commands = re.findall(r"(?m)^fuser-opt (.*)", page)
    assert commands and all(run([*shlex.split(command), "-o", os.devnull]) == 0 for command in commands)
