"""An op that eager runs sooner is left to PyTorch where it stands alone, and fused where it does not."""

import pytest
import torch
import torch.nn.functional as F
from torch.fx.experimental.proxy_tensor import make_fx

from fuser.jit import Options
from fuser.torch_backend import reporting
from fuser.torch_backend.rewrite import compile_graph

BAGS = torch.arange(200) % 50, torch.arange(0, 200, 10)
SLOWER = {
    "remainder": lambda x: x.T % 0.3,
    "erfc": lambda x: x.view(torch.float64).erfc(),
    "atan": torch.atan,
    "_embedding_bag_forward_only": lambda x: F.embedding_bag(BAGS[0], x, BAGS[1], mode="sum"),
    "_adaptive_avg_pool2d": lambda x: F.adaptive_avg_pool2d(x.view(2, 1, 50, 32), 7),
}


def report_on(function, rows=100, target="cpu"):
    x = torch.rand(rows, 32)
    with reporting() as report:
        graph = make_fx(lambda x: [function(x)], tracing_mode="fake", _allow_non_fake_inputs=True)(x)
        (result,) = compile_graph(graph, Options(target=target), "inference")([x])
    torch.testing.assert_close(result, function(x))
    return report.graphs[0]


@pytest.mark.parametrize("name", SLOWER)
def test_it_is_left_alone_and_fused_in_company(name):
    alone = report_on(SLOWER[name])
    assert not alone.regions
    assert f"1 x {name}: alone, it is slower than eager" in str(alone)
    assert not report_on(lambda x: SLOWER[name](x) * 2).left


def test_small_tensors_and_the_simulator_keep_their_kernels():
    assert report_on(torch.atan, rows=4).regions
    assert report_on(torch.atan, target="sim").regions


def test_the_gradient_of_a_bag_that_was_left_is_eagers():
    table, seed = torch.rand(100, 32, requires_grad=True), torch.rand(20, 32)
    bags = SLOWER["_embedding_bag_forward_only"]
    with reporting() as report:
        ours, theirs = (
            torch.autograd.grad(f(table), table, seed) for f in (torch.compile(bags, backend="fuser"), bags)
        )
    torch.testing.assert_close(ours, theirs)
    assert [bool(graph.regions) for graph in report.graphs] == [False, True]
