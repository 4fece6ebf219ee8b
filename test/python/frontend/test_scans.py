"""Running totals agree with NumPy, alone and fused."""

import numpy as np
import pytest
from agreement import DTYPES, check, expressions, sample

import fuser


def whole(*shape, dtype=np.float32):
    """Small integers, whose sums are the same in any order."""
    return (sample(*shape, dtype=np.int32) // 16).astype(dtype)


@pytest.mark.parametrize("shape", [(1,), (7,), (1000,), (5, 3), (33, 70), (3, 17, 40), (0, 4), (2, 1, 9)])
def test_every_axis(shape, target):
    axes = [None, *range(len(shape))]
    check(lambda x: [np.cumsum(x, axis) for axis in axes], (whole(*shape),), target=target)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.alternating
def test_every_dtype_and_kind(dtype, target):
    lines = """
        x.cumsum(1)
        x[:, :3].cumprod(1)
        np.cumsum(x, 0, dtype=x.dtype)
        np.maximum.accumulate(x, 1)
        np.minimum.accumulate(x)
        np.logical_xor.accumulate(x, 1)
        np.logical_and.accumulate(x)
    """
    lines += "np.bitwise_or.accumulate(x, 1)\nnp.bitwise_and.accumulate(x, 1)" * (dtype.kind in "biu")
    check(expressions(lines), (whole(5, 37, dtype=dtype),), target=target)


def test_special_values(target):
    x = np.array([[-0.0, -0.0, 1, np.nan, 2, 3], [1, np.inf, 2, -np.inf, 3, 0]])
    lines = "x.cumsum(1)\nnp.nancumsum(x, 1)\nnp.nancumprod(x)\nnp.maximum.accumulate(x, 1)"
    check(expressions(lines), (x,), target=target)


@pytest.mark.parametrize("shape", [(300_001,), (2, 140_000), (140_000, 3)])
def test_a_long_axis_is_cut_into_chunks(shape, target):
    x = whole(*shape)
    jitted = check(lambda x: np.cumsum(x, np.argmax(shape)), (x,), target=target)
    assert len(jitted.compile(x).kernels) == 3


@pytest.mark.parametrize("axis", [0, 1])
def test_producers_and_consumers_are_fused(axis, target):
    x = whole(40, 50)
    jitted = check(lambda x: np.cumsum(x[:, ::-1] * x, axis) - 2 * x, (x,), target=target)
    assert len(jitted.compile(x).kernels) == 1


def test_users_that_need_another_order(target):
    lines = """
        x.cumsum(0).cumsum(1)
        x.cumsum(1)[:, 3:] - x.cumsum(1)[:, :-3]
        x.cumsum(1).max(1)
        x.cumsum(1) / x.sum(1, keepdims=True)
        x[::-1].cumsum(0)[::-1]
        x.cumsum(1).T + 1
        x.T.cumsum(1).cumsum(1)
        x.cumsum(0)[-1]
    """
    check(expressions(lines), (abs(whole(21, 35)) + 1,), target=target)


def test_a_gather_from_an_axis_of_one_element(target):
    check(lambda x, i: x.cumsum(0).take(i, 1), (whole(9, 1), np.array(-1)), target=target)


def test_run_time_sizes(target):
    calls = [(whole(*shape),) for shape in [(9, 50), (20, 7), (3, 300), (0, 5), (1, 1)]]
    check(lambda x: (x.cumsum(0), x.cumsum(1), x.cumsum()), *calls, target=target, dynamic=True)


@pytest.mark.skipif(not hasattr(np, "cumulative_sum"), reason="NumPy 2.1 added it")
def test_with_the_initial_value(target):
    lines = (
        "np.cumulative_sum(x, axis=1, include_initial=True)\nnp.cumulative_prod(x[0], include_initial=True)"
    )
    check(expressions(lines), (whole(4, 9),), target=target)


def test_complex_sums():
    check(lambda x: np.cumsum(x * (1 + 2j), 1), (whole(4, 9),))


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x.cumsum(2), np.exceptions.AxisError, "cumsum: axis 2 is out of bounds"),
        (lambda x: np.add.accumulate(x[0, 0]), TypeError, "cannot accumulate on a scalar"),
        (lambda x: np.bitwise_or.accumulate(x), TypeError, "bitwise_or.accumulate"),
        (lambda x: np.hypot.accumulate(x), fuser.UnsupportedError, "hypot.accumulate is not supported"),
    ],
)
def test_bad_input(function, error, message):
    with pytest.raises(error, match=rf"{message}.*test_scans.py:\d+"):
        fuser.jit(function)(np.ones((2, 3)))
