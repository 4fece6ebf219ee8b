"""`scipy.special`: within 4 ulp of the true result, and as SciPy is at the edges."""

import numpy as np
import pytest
import scipy.special as sp
from accuracy import special_values
from agreement import check, expressions, sample
from refusals import assert_raises_as_numpy, assert_unsupported
from special_accuracy import worst_errors

each_target = pytest.mark.parametrize("target", ["cpu", "sim"])
each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@each_target
@each_float
def test_error(target, dtype):
    assert {name: error for name, error in worst_errors(target, dtype, 200).items() if not error <= 4} == {}


@each_float
def test_special_values(dtype):
    function = expressions(
        """
        sp.expit(x), sp.log_expit(x), sp.logit(x), sp.ndtr(np.where(x == -10, 0, x)), sp.erfinv(x)
        sp.gammaln(np.where((abs(x) < 1e-30) & (x != 0), 1, x))
        sp.xlogy(x[:, None], x), sp.xlog1py(x[:, None], x), sp.entr(x)
        """,
        sp=sp,
    )
    check(function, (special_values(dtype),), ulps=32)


def test_dtypes():
    function = expressions("sp.expit(x), sp.gammaln(y), sp.xlogy(2, x), sp.xlogy(y, x), sp.erfc(y)", sp=sp)
    check(function, (abs(sample(9, dtype=np.float16)), np.arange(9, dtype=np.int8)), ulps=8)


@each_target
@pytest.mark.parametrize("dynamic", [False, True])
def test_sums_of_exponentials(target, dynamic):
    x = sample(7, 19) * 30
    x[0], x[1, :2], x[2, 3], x[3, 4], x[4] = -np.inf, np.inf, np.nan, -np.inf, [0] + [-40] * 18

    def function(x, b):
        return (
            (sp.softmax(x, axis=1), sp.softmax(x[3:]), sp.log_softmax(x, 1), sp.softmax([1.0, 2.0]) * b[:2]),
            (sp.logsumexp(x, 1), sp.logsumexp(x[3:]), sp.logsumexp(x[:, :0], 1)),
            sp.logsumexp(x[3:], (0, 1), keepdims=True),
            (sp.logsumexp(x, 1, b), sp.logsumexp(x, axis=1, b=b, return_sign=True)),
        )

    check(
        function,
        (x, np.arange(19, dtype=np.float32) % 4 * 3 - 2),
        ulps=8,
        scale=1,
        target=target,
        dynamic=dynamic,
    )


def test_a_small_logarithm_keeps_its_digits_and_softmax_is_one_kernel():
    check(lambda x: sp.logsumexp(x), (np.array([0, -40.0]),), ulps=4)
    x = sample(40, 300)
    assert len(check(lambda x: sp.softmax(x * 2, -1), (x,), ulps=16).compile(x).kernels) == 1


def test_errors():
    x = sample(3, 4)
    assert_raises_as_numpy(lambda x: sp.softmax(x, 2), (x,), np.exceptions.AxisError, "axis 2")
    assert_unsupported(lambda x: sp.j0(x), (x,), "j0")
