"""Imports point one way: dialects, then transforms, then front ends and tools. The runtime stands apart."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

from fuser.transforms.driver.registry import PASSES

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
    "dialects/algebra": ("fuser.dialects.algebra", "fuser.dialects.lazy"),
    "transforms/machine": ("fuser.errors", "fuser.libllvm", "fuser.transforms.machine"),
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


def modules():
    """The file of each module, by the name that it is imported under."""
    files = {}
    for folder in "python/fuser", "dialects", "transforms", "tools":
        package = Path("fuser", folder.removeprefix("python/fuser"))
        for path in (ROOT / folder).rglob("*.py"):
            name = ".".join((package / path.relative_to(ROOT / folder).with_suffix("")).parts)
            files[name.removesuffix(".__init__")] = path
    return files


def test_there_is_no_circle():
    """Imports inside functions, and those only for type checking, count too."""
    files = modules()

    def module_of(name):
        return name if name in files else name.rpartition(".")[0]

    graph = {
        module: set(map(module_of, imported_names(path))) & files.keys() for module, path in files.items()
    }
    assert {"fuser.frontend.methods", "fuser.frontend.numpy.trace"} <= graph["fuser.jit"]
    assert "fuser.dialects.tensor" in graph["fuser.dialects.function"]
    graphlib.TopologicalSorter(graph).prepare()


BELOW = {
    "machine": (),
    "importing": (),
    "analysis": ("machine",),
    "fusion": ("machine", "analysis"),
    "schedulers": ("machine", "analysis"),
    "maths": ("machine",),
    "codegen": ("machine",),
    "lowering": ("machine", "analysis", "maths"),
    "passes": ("machine", "importing", "analysis", "fusion", "schedulers", "maths", "lowering"),
    "driver": ("machine", "analysis", "schedulers", "codegen", "lowering", "passes"),
}
"""For each folder of the compiler, the others that it may import."""


def test_each_folder_of_the_compiler_imports_only_those_below_it():
    wrong = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in (ROOT / "transforms").rglob("*/*.py")
        for folder in path.relative_to(ROOT / "transforms").parts[:1]
        for name in imported_names(path)
        if name.startswith("fuser.transforms.") and name.split(".")[2] not in (folder, *BELOW[folder])
    ]
    assert not wrong
    assert [path.name for path in (ROOT / "transforms").glob("*.py")] == ["__init__.py"]


def test_each_file_among_the_passes_is_a_flag():
    files = {path.stem.replace("_", "-") for path in (ROOT / "transforms/passes").glob("[a-z]*.py")}
    assert files == set(PASSES)


def test_shared_code_hardly_asks_which_target_it_is():
    question = re.compile(
        r"isinstance\([^)]*\b[CG]pu\b|(machine|lowered|\))\.kind\b|is_gpu|on_gpu|[\"']sm_\d*[\"']\)"
    )
    asking = [
        f"{path.relative_to(ROOT)}: {line.strip()}"
        for folder in ("dialects", "transforms")
        for path in (ROOT / folder).rglob("*.py")
        if not {"machine", "cpu", "gpu"} & set(path.relative_to(ROOT).parts)
        for line in path.read_text().splitlines()
        if question.search(line)
    ]
    assert 0 < len(asking) < 10, asking
