"""No decision hangs on prose, on a name or on a location."""

import re

import numpy as np
import pytest
from agreement import sample
from recompiling import code_of, program_from
from released_programs import PROGRAMS

import fuser
from fuser.dialects.algebra import Variable
from fuser.transforms.driver.inspection import ir_after


def two_sums(x, y):
    return (x + y).sum(), (x * y[::-1]).max()


CASES = {
    **{name: (*PROGRAMS[name], False) for name in ("blur", "transposes", "long_row")},
    "two long sums": (two_sums, lambda: [sample(140_000), sample(140_000, seed=1)], False),
    "run-time sizes": (
        lambda x, y: np.concatenate([x, y])[1:].T * 2,
        lambda: [sample(5, 7), sample(6, 7)],
        True,
    ),
}


def scrambled(text):
    """With other reasons, notes and names, and no location."""
    text = re.sub(r'reason = "[^"]*"', 'reason = ""', text)
    text = re.sub(r"iterdomain.notes = \[(\"[^\"]*\"(, )?)*\]", 'iterdomain.notes = ["reworded"]', text)
    symbols = list(dict.fromkeys(re.findall(r'\bname = "(\w+)"', text)))
    text = re.sub(r'\bname = "(\w+)"', lambda match: f'name = "i{99 - symbols.index(match[1])}"', text)
    text = re.sub(r"%(\w+)", r"%renamed_\1", text)
    return re.sub(r"(?m)^( +[%\"].*[^{])$", r"\1 loc(unknown)", text)


@pytest.mark.parametrize("name", CASES)
def test_scrambling_after_every_pass_leaves_the_code(target, name, monkeypatch):
    function, arguments, dynamic = CASES[name]
    program = fuser.jit(function, target=target, dynamic=dynamic).compile(*arguments())
    monkeypatch.setattr(Variable, "_text", "halo")
    *deciding, lower, expand = program.pipeline
    text = ir_after(program.ir(), [], "traced")
    for flag in deciding:
        text = ir_after(scrambled(text), [flag], flag)
    again = program_from(scrambled(text), [lower, expand], like=program)
    assert code_of(again) == code_of(program)
