"""`sliding_window_view`, alone and fused with its neighbours."""

import numpy as np
import pytest
from agreement import check, expressions, sample
from numpy.lib.stride_tricks import sliding_window_view as windows
from refusals import assert_raises_as_numpy

import fuser


def several(x):
    return (
        windows(x, (2, 3)),
        windows(x.T, (2, 3), axis=(0, 0))[::2],
        windows(x, x.shape[1], axis=-1),
        windows(x, 0, axis=0),
    )


def pooled(x, width):
    return windows(np.pad(x * x, 1), (3, width))[::2, ::2].max(axis=(2, 3)) + 1


@pytest.mark.parametrize("dynamic", [False, True])
def test_windows(target, dynamic):
    check(several, (sample(5, 19),), target=target, dynamic=dynamic)


def test_a_pool_is_one_kernel_for_each_class_of_sizes(target):
    calls = [(sample(9, 40), 3), (sample(12, 37), 4), (sample(7, 35), 5), (sample(7, 35), 1)]
    jitted = check(pooled, *calls, target=target)
    assert all(len(jitted.compile(*call).kernels) == 1 for call in calls)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: windows(x, 4, axis=0), "a window of 4 is longer than axis 0, which has size 3"),
        (lambda x: windows(x, 2), "got 1 window lengths for 2 axes"),
        (lambda x: windows(x, -1, axis=0), "negative"),
        (lambda x: windows(x + 1, (2, 2)).fill(0), "read-only"),
    ],
)
def test_what_numpy_refuses(function, message):
    with pytest.raises(ValueError):
        function(sample(3, 5))
    with pytest.raises(ValueError, match=f"{message}.*test_windows.py"):
        fuser.jit(function)(sample(3, 5))


FILTERS = expressions(
    """
    windows(np.pad(x, 2, "edge"), (5, 5)).mean((-1, -2))
    windows(x, (3, 4))[1::2, ::-3, :, 1::2].min((2, 3), keepdims=True)
    windows(x, (3, 2), axis=(1, 1)).sum((2, 3))
    windows(x, (2, 3)).prod(-1)
    windows(x, (2, 3)).max((0, 1, 3))
    np.sqrt(windows(x > 0, 3, axis=0).astype(np.float32)).sum(-1)
    windows((x * 99).astype(np.int8), (2, 2)).sum((2, 3))
    windows(x > 1, (3, 3)).any((2, 3))
    windows(x, 4, axis=1).argmax(-1)
    np.einsum("ijkl,kl", windows(x, (3, 3)), x[:3, :3])
    """,
    windows=windows,
)
CONVOLUTIONS = expressions(
    """
    np.convolve(x, y)
    np.convolve(y[:4], x, "same")
    np.convolve(x, [0.25, 0.5, 0.25], mode="valid")
    np.convolve(x, 2)
    np.convolve(x, np.array([np.inf, 1, 2], np.float32))
    np.convolve(x > 0, np.ones(3, np.int8), "same")
    np.correlate(x, y)
    np.correlate(y[:6], x, "same")
    np.correlate(y[:5], x, "full")
    """
)


@pytest.mark.parametrize("dynamic", [False, True])
def test_filters_and_pools(target, dynamic):
    check(FILTERS, (sample(7, 19),), ulps=8, scale=4, target=target, dynamic=dynamic)


@pytest.mark.parametrize("dynamic", [False, True])
def test_convolutions(target, dynamic):
    check(CONVOLUTIONS, (sample(45), sample(20)), ulps=8, scale=8, target=target, dynamic=dynamic)


def test_a_short_window_is_a_stencil_that_takes_one_axis_at_a_time():
    program = fuser.jit(lambda x: windows(x, (3, 3)).max((2, 3))).compile(sample(40, 50))
    assert [kernel.schedule for kernel in program.kernels] == ["resize"]
    assert program.ir(after="simplify").count("arith.maximumf") == 4


@pytest.mark.parametrize(
    ("function", "pattern"),
    [
        (lambda x: np.convolve(x, x[0]), "convolve: needs vectors"),
        (lambda x: np.convolve(x[0], x[0, :0]), "convolve: .*empty"),
        (lambda x: np.correlate(x[0], x[0], "wrap"), "correlate: the mode"),
    ],
)
def test_convolutions_that_numpy_refuses(function, pattern):
    assert_raises_as_numpy(function, (sample(3, 5),), ValueError, pattern)
