"""Reductions down columns that share a pass with reductions along rows, or with pointwise results."""

import numpy as np
import pytest
from agreement import assert_same, bfloat16, check, sample
from inspection import assert_no_spills, checked, total_bytes

import fuser
from fuser.transforms.fusion import tallies


@pytest.fixture
def small_turns(monkeypatch):
    """Lets arrays that the simulator gets through quickly take the path of large ones."""
    monkeypatch.setenv("FUSER_CACHE_DIR", "")
    monkeypatch.setattr(tallies, "_least_turn", lambda machine: (5, 1))


def layer_norm_backward(gradient, x, weight, mean, inverse):
    wide, normal = gradient.astype(np.float32), (x.astype(np.float32) - mean) * inverse
    weighted = wide * weight.astype(np.float32)
    centred = weighted - weighted.mean(-1, keepdims=True)
    of_input = (centred - normal * (weighted * normal).mean(-1, keepdims=True)) * inverse
    rows = tuple(range(x.ndim - 1))
    return of_input.astype(x.dtype), (wide * normal).sum(rows), wide.sum(rows)


def backward_arguments(*shape):
    statistics = (sample(*shape[:-1], 1, seed=seed) for seed in (2, 3))
    return sample(*shape), sample(*shape, seed=1), sample(shape[-1]), *statistics


def bias_gradient(gradient, x):
    masked = np.where(x > 0, gradient, 0)
    return masked, masked.reshape(-1, x.shape[-1]).sum(0)


def count_tallies(program):
    return program.ir(after="fuse").count('"iterdomain.tally"')


@pytest.mark.parametrize("shape", [(43, 1024), (3, 41, 37)])
def test_a_normalization_tallies_its_column_sums(shape, target, small_turns):
    program = checked(layer_norm_backward, *backward_arguments(*shape), ulps=8, scale=32, target=target)
    assert count_tallies(program) == 2
    assert [kernel.schedule for kernel in program.kernels].count("normalization") == 1


def test_a_tally_joins_whichever_use_of_its_terms_came_first(small_turns):
    def backward(gradient, x, weight):
        scaled = gradient * weight
        return (gradient * x).sum(0), scaled * 64 - scaled.sum(-1, keepdims=True), gradient.sum(0)

    def reduced_first(gradient, x, weight):
        return gradient * x - (gradient * weight).sum(-1, keepdims=True), gradient.sum(0)

    arguments = [
        sample(*shape, dtype=np.int64, seed=seed) for seed, shape in enumerate([(40, 64), (40, 64), (64,)])
    ]
    assert [count_tallies(checked(f, *arguments)) for f in (backward, reduced_first)] == [2, 1]


def test_a_pointwise_kernel_tallies_rows_that_a_reshape_regroups(target, small_turns):
    arguments = (sample(2, 47, 21, dtype=np.int32, seed=seed) for seed in (0, 1))
    program = checked(bias_gradient, *arguments, target=target)
    assert count_tallies(program) == 1
    assert len(program.kernels) == 2


def test_other_kinds_beside_a_reduction_along_rows(target, small_turns):
    x = sample(53, 70).astype(np.float16)
    x[7, 3], x[52, 69] = np.nan, np.inf
    program = checked(lambda x: (x.max(1), x.max(0), x.min(0), (x > 2).any(0)), x, target=target)
    assert count_tallies(program) == 3


def test_run_time_sizes(target, small_turns):
    calls = [backward_arguments(*shape) for shape in ((45, 50), (331, 61), (40, 64))]
    jitted = check(layer_norm_backward, *calls, ulps=8, scale=64, target=target, dynamic=True)
    assert count_tallies(jitted.compile(*calls[0])) == 2


def test_an_argument_is_tallied_as_it_is_overwritten(target, small_turns):
    def double(x):
        before = x.sum(0)
        x *= 2
        return before

    ours, theirs = (sample(50, 33, dtype=np.int64) for _ in range(2))
    assert_same((fuser.jit(double, target=target)(ours), ours), (double(theirs), theirs))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.sum(0),
        lambda x: (x.sum(0), x.max(0)),
        lambda x: x - x.sum(0),
        lambda x: (x.T + 1, x.sum(0)),
    ],
    ids=["alone", "only columns", "needed first", "transposed"],
)
def test_no_tally_without_a_pass_to_share(function):
    assert count_tallies(checked(function, sample(2048, 512, dtype=np.int32))) == 0


def test_an_input_of_run_time_sizes_that_nothing_else_reads():
    x = sample(37, 3, dtype=np.int32)
    assert count_tallies(checked(lambda x: x.sum(0), x, dynamic=True)) == 0


def test_the_order_of_additions_does_not_follow_the_example():
    large, small = backward_arguments(2100, 512), backward_arguments(1100, 1024)
    first, second = (fuser.jit(layer_norm_backward, dynamic=True) for _ in range(2))
    second(*small)
    assert_same(first(*large), second(*large))
    assert count_tallies(second.compile(*large)) == 2


def test_layer_norm_backward_reads_its_inputs_once_on_a_gpu():
    rows, columns = 16384, 4096
    statistics = [np.zeros((rows, 1), np.float32)] * 2
    arguments = *(np.zeros(shape, bfloat16) for shape in [(rows, columns)] * 2 + [columns]), *statistics
    program = fuser.jit(layer_norm_backward, target="sim", arch="sm_90").compile(*arguments)
    least = total_bytes(arguments) + arguments[0].nbytes
    assert program.profile(*arguments).unique_bytes < 1.1 * least
    assert_no_spills(program)
