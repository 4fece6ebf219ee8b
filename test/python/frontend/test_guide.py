"""The guide and the list of ops say what the product does."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from fuser.tools.function_list import with_current_table

DOCS = Path(__file__).parents[3] / "docs"
PAGES = ["../README.md", *sorted(page.name for page in DOCS.glob("*.md") if "```python" in page.read_text())]
RUN_ELSEWHERE = {"extending.md", "nvfuser.md", "pytorch.md", "runtime.md"}


@pytest.mark.parametrize("page", [page for page in PAGES if page not in RUN_ELSEWHERE])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert examples
    exec(compile("\n".join(examples), page, "exec"), {})


def test_the_new_op_works():
    """In a process of its own, as it adds to the dialect and to both front ends."""
    examples = re.findall(r"```python\n(.*?)```", (DOCS / "extending.md").read_text(), re.DOTALL)
    subprocess.run([sys.executable, "-c", "\n".join(examples)], check=True)


def test_the_table_of_functions_is_current():
    page = (DOCS / "ops.md").read_text()
    assert page == with_current_table(page), "run: python -m fuser.tools.function_list docs/ops.md"


def test_only_the_table_of_functions_is_generated():
    page = with_current_table("Before.\n\n| Kind | Functions |\n|---|---|\n| Stale | `gone` |\n\nAfter.\n")
    assert page.startswith("Before.\n\n| Kind") and page.endswith(" |\n\nAfter.\n") and "gone" not in page
    assert all(f"`{name}`" in page for name in ("add", "concatenate", "linalg.norm"))
