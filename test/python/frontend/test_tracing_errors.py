"""A bad program gets NumPy's type of error, and one that we do not compile gets UnsupportedError.

Either names the op, the values and the user's line.
"""

import operator

import numpy as np
import pytest
from agreement import eager, sample

import fuser

X, IDS = sample(3, 4), sample(3, dtype=np.int8) % 3

INVALID = [
    (lambda x, i: x + x.T, ValueError, r"add: .*\(3, 4\) \(4, 3\)"),
    (lambda x, i: np.where(i > 0, x, 0), ValueError, r"where: .*\(3,\) \(3, 4\)"),
    (lambda x, i: np.concatenate([x, x.T]), ValueError, r"concatenate: .*\(3, 4\) and \(4, 3\)"),
    (lambda x, i: np.concatenate([x, x[0]]), ValueError, r"concatenate: .*\(3, 4\) and \(4,\)"),
    (lambda x, i: np.concatenate([x[0, 0], x[0, 0]]), ValueError, "zero-dimensional"),
    (lambda x, i: np.stack([x, x[1:]]), ValueError, r"stack: .*\(3, 4\) and \(2, 4\)"),
    (lambda x, i: x.reshape(5, -1), ValueError, r"reshape: .*12.*\(5, -1\)"),
    (lambda x, i: x.reshape(-1, -1), ValueError, r"reshape: .*\(-1, -1\)"),
    (lambda x, i: x[:0].reshape(0, -1), ValueError, r"reshape: .*\(0, -1\)"),
    (lambda x, i: np.pad(x, (1, -2)), ValueError, "pad: .*-2"),
    (lambda x, i: np.pad(x, [(1, 1)] * 3), ValueError, "pad: pad_width has 3"),
    (lambda x, i: np.pad(x, 1.5), TypeError, "pad: .*float"),
    (lambda x, i: np.pad(x[:0], 1, "edge"), ValueError, "pad: .*empty axis 0"),
    (lambda x, i: fuser.ops.pad(x, -2), ValueError, "pad: axis 0 of extent 3 cannot lose 4"),
    (lambda x, i: np.split(x, 2), ValueError, "split: .*3.*2"),
    (lambda x, i: np.broadcast_to(x, (3, 5)), ValueError, "broadcast: .*4.*5"),
    (lambda x, i: x.squeeze(0), ValueError, "squeeze: axis 0 has size 3"),
    (lambda x, i: x.transpose(0, 0), ValueError, "transpose: .*repeated"),
    (lambda x, i: x.repeat(-1), ValueError, "repeat: .*-1"),
    (lambda x, i: x.sum(2), np.exceptions.AxisError, "sum: axis 2 .* 2"),
    (lambda x, i: x[:0].max(0), ValueError, "max: axis 0 has size 0"),
    (lambda x, i: (x[:0] > 0).min(), ValueError, "min: axis 0 has size 0"),
    (lambda x, i: x[:, :0].argmax(), ValueError, "argmax: axis 1 has size 0"),
    (lambda x, i: x[3], IndexError, "index 3 .* axis 0 with size 3"),
    (lambda x, i: x[:, -5], IndexError, "index -5 .* axis 1 with size 4"),
    (lambda x, i: x[:, [0, 4]], IndexError, "index 4 .* axis 1 with size 4"),
    (lambda x, i: x[0, 0, 0], IndexError, "too many indices"),
    (lambda x, i: x[..., ...], IndexError, "single ellipsis"),
    (lambda x, i: x[x], IndexError, "not float32"),
    (lambda x, i: x[i, i[1:]], IndexError, r"\(3,\) \(2,\)"),
    (lambda x, i: x[np.ones(4, bool)], IndexError, "size 3, but the mask has 4"),
    (lambda x, i: x[:0][i], IndexError, "size 0"),
    (lambda x, i: x[::0], ValueError, "step cannot be zero"),
    (lambda x, i: x[1.0:], TypeError, "slice: .*float"),
    (lambda x, i: np.take_along_axis(x, i, 1), ValueError, r"take_along_axis: .*\(3, 4\)"),
    (lambda x, i: i + 200, OverflowError, "add: .*200 .* int8"),
    (lambda x, i: i + x.size * 20, OverflowError, "add: .*240 .* int8"),
    (lambda x, i: i**-1, ValueError, "power: .*-1"),
    (lambda x, i: x & x, TypeError, "bitwise_and"),
    (lambda x, i: -(x > 0), TypeError, "negative"),
    (lambda x, i: operator.iadd(i * 2, 0.5), TypeError, "add: .*float64 to int8"),
    (lambda x, i: operator.iadd(x[0] * 2, x), ValueError, r"add: .*\(3, 4\).*\(4,\)"),
    (lambda x, i: x if x > 0 else -x, ValueError, "`if`.*np.where"),
]

UNSUPPORTED = [
    (lambda x, i: np.unique(x), "numpy.unique"),
    (lambda x, i: x.nonzero(), "nonzero"),
    (lambda x, i: np.add.reduceat(x, i), "add.reduceat"),
    (lambda x, i: np.add(x, 1, where=x > 0, out=None), "add: the option where"),
    (lambda x, i: x.var(mean=x.mean()), "var: the option mean"),
    (lambda x, i: np.pad(x, 1, "median"), "pad: .*median"),
    (lambda x, i: x[x > 0], "mask"),
    (lambda x, i: np.where(x > 0), "where: .*one argument"),
    (lambda x, i: x[: i[0]], "slice bound"),
    (lambda x, i: 1 if x.sum() > 0 else 2, "`if`"),
    (lambda x, i: float(x[0, 0]), r"float\(\)"),
    (lambda x, i: np.exp([x, x]), "conversion to a NumPy array"),
    (lambda x, i: x.astype(np.clongdouble), "complex"),
    (lambda x, i: x + np.ma.ones(4), "masked"),
    (lambda x, i: x.strides, "strides"),
    (lambda x, i: operator.setitem(x.T.ravel(), 0, 1), "since it is an argument"),
    (lambda x, i: operator.iadd(X, x), "plain array"),
    (lambda x, i: (y := x * 2, t := y.T.ravel(), operator.iadd(y, 1), t + 1), "another view"),
]


def assert_refused(function, error, pattern, dynamic):
    jitted = fuser.jit(function, dynamic=dynamic)
    with pytest.raises(error, match=pattern) as caught:
        jitted(X, IDS)
    assert isinstance(caught.value, fuser.FuserError)
    assert f"{__file__}:{function.__code__.co_firstlineno})" in str(caught.value)
    assert jitted.cache_info().compiles == 0


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("function", "error", "pattern"), INVALID)
def test_invalid(function, error, pattern, dynamic):
    with pytest.raises(error):
        eager(function, X, IDS)
    assert_refused(function, error, pattern, dynamic)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("function", "pattern"), UNSUPPORTED)
def test_unsupported(function, pattern, dynamic):
    eager(function, X.copy(), IDS)
    assert_refused(function, fuser.UnsupportedError, pattern, dynamic)


@pytest.mark.parametrize(
    ("argument", "pattern"),
    [
        (np.ma.ones(3), "masked"),
        (np.ones(3, ">f4"), "byte order"),
        (np.ones(3, np.clongdouble), "complex"),
        (np.ones(3, object), "object"),
        (iter([1, 2]), "list_iterator cannot be read through an argument"),
        (memoryview(b""), "memoryview cannot be read through an argument"),
    ],
)
def test_arguments_are_refused_by_name(argument, pattern):
    with pytest.raises(fuser.FuserError, match=pattern):
        fuser.jit(lambda x: x)(argument)


def test_a_result_that_could_hide_traced_values():
    with pytest.raises(TypeError, match="returned a generator"):
        fuser.jit(lambda x: (row for row in x))(X)


def test_a_traced_value_that_outlives_its_call():
    kept = []
    fuser.jit(lambda x: kept.append(x * 2) or x)(X)
    for use in lambda: kept[0] + 1, lambda: fuser.jit(lambda x: x + kept[0])(X):
        with pytest.raises(ValueError, match="kept after the call"):
            use()


@pytest.mark.parametrize(
    "options",
    [{"target": "tpu"}, {"dynamic": "yes"}, {"arch": 90}, {"target": "cpu", "arch": "sm_90"}],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fuser.jit(lambda x: x, **options)
