"""Which nodes share a region, and in what order regions run."""

import random
import sys

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from fuser.jit import Options
from fuser.torch_backend import reporting
from fuser.torch_backend.claims import Claims, op_name
from fuser.torch_backend.partition import partition
from fuser.torch_backend.region import Region
from fuser.torch_backend.rewrite import compile_graph


def trace(function, count=2, mode="fake"):
    return make_fx(function, tracing_mode=mode)(*(torch.randn(4, 4) for _ in range(count)))


def steps_of(function, count=2):
    """Each region as a list of its ops, between the names of PyTorch's."""
    graph = trace(function, count).graph
    return [
        [op for group in step for op in Region.of(group).ops]
        if isinstance(step, list)
        else op_name(step.target)
        for step in partition(graph, Claims(graph).roles)
        if isinstance(step, list) or step.op == "call_function"
    ]


def test_a_path_through_pytorch_splits_a_region():
    def function(x, w):
        y = x.sin()
        return y + y @ w

    assert steps_of(function) == [["sin"], "mm", ["add"]]


def test_only_a_strided_view_that_reshapes_stays_in_its_region():
    def with_strides(*strides):
        return steps_of(lambda x: x.sin().as_strided((2, 8), strides).cos(), count=1)

    assert with_strides(8, 1) == [["sin", "cos"]]
    assert with_strides(1, 2) == [["sin"], "as_strided", ["cos"]]


def test_an_op_waits_for_its_user():
    assert steps_of(lambda x, w: x.cos().exp() * (x.sin() @ w)) == [["sin"], "mm", ["cos", "exp", "mul"]]


def test_ops_that_share_an_input_share_a_region():
    assert steps_of(lambda x, y: (x.sin(), x.t().cos())) == [["sin", "cos"]]
    assert steps_of(lambda x, y: (x.sin(), y.t().cos())) == [["sin"], ["cos"]]


def test_views_run_in_pytorch_only_at_a_regions_outputs():
    assert steps_of(lambda x, w: (x.t()[1:] * 2).t()[:, :2].t() @ w) == [["mul"], "t", "slice", "t", "mm"]


def test_nothing_passes_a_mutation():
    def function(x, y):
        before = x.sin()
        x.add_(y)
        return before + x

    assert steps_of(function) == [["sin"], "add_", ["add"]]


def test_a_tensor_is_not_stored_only_to_be_measured():
    def function(x, y):
        joined = torch.cat([x, y])
        return joined.sum(0) / torch.ops.aten.sym_size.int(joined, 0)

    with reporting() as report:
        compile_graph(trace(function, mode="symbolic"), Options(), "inference")
    (fused,) = report.graphs[0].regions
    assert (fused.region.ops, len(fused.region.outputs)) == (["cat", "sum", "div"], 1)


def stack_of(layers):
    def function(x, w):
        scale = w.cos()
        for _ in range(layers):
            x = x + ((x * scale).t() @ w).relu()
        return x

    return trace(function)


def test_equal_layers_are_one_region():
    with reporting() as report:
        compile_graph(stack_of(30), Options(), "inference")
    assert sorted(report.graphs[0].regions.values()) == [1, 1, 29]


def test_work_is_linear_in_the_graphs_size():
    def calls(layers):
        graph = stack_of(layers).graph
        roles, events = Claims(graph).roles, []
        sys.setprofile(lambda *_: events.append(None))
        try:
            partition(graph, roles)
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(120) < 4.2 * calls(30)


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_give_eager_results(seed):
    ops = [
        torch.add,
        torch.mul,
        lambda a, b: (a @ b).tanh(),
        lambda a, b: a.t(),
        lambda a, b: a - b.max(1, keepdim=True).values,
        lambda a, b: torch.cat([a.split(2)[1], b[:2]]),
        lambda a, b: a.cumsum(0),
        lambda a, b: a.sort(0).values,
    ]

    def function(*values):
        generator, values = random.Random(seed), list(values)
        for _ in range(24):
            values.append(generator.choice(ops)(*generator.choices(values[-6:], k=2)))
        return values[-3:]

    inputs = [torch.rand(4, 4, dtype=torch.float64) for _ in range(2)]
    compiled = compile_graph(make_fx(function, tracing_mode="fake")(*inputs), Options(), "inference")
    torch.testing.assert_close(compiled(list(inputs)), function(*inputs))
