"""Writes to a graph's inputs: in place, in eager's order, and seen by autograd."""

import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_map_only

from fuser.torch_backend import reporting


def agree(function, *args, calls=1, options=None, **settings):
    """Checks results and arguments against eager, and gives the report."""
    ours, theirs = (tree_map_only(torch.Tensor, torch.clone, args) for _ in range(2))
    compiled = torch.compile(function, backend="fuser", fullgraph=True, options=options, **settings)
    with reporting() as report:
        for _ in range(calls):
            torch.testing.assert_close((compiled(*ours), ours), (function(*theirs), theirs))
    return report


def bytes_moved(report):
    """By all regions on the simulator, given zeros."""
    total = 0
    for fused, uses in report.graphs[0].regions.items():
        inputs = [declared for member in fused.region.members for declared in member.inputs]
        zeros = [torch.zeros(each.shape, dtype=getattr(torch, each.dtype.name)) for each in inputs]
        total += uses * fused.programs[-1].profile(*zeros).unique_bytes
    return total


def by_slice(cache, token, position):
    cache[1, :, 5:6] = token


def by_strided_slices(cache, token, position):
    cache[1:, ::1, 1::2][0, :, 3:4] += token


def by_index(cache, token, position):
    cache[:, :, position] = token


def by_index_in_a_window(cache, token, position):
    cache[2, :1, position] = token[:1]


def by_index_copy(cache, token, position):
    cache[1].index_copy_(1, position, token)


def by_layers_that_attend(cache, token, position):
    for layer in range(len(cache)):
        cache[layer, :, position] = token
        token = (token @ cache[layer].mT @ cache[layer]).tanh()
    return token


@pytest.mark.parametrize(
    "write",
    [by_slice, by_strided_slices, by_index, by_index_in_a_window, by_index_copy, by_layers_that_attend],
)
def test_a_token_is_written_without_touching_the_rest_of_a_cache(write):
    cache, token = torch.randn(3, 2, 512, 8) / 8, torch.randn(2, 1, 8)
    report = agree(write, cache, token, torch.tensor([7]), options={"target": "sim"})
    assert report.fused_fraction == 1, report
    assert bytes_moved(report) < cache.nbytes / 50, report


def test_a_cache_is_written_at_a_run_time_position():
    def write(cache, tokens, start):
        cache[: len(tokens), start : start + tokens.shape[1]] = tokens
        return cache[: len(tokens), : start + tokens.shape[1]].sum(1)

    compiled = torch.compile(write, backend="fuser", dynamic=True)
    ours, theirs = torch.zeros(4, 32, 8), torch.zeros(4, 32, 8)
    with reporting() as report:
        for start in 2, 5, 8:
            tokens = torch.randn(2, 3, 8)
            torch.testing.assert_close(compiled(ours, tokens, start), write(theirs, tokens, start))
    assert torch.equal(ours, theirs)
    assert report.compiles == 1


def test_what_an_input_held_is_read_before_it_is_overwritten():
    def function(x, y, w):
        old = x.clone()
        x[1:] = x[:-1].clone()
        product = x @ w
        x.copy_(y.t())
        y.copy_(old @ w)
        return product, old @ x, x[0]

    agree(function, torch.randn(4, 4), torch.randn(4, 4), torch.randn(4, 4), calls=2)


def test_a_result_does_not_share_memory_with_the_input_that_it_was_copied_to():
    def function(x):
        new = x + 1
        x.copy_(new)
        return new, new @ new

    x = torch.zeros(2, 2)
    new, _ = torch.compile(function, backend="fuser")(x)
    x.fill_(5)
    assert new.eq(1).all()


def test_views_with_gaps_are_written_in_place():
    def function(x, y):
        x.mul_(2).add_(y)

    ours, y = torch.randn(6, 8), torch.randn(4, 3)
    theirs = ours.clone()
    torch.compile(function, backend="fuser")(ours[::2, 1::2].t(), y)
    function(theirs[::2, 1::2].t(), y)
    torch.testing.assert_close(ours, theirs)


def test_inputs_that_overlap_are_written_as_in_eager():
    def function(a, b):
        a.add_(1)
        return b * 2

    ours, theirs = torch.zeros(6), torch.zeros(6)
    actual = torch.compile(function, backend="fuser")(ours[:4], ours[2:])
    torch.testing.assert_close((actual, ours), (function(theirs[:4], theirs[2:]), theirs))


def test_autograd_notices_that_a_saved_tensor_was_overwritten():
    weight, x = torch.randn(3, requires_grad=True), torch.randn(3)
    double = torch.compile(lambda x: x.mul_(2).sum(), backend="fuser")
    for _ in range(3):  # Later calls go through C.
        loss, version = (weight * x).sum(), x._version
        double(x)
        assert x._version > version
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_write_to_an_input_that_needs_a_gradient():
    def gradient(function):
        leaf = torch.arange(4.0, requires_grad=True)
        x = leaf * 1
        (function(x) + x).sum().backward()
        return leaf.grad, x

    def function(x):
        x[1:] *= 3
        return x.sin()

    torch.testing.assert_close(gradient(torch.compile(function, backend="fuser")), gradient(function))


def put_at(counter, cache, position, table):
    counter.add_(1)
    cache[position] = 1.0


def look_up_late(counter, cache, position, table):
    counter.add_(1)
    return F.embedding(position, (table + counter) @ table)


@pytest.mark.parametrize("function", [put_at, look_up_late])
def test_a_bad_index_is_refused_before_any_input_changes(function):
    counter, cache, table = torch.zeros(1), torch.zeros(4, 3), torch.ones(4, 4)
    with pytest.raises(IndexError, match="9"):
        torch.compile(function, backend="fuser")(counter, cache, torch.tensor([1, 9]), table)
    assert not counter.any() and not cache.any()
