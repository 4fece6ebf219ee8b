"""The guide and the list of ops say what the product does."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fuser.frontend import elementwise
from fuser.frontend.numpy.registry import RULES

DOCS = Path(__file__).parents[3] / "docs"


@pytest.mark.parametrize("page", ["guide.md", "ops.md", "architecture.md", "../README.md"])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert examples
    exec(compile("\n".join(examples), page, "exec"), {})


def test_the_new_op_works():
    """In a process of its own, as it adds to the dialect and to both front ends."""
    examples = re.findall(r"```python\n(.*?)```", (DOCS / "extending.md").read_text(), re.DOTALL)
    subprocess.run([sys.executable, "-c", "\n".join(examples)], check=True)


def test_the_list_of_ops_is_complete():
    table = (DOCS / "ops.md").read_text().split("| Kind | Functions |")[1].split("\n\n")[0]
    listed = set(re.findall(r"`(\w+)`", table))
    functions = {
        rule.name
        for function, rule in RULES.items()
        if getattr(function, "__module__", "").startswith("numpy")
    }
    ufuncs = {ufunc.__name__ for ufunc in vars(np).values() if isinstance(ufunc, np.ufunc)}
    assert listed == (functions - {"ufunc"}) | set(filter(elementwise.is_known, ufuncs)) | {"divmod"}
