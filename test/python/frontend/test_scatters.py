"""Writes through index arrays, and counting, agree with NumPy."""

import operator

import numpy as np
import pytest
from agreement import DTYPES, check, check_in_place, expressions, sample

import fuser


def whole(*shape, dtype=np.float64, seed=0):
    """Small integers, whose sums are the same in any order."""
    return (sample(*shape, dtype=np.int32, seed=seed) // 16).astype(dtype)


def indices(extent, *shape, seed=0):
    return np.random.default_rng(seed).integers(-extent, extent, shape)


def statements(text):
    def function(x, i, v):
        exec(text, {"np": np, "x": x, "i": i, "v": v})

    return function


@pytest.mark.parametrize(
    "statement",
    [
        "x[i] = v[:, None, None]",
        "x[:, i] = v[:, None]",
        "x[..., i] = v",
        "x[i, i[::-1]] = v[:, None]",
        "x[i, :, i[::-1]] = v[:, None]",
        "x[i[:4, None], i[None, 4:9]] = 7",
        "x[2, 1:5, i] = v[:, None]",
        "x.T[i, 0] = v[:, None]",
        "x[[0, 2, 0], [1, 1, 1]] = v[:3, None]",
        "x[np.arange(6) > 2] = v[:7]",
        "x[i] += 1",
        "x[i] = x[i[::-1]]",
        "x[i[:6]] = x",
        "x[1:] += 1; x[i, 0] = 3; x[0] *= 2; x[i, 1] = 4",
        "x.flat[i] = v",
        "x.put(i, v[:3])",
        "np.put(x, 99 * i, v, mode='wrap')",
        "np.put_along_axis(x, i[:18].reshape(6, 1, 3), v[:3], 2)",
        "np.put_along_axis(x, i[None, :, None], v[:7], 1)",
        "np.add.at(x, i, 1)",
        "np.add.at(x, (i, i[::-1], 2), v)",
        "np.subtract.at(x, (slice(None), i), v[:, None])",
        "np.maximum.at(x[0, 0], i, v)",
        "np.multiply.at(x, (0, 0, i), v)",
        "np.add.at(x, i[:6], x)",
        "np.add.at(x, (1, slice(2)), 5)",
    ],
)
def test_statements(statement, target):
    check_in_place(statements(statement), lambda: (whole(6, 6, 7), indices(6, 20), whole(20)), target=target)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.alternating
def test_every_dtype_and_kind(dtype, target):
    ufuncs = [np.add, np.maximum, np.minimum, *[np.bitwise_or, np.bitwise_xor] * (dtype.kind in "biu")]

    def function(x, i, v):
        results = [x.copy() for _ in range(len(ufuncs) + 1)]
        results[-1][i] = v
        for ufunc, result in zip(ufuncs, results):
            ufunc.at(result, i, v)
        return results

    check(function, (whole(9, dtype=dtype), indices(9, 50), whole(50, dtype=dtype)), target=target)


@pytest.mark.parametrize("ufunc", [np.maximum, np.minimum])
def test_nan_wins_an_extreme(ufunc, target):
    def arguments():
        x, v = np.array([np.nan, -np.nan, 1, -1, 0, -9, 9]), whole(70) + 0.5
        v[[2, 38]] = np.nan, -np.nan
        return x, np.arange(70) % 7, v

    check_in_place(lambda x, i, v: ufunc.at(x, i, v), arguments, target=target)


def added(i, v, n):
    total = np.zeros(n)
    np.add.at(total, i, v)
    last = np.zeros(n)
    last[i] = v
    return total * 2, last


@pytest.mark.parametrize(("places", "count"), [(1, 5), (10, 0), (10, 40_001), (30_000, 40_000)])
def test_few_places_and_many(places, count, target):
    check(added, (indices(places, count), whole(count), places), target=target)


def test_run_time_sizes(target):
    calls = [(indices(places, count), whole(count), places) for places, count in [(9, 50), (20, 3), (4, 0)]]
    check(added, *calls, target=target, dynamic=True)


def test_in_a_loop(target):
    def deposit(density, position, steps):
        for _ in range(steps):
            np.add.at(density, position, 1)
            position[:] = (3 * position + density[position].astype(int)) % 16

    jitted = check_in_place(deposit, lambda: (np.zeros(16), indices(16, 40), 50), target=target)
    assert "loop, 50 times" in jitted.compile(np.zeros(16), indices(16, 40), 50).explain()


def test_complex_values():
    def function(x, i, v):
        x[i] = v * 1j
        np.add.at(x, i, v + 2j)

    check_in_place(function, lambda: (whole(9) + 0j, indices(9, 20), whole(20)))


@pytest.mark.parametrize("extent", [1, 5])
@pytest.mark.parametrize("statement", ["x[i] = v", "np.add.at(x, i, v)", "np.put_along_axis(x, i, v, 0)"])
def test_a_bad_index_changes_nothing(statement, extent):
    x, i = np.zeros(extent), np.array([0] * 30 + [7])
    with pytest.raises(IndexError, match=rf"index 7 is out of bounds.* {extent}"):
        fuser.jit(statements(statement))(x, i, np.ones(31))
    assert not x.any()


def test_an_unchecked_index_out_of_range_is_skipped(target):
    x = np.zeros(3)
    fuser.jit(statements("x[i] = v"), check_indices=False, target=target)(
        x, np.array([-1, 3, -4]), np.ones(3)
    )
    assert x.tolist() == [0, 0, 1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
@pytest.mark.alternating
def test_histograms(dtype, target):
    lines = """
        np.histogram(x, 7, (-1, 1.8))
        np.histogram(x, 12)
        np.histogram(x[:1], 3)
        np.histogram(x, [-2, 0, 0.1, 1, 2], weights=y)
        np.histogram(x, np.arange(4) + x.min())
        np.histogram(x.reshape(-1, 2), 4, (x.min(), 3), density=True)
        np.histogram_bin_edges(x, 3)
        np.histogram2d(x, y, (3, [-1, 0, 2]))
        np.histogram2d(x, y, 4, [(-1, 1), (0, 2)], weights=y)
    """
    x = np.round(sample(500, dtype=np.float64), 1)
    check(
        expressions(lines),
        ((abs(x) * 9 if dtype == np.uint8 else x).astype(dtype), whole(500)),
        target=target,
    )


def test_a_histogram_leaves_out_what_is_no_number(target):
    x = np.array([np.nan, np.inf, -np.inf, 0, 1, 0.5, 2])
    check(expressions("np.histogram(x, 2, (0, 1))\nnp.histogram(x, [0, 0.2, 1])"), (x,), target=target)


def test_bincount(target):
    lines = (
        "np.bincount(x, minlength=9)\nnp.bincount(x.astype(np.uint8), y, 12)\nnp.bincount(x > 3, minlength=2)"
    )
    check(expressions(lines), (abs(indices(8, 300)), whole(300, dtype=np.float32)), target=target)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x, i: np.bincount(i), fuser.UnsupportedError, "length would depend on the data"),
        (lambda x, i: np.bincount(i, minlength=2), ValueError, "length would depend on the data"),
        (lambda x, i: np.bincount(i - 1, minlength=9), ValueError, "none below 0"),
        (lambda x, i: np.bincount(x, minlength=9), TypeError, "bincount: cannot cast from float64"),
        (lambda x, i: np.histogram(x, "auto"), fuser.UnsupportedError, "length would depend on the data"),
        (lambda x, i: np.histogram(x / 0), ValueError, "histogram: the range must be finite"),
        (lambda x, i: np.histogram(x, -i), ValueError, "must increase monotonically"),
        (lambda x, i: np.histogram(x, weights=x[1:]), ValueError, r"weights have the shape \(2,\)"),
        (lambda x, i: operator.setitem(x, i, x[1:]), ValueError, "broadcast"),
        (lambda x, i: operator.setitem(x, [0, 3], 1), IndexError, "3 is out of bounds"),
        (lambda x, i: np.add.at(i, i, x), fuser.UnsupportedError, "float64 values into int64"),
    ],
)
def test_bad_input(function, error, message):
    with pytest.raises(error, match=rf"{message}.*test_scatters.py:\d+"):
        fuser.jit(function)(np.ones(3), np.arange(3))
