"""IR that is damaged, or from the wrong stage, compiles or gets a diagnostic.

`FUSER_TEST_MUTANTS=5000 pytest test/python/tools/test_damaged_ir.py` makes a long run.
"""

import os
import re
from functools import cache
from random import Random

import pytest
from long_mode import longer
from mutants import mutate
from staged_programs import PROGRAMS, compiled

from fuser.tools.diagnostics import INTERNAL
from fuser.tools.opt import main, run
from fuser.transforms.driver.pipeline import split_flag

MUTANTS = int(os.environ.get("FUSER_TEST_MUTANTS", "50"))
BATCH = 50


@cache
def program_of(name, dynamic, target):
    return compiled(name, dynamic, target)


@cache
def stage(name, dynamic, target, done):
    """The IR after `done` passes, and the flags that take it the rest of the way."""
    program = program_of(name, dynamic, target)
    after = split_flag(program.pipeline[done - 1])[0] if done else "traced"
    return program.ir(after=after), [*program.pipeline[done:], "--emit=asm"]


def mutant(seed):
    random = Random(seed)
    key = random.choice(list(PROGRAMS)), random.random() < 0.5, random.choice(["cpu", "cuda"])
    text, flags = stage(*key, random.randrange(len(program_of(*key).pipeline) + 1))
    if random.random() < 0.1 and flags[1:]:
        flags = list(flags)
        del flags[random.randrange(len(flags) - 1)]
    return mutate(random, text), flags


@pytest.fixture
def outcome(tmp_path, capfd):
    """Runs fuser-opt, and gives its diagnostic, if any. A failure leaves its input in the file named."""

    def of(text, flags):
        file = tmp_path / "damaged.mlir"
        file.write_text(text)
        # Lowered IR goes straight to LLVM, whose aborts only the tool's child process can contain.
        is_lowered = "iterdomain.launch" in text or "llvm." in text
        status = (main if is_lowered else run)([str(file), *flags, "-o", os.devnull])
        errors = capfd.readouterr().err
        reproducer = f"fuser-opt {file} {' '.join(map(repr, flags))}\n{errors}"
        assert INTERNAL not in errors, reproducer
        assert status == bool(re.search(r"(?m)^.+:\d+:\d+: error: ", errors)), reproducer
        return errors if status else None

    return of


@pytest.mark.parametrize("first", [*range(0, MUTANTS, BATCH), longer(MUTANTS)])
def test_mutants(outcome, first):
    refusals = [outcome(*mutant(seed)) for seed in range(first, first + BATCH)]
    assert None in refusals and any(refusals), "the mutations should be neither all fatal nor all harmless"


NEEDS = {
    "concretize": ("traced", "traced"),
    "simplify": ("traced", "decompose-reductions"),
    "decompose-reductions": ("concretize", "decompose-reductions"),
    "fuse": ("decompose-reductions", "decompose-reductions"),
    "recompute": ("fuse", "fuse-horizontal"),
    "fuse-horizontal": ("fuse", "fuse-horizontal"),
    "schedule": ("fuse", "propagate-schedule"),
    "propagate-schedule": ("schedule", "propagate-schedule"),
    "lower-to-gpu": ("schedule", "propagate-schedule"),
    "expand-arithmetic": ("lower-to-gpu", "expand-arithmetic"),
}
"""The first and the last stage that each pass can follow, for a dynamic program with a `welford`."""


@pytest.mark.parametrize("name", NEEDS)
def test_each_pass_says_when_the_stage_is_wrong(outcome, name):
    key = "group_norm", True, "cuda"
    flags = {split_flag(flag)[0]: flag for flag in program_of(*key).pipeline}
    stages = ["traced", *flags]
    first, last = map(stages.index, NEEDS[name])
    refusals = {at: outcome(stage(*key, done)[0], [flags[name]]) for done, at in enumerate(stages)}
    assert [at for at in stages if not refusals[at]] == stages[first : last + 1]
    for refusal in filter(None, refusals.values()):
        assert re.search(r"run --|must run before|already", refusal)
