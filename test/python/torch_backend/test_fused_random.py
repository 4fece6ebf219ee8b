"""Dropout with `options={"random": "fused"}`."""

import pytest
import torch
import torch.nn.functional as F

from fuser.torch_backend import reporting
from fuser.torch_backend.dropout import dropout_mask


def compiled(function, target="cpu", **settings):
    return torch.compile(function, backend="fuser", options={"random": "fused", "target": target}, **settings)


def test_a_seed_repeats_the_masks_and_no_two_are_related():
    dropout = compiled(lambda x: (F.dropout(x, 0.25), F.dropout(x, 0.25)))
    ones = torch.ones(300, 400)
    torch.manual_seed(3)
    draws = [*dropout(ones), *dropout(ones)]
    torch.manual_seed(3)
    assert torch.equal(dropout(ones)[1], draws[1])
    torch.testing.assert_close(draws[0].unique(), torch.tensor([0, 4 / 3]))

    shifted = [draws[0].roll(1, axis) for axis in (0, 1)]
    kept = torch.stack([*draws, *shifted]).flatten(1).ne(0).double()
    five_sigma = 5 / ones.numel() ** 0.5
    assert (kept.mean(1) - 0.75).abs().max() < five_sigma / 2
    assert (kept.corrcoef() - torch.eye(len(kept))).abs().max() < five_sigma


def test_the_backward_pass_draws_the_same_mask_again(target):
    x, saved = torch.rand(16, 40).add(1).requires_grad_(), []
    with (
        reporting() as report,
        torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t),
    ):
        y = compiled(lambda x: F.dropout(x, 0.5) * 3, target)(x)
        y.sum().backward()
    assert torch.equal(x.grad, torch.where(y == 0, 0.0, 6.0)) and 0 < y.count_nonzero() < y.numel()
    assert [tensor.shape for tensor in saved] == [()]
    assert [name for graph in report.graphs for name, _ in graph.left] == ["randint"]


@pytest.mark.parametrize("dynamic", [False, True])
def test_kernels_give_the_mask_of_the_op_itself(target, dynamic):
    seed, x = torch.tensor(-123456789012345), torch.empty(9, 37)
    mask = compiled(lambda seed, x: dropout_mask(seed, x.shape, 0.3), target, dynamic=dynamic)
    with reporting() as report:
        assert torch.equal(mask(seed, x), dropout_mask(seed, x.shape, 0.3))
    assert report.fused_fraction == 1


def test_dropping_nothing_or_everything_draws_nothing():
    def function(x):
        return F.dropout(x, 0.0), F.dropout(x, 1.0), F.dropout(x, 0.5, training=False)

    x = torch.randn(5)
    torch.testing.assert_close(compiled(function)(x), function(x))
