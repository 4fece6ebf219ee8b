"""`x[mask]` wherever its use has a static shape, and `x.flat`."""

import operator

import numpy as np
import pytest
from agreement import check, expressions, sample
from refusals import assert_raises_as_numpy, assert_unsupported

X, POINTS, IDS = sample(5, 19), sample(5, 19, 3), sample(5, 19, dtype=np.int8)
TABLE = np.arange(51.0) ** 2
either_sizes = pytest.mark.parametrize("dynamic", [False, True])

REDUCTIONS = expressions(
    """
    x[x > 0].sum(), x[x > 9].sum(), x[x > 9].mean(), np.add.reduce(z[x > 0])
    (x[x > 0] * z[x > 0]).std(ddof=1)
    y[x > 0].mean(0), y[x > 0].max(axis=0, keepdims=True), np.ptp(y[x > 0][:, 1])
    x[:, x[0] > 0].var(1), y[0, :, y[0, 0] > 0].sum(0), y[..., y[0, 0] > 0].min()
    np.linalg.norm(y[x > 0] - [1, 2, 3], axis=1).mean()
    (y[x > 0] @ y[0, :3]).sum(0), x[x > 0] @ x[x > 0]
    z[x > 0].min(), z[x > 0].argmax(), (z[x > 0] > 40).any(), np.count_nonzero(z[x > 1])
    x[x > 0].sum() / x[x > 0].size, y[x > 0].size, y[x > 0].shape
    np.where(x[x > 0] > 1, 0, np.clip(x[x > 0], 0.5, None)).astype(float).sum()
    np.nanmax(np.log(x[x < 1])), np.average(z[x > 0], weights=x[x > 0]), y[x > 0].T.sum(1)
    np.allclose(x[x > 0].ravel(), 1, atol=9), np.allclose(x, z)
    """
)


def assignments(x, points, ids):
    a, b, c, d, e, f = x.copy(), x.copy(), points.copy(), points.copy(), x.copy(), ids.copy()
    negative = a < 0
    a[negative] = np.square(a[negative]) - 1
    a[negative] *= 2
    b[1:, x[0] > 0] = x[:-1, x[0] > 0]
    b[x[:, 0] > 0] += x[0]
    c[x > 0] = [1, 2, 3]
    c[x > 1, 1] = -x[x > 1]
    d[negative] /= abs(points[negative]).max(1)[:, None]
    chosen = d[x > 0]
    chosen[:, 0] = 5
    d[x > 0] = chosen[:, ::-1]
    inside = e[x > -1]
    inside[inside > 0.5] -= 1
    np.clip(inside, -0.5, None, out=inside)
    e[x > -1] = inside
    e[ids >= 0] = TABLE[ids[ids >= 0] * 1]
    f[x > 0] = np.interp(x[x > 0], [0, 3], [0, 90])
    f[f > 9] //= f[f > 9] - 9
    return a, b, c, d, e, f


def through_flat(x):
    a, b, c = x.copy(), x.T.copy(), x.copy()
    a.flat[:: x.shape[1] + 1] += 1
    a.flat[3] = 9
    b.flat[2:50] = [1, 2, 3]
    b.flat[b.flat > 1] *= 2
    c[1:].flat = x[0, :4]
    return a, b, c, x.T.flat[7], x.flat[5:30:2], x.flat[[[1, -1]]], np.max(x.flat), sum(x[:2, :2].flat)


@either_sizes
def test_reductions(target, dynamic):
    check(REDUCTIONS, (X, POINTS, IDS), ulps=8, scale=8, target=target, dynamic=dynamic)


@either_sizes
def test_assignments(target, dynamic):
    check(assignments, (X, POINTS, IDS), target=target, dynamic=dynamic)


@either_sizes
def test_flat(target, dynamic):
    check(through_flat, (X,), target=target, dynamic=dynamic)


def test_an_update_is_one_kernel_for_any_size():
    def updated(x):
        y = x * 2
        y[y < 0] = y[y < 0] ** 2
        return y

    jitted = check(updated, (X,), (sample(7, 30),), dynamic=True)
    assert jitted.cache_info().compiles == 1 and len(jitted.compile(X).kernels) == 1


def test_a_loop_that_keeps_a_selection():
    def shrunk(x, count):
        chosen = x[x > 0]
        for _ in range(count):
            chosen = chosen * 0.5
        return chosen.max()

    check(shrunk, (X, 12), dynamic=True)


def test_only_selected_indices_are_checked(target):
    jitted = check(lambda ids, most: TABLE[:9][ids[abs(ids) < most]].sum(), (IDS, 9.0), target=target)
    with pytest.raises(IndexError, match="out of bounds"):
        jitted(IDS, 40.0)


def test_the_largest_of_nothing_raises(target):
    jitted = check(lambda x: x[x > 0].max(), (X,), target=target)
    with pytest.raises(ValueError, match=r"max: the mask selects nothing.*test_masks\.py"):
        jitted(-abs(X))


@pytest.mark.parametrize(
    ("function", "pattern"),
    [
        (lambda x: x[x > 0] * 2, "depends on the data"),
        (lambda x: x[x > 0][0], "taking a part"),
        (lambda x: x[x > 0][::-1].sum(), "taking a part"),
        (lambda x: len(x[x > 0]), "depends on the data"),
        (lambda x: range(x[x > 0].size), "count_nonzero"),
        (lambda x: np.diff(x[x > 0]).sum(), "diff of what a mask selects"),
        (lambda x: (x[x > 0] + x[-x < 0]).sum(), "two different masks"),
        (lambda x: (x[x > 0] + x[x > 0][:, None]).sum(), "across another"),
        (lambda x: (x[x > -9] + x.ravel()).sum(), "fixed length"),
        (lambda x: operator.setitem(x + 1, x > -9, x.ravel()), "fixed length"),
        (lambda x: operator.setitem(x[0] + 1, slice(None), x[0][x[0] > -9]), "this assignment"),
        (lambda x: x[x[:, 0] > 0, [1]].sum(), "another array"),
    ],
)
def test_a_shape_that_depends_on_the_data_is_refused(function, pattern):
    assert_unsupported(function, (X,), pattern)


def test_a_mask_is_what_it_was_when_it_was_used():
    def stale(x):
        y, mask = x.copy(), x > 0
        chosen = x[mask]
        mask[...] = mask[::-1].copy()
        y[mask] = chosen

    with pytest.raises(NotImplementedError, match="two different masks"):
        check(stale, (X,))


@pytest.mark.parametrize(
    ("function", "error", "pattern"),
    [
        (lambda x: x[x[0] > 0].sum(), IndexError, "mask has size 19, but the array's has 5"),
        (lambda x: x[0][x > 0].sum(), IndexError, "too many indices"),
        (lambda x: x[x > 0].sum(1), np.exceptions.AxisError, "sum: axis 1"),
        (lambda x: operator.setitem(x + 1, x[:, 0] > 0, [1, 2]), ValueError, "assignment: .*broadcast"),
    ],
)
def test_what_numpy_refuses(function, error, pattern):
    assert_raises_as_numpy(function, (X,), error, pattern)
