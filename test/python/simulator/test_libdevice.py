"""NVIDIA's maths library, run on the simulator, is as accurate as NVIDIA says it is."""

import math

import numpy as np
import pytest
from cuda_c import Result, kernel, run

# The reference, and the error in ulps that the CUDA programming guide allows in either precision.
FUNCTIONS = {
    "sin(a)": (np.sin, 2),
    "cos(a)": (np.cos, 2),
    "tan(a)": (np.tan, 4),
    "asin(a)": (np.arcsin, 2),
    "acos(a)": (np.arccos, 2),
    "atan(a)": (np.arctan, 2),
    "atan2(a, b)": (np.arctan2, 3),
    "sinh(a)": (np.sinh, 3),
    "cosh(a)": (np.cosh, 2),
    "tanh(a)": (np.tanh, 2),
    "asinh(a)": (np.arcsinh, 3),
    "acosh(a)": (np.arccosh, 4),
    "atanh(a)": (np.arctanh, 3),
    "exp(a)": (np.exp, 2),
    "exp2(a)": (np.exp2, 2),
    "expm1(a)": (np.expm1, 1),
    "log(a)": (np.log, 1),
    "log2(a)": (np.log2, 1),
    "log10(a)": (np.log10, 2),
    "log1p(a)": (np.log1p, 1),
    "pow(a, b)": (np.power, 4),
    "cbrt(a)": (np.cbrt, 1),
    "hypot(a, b)": (np.hypot, 3),
    "rsqrt(a)": (lambda a: 1 / np.sqrt(a), 2),
    "erf(a)": (np.vectorize(math.erf), 2),
    "sqrt(a)": (np.sqrt, 0),
    "fmod(a, b)": (np.fmod, 0),
    "rint(a)": (np.rint, 0),
    "copysign(a, b)": (np.copysign, 0),
}


def samples(seed, dtype):
    random, info = np.random.default_rng(seed), np.finfo(dtype)
    special = np.array([0.0, 1, np.inf, np.nan, info.max, info.smallest_subnormal, info.tiny, 0.5], dtype)
    special = np.concatenate([special, -special])
    any_bits = random.integers(0, 256, 256 * info.bits // 8, np.uint8).view(dtype)
    moderate = random.standard_normal(512) * 10.0 ** random.integers(-1, 3, 512)
    pairs = np.tile(special, 16) if seed else special.repeat(16)
    return np.concatenate([pairs, any_bits, moderate.astype(dtype)])


@pytest.mark.parametrize(("c_type", "dtype"), [("float", np.float32), ("double", np.float64)])
@pytest.mark.parametrize("call", FUNCTIONS)
def test_within_the_documented_error(call, c_type, dtype):
    reference, ulps = FUNCTIONS[call]
    a, b = samples(0, dtype), samples(1, dtype)
    ptx = kernel(f"{c_type} *x, {c_type} *w, {c_type} *y", f"{c_type} a = x[i], b = w[i]; y[i] = {call};")
    *_, actual, _ = run(ptx, 8, 128, a, b, Result(a.size, dtype), count=False)
    operands = (a, b)[: 1 + call.count(",")]
    wider = dtype if ulps == 0 else np.float64 if call == "erf(a)" else np.longdouble
    with np.errstate(all="ignore"):
        expected = reference(*(each.astype(wider) for each in operands)).astype(dtype)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(~np.isnan(actual), numbers)
    # Floats of one sign count up with their bits, so this also compares the signs of zeros.
    bits = [each[numbers].view(f"u{a.itemsize}") for each in (actual, expected)]
    assert (np.maximum(*bits) - np.minimum(*bits)).max() <= ulps
