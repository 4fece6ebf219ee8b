"""Every ufunc on every dtype that NumPy has a loop for, at the values where implementations go wrong."""

import contextlib

import ml_dtypes
import numpy as np
import pytest
from agreement import DTYPES, FLOATS, INTEGERS, bfloat16, check, eager, expressions, sample

import fuser

EXACT = """
    add subtract multiply divide floor_divide remainder fmod divmod negative positive absolute fabs sign
    square conjugate sqrt rint floor ceil trunc copysign signbit heaviside maximum minimum isnan isinf
    isfinite equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor
    logical_not bitwise_and bitwise_or bitwise_xor invert left_shift right_shift bitwise_count
"""
INEXACT = """
    exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh
    arctanh arctan2 cbrt hypot power float_power reciprocal deg2rad rad2deg fmax fmin
"""


def awkward(dtype):
    if dtype == np.dtype(bool):
        return np.array([False, True])
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        ends = np.array([limits.min, limits.min + 1, limits.max - 1, limits.max], dtype)
        return np.concatenate([np.array([0, 1, 2, 3, 7, 8, 31, 64, 100, -1, -2, -7]).astype(dtype), ends])
    limits = ml_dtypes.finfo(dtype)
    magnitudes = np.array(
        [0, 0.1, 0.5, 1, 1.5, 2.5, 3, 11, limits.smallest_subnormal, limits.max, np.inf], float
    )
    return np.concatenate([magnitudes, -magnitudes, [np.nan]]).astype(dtype)


def all_pairs(dtype, other=None):
    a, b = awkward(dtype), awkward(dtype if other is None else other)
    return np.repeat(a, len(b)), np.tile(b, len(a))


def each_ufunc(names, *operands):
    """A function that applies those of the ufuncs that NumPy accepts for such operands."""

    def accepted(ufunc):
        try:
            eager(ufunc, *operands[: ufunc.nin])
        except TypeError:
            return False
        return True

    ufuncs = list(filter(accepted, (getattr(np, name) for name in names.split())))
    return lambda *xs: {ufunc.__name__: ufunc(*xs[: ufunc.nin]) for ufunc in ufuncs}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_exact_ufuncs(dtype, target):
    operands = all_pairs(dtype)
    check(each_ufunc(EXACT, *operands), operands, target=target)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_transcendental_ufuncs(dtype, target):
    operands = all_pairs(dtype)
    check(each_ufunc(INEXACT, *operands), operands, target=target, ulps=6)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_logaddexp(dtype, target):
    operands = all_pairs(dtype)
    check(each_ufunc("logaddexp logaddexp2", *operands), operands, target=target, ulps=4, scale=1)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "u8"])
def test_integer_powers_and_constant_operands(dtype, target):
    x, y = all_pairs(np.dtype(dtype))
    function = expressions("""
        x ** y
        x ** 0, x ** 1, x ** 2, x ** 13, 2 ** y
        x // 1, x // 4, x // 7, x // 0, 100 // x
        x % 1, x % 8, x % 7, x % 0, 100 % x
        x << 3, x >> 3, x << 64, x >> 100
    """)
    check(function, (x, np.maximum(y, 0)), target=target)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_constant_float_powers(dtype, target):
    function = expressions(
        "x ** 0, x ** 1, x ** 2, x ** 3, x ** 4, x ** -1, x ** -2, x ** 1.5, 2 ** x, abs(x) ** 0.5"
    )
    check(function, (awkward(dtype),), target=target, ulps=4)


def test_a_square_is_one_multiplication():
    text = check(lambda x: x**2, (sample(8),)).compile(sample(8)).ir()
    assert text.count("arith.mulf") == 1 and "powf" not in text


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_casts(dtype, target):
    def casts(x, in_range):
        # Where a float does not fit the integer, C leaves the answer open and NumPy warns.
        return {
            str(to): (in_range if x.dtype in FLOATS and to in INTEGERS else x).astype(to) for to in DTYPES
        }

    x = awkward(dtype)
    check(casts, (x, np.linspace(0, 120, len(x)).astype(dtype)), target=target)


def have_a_common_dtype(first, second):
    """Before ml_dtypes 0.7, bfloat16 has none with float16 or with most integers."""
    with contextlib.suppress(TypeError):
        return np.promote_types(first, second) is not None
    return False


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_promotion(dtype):
    promoting = [have_a_common_dtype(dtype, other) for other in DTYPES]

    def mixed(x, others):
        chosen = [np.where(x > 0, x, y) for y, promotes in zip(others, promoting) if promotes]
        return [(x + y, x < y) for y in others], chosen

    others = [sample(5, dtype=other, seed=1) for other in DTYPES]
    check(mixed, (sample(5, dtype=dtype), others))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("dtype", [bool, "i1", "u1", "u8", "f2", bfloat16, "f4"])
def test_python_numbers_are_weak_and_numpy_scalars_are_not(dtype, dynamic):
    function = expressions("""
        x + y, y * x, x / y, x < y, np.maximum(x, y), np.where(x > 0, x, y), np.clip(x, 0, y)
        x + z, z * x, x / z, x < z, np.maximum(x, z), np.where(x > 0, z, x), np.clip(x, -z, z)
        x * (y + 1), x * (y / 2), x * (z * y), x + (z > 0)
        x + True, x * np.float32(z), x + np.int16(y), x * np.sqrt(y), x * np.array(2.5)
        x ** 2, np.result_type(x, y, z)
    """)
    check(function, (sample(9, dtype=dtype), 3, 0.3), dynamic=dynamic)


@pytest.mark.parametrize("dtype", ["i1", "i8"])
def test_signed_and_unsigned_compare_by_value(dtype, target):
    function = expressions("x < y, x <= y, x == y, x != y, x > y, y >= x, y < x")
    check(function, all_pairs(np.dtype(dtype), np.dtype("u8")), target=target)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("dtype", ["i1", "u1", "u8"])
def test_comparing_with_an_int_that_does_not_fit(dtype, dynamic):
    x = awkward(np.dtype(dtype))
    function = expressions("x < y, x == y, y <= x, np.less(y, x), x != y")
    check(function, (x, 300), (x, -300), (x, 1), (x, 2**70), (x, -(2**70)), dynamic=dynamic)


def test_choosing_an_int_that_does_not_fit_goes_as_in_the_installed_numpy():
    function, x = expressions("np.where(x > 3, x, -2)"), np.arange(9, dtype="u2")
    if np.lib.NumpyVersion(np.__version__) < "2.5.0":
        check(function, (x,))
    else:
        with pytest.raises(OverflowError, match=r"where: .*-2 out of bounds for uint16"):
            fuser.jit(function)(x)


def test_operators_and_options(target):
    function = expressions("""
        -x, +x, abs(x), ~y, x - y, 1 - x, 2 / x, x // 0.3, x % -0.3, divmod(y, 3), 7 % y
        y & 5, 5 | y, y ^ y[::-1], 1 << (y & 7), (x > 0) & (y > 0), (x > 0) + (y > 0)
        np.add(x, y, dtype=np.float32), np.add.outer(x, y), np.outer(x, y)
        x + [1, 2, 3, 4, 5, 6, 7], x[:2] + [y[0], 2.5], np.arange(7) * x, np.float16(2) * x
        x.clip(-0.5, 0.5), x.clip(max=0), np.clip(y, -1000, x), np.clip(y.astype("i1"), -1000, 3)
        x.round(), np.round(x, 2), np.round(x * 100, -1), np.round(y, -1), y.round(1), round(x[0], 1)
        x.view(np.uint32), y.view(np.float32), x.real, x.imag, x.copy()
    """)
    check(function, (sample(7), sample(7, dtype="i4")), target=target)


def test_tests_of_special_values(target):
    function = expressions("""
        np.nan_to_num(x), np.nan_to_num(x, nan=1, posinf=2, neginf=-3), np.isposinf(x), np.isneginf(x)
        np.isclose(x, y), np.isclose(x, y, atol=0.5, equal_nan=True), np.isclose(x, 1)
    """)
    check(function, all_pairs(np.dtype("f4")), target=target)


@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype("i2")], ids=str)
def test_fuser_ops(dtype, target):
    check(expressions("ops.rsqrt(x), ops.erf(x), ops.sigmoid(x)"), (awkward(dtype),), target=target, ulps=6)
