import re
import shlex
from pathlib import Path

from fuser.dialects.declaration import DECLARATIONS
from fuser.tools.opt import run
from fuser.tools.reference import reference
from fuser.transforms.driver.registry import PASSES

ROOT = Path(__file__).parents[3]


def test_the_page_is_current():
    page = (ROOT / "docs/reference.md").read_text()
    assert page == reference(), "run: python -m fuser.tools.reference > docs/reference.md"


def test_every_op_has_an_example_and_every_pass_a_section():
    page = reference()
    examples = "".join(re.findall(r"(?s)```mlir(.*?)```", page))
    assert [name for name in DECLARATIONS if f'"{name}"' not in examples] == []
    assert [name for name in PASSES if f"### `--{name}`" not in page] == []


def test_the_opening_command_runs(monkeypatch, capfd):
    monkeypatch.chdir(ROOT)
    command = re.search(r"(?s)```sh\nfuser-opt(.*?)```", reference())[1]
    assert run(shlex.split(command.replace("\\\n", ""))) == 0
    assert ".entry blur_kernel0" in capfd.readouterr().out
