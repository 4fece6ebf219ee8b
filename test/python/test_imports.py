"""Imports point one way: dialects, then transforms, then front ends and tools. The runtime stands apart."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RUNTIME_TYPES = ("fuser.runtime.plan", "fuser.runtime.artifact")

MAY_IMPORT = {
    "dialects": ("mlir", "fuser.errors", "fuser.dialects"),
    "transforms": (
        "mlir",
        "fuser.errors",
        "fuser.dialects",
        "fuser.transforms",
        "fuser.disk_cache",
        "fuser.libllvm",
        *RUNTIME_TYPES,
    ),
    "python/fuser/simulator": ("fuser.errors", "fuser.simulator"),
    "python/fuser/runtime": (
        "fuser.errors",
        "fuser.libllvm",
        "fuser.runtime",
        "fuser.signature",
        "fuser.simulator",
    ),
}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_point_one_way(folder):
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    wrong = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in files
        for name in imported_names(path)
        if name.startswith(("fuser", "mlir")) and not name.startswith(MAY_IMPORT[folder])
    ]
    assert not wrong
