"""Whole training steps and generation loops, against eager PyTorch."""

import functools

import pytest
import torch

from fuser.torch_backend import reporting
from fuser.torch_backend.claims import COMPUTE_BOUND

models = pytest.importorskip("fuser.tools.torch_models")

NOT_MEMORY_BOUND = {"sort", "topk", "bernoulli"}


def fused_share(report):
    left = [(key, count) for graph in report.graphs for key, count in graph.left.items()]
    missed = sum(n for (name, why), n in left if why != COMPUTE_BOUND and name not in NOT_MEMORY_BOUND)
    fused = sum(graph.fused_ops for graph in report.graphs)
    return fused / (fused + missed)


def losses(family, steps, compiled):
    torch.manual_seed(0)
    step = models.FAMILIES[family](size=1, layers=1).stepper(compiled)
    return torch.stack([step() for _ in range(steps)])


@pytest.mark.parametrize("family", models.FAMILIES)
@pytest.mark.alternating
def test_training_tracks_eager(family, target):
    steps = 10 if target == "cpu" else 2
    with reporting() as report:
        actual = losses(
            family, steps, functools.partial(torch.compile, backend="fuser", options={"target": target})
        )
    expected = losses(family, steps, lambda function: function)
    assert expected[-1] < expected[0]
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)
    assert {graph.kind for graph in report.graphs} == {"forward", "backward", "inference"}
    assert fused_share(report) >= 0.99, report


def test_generation_with_a_static_cache_gives_eagers_tokens(target):
    model, prompt = models.llama(size=2, layers=1).model.eval(), torch.randint(3, 100, (2, 5))
    settings = {"mode": None, "options": {"target": "sim"}} if target == "sim" else {}
    expected = models.generator(model, prompt, 8)()
    with reporting() as report:
        assert torch.equal(models.generator(model, prompt, 8, backend="fuser", **settings)(), expected)
    (graph,) = report.graphs
    assert fused_share(report) == 1, report
    writers = [fused.programs[-1] for fused in graph.regions if "index_copy" in fused.region.ops]
    assert writers and all(program._artifact.plan.written for program in writers)
