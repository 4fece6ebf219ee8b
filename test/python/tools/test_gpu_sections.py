"""The GPU check's archive and its sections. Packing the compiler takes minutes, so no test does that."""

import os
import subprocess
import sys
import sysconfig

import pytest

from fuser.runtime.driver import has_gpu
from fuser.tools.gpu_check import sections
from fuser.tools.gpu_check.__main__ import main
from fuser.tools.gpu_check.pack import copy_sources


def test_the_archives_command_builds_the_c_module_and_runs_a_section(tmp_path):
    copy_sources(tmp_path / "unpacked")
    assert (
        "fuser = fuser.torch_backend:backend" in next(tmp_path.glob("*/site/*/entry_points.txt")).read_text()
    )
    # Without the .pth files, through which an editable install would be found instead.
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    python.chmod(0o700)
    packages = os.pathsep.join(folder for folder in sys.path if folder.endswith("-packages"))
    environment = os.environ | {"PYTHON": str(python), "PYTHONPATH": packages}

    def check(version, *arguments):
        (tmp_path / "unpacked/site/python-version").write_text(version)
        command = [tmp_path / "unpacked/check", *arguments]
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)

    assert "this archive is for Python 3.99" in check("3.99").stderr
    outcome = check(sysconfig.get_python_version(), "fuzz", "--stand-in")
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert "cuda: 5 programs, 0 failed" in outcome.stdout and "STAND-IN" in outcome.stdout
    assert list(tmp_path.glob("unpacked/python/fuser/runtime/_native.*.so"))


@pytest.mark.parametrize(
    ("second", "seconds", "outcome"),
    [
        ("pass", 600, "passed"),
        ("exit(1)", 600, "FAILED"),
        ("import signal; signal.pause()", 0, "RAN OUT OF TIME"),
    ],
)
def test_a_section_ends_at_a_failure_or_at_its_limit(tmp_path, second, seconds, outcome):
    stages = [[["-c", "pass"], ["-c", second]], [["-c", "print('last')"]]]
    assert sections.run_stages(stages, dict(os.environ), tmp_path / "log", seconds) == outcome
    assert ("last" in (tmp_path / "log").read_text()) == (outcome == "passed")


def test_the_check_and_the_fuzzer_run_on_the_gpu_or_say_that_there_is_none(tmp_path, capsys):
    status = main(["all", "check", "fuzz", "--quick", "--output", str(tmp_path)])
    assert (status, "no GPU" in capsys.readouterr().err.replace("usable ", "")) == (
        (0, False) if has_gpu() else (2, True)
    )
