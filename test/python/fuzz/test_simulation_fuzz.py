"""A quick, seeded run of the fuzzer on writes and loops, and evidence that it would notice a fault."""

from itertools import islice

import pytest
from long_mode import longer

from fuser.transforms.analysis.dependences import Dependences
from fuser.transforms.passes import bufferize
from fuzz.isolation import failure_of, outcomes, warm_up
from fuzz.shrink import shrink_simulation
from fuzz.simulations import draw_simulations


@pytest.fixture(autouse=True)
def compile_afresh(monkeypatch):
    monkeypatch.setenv("FUSER_CACHE_DIR", "")
    for target in "cpu", "sim":
        warm_up(target)


@pytest.mark.parametrize(("target", "count"), [("cpu", 22), ("sim", 8), longer("cpu", 60), longer("sim", 20)])
def test_simulations_agree_with_numpy(target, count):
    cases = list(islice(draw_simulations(target, seed=0), count))
    for case, failure in zip(cases, outcomes(cases), strict=True):
        if failure:
            case, failure = shrink_simulation(case, failure)
            pytest.fail(f"{case.script()}\n{failure.detail}")


@pytest.mark.parametrize(
    ("owner", "name"), [(bufferize, "reads_what_it_overwrites"), (Dependences, "follow_readers")]
)
def test_finds_a_write_that_comes_too_soon(monkeypatch, owner, name):
    with monkeypatch.context() as planted:
        planted.setattr(owner, name, lambda *args: False)
        cases = islice(draw_simulations("cpu", seed=0), 60)
        case, failure = next((case, failure) for case in cases if (failure := failure_of(case)))
    assert failure.kind == "wrong values" and failure_of(case) is None
