"""`sliding_window_view`, alone and fused with its neighbours."""

import numpy as np
import pytest
from agreement import check, sample
from numpy.lib.stride_tricks import sliding_window_view as windows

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
