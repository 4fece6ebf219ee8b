"""Long rows are read once for a maximum and its sum of exponentials, or for a mean and a variance."""

import numpy as np
import pytest
from agreement import assert_same, sample
from inspection import checked, softmax

import fuser

LONG = 140_001


def readers_of_input(program, x):
    """How many kernels read as many bytes as it has."""
    notes = (line.split() for line in program.explain().splitlines() if line.startswith("  reads"))
    return sum(int(words[1].replace(",", "")) >= x.nbytes for words in notes)


def log_sum_exp(x):
    peak = x.max(-1, keepdims=True)
    peak = np.where(np.isinf(peak), 0, peak)
    return np.log(np.exp(x - peak).sum(-1)) + peak[..., 0]


def test_a_softmax_reads_long_rows_twice(target):
    x = sample(2, LONG) * np.float32(4) + np.linspace(0, 30, LONG, dtype=np.float32)
    x[1, :100_000] = -np.inf
    assert readers_of_input(checked(softmax, x, ulps=8, target=target), x) == 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_infinities_and_nan_in_one_chunk(dtype):
    x = sample(6, LONG, dtype=dtype)
    x[0], x[1, 5], x[2, -1], x[3, 1:], x[4] = -np.inf, np.inf, np.nan, -np.inf, np.finfo(dtype).min
    program = checked(lambda x: (log_sum_exp(x), softmax(x)), x, ulps=8)
    assert readers_of_input(program, x) == 2


def test_a_shift_from_elsewhere_is_left_alone():
    x, y = sample(2, LONG), sample(2, LONG, seed=1)
    program = checked(lambda x, y: np.exp(x - y.max(-1, keepdims=True)).sum(-1), x, y, ulps=4)
    assert program.ir(after="decompose-reductions").count("math.exp") == 1


def test_a_variance_is_as_close_as_two_passes_where_the_mean_dwarfs_it(target):
    def variances(x):
        centred = x - x.mean(-1, keepdims=True)
        return x.var(-1), (centred * centred).mean(-1)

    x = (sample(1, LONG) + np.linspace(10_000, 10_004, LONG)).astype(np.float32)
    program = fuser.jit(variances, target=target).compile(x)
    assert_same(program(x), (x.astype(np.float64).var(-1).astype(np.float32),) * 2, ulps=8)
    assert readers_of_input(program, x) == 1


def test_statistics_of_channels_that_are_last_in_memory():
    def statistics(pixels):
        images = pixels.transpose(0, 4, 1, 2, 3)
        return images.mean((0, 2, 3)), images.var((0, 2, 3)), images.argmax(2), images.max((1, 2, 3, 4))

    x = sample(5, 60, 30, 2, 16, dtype=np.float64)
    program = checked(statistics, x, ulps=64, scale=1)
    assert "chunks of them" in program.explain()


def test_run_time_lengths_on_either_side_of_the_cut():
    jitted = fuser.jit(log_sum_exp, dynamic=True)
    for length in 50, 300_000, 270_001, 70:
        x = sample(16, length)
        assert_same(jitted(x), log_sum_exp(x), ulps=4)
        assert ("too long to stay on chip" in jitted.compile(x).explain()) == (length > 100)
