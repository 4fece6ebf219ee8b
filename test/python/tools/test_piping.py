"""The IR is the only state between passes: going through text after each gives the same code."""

import subprocess
import sys

import pytest
from staged_programs import PROGRAMS, compiled

from fuser.tools.opt import run


def ptx_of(program):
    """Kernels that share their code appear once."""
    return "".join(dict.fromkeys(kernel.ptx for kernel in program.kernels))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", PROGRAMS)
def test_through_text_in_one_process(name, dynamic, tmp_path):
    program, file = compiled(name, dynamic), tmp_path / "stage.mlir"
    file.write_text(program.ir())
    for flag in *program.pipeline, "--emit=ptx":
        assert run([str(file), flag, "-o", str(file)]) == 0
    assert file.read_text() == ptx_of(program)


@pytest.mark.parametrize(("name", "dynamic"), [("rope", False), ("group_norm", True)])
def test_compile_gives_the_code_of_jit(name, dynamic, tmp_path):
    program, file = compiled(name, dynamic), tmp_path / "stage.mlir"
    file.write_text(program.ir())
    args = program.pipeline[0].removeprefix("--concretize=")
    assert run([str(file), f"--compile=target=sm_80 {args}", "--emit=ptx", "-o", str(file)]) == 0
    assert file.read_text() == ptx_of(program)


@pytest.mark.parametrize(
    ("name", "dynamic"), [pytest.param("rope", False, marks=pytest.mark.long), ("group_norm", True)]
)
def test_one_process_per_flag(name, dynamic):
    program = compiled(name, dynamic)
    text = program.ir()
    for flag in *program.pipeline, "--emit=ptx":
        command = [sys.executable, "-m", "fuser.tools.opt", flag]
        text = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert text == ptx_of(program)
