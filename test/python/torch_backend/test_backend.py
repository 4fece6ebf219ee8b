"""PyTorch's rules under `torch.compile(backend="fuser")`: promotion, strides, aliasing, mutation, errors."""

import logging

import pytest
import torch
import torch.nn.functional as F

import fuser
from fuser.torch_backend import reporting

pytestmark = pytest.mark.usefixtures("default_device")


def agree(function, *args, **settings):
    """Checks values, dtypes and strides against eager, and gives the report."""
    with reporting() as report:
        actual = torch.compile(function, backend="fuser", fullgraph=True, **settings)(*args)
    torch.testing.assert_close(actual, function(*args), check_stride=True, equal_nan=True)
    return report


def kernel_count(report):
    regions = [(fused, uses) for graph in report.graphs for fused, uses in graph.regions.items()]
    return sum(len(fused.programs[-1].kernels) * uses for fused, uses in regions)


def test_the_entry_point_names_the_back_end():
    assert "fuser" in torch.compiler.list_backends()


def test_a_chain_is_one_kernel(target, device):
    if device.type == "cuda":
        target = "cuda"

    def function(x, y):
        return F.pad(torch.cat([x.sin(), y[:, 1:]], dim=1), (2, 3)).softmax(-1)

    report = agree(function, torch.randn(6, 20), torch.randn(6, 13), options={"target": target})
    assert kernel_count(report) == 1
    (fused,) = report.graphs[0].regions
    assert fused.programs[0].target == target


def test_promotion_is_pytorchs():
    def function(integers, halves, scalar, flags):
        return (
            integers / 2,
            integers * 1.5,
            integers + halves,
            halves * scalar,
            halves > 0.1,
            integers < 2.5,
            flags + 1,
            flags.sum(),
            torch.where(flags, halves, integers),
        )

    integers = torch.arange(-4, 4, dtype=torch.int32)
    halves = torch.tensor([0.1] * 4 + [3.7] * 4, dtype=torch.bfloat16)
    report = agree(function, integers, halves, torch.tensor(1.7, dtype=torch.float64), integers % 3 == 0)
    assert report.fused_fraction == 1


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (2, 3, 1, 5)])
def test_results_have_eager_strides(shape, dynamic):
    def function(x):
        y = x.permute(0, 2, 3, 1) * 2
        return (
            y,
            y.contiguous(),
            (x + 1).to(memory_format=torch.channels_last),
            y.permute(0, 3, 1, 2).view(-1),
        )

    agree(function, torch.randn(shape), dynamic=dynamic)


def test_a_permuted_result_may_be_written_to():
    x = torch.randn(3, 4, requires_grad=True)
    y = torch.compile(lambda x: x.t() * 2, backend="fuser")(x)
    y.mul_(3).sum().backward()
    assert torch.equal(x.grad, torch.full((3, 4), 6.0))


def test_views_launch_nothing_and_share_memory():
    x = torch.randn(4, 6)
    with reporting() as report:
        view = torch.compile(lambda x: x.t()[1:].unsqueeze(0), backend="fuser")(x)
    assert not report.graphs[0].regions
    assert view.data_ptr() == x[0, 1].data_ptr()


def test_results_alias_as_in_eager():
    def function(x):
        y = x + 1
        return y, y[1], y.clone(), x.clone()

    x = torch.zeros(2, 3)
    y, row, copy, input_copy = torch.compile(function, backend="fuser")(x)
    row.fill_(5)
    input_copy.fill_(7)
    assert y.tolist() == [[1, 1, 1], [5, 5, 5]]
    assert copy.eq(1).all() and x.eq(0).all()


def test_inputs_are_mutated_as_in_eager():
    def function(x, y):
        before = x * 2
        x[:, 1:3] += y
        x[0].neg_()
        x[:, ::2] = 1
        return before, x + 1

    ours, y = torch.randn(3, 5), torch.randn(3, 2)
    theirs = ours.clone()
    torch.testing.assert_close(torch.compile(function, backend="fuser")(ours, y), function(theirs, y))
    torch.testing.assert_close(ours, theirs)


def test_a_convolutional_block_trains():
    def step(wrap):
        torch.manual_seed(1)
        layers = [torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.ReLU(), torch.nn.MaxPool2d(2)]
        model = torch.nn.Sequential(*layers).to(memory_format=torch.channels_last)
        output = wrap(model)(torch.randn(4, 3, 10, 10))
        output.square().mean().backward()
        return output, [parameter.grad for parameter in model.parameters()], list(model.buffers())

    torch.testing.assert_close(step(lambda m: torch.compile(m, backend="fuser")), step(lambda m: m))


def test_the_rms_norm_of_a_gpu_is_fused_in_both_directions():
    def function(x, weight, gradient):
        y, scale = torch.ops.aten._fused_rms_norm(x, [16], weight, 1e-5)
        return y, *torch.ops.aten._fused_rms_norm_backward(gradient, x, [16], scale, weight, [True, True])

    arguments = torch.randn(5, 16), torch.randn(16), torch.randn(5, 16)
    with reporting() as report:
        actual = torch.compile(function, backend="fuser", fullgraph=True)(*arguments)
    x, weight, gradient = (each.cpu().requires_grad_() for each in arguments)
    y = F.rms_norm(x, [16], weight, 1e-5)
    expected = y, *torch.autograd.grad(y, (x, weight), gradient)
    torch.testing.assert_close(actual, expected, check_device=False)
    assert report.fused_fraction == 1


def test_random_ops_draw_in_order():
    def function(x, w):
        return torch.rand_like((x.sin() @ w).cos() @ w) + 1, torch.rand(3) * 2, F.dropout(x, 0.5)

    def draw(function):
        torch.manual_seed(2)
        return function(torch.ones(4, 4), torch.ones(4, 4))

    torch.testing.assert_close(draw(torch.compile(function, backend="fuser")), draw(function))


def test_sizes_and_numbers_are_run_time_values():
    def function(x, start, scale):
        doubled = torch.cat([x, x * scale])[start:]
        return doubled.view(-1) / doubled.shape[0] + torch.arange(doubled.numel())

    compiled = torch.compile(function, backend="fuser", dynamic=True)
    with reporting() as report:
        for rows, start in (5, 2), (7, 3), (9, 4), (6, 5):
            x = torch.randn(rows, 3)
            torch.testing.assert_close(compiled(x, start, rows / 7), function(x, start, rows / 7))
    assert (len(report.graphs), report.compiles, kernel_count(report)) == (1, 1, 1), report


def test_a_region_with_no_tensor_input_gives_tensors():
    agree(lambda w: torch.ones(4, 4).tril() @ w, torch.randn(4, 4))


@pytest.mark.parametrize("index", [5, -1])
def test_an_embedding_index_out_of_range_raises(index):
    lookup = torch.compile(lambda ids, table: F.embedding(ids, table) * 2, backend="fuser")
    with pytest.raises(IndexError, match="out of"):
        lookup(torch.tensor([0, index]), torch.randn(5, 4))


def test_integer_division_by_zero_raises(device):
    if device.type == "cuda":
        pytest.skip("eager PyTorch does not raise on a GPU")
    divide = torch.compile(lambda a, b: (a + 1) // b, backend="fuser")
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        divide(torch.tensor([1, 2]), torch.tensor([1, 0]))


def test_the_report_gives_a_reason_for_each_op_left(caplog):
    def function(x, z):
        return (x @ x).relu().lgamma().t() + 1, z * 2

    with caplog.at_level(logging.INFO, "fuser.torch_backend"):
        report = agree(function, torch.randn(4, 4), torch.randn(3, dtype=torch.complex64))
    assert str(report).splitlines() == [
        "inference graph: 2 of 4 memory-bound ops are in 2 regions, of which 2 differ",
        "  fused    1 x relu -> pointwise",
        "  fused    1 x add -> pointwise",
        "  left     1 x mm: compute-bound: PyTorch's libraries do it best",
        "  left     1 x lgamma: fuser has no lowering for it",
        "  left     1 x mul: torch.complex64 is not supported",
    ]
    assert "lgamma: fuser has no lowering for it" in caplog.text


def test_sizes_that_depend_on_data_stay_with_pytorch():
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        report = agree(lambda x: x[x.sin() > 0].exp(), torch.randn(20))
    assert ("exp", "a size depends on the data") in report.graphs[0].left


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": {"fast": True}}, "no option 'fast'"),
        ({"options": {"random": "fast"}}, "must be 'eager' or 'fused', not 'fast'"),
        ({"mode": "fastest"}, "no mode 'fastest'"),
    ],
)
def test_unknown_settings_are_refused(settings, message):
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=message) as caught:
        torch.compile(torch.sin, backend="fuser", **settings)(torch.ones(2))
    assert isinstance(caught.value.inner_exception, fuser.FuserError)
