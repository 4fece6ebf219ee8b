"""Installs fuser as a user would. Only the dependencies come from the environment that runs the tests."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
SOURCES = [
    "dialects",
    "transforms",
    "tools",
    "python",
    "CMakeLists.txt",
    "pyproject.toml",
    "README.md",
    "LICENSE",
]

PROGRAM = """
import sys
import numpy as np
import fuser

def rope(x, cos, sin):
    half = x.shape[-1] // 2
    return x * cos + np.concatenate([-x[..., half:], x[..., :half]], axis=-1) * sin

args = [np.random.default_rng(0).random(shape, np.float32) for shape in [(2, 4, 8, 32), (8, 32), (8, 32)]]
for target in "cpu", "sim":
    np.testing.assert_array_equal(fuser.jit(rope, target=target)(*args), rope(*args))
for name, module in sys.modules.items():
    if name.partition(".")[0] == "fuser":
        print(module.__file__)
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def pip(command, *arguments):
    offline = [
        "--no-build-isolation",
        "--no-deps",
        "--no-index",
        "--no-cache-dir",
        "--disable-pip-version-check",
    ]
    run(sys.executable, "-m", "pip", command, *offline, *arguments)


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    copy.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, copy / name, True, shutil.ignore_patterns("__pycache__", "*.so"))
        else:
            shutil.copy(ROOT / name, copy)
    return copy


def wheel_of(source):
    pip("wheel", "--wheel-dir", source.parent, source)
    (wheel,) = source.parent.glob("fuser_mlir-*.whl")
    return wheel


def git_url_of(source):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in ["init"], ["add", "."], ["commit", "-m", "Test"]:
        run("git", *settings, *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel_of, git_url_of])
def test_installed_package_runs_outside_the_checkout(package, source, tmp_path):
    installed = tmp_path / "installed"
    pip("install", "--no-compile", "--target", installed, package(source))
    shutil.rmtree(source)
    assert (installed / "fuser/py.typed").is_file()
    assert (installed / "bin/fuser-opt").is_file()

    # -S skips the .pth files through which an editable install would be found.
    path = [str(installed), *(folder for folder in sys.path if folder.endswith("-packages"))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path), "FUSER_CACHE_DIR": ""}
    files = run(sys.executable, "-S", "-c", PROGRAM, cwd=tmp_path, env=environment).splitlines()
    assert any("_native" in file for file in files)
    assert all(Path(file).is_relative_to(installed) for file in files)
