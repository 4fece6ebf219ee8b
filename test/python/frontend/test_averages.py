"""Weighted means, covariances, medians, and the reductions that skip NaN."""

import numpy as np
import pytest
from agreement import check, expressions, sample
from refusals import assert_raises_as_numpy

import fuser

X, WEIGHTS = sample(5, 19), abs(sample(19)) + 0.1
GAPPY = np.where((X > 0.8) | (np.arange(19) == 3), np.nan, X)
either_sizes = pytest.mark.parametrize("dynamic", [False, True])

AVERAGES = expressions(
    """
    np.average(x, returned=True)
    np.average(x, 1, y, returned=True, keepdims=True)
    np.average(x > 0, axis=0, weights=[1, 2, 3, 4, 5])
    np.average(x, (1, 0), abs(x.T))
    np.cov(x)
    np.cov(x[0], y, bias=True)
    np.cov(x.T, rowvar=False, ddof=2, fweights=np.arange(19), aweights=y)
    np.cov(y, dtype=np.float32)
    np.corrcoef(x[:2], y)
    x.mean(0, where=x > 0)
    x.std(1, where=y > 0.5, ddof=1, keepdims=True)
    """
)
SKIPPING_NAN = expressions(
    """
    np.nansum(x, 0)
    np.nanprod(x, axis=0, keepdims=True)
    np.nanmean(x, 0)
    np.nanmean(x, dtype=float, where=y > 0.5)
    np.nanvar(x, 0, ddof=3)
    np.nanstd(x, 1, keepdims=True)
    np.nanmax(x, 0)
    np.nanmin(x, 0, initial=0)
    np.nanargmax(x, 1)
    np.nanargmin(x)
    np.nanmedian(x, 0)
    np.nanmean(x > 0), np.nanmax(y.astype(int))
    """
)


@either_sizes
def test_averages(target, dynamic):
    check(AVERAGES, (X.astype(float), WEIGHTS.astype(float)), ulps=8, scale=2, target=target, dynamic=dynamic)


@either_sizes
def test_skipping_nan(target, dynamic):
    check(SKIPPING_NAN, (GAPPY, WEIGHTS), ulps=8, scale=2, target=target, dynamic=dynamic)


def test_dtypes():
    function = expressions(
        """
        np.average(x, 1, y), np.cov(x[:2], dtype=np.float32).dtype
        np.nanmean(x, 0), np.nanstd(x, 0), np.nanmax(x, 0)
        np.median(x[:4], 0), np.median(x[:4] > 0, 0), np.median((x[:4] * 40).astype(np.int8), 0)
        """
    )
    check(function, (X.astype(np.float16), WEIGHTS), ulps=4, scale=1)


@either_sizes
def test_medians(target, dynamic):
    def medians(x, y):
        return np.median(y, 0), np.median(x[:4], 0, keepdims=True), np.median(x[:2, :3]), np.median(x[:0], 0)

    check(medians, (X, GAPPY), target=target, dynamic=dynamic)


def test_the_median_of_each_length():
    x = sample(32, 500).round(1)
    check(lambda x: [np.median(x[:length], 0) for length in (1, 2, 3, 6, 7, 9, 17, 25, 32)], (x,))


def test_a_median_filter_is_one_kernel():
    def filtered(x):
        return np.median(np.lib.stride_tricks.sliding_window_view(x, (3, 3)), (2, 3))

    assert len(check(filtered, (X,)).compile(X).kernels) == 1


def test_lists_of_arrays_and_a_plain_first_argument():
    def function(x):
        plain = np.eye(5)
        np.fill_diagonal(plain, x[:, 0])
        return np.median([x, 2 * x, -x], axis=0), np.max([x[0], x[1]], 0), plain

    check(function, (X,))


def test_a_long_median_is_a_library_step():
    assert "median: library step" in check(lambda x: np.median(x), (X,)).compile(X).explain()


@pytest.mark.parametrize(
    ("function", "bad", "error", "pattern"),
    [
        (lambda x: np.nanargmax(x, 0), GAPPY, ValueError, "nanargmax: All-NaN"),
        (lambda x: np.average(x, weights=x * x), X * 0, ZeroDivisionError, "average: .*sum to zero"),
        (lambda x: np.cov(x[0], aweights=x[0] + 9), X - 9, ValueError, "cov: aweights cannot be negative"),
    ],
)
def test_bad_data_raises_on_the_call_that_has_it(function, bad, error, pattern, target):
    jitted = check(function, (X,), ulps=64, scale=1, target=target)
    with pytest.raises(error):
        function(bad)
    with pytest.raises(error, match=f"{pattern}.*test_averages.py") as caught:
        jitted(bad)
    assert isinstance(caught.value, fuser.FuserError) and not isinstance(caught.value, IndexError)


@pytest.mark.parametrize(
    ("function", "error", "pattern"),
    [
        (lambda x, w: np.average(x, weights=w), TypeError, "average: needs an axis"),
        (lambda x, w: np.average(x, 0, w), ValueError, r"average: .*\(19,\).*\(5, 19\)"),
        (lambda x, w: np.average(x, 0, [1, -1, 0, 0, 0]), ZeroDivisionError, "average: .*zero"),
        (lambda x, w: np.cov(x[None]), ValueError, "cov: .*rank 3"),
        (lambda x, w: np.cov(x, ddof=0.5), ValueError, "cov: ddof"),
        (lambda x, w: np.cov(x, aweights=w[1:]), RuntimeError, r"cov: aweights .*\(18,\) for 19"),
        (lambda x, w: np.cov(x, fweights=[0.5] * 19), TypeError, "cov: fweights must be integers"),
        (lambda x, w: np.nanmean(x, dtype=int), TypeError, "nanmean: .*int64"),
        (lambda x, w: np.nanmax(x[:0], 0), ValueError, "max: axis 0 has size 0"),
        (lambda x, w: np.median(x, 2), np.exceptions.AxisError, "median: axis 2"),
    ],
)
def test_what_numpy_refuses(function, error, pattern):
    assert_raises_as_numpy(function, (X, WEIGHTS), error, pattern)
