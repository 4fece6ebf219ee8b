"""Makes one archive of fuser, its compiler and its tests, for a GPU machine that has no network."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fuser.errors import FuserValueError
from fuser.tools.gpu_check.sections import source_tree

FOLDER = "fuser-gpu"
MOST_BYTES = 60 << 20

_SOURCES = ("python", "dialects", "transforms", "tools", "test/python", "pyproject.toml", "LICENSE")
# NumPy and cuda-python come with PyTorch, and must suit it and the driver.
_LEFT_TO_THE_MACHINE = ("numpy", "cuda-")
_TEST_TOOLS = ("expecttest", "pytest", "pytest-xdist")
_UNUSED = ("bin", "llvm/bin", "llvm/lib/libLTO.so", "llvm/lib/libRemarks.so", "**/include")
# Wheels are tagged with the oldest glibc that they run on.
_PLATFORMS = [f"manylinux_2_{minor}_x86_64" for minor in range(17, 35)] + ["manylinux2014_x86_64"]
# The filter for x86 code and a dictionary this large save a tenth, which the archive needs to fit.
_XZ = "xz --x86 --lzma2=preset=6,dict=64MiB"


def pack(archive: Path, python: str) -> None:
    """`python` is the machine's version, such as "3.12"."""
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary, FOLDER)
        copy_sources(root)
        _install_packages(root / "site", python)
        (root / "site" / "python-version").write_text(python)
        print("compressing, which takes a few minutes", flush=True)
        archive.parent.mkdir(parents=True, exist_ok=True)
        _run(
            "tar",
            "--create",
            "--sort=name",
            f"--use-compress-program={_XZ}",
            "-f",
            archive,
            "-C",
            temporary,
            FOLDER,
        )
    size = archive.stat().st_size
    if size > MOST_BYTES:
        raise FuserValueError(f"{archive} has {size / 2**20:.1f} MiB, which is over {MOST_BYTES >> 20}")
    print(f"{archive}: {size / 2**20:.1f} MiB, for Python {python}. Unpack it, and run {FOLDER}/check")


def copy_sources(root: Path) -> None:
    """With the script that starts the check, and the metadata through which PyTorch finds the back end."""
    tree, built = source_tree(), shutil.ignore_patterns("__pycache__", "*.so", ".*")
    for name in _SOURCES:
        if (tree / name).is_dir():
            shutil.copytree(tree / name, root / name, symlinks=True, ignore=built)
        else:
            shutil.copy(tree / name, root)
    shutil.copy(Path(__file__).with_name("check.sh"), root / "check")
    project = _project()
    metadata = root / "site" / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {project['version']}\n"
    )
    groups = project["entry-points"].items()
    lines = [f"[{group}]\n{name} = {target}\n" for group, points in groups for name, target in points.items()]
    (metadata / "entry_points.txt").write_text("".join(lines))


def _project() -> dict[str, Any]:
    project: dict[str, Any] = tomllib.loads((source_tree() / "pyproject.toml").read_text())["project"]
    return project


def _install_packages(site: Path, python: str) -> None:
    needed = [each for each in _project()["dependencies"] if not each.startswith(_LEFT_TO_THE_MACHINE)]
    _pip_install(site, python, ["--no-deps", *needed])
    _pip_install(site, python, _TEST_TOOLS)
    for path in [path for pattern in _UNUSED for path in site.glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    _run(
        "strip",
        "--strip-unneeded",
        site / "llvm/lib/libLLVM.so",
        site / "mlir/_mlir_libs/libMLIRPythonCAPI.so",
    )


def _pip_install(site: Path, python: str, requirements: Sequence[str]) -> None:
    foreign = [
        "--only-binary=:all:",
        f"--python-version={python}",
        *(f"--platform={each}" for each in _PLATFORMS),
    ]
    _run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        "--target",
        site,
        *foreign,
        *requirements,
    )


def _run(*command: str | Path) -> None:
    if status := subprocess.run(command).returncode:
        raise FuserValueError(f"{' '.join(map(str, command[:4]))} failed with status {status}")
