import numpy as np
import pytest
from agreement import DTYPES, FLOATS, assert_same, bfloat16, check, eager, expressions, sample

import fuser

KINDS = ("sum", "prod", "max", "min", "mean", "var", "std", "any", "all", "argmax", "argmin")


def every_kind(x, axis, keepdims=False):
    kinds = KINDS[:-2] if isinstance(axis, tuple) else KINDS
    return {kind: getattr(np, kind)(x, axis=axis, keepdims=keepdims) for kind in kinds}


@pytest.mark.parametrize(
    "dtype", [dtype for dtype in DTYPES if dtype.itemsize != 2 or dtype not in FLOATS], ids=str
)
def test_dtypes(dtype, target):
    check(every_kind, (sample(3, 9, dtype=dtype), -1), target=target, ulps=16, scale=1)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_halves_accumulate_in_float32(dtype, target):
    x = (sample(2, 3000) / 100 + 1).astype(dtype)
    wide = every_kind(x.astype(np.float32), 1)
    expected = {kind: r.astype(dtype) if r.dtype == np.float32 else r for kind, r in wide.items()}
    assert_same(fuser.jit(every_kind, target=target)(x, 1), expected, ulps=1)


@pytest.mark.parametrize(
    ("axis", "keepdims"), [(None, False), (0, True), (1, False), ((0, -1), True), ((), False)]
)
def test_axes(axis, keepdims, target):
    check(every_kind, (sample(3, 4, 5), axis, keepdims), target=target, dynamic=True, ulps=32, scale=1)


def test_options(target):
    function = expressions("""
        x.sum(1, np.float64), y.sum(dtype=np.int8), y.mean(0, dtype=np.float32), y.mean(dtype=np.int32)
        x.var(1, ddof=1), x.std(ddof=0.5), np.var(x, correction=2), x.var(0, ddof=3), y.std(0, np.float32)
        x.sum(initial=5), x.max(1, initial=0.5), x.sum(0, where=y > 0), x.min(where=y > 0, initial=9)
        np.add.reduce(x), np.multiply.reduce(y, 1)
        np.maximum.reduce(x, axis=None), np.minimum.reduce(y, keepdims=True)
        np.logical_and.reduce(y), np.logical_or.reduce(x > 1, -1)
        np.ptp(x, 0), np.count_nonzero(y > 0, axis=1)
        np.linalg.norm(x), np.linalg.norm(y, axis=1, keepdims=True)
        np.linalg.norm(x, 1, 0), np.linalg.norm(x[0], np.inf)
        x[0, 0].sum(), x[0, 0].argmax(), x[0, 0].max(axis=0), x[0, 0].var()
    """)
    check(function, (sample(3, 6), sample(3, 6, dtype=np.int16)), target=target, ulps=16, scale=1)


@pytest.mark.parametrize("dynamic", [False, True])
def test_empty_axes(dynamic, target):
    function = expressions("""
        x.sum(1), x.prod(1), x.mean(1), x.var(1), x.any(1), x.all(1), x.max(0), x.argmin(0), x.max(initial=-1)
        ops.welford(x, 1), ops.softmax(x)
    """)
    check(function, (sample(3, 0),), target=target, dynamic=dynamic)


def test_nan_and_ties(target):
    x = np.array([[1, np.nan, 3, np.nan], [2, 5, 5, 2], [-np.inf] * 4], np.float32)
    function = expressions(
        "x.max(1), x.min(1), x.argmax(1), x.argmin(1), x.argmax(), (x > 2).argmax(1), x.all(1)"
    )
    check(function, (x,), target=target)


@pytest.mark.parametrize("dtype", [np.float32, bfloat16, np.int32])
def test_fuser_ops(dtype, target):
    function = expressions("""
        ops.welford(x, 1), ops.welford(x, keepdims=True)
        ops.var_mean(x, 0, ddof=1), ops.softmax(x), ops.softmax(x, (0, 1))
    """)
    check(
        function, (sample(4, 21, dtype=dtype),), target=target, ulps=2 if dtype is bfloat16 else 32, scale=1
    )


def test_fuser_ops_outside_jit():
    x = sample(4, 6, dtype=np.float64)
    ops = fuser.ops
    assert_same(ops.var_mean(x, 1, ddof=1), (x.var(1, ddof=1), x.mean(1)), ulps=4)
    assert_same(ops.welford(x, 0), (x.mean(0), x.var(0) * 4, np.full(6, 4)), ulps=4)
    assert_same(ops.softmax(x + 1000), np.exp(x) / np.exp(x).sum(1, keepdims=True), ulps=4000)
    assert_same(ops.sigmoid(x), 1 / (1 + np.exp(-x)), ulps=4)
    assert_same(ops.rsqrt(x), eager(lambda: x**-0.5), ulps=2)
    assert_same(ops.erf(np.float32(1)), np.float32(0.8427008))
    assert_same(ops.pad(np.arange(5), (-2, 1), 9), np.array([2, 3, 4, 9]))
    with pytest.raises(ValueError, match="extent 5 cannot lose 6"):
        ops.pad(np.arange(5), -3)
