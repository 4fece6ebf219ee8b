"""List ops and optimizers: eager's results, in few launches, from few compiles."""

import pytest
import torch
from test_input_writes import agree
from torch.fx.experimental.proxy_tensor import make_fx

from fuser.jit import Options
from fuser.torch_backend import reporting
from fuser.torch_backend.foreach import foreach_decompositions
from fuser.torch_backend.fused import FusedRegion
from fuser.torch_backend.rewrite import compile_graph
from fuser.transforms.driver import compiler

SHAPES = [(5, 7), (33,), (), (0, 3), (2, 3, 4)]


def launches(report):
    regions = [pair for graph in report.graphs for pair in graph.regions.items()]
    return sum(len(fused.programs[-1].kernels) * uses for fused, uses in regions)


def operand_for(parameter):
    tensors = [torch.rand(shape) * 0.8 + 0.1 for shape in [(3, 2), (5,)]]
    if parameter.name == "scalars" and str(parameter.type) == "Tensor":
        return torch.tensor([0.5, 2.0])
    examples = {"List[Tensor]": tensors, "List[number]": [0.5, 2.0], "Tensor": torch.tensor(0.7)}
    return examples.get(str(parameter.type), 1.5)


@pytest.mark.parametrize("op", foreach_decompositions(), ids=str)
def test_a_list_op_is_the_op_on_each_tensor(op):
    parameters = [each for each in op._schema.arguments if not each.has_default_value()]
    args = list(map(operand_for, parameters))
    torch.testing.assert_close(foreach_decompositions()[op](*args), list(op(*args)))


def test_lists_of_different_lengths_are_refused():
    with pytest.raises(RuntimeError, match="same number of tensors"):
        torch.compile(torch._foreach_add, backend="fuser")([torch.ones(2)] * 2, [torch.ones(2)])


def test_many_tensors_share_a_launch(target):
    def function(xs, ys, scale):
        torch._foreach_mul_(xs, scale)
        torch._foreach_addcmul_(xs, ys, ys, value=0.1)
        return torch._foreach_sqrt(torch._foreach_abs(xs))

    xs, ys = ([torch.randn(shape) for shape in SHAPES * 4] for _ in range(2))
    report = agree(function, xs, ys, torch.tensor(0.5), calls=2, options={"target": target})
    assert (report.fused_fraction, launches(report)) == (1, 1), report


def test_each_shape_is_fused_once(monkeypatch):
    fused, module_of = [], compiler._module_of
    monkeypatch.setattr(
        compiler, "_module_of", lambda function: fused.append(function) or module_of(function)
    )
    xs = [torch.randn(shape) for shape in [(3, 11), (17,)] * 20]
    report = agree(lambda xs: torch._foreach_mul_(xs, 1.25), xs)
    assert [len(function.arguments) for function in fused] == [1, 1, 40]
    (region,) = report.graphs[0].regions
    assert region.programs[0].ir(after="lower-to-cpu").count("llvm.fmul") <= 8


def test_gradients_are_clipped(target):
    def clip(gradients):
        total = torch.nn.utils.get_total_norm(gradients, foreach=True)
        torch._foreach_mul_(gradients, (1 / total).clamp(max=1))
        return total

    report = agree(clip, [torch.randn(shape) for shape in SHAPES[:2] * 6], options={"target": target})
    assert report.fused_fraction == 1 and launches(report) <= 4, report


OPTIMIZERS = {
    "adamw": lambda parameters: torch.optim.AdamW(parameters, lr=torch.tensor(0.01)),
    "adam_foreach": lambda parameters: torch.optim.Adam(parameters, amsgrad=True, foreach=True),
    "sgd": lambda parameters: torch.optim.SGD(parameters, 0.1, momentum=0.9, weight_decay=0.01, foreach=True),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_follows_eager(name):
    def train(wrap):
        torch.manual_seed(0)
        tensors = [torch.randn(shape) for shape in SHAPES[:2] * 4]
        tensors.append(torch.randn(4, 3, 2, 2).to(memory_format=torch.channels_last))
        parameters = list(map(torch.nn.Parameter, tensors))
        optimizer = OPTIMIZERS[name](parameters)
        step, schedule = wrap(optimizer.step), torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
        for _ in range(4):
            for parameter in parameters:
                parameter.grad = parameter.detach().sin()
            step()
            if name == "adamw":
                schedule.step()
        return parameters, [list(state.values()) for state in optimizer.state.values()]

    with reporting() as report:
        actual = train(lambda step: torch.compile(step, backend="fuser"))
    torch.testing.assert_close(actual, train(lambda step: step))
    report.graphs[:] = report.graphs[-1:]
    assert report.fused_fraction == 1 and launches(report) <= 4, report


def test_the_c_module_serves_a_list_too_long_for_one_call(monkeypatch):
    xs = [torch.ones(1, 2, 1, 3, 1) for _ in range(400)]
    graph = make_fx(lambda xs: [x.copy_(x * 2) for x in xs] and None, tracing_mode="fake")(xs)
    double = compile_graph(graph, Options(), "inference")
    double(list(xs))
    monkeypatch.setattr(FusedRegion, "_call_anew", None)
    double(list(xs))
    assert torch.stack(xs).eq(4).all()
