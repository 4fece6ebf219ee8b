"""Complex arithmetic on numbers that were made from real ones."""

import pytest
import torch
from gradients import agree, schedules_of

pytestmark = pytest.mark.usefixtures("default_device")


def rotated(x, turns):
    pairs = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2))
    return torch.view_as_real(pairs * turns[None, : x.shape[1], None]).flatten(3).type_as(x)


@pytest.mark.parametrize(("dtype", "dynamic"), [(torch.float32, True), (torch.bfloat16, False)])
def test_the_original_rotary_embedding_is_one_kernel_each_way(dtype, dynamic):
    x = torch.randn(2, 5, 3, 8, dtype=dtype, requires_grad=True)
    report = agree(rotated, x, torch.randn(9, 4, dtype=torch.complex64), dynamic=dynamic)
    assert report.fused_fraction == 1
    assert [len(schedules_of(graph)) for graph in report.graphs] == [1, 1]


def test_arithmetic_and_conjugates_have_eager_gradients():
    def function(x, y, z):
        turns = torch.polar(x[0], y[0]) * (2 - 1j)
        return (torch.complex(x, y[:1]).t() * z.conj() - turns[:, None] + y.t()).neg()

    x, y = (torch.randn(3, 4, requires_grad=True) for _ in range(2))
    report = agree(function, x, y, torch.randn(3, dtype=torch.complex64, requires_grad=True))
    assert not report.graphs[0].left


def test_a_complex_result_may_be_written_to():
    x = torch.ones(3, 2, requires_grad=True)
    z = torch.compile(lambda x: torch.view_as_complex(x) * 1j, backend="fuser")(x)
    z.mul_(2).imag.sum().backward()
    assert x.grad.tolist() == [[2, 0]] * 3
