"""Results that take the memory of tensors that are no longer needed, and never of those that are."""

import pytest
import torch
import torch.nn.functional as F

from fuser.runtime import pool
from fuser.torch_backend import reporting, reuse


@pytest.fixture(autouse=True)
def small_loans(monkeypatch):
    monkeypatch.setattr(reuse, "LEAST_BYTES", 64)


def borrowers(graph):
    return [fused for fused in graph.regions if fused.region.written]


@pytest.mark.parametrize("dynamic", [False, True])
def test_only_a_dead_product_is_overwritten(dynamic, target):
    def function(x, w):
        dead, returned, needed_later, shifted = x @ w, x @ w.t(), x.t() @ w, w @ w
        return (
            F.silu(dead),
            returned,
            returned.exp(),
            needed_later.cos() @ needed_later,
            shifted.flip(0) + 1,
            x + 1,
        )

    x, w = torch.randn(8, 8), torch.randn(8, 8)
    compiled = torch.compile(function, backend="fuser", dynamic=dynamic, options={"target": target})
    with reporting() as report:
        torch.testing.assert_close(compiled(x, w), function(x, w))
    (borrower,) = borrowers(report.graphs[0])
    assert borrower.region.ops == ["sigmoid", "mul"]
    assert len(borrower.programs[0].kernels) == 1


def test_a_result_of_another_rank_or_layout_takes_its_place():
    def function(tokens, images, w):
        return F.linear(tokens, w).tanh(), F.conv2d(images, w[..., None, None]).relu()

    images = torch.randn(2, 6, 3, 5).to(memory_format=torch.channels_last)
    arguments = torch.randn(2, 4, 6), images, torch.randn(7, 6)
    with reporting() as report:
        actual = torch.compile(function, backend="fuser")(*arguments)
    torch.testing.assert_close(actual, function(*arguments), check_stride=True)
    assert len(borrowers(report.graphs[0])) == 2


def test_a_tensor_is_overwritten_after_its_long_columns_are_summed():
    def function(x, w):
        long, short = x @ w, x[:64] @ w
        return long - long.sum(0), short - short.sum(0)

    x, w = torch.randint(-3, 4, (5000, 4)).float(), torch.randint(-3, 4, (4, 64)).float()
    with reporting() as report:
        torch.testing.assert_close(torch.compile(function, backend="fuser")(x, w), function(x, w))
    (borrower,) = borrowers(report.graphs[0])
    assert borrower.region.inputs[0].shape[0] == 5000
    assert "into place" not in borrower.programs[0].explain()


def logits_and_loss(x, w, labels):
    logits = x @ w
    return logits, F.cross_entropy(logits, labels)


def test_saved_logits_are_overwritten_only_if_nobody_has_them():
    x, w, labels = torch.randn(6, 4), torch.randn(4, 20, requires_grad=True), torch.randint(20, (6,))
    expected_logits, loss = logits_and_loss(x, w, labels)
    expected = torch.autograd.grad(loss, w)
    compiled = torch.compile(logits_and_loss, backend="fuser")
    with reporting() as report:
        loss = compiled(x, w, labels)[1]
        for _ in range(2):
            torch.testing.assert_close(torch.autograd.grad(loss, w, retain_graph=True), expected)
        for keep in lambda logits: logits, lambda logits: logits[2:], lambda logits: logits.detach().numpy():
            logits, loss = compiled(x, w, labels)
            logits = keep(logits)
            torch.testing.assert_close(torch.autograd.grad(loss, w), expected)
            torch.testing.assert_close(torch.as_tensor(logits), expected_logits[-len(logits) :])
        (borrower,) = borrowers(report.graphs[1])
        assert borrower.cache_info().compiles == 0
        torch.testing.assert_close(torch.autograd.grad(compiled(x, w, labels)[1], w), expected)
        assert borrower.cache_info().compiles == 1


def test_a_training_step_leaves_nothing_idle_in_the_pool():
    x = torch.randn(64, 64, requires_grad=True)
    pool.empty()
    torch.compile(lambda x: x.sin() @ x.cos(), backend="fuser")(x).sum().backward()
    assert pool.idle_bytes() == 0
