"""Reductions and normalizations: what fuses, rows of every length, and accuracy."""

import numpy as np
import pytest
from agreement import assert_same, bfloat16, sample
from inspection import assert_no_spills, fused, rms_norm, schedules, softmax

import fuser

LENGTHS = [1, 7, 33, 4097, 73_728, 1_000_003]


def add_rms_norm(x, residual, weight):
    total = x + residual
    return total, rms_norm(total) * weight


def group_norm(x, weight):
    groups = x.reshape(len(x), 8, -1)
    normalized = (groups - groups.mean(-1, keepdims=True)) / np.sqrt(groups.var(-1, keepdims=True) + 1e-5)
    return normalized.reshape(x.shape) * weight[:, None, None]


def batch_norm(x):
    return (x - x.mean(axis=0)) / np.sqrt(x.var(axis=0) + 1e-5)


def standardize(x):
    return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (add_rms_norm, [(128, 1024), (128, 1024), (1024,)]),
        (group_norm, [(16, 32, 14, 14), (32,)]),
        (batch_norm, [(64, 2048)]),
    ],
)
def test_a_norm_is_one_kernel(function, shapes, target):
    arguments = [sample(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    program = fused(function, *arguments, target=target, ulps=16, scale=1.0)
    assert schedules(program) == ["normalization"]


@pytest.mark.parametrize("dtype", [np.float32, bfloat16], ids=["float32", "bfloat16"])
@pytest.mark.parametrize("many", [False, True], ids=["one row", "many rows"])
@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.alternating
def test_row_lengths(length, many, dtype, target):
    def statistics(x):
        wide = x.astype(np.float32)
        return softmax(wide).astype(x.dtype), wide.var(axis=-1).astype(x.dtype), x.argmax(axis=-1)

    elements = 4_000_000 if target == "cpu" else 200_000
    x = sample(min(max(2, elements // length), 1001) if many else 1, length, dtype=dtype)
    program = fuser.jit(statistics, target=target).compile(x)
    assert_same(program(x), statistics(x), ulps=16 if dtype is np.float32 else 1)
    if target == "sim":
        assert_no_spills(program)


@pytest.mark.parametrize("function", [softmax, standardize])
@pytest.mark.parametrize(("rows", "length"), [(64, 33), (8, 4097), (4, 16_384), (4, 32_768)])
def test_a_row_is_read_from_global_memory_once(function, rows, length):
    x = sample(rows, length)
    program = fused(function, x, target="sim", ulps=16, scale=1.0 if function is standardize else 0.0)
    assert program.profile(x).requested_bytes == 2 * x.nbytes
    assert_no_spills(program)


def test_a_long_sum_is_as_accurate_as_numpys():
    x = np.full(100_000_000, 0.1, np.float32)
    exact = float(x[0]) * len(x)
    assert abs(float(fuser.jit(np.sum)(x)) - exact) <= abs(float(x.sum()) - exact)


def test_variance_survives_a_large_mean(target):
    x = sample(3, 5000) + 10_000
    variance = fuser.jit(lambda x: x.var(axis=-1), target=target)(x)
    np.testing.assert_allclose(variance, x.astype(np.float64).var(axis=-1), rtol=1e-4)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_sums_do_not_depend_on_the_number_of_threads(axis, monkeypatch):
    x = sample(1500, 2049)
    results = []
    for threads in 1, 7, 3, 2:
        monkeypatch.setenv("FUSER_NUM_THREADS", str(threads))
        results.append(fuser.jit(lambda x: (x.sum(axis), x.var(axis)))(x))
        assert_same(results[-1], results[0])


def weighted_rows(matrix, weights):
    return matrix @ weights, matrix.max(axis=-1)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("shape", [(128, 1024), (131, 1001), (3, 67, 2050)])
def test_long_rows_are_read_side_by_side(shape, dynamic):
    matrix, weights = (np.round(8 * sample(*own)) for own in (shape, shape[-1:]))
    program = fused(weighted_rows, matrix, weights, dynamic=dynamic)
    assert '"unroll", "vector"]' in program.ir(after="schedule")


def test_rows_read_side_by_side_may_become_fewer_than_a_group():
    summed = fuser.jit(lambda x: x.sum(axis=-1), dynamic=True)
    for rows in 256, 255, 9, 3, 2:
        x = np.round(8 * sample(rows, 1024))
        assert_same(summed(x), x.sum(axis=-1))


def quantize(x):
    step = abs(x).max(axis=-1, keepdims=True).astype(np.float32) / 127
    return np.rint(x.astype(np.float32) / step).astype(np.int8), step


@pytest.mark.parametrize("target", ["cpu", "sim"])
def test_a_statistic_is_written_by_the_kernel_that_uses_it(target):
    fused(quantize, sample(70, 520, dtype=bfloat16), target=target)


def test_channels_that_are_last_in_memory_are_reduced_in_chunks():
    x = np.round(8 * sample(4, 14, 56, 64)).transpose(0, 3, 1, 2)
    program = fuser.jit(lambda x: x.sum(axis=(0, 2, 3))).compile(x)
    assert schedules(program) == ["reduction", "reduction"]
    assert_same(program(x), x.sum(axis=(0, 2, 3)))
