"""IR that the first release printed, after any pass, still compiles with the flags that were left."""

import platform
from pathlib import Path

import pytest
from agreement import assert_same
from recompiling import program_from
from released_programs import PROGRAMS

import fuser
from fuser.transforms.driver.inspection import ir_after

FILES = sorted((Path(__file__).parent / "released").glob("*.mlir"))


def stages_of(path):
    """Each stage's flags and its text."""
    return [(text.partition("\n")[0].split()[2:], text) for text in path.read_text().split("// -----\n")]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_every_stage(path):
    name, arch = path.stem.split(".")
    if arch == "x86-64" and platform.machine() != "x86_64":
        pytest.skip("the code is for another processor")
    function, arguments = PROGRAMS[name][0], PROGRAMS[name][1]()
    target, dynamic = "cpu" if arch == "x86-64" else "sim", "?" in path.read_text()
    today = fuser.jit(function, target=target, arch=arch, dynamic=dynamic).compile(*arguments)
    stages = stages_of(path)
    usual, traced = stages[0]
    for flags, text in *stages, ([flag for flag in usual if flag != "--propagate-schedule"], traced):
        assert_same(program_from(text, flags, like=today)(*arguments), function(*arguments), ulps=16, scale=1)


def test_the_old_spellings_are_upgraded():
    def reprinted(name):
        _, text = next(stage for stage in stages_of(FILES[0].with_name(name)) if "replayed" in stage[1])
        return ir_after(text, ["--propagate-schedule"], "propagate-schedule")

    long_row, transposes = reprinted("long_row.sm_80.mlir"), reprinted("transposes.sm_80.mlir")
    assert "row_tail" in long_row and "replayed" not in long_row
    assert transposes.count('"iterdomain.loops"') - transposes.count("compute_at") == 1
