"""A quick, seeded run of the fuzzer, and evidence that it would notice a fault."""

import contextlib
import inspect
import re
import runpy
from itertools import islice

import numpy as np
import pytest
from long_mode import longer

from fuser.dialects.resize_ops import Pad
from fuser.frontend.elementwise import is_known
from fuser.frontend.numpy.registry import RULES
from fuser.transforms.lowering.code import Code
from fuser.transforms.lowering.indexer import Guard
from fuser.transforms.lowering.memory import Memory
from fuzz import compositions, moves, spellings, walks
from fuzz.arguments import Array
from fuzz.case import NAMESPACE, Mismatch, enclose, quietly
from fuzz.generate import draw_cases
from fuzz.isolation import failure_of, outcomes, warm_up
from fuzz.shrink import shrink


@pytest.fixture(autouse=True)
def compile_afresh(monkeypatch):
    """The disk cache's key knows nothing of planted faults."""
    monkeypatch.setenv("FUSER_CACHE_DIR", "")
    for target in "cpu", "sim":
        warm_up(target)


def drawn(target, count=300):
    return islice(draw_cases(target, seed=0), count)


@pytest.mark.parametrize(
    ("target", "count"), [("cpu", 30), ("sim", 10), longer("cpu", 100), longer("sim", 40)]
)
def test_programs_agree_with_numpy(target, count):
    cases = list(drawn(target, count))
    for case, failure in zip(cases, outcomes(cases), strict=True):
        if failure:
            case, failure = shrink(case, failure)
            pytest.fail(f"{case.script()}\n{failure.detail}")


def test_every_supported_function_can_be_drawn():
    names = {function.__name__ for function in RULES} - {"ufunc", "getitem", "setitem", "__setitem__", "at"}
    # These are reached under other names.
    names = names - {"flatiter", "is_lazy_array", "is_writeable_array"} | {"flat", "zscore"}
    names |= {name for name, ufunc in vars(np).items() if isinstance(ufunc, np.ufunc) and is_known(name)}
    source = "".join(map(inspect.getsource, (moves, spellings, compositions, walks)))
    operators = {"add", "subtract", "multiply"}
    families = {f"atleast_{rank}d" for rank in (1, 2, 3)} | {f"{axis}split" for axis in "hvd"}
    assert names - set(re.findall(r"\w+", source)) - operators == families


def test_numpy_accepts_each_formula():
    """The fuzzer drops a step that NumPy refuses, so a misspelled formula would never be drawn."""
    operands = {"a": np.ones((6, 6, 6)), "b": np.ones((6, 3)), "i": np.ones((6, 6, 6), int), "k": 1}
    formulas = compositions.PRODUCTS + compositions.EXACT + compositions.ROUNDED
    formulas += walks.SCANS + walks.SCATTERS + walks.LIBRARY_STEPS + walks.ROUNDED_STEPS
    for formula in formulas.split("\n"):
        with quietly():
            assert not formula or np.size(eval(formula.strip(), NAMESPACE | operands)), formula


def test_enclosures_hold_numpys_answers_and_little_else():
    shares = []
    for seed, case in enumerate(drawn("sim")):
        if "float16" in repr(case):  # NumPy sums halves less accurately than fuser must.
            continue
        program = case.function()
        args = [x.values(seed) if isinstance(x, Array) else x for x in case.calls[0].values()]
        with quietly(), contextlib.suppress(IndexError):
            for expected, enclosure in zip(program(*args), enclose(program, args)):
                assert enclosure.holds(np.asarray(expected)).all(), case.script()
                if enclosure.size:
                    low, high = (end.astype(float) for end in (enclosure.low, enclosure.high))
                    tight = ~enclosure.inexact | (high - low <= 1e-3 * np.maximum(abs(low), 1))
                    shares.append(np.mean(tight & ~enclosure.unknown))
    assert np.mean(shares) > 0.85


def first_failure(target, wanted, programs=120):
    """Of the generated cases whose scripts mention the `wanted` words; the rest would only take time."""
    relevant = (case for case in drawn(target) if all(word in case.script() for word in wanted))
    for case in islice(relevant, programs):
        if failure := failure_of(case):
            return case, failure
    pytest.fail("the planted fault was not found")


def test_finds_and_shrinks_a_bound_off_by_one(monkeypatch, tmp_path):
    with monkeypatch.context() as planted:
        usual = Pad.source_index
        planted.setattr(Pad, "source_index", lambda *args: tuple(at + 1 for at in usual(*args)))
        case, _ = shrink(*first_failure("sim", ["pad("]), attempts=20)
        assert len(case.steps) <= 2
        script = tmp_path / "reproducer.py"
        script.write_text(case.script())
        with pytest.raises((Mismatch, RuntimeError)):
            runpy.run_path(script)
    runpy.run_path(script)


def test_finds_a_dropped_barrier(monkeypatch):
    usual = Code.create

    def create(code, name, *args, **kwargs):
        return None if name == "gpu.barrier" else usual(code, name, *args, **kwargs)

    with monkeypatch.context() as planted:
        planted.setattr(Code, "create", create)
        case, _ = first_failure("sim", ["keepdims"])
    assert failure_of(case) is None


@pytest.mark.parametrize("access", ["load", "store"])
@pytest.mark.alternating
def test_finds_a_missing_guard(monkeypatch, target, access):
    """A load with no mask gives the right values, so only the pages around an array can show it."""
    usual = getattr(Memory, access)
    with monkeypatch.context() as planted:
        planted.setattr(Memory, access, lambda *args: usual(*args[:-1], Guard(args[-1].uniform)))
        case, _ = first_failure(target, [])
    assert failure_of(case) is None
