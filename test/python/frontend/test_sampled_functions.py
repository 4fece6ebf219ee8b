"""Searching, interpolating, differentiating and choosing by cases."""

import numpy as np
import pytest
from agreement import check, expressions, sample
from refusals import assert_raises_as_numpy, assert_unsupported

import fuser

EDGES = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0])
KNOTS = np.sort(np.concatenate([sample(33, dtype=float).round(1), [0.0, 0.0]]))
POINTS = np.concatenate([sample(40, dtype=float) * 2, KNOTS, EDGES])
HEIGHTS = np.where(np.arange(35) // 2 % 5 == 0, np.inf, sample(35, dtype=float))
X, Y = sample(5, 19), np.cumsum(abs(sample(19)) + 0.1)
either_sizes = pytest.mark.parametrize("dynamic", [False, True])

SEARCHES = expressions(
    """
    np.searchsorted(y, x)
    y.searchsorted(x, "right")
    np.searchsorted(np.append(y, [np.nan] * 2), x)
    np.searchsorted(y[::-4], x[:6].reshape(2, 3), sorter=np.arange(9)[::-1])
    np.searchsorted([-1, 0, 1, np.nan], x, side="right")
    np.searchsorted(y[:0], x)
    np.searchsorted(y, 0)
    np.digitize(x, y[::-1], right=True)
    np.digitize(x, [1, 0, -1])
    np.digitize(x.astype(np.float32), KNOTS)
    np.interp(x, y, z)
    np.interp(x, [0, 1], [2, 2], left=-1, right=z[2])
    np.interp(x, y[:1], z[2:3], -1, 1)
    np.interp(0.25, y, y * y)
    np.interp(x[:40], [3, -0.5, 1], z[2:5], period=-2)
    """,
    KNOTS=KNOTS,
)
CALCULUS = expressions(
    """
    np.gradient(x)
    np.gradient(x, z, edge_order=2)
    np.gradient(x[:2], 2, y)
    np.gradient(x, y, axis=-1, edge_order=2)
    np.gradient(x, np.arange(5) * 3, axis=0)
    np.gradient(x, y * 0 + np.arange(19), axis=1)
    np.gradient((x * 9).astype(np.int8), [0, 1, 3, 4, 9], axis=0)
    np.polyval([1, -2, 0.5], x)
    np.polyval(y[:3], x)
    np.polyval(y[:3], 2)
    np.linspace(z, 3, 7)
    np.linspace(x[0, 0], y[:3], 5, endpoint=False, retstep=True, axis=-1)
    np.linspace(-y[3], 9, x.shape[1], dtype=int)
    np.linspace(y[0], y[0], 3)
    np.linspace(y[0], 1, 1, retstep=True)
    np.meshgrid(y, x[:, 0], [1, 2])
    np.meshgrid(y, x, indexing="ij", sparse=True)
    np.select([x > 1, x > 0, y > 5], [x, 2, y], np.nan)
    np.select([x > 0], [1])
    np.piecewise(x, [x < 0, x > 1], [np.negative, lambda v: v * z, 7])
    np.piecewise(y, y > 3, [lambda v, k, *, by: v * k + by], 2, by=1)
    """
)


@either_sizes
def test_searches(target, dynamic):
    check(SEARCHES, (POINTS, KNOTS, HEIGHTS), target=target, dynamic=dynamic)


@either_sizes
def test_what_rounds_as_numpy_does(target, dynamic):
    check(CALCULUS, (X, Y, 0.3), target=target, dynamic=dynamic)


@either_sizes
def test_what_adds_up_or_takes_sines(dynamic):
    function = expressions(
        """
        np.trapezoid(x)
        np.trapezoid(x, y)
        np.trapezoid(x, x * x, axis=0)
        np.trapezoid(y.astype(int), dx=z)
        np.sinc(np.round(x * 2) / 2)
        np.sinc(y.astype(int))
        np.piecewise(x, [x > 0], [lambda v: v - v.mean()])
        """
    )
    check(function, (X, Y, 0.3), ulps=8, scale=8, dynamic=dynamic)


def test_a_search_serves_tables_of_many_lengths():
    calls = [(np.sort(sample(length)), X) for length in (2, 5, 16, 17, 31, 33, 64, 65, 255)]
    assert check(np.searchsorted, *calls, dynamic=True).cache_info().compiles <= 5


def test_methods_of_a_plain_array():
    check(lambda x: (KNOTS.searchsorted(x), np.eye(5, dtype=np.float32).dot(x)), (X,))


def test_bins_are_checked_on_each_call(target):
    jitted = check(lambda x, bins: np.digitize(x, bins), (X, Y), target=target)
    with pytest.raises(ValueError, match=r"digitize: .*monotonically.*test_sampled_functions\.py"):
        jitted(X, np.roll(Y, 3))


@pytest.mark.parametrize(
    ("function", "error", "pattern"),
    [
        (lambda x, y: np.searchsorted(x, y), ValueError, "searchsorted: .*one dimension"),
        (lambda x, y: np.searchsorted(y, x, "middle"), ValueError, "searchsorted: .*'middle'"),
        (lambda x, y: np.digitize(x, [0, 2, 1]), ValueError, "digitize: .*monotonically"),
        (lambda x, y: np.interp(x, y, y[1:]), ValueError, "interp: .*19 .* 18"),
        (lambda x, y: np.interp(x, y[:0], y[:0]), ValueError, "interp: .*empty"),
        (lambda x, y: np.interp(x, [1], [1], period=0), ValueError, "interp: .*period"),
        (lambda x, y: np.gradient(x[:1]), ValueError, "gradient: axis 0 has 1"),
        (lambda x, y: np.gradient(x, 1, 2, 3), TypeError, "gradient: got 3 spacings"),
        (lambda x, y: np.gradient(x, y, y), ValueError, "gradient: got 19 coordinates"),
        (lambda x, y: np.gradient(x, edge_order=3), ValueError, "gradient: edge_order"),
        (lambda x, y: np.linspace(y, 1, -1), ValueError, "linspace: .*-1"),
        (lambda x, y: np.meshgrid(y, y, indexing="yx"), ValueError, "meshgrid: .*'yx'"),
        (lambda x, y: np.select([x > 0], [x, y]), ValueError, "select: .*2 for 1"),
        (lambda x, y: np.select([x], [y]), TypeError, "select: condition 0 is float32"),
        (lambda x, y: np.piecewise(x, [x > 0], [1, 2, 3]), ValueError, "piecewise: .*not 3"),
    ],
)
def test_what_numpy_refuses(function, error, pattern):
    assert_raises_as_numpy(function, (X, Y), error, pattern)


def test_periodic_knots_must_be_constant():
    assert_unsupported(lambda x, y: np.interp(x, y, y, period=2), (X, Y), "interp: .*constant")


def test_interpolation_is_one_kernel():
    assert len(fuser.jit(lambda *args: np.interp(*args) + 1).compile(POINTS, KNOTS, HEIGHTS).kernels) == 1


@either_sizes
def test_coordinates_of_flat_positions(dynamic, target):
    function = expressions("""
        np.unravel_index(x.argmax(), x.shape), x[np.unravel_index(x.argmin(), x.shape)]
        np.unravel_index(y, (2, 3, 4)), np.unravel_index(y, [4, 6], order="F"), np.unravel_index(y, 24)
    """)
    check(function, (X, np.arange(24, dtype="u1").reshape(3, 8)), target=target, dynamic=dynamic)


@pytest.mark.parametrize(("position", "error"), [(6, ValueError), (-1, ValueError), (0.5, TypeError)])
def test_a_position_that_is_not_in_the_shape(position, error):
    positions = np.array([0, position])
    assert_raises_as_numpy(lambda x: np.unravel_index(x, (2, 3)), (positions,), error, "unravel_index")


@either_sizes
def test_arrays_are_equal_in_shape_and_elements(dynamic):
    function = expressions("""
        np.array_equal(x, x), np.array_equal(x, x, equal_nan=True), np.array_equal(x[1:], x[1:] * 1)
        np.array_equal(x[3:], [0, 0]), np.array_equal(x[3:], 0), np.array_equal(x[1:], x[:-1], True)
    """)
    check(function, (EDGES,), dynamic=dynamic)
