"""Pooling and channels-last tensors, in the cases that OpInfo's random samples do not reach."""

import pytest
import torch
import torch.nn.functional as F
from gradients import agree, programs_of, saved_by

from fuser.torch_backend.ops.max_pooling import max_pool_gradient

pytestmark = pytest.mark.usefixtures("default_device")


def stem(x):
    return F.max_pool2d(F.batch_norm(x, None, None, training=True).relu(), 3, 2, 1)


@pytest.mark.parametrize(
    "pool",
    [
        lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        lambda x: F.max_pool2d(x, 7, 1, 3),
        lambda x: F.adaptive_max_pool2d(x, 1),
    ],
    ids=["unrolled", "scattered", "whole"],
)
def test_ties_nans_and_padding_fall_as_in_eager(pool):
    x = torch.randint(2, (1, 3, 8, 9)).float()
    x[0, 1] = -torch.inf
    x[0, 2, 2, 2:4] = torch.nan
    assert agree(pool, x.requires_grad_()).fused_fraction == 1


def test_a_stem_keeps_its_input_and_a_byte_for_each_window():
    x = torch.randn(2, 4, 16, 16, requires_grad=True)
    large = [(each.dtype, each.numel()) for each in saved_by(stem, x) if each.numel() > 64]
    assert sorted(large, key=str) == [(torch.float32, x.numel()), (torch.uint8, x.numel() // 4)]


def test_channels_last_work_is_spelled_with_the_channels_last():
    x = torch.randn(2, 8, 6, 10).contiguous(memory_format=torch.channels_last).requires_grad_()
    forward, backward = agree(stem, x, rtol=1e-4, atol=1e-4).graphs
    for program in *programs_of(forward), *programs_of(backward):
        arithmetic = [line for line in program.ir(after="simplify").splitlines() if "arith.mulf" in line]
        assert any("2x6x10x8xf32" in line for line in arithmetic)
        assert all(kernel.schedule != "transpose" for kernel in program.kernels)


def test_pytorch_can_run_the_gradient_by_offsets():
    x = torch.randn(2, 3, 6, 6, requires_grad=True)
    y, winners = F.max_pool2d(x, 2, return_indices=True)
    offsets = winners - (12 * torch.arange(3)[:, None] + 2 * torch.arange(3))
    actual = max_pool_gradient(y.detach(), offsets.to(torch.uint8), [6, 6], [2], [], [0], [1], False, False)
    torch.testing.assert_close(actual, torch.autograd.grad(y, x, y)[0])
