"""Compares jitted functions with eager NumPy."""

import warnings

import ml_dtypes
import numpy as np

import fuser
from fuser.signature import flatten

bfloat16 = ml_dtypes.bfloat16
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [np.dtype(dtype) for dtype in (np.float16, bfloat16, np.float32, np.float64)]
DTYPES = [np.dtype(bool), *INTEGERS, *FLOATS]


def sample(*shape, dtype=np.float32, seed=0):
    """Normal floats, integers from -50 to 50 (wrapped if unsigned), or fair bools. Each shape has its own."""
    random = np.random.default_rng([seed, *shape])
    if np.dtype(dtype) in FLOATS:
        return random.standard_normal(shape).astype(dtype)
    return random.integers(*((0, 2) if np.dtype(dtype) == bool else (-50, 51)), shape).astype(dtype)


def eager(function, *args, **kwargs):
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return function(*args, **kwargs)


@np.errstate(all="ignore")
def converted(x, dtype):
    """Rounded once. Before 0.7, ml_dtypes reaches bfloat16 by way of the nearest float32."""
    if np.dtype(dtype) != bfloat16 or x.dtype.itemsize < 4:
        return x.astype(dtype)
    near = x.astype(np.float32)
    error = x.astype(np.longdouble) - near
    is_false_tie = (abs(error) > 0) & (near.view(np.uint32) & 0xFFFF == 0x8000)
    beside = np.nextafter(near, np.copysign(np.inf, error).astype(np.float32))
    return np.where(is_false_tie, beside, near).astype(dtype)


def assert_same(actual, expected, ulps=0, scale=0.0):
    """The same nesting, types, dtypes, shapes and values.

    With `ulps` of 0, the signs of zeros must match too. Otherwise a float may be off by that many units in
    the last place of its own magnitude, or of `scale` if that is larger, as where a sum cancels.
    """
    (got, structure), (wanted, expected_structure) = flatten(actual), flatten(expected)
    assert structure == expected_structure
    for path, a, b in zip(structure.paths("result"), got, wanted):
        assert type(a) is type(b), f"{path}: {type(a)} is not {type(b)}"
        if isinstance(b, np.ndarray | np.generic | float):
            _assert_same_array(np.asarray(a), np.asarray(b), ulps, scale, path)
        else:
            assert a == b, path


def _assert_same_array(a, b, ulps, scale, path):
    assert (a.dtype, a.shape) == (b.dtype, b.shape), f"{path}: {a.dtype}{a.shape} is not {b.dtype}{b.shape}"
    assert a.flags.c_contiguous, path
    same = eager(_same_floats, a, b, ulps, scale) if b.dtype in FLOATS else a == b
    wrong = np.argwhere(~same)
    assert same.all(), f"{path} differs at {wrong[:4].tolist()}: {a[~same][:4]} is not {b[~same][:4]}"


def _same_floats(a, b, ulps, scale):
    limits = ml_dtypes.finfo(b.dtype)
    a, b = a.astype(np.float64), b.astype(np.float64)
    unit = np.maximum(np.maximum(abs(b), scale) * float(limits.eps), float(limits.smallest_subnormal))
    close = np.isfinite(b) & (abs(a - b) <= ulps * unit) if ulps else False
    return close | ((a == b) & (np.signbit(a) == np.signbit(b))) | (np.isnan(a) & np.isnan(b))


def check(function, *calls, ulps=0, scale=0.0, **options):
    """Runs each tuple of arguments, in order, through one jitted `function` and through NumPy."""
    jitted = fuser.jit(function, **options)
    for args in calls:
        assert_same(jitted(*args), eager(function, *args), ulps, scale)
    return jitted


def expressions(text, **names):
    """A function of `x`, `y` and `z` that gives a dict from each line of `text` to its value.

    One compile then serves many ops, and a failure names the expression.
    """
    lines = [line.strip() for line in text.strip().splitlines()]
    namespace = {"np": np, "ops": fuser.ops, "bfloat16": bfloat16, **names}
    return lambda x, y=None, z=None: {
        line: eval(line, namespace | {"x": x, "y": y, "z": z}) for line in lines
    }


def check_in_place(function, *makers, ulps=0, scale=0.0, **options):
    """As `check`, for a function that writes to its arguments. Each maker gives new ones every time."""
    jitted = fuser.jit(function, **options)
    for make in makers:
        ours, theirs = make(), make()
        outcomes = (jitted(*ours), ours), (eager(function, *theirs), theirs)
        assert_same(*map(_contiguous, outcomes), ulps, scale)
    return jitted


def _contiguous(value):
    leaves, structure = flatten(value)
    return structure.unflatten(leaf.copy() if isinstance(leaf, np.ndarray) else leaf for leaf in leaves)
