"""The PyTorch back end on CUDA tensors, where PyTorch traces other graphs than on a CPU."""

import pytest


@pytest.fixture
def compiled(torch):
    """Compiles a function and checks each call of it against eager. It gives the report."""
    from fuser.torch_backend import reporting

    def check(function, *calls):
        function_of_ours = torch.compile(function, backend="fuser", fullgraph=True)
        with reporting() as report:
            for args in calls:
                torch.testing.assert_close(function_of_ours(*args), function(*args))
        return report

    yield check
    torch.compiler.reset()


def test_rms_norm_is_one_kernel(torch, compiled):
    x, weight = torch.randn(3, 40).to("cuda:0"), torch.randn(40).to("cuda:0")
    (graph,) = compiled(lambda x, w: torch.nn.functional.rms_norm(x, [40], w), (x, weight)).graphs
    (region,) = graph.regions
    assert not graph.left and len(region.programs[0].kernels) == 1


def test_a_float_that_changes_is_passed_by_value(driver, torch, compiled):
    x = torch.randn(3, 40).to("cuda:0")
    report = compiled(lambda x, scale: (x * scale).relu() + scale, *((x, 0.5 * n) for n in range(1, 6)))
    assert (len(report.graphs), report.compiles, report.fused_fraction) == (2, 2, 1)
    assert not [name for name in driver.names() if "Memcpy" in name]


def test_host_scalars_of_any_dtype_mix_with_both_devices(torch, compiled):
    def function(x, on_host, count, half, flag):
        return torch.where(flag, x * half, count), on_host * half

    x = torch.randn(3, 40).to("cuda:0")
    calls = [
        (x, torch.ones(4), torch.tensor(n), torch.tensor(n / 3, dtype=torch.bfloat16), torch.tensor(n > 0))
        for n in range(3)
    ]
    (graph,) = compiled(function, *calls).graphs
    assert not graph.left
    assert sorted(region.programs[0].target for region in graph.regions) == ["cpu", "cuda"]


def test_scalars_that_the_host_computes_reach_the_gpu(torch, compiled):
    def function(x, on_host, row):
        picked = torch.ops.aten.index.Tensor(x, [row])
        return picked * on_host[1] + on_host.sin().sum(), x.masked_fill(x > 0, on_host[0])

    x = torch.randn(3, 40).to("cuda:0")
    (graph,) = compiled(function, *((x, torch.randn(4), torch.tensor(row)) for row in (2, -3))).graphs
    assert list(graph.left) == [("sum", "it gives a scalar on the host, in a graph for a GPU")]


def test_an_old_gpu_is_left_to_pytorch_with_a_warning(driver, torch, compiled):
    driver.arch = "sm_75"
    with pytest.warns(UserWarning, match="cuda:0 is an sm_75, and fuser needs sm_80 or later"):
        (graph,) = compiled(lambda x: x.sin() + 1, (torch.randn(8).to("cuda:0"),)).graphs
    assert not graph.regions and "sin: cuda:0 is an sm_75" in str(graph)
