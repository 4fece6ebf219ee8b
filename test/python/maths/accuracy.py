"""Measures the error of the maths routines. Run it to print the table in docs/numerics.md."""

import sys

import ml_dtypes
import mpmath
import numpy as np
import scipy.special
from elementwise_kernels import BFLOAT16, run_on_cpu, run_on_simulator

HALVES = (np.dtype(np.float16), BFLOAT16)
FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


def _precisely(name):
    """SciPy's function in float64, and mpmath's in anything wider."""

    def of_one(x):
        if not 1e-9 < abs(x) < 27:  # Where erf is linear, or erfc all but constant, float64 is near enough.
            is_linear = name == "erf" and abs(x) < 1
            return x * 2 / np.sqrt(4 * np.arctan(np.longdouble(1))) if is_linear else coarse(float(x))
        with mpmath.workdps(25):
            return np.longdouble(str(getattr(mpmath, name)(float(x))))

    coarse = getattr(scipy.special, name)
    return lambda x: coarse(x) if x.dtype == np.float64 else np.array([of_one(v) for v in x], np.longdouble)


_IN_NUMPY = (
    "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh cbrt asin acos atan asinh acosh atanh"
)
UNARY = {
    **{name: getattr(np, name) for name in _IN_NUMPY.split()},
    "erf": _precisely("erf"),
    "erfc": _precisely("erfc"),
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
BINARY = {"powf": np.power, "atan2": np.arctan2}


def every_value(dtype):
    return np.arange(1 << 16, dtype=np.uint16).view(dtype)


def special_values(dtype):
    info = ml_dtypes.finfo(dtype)
    extremes = [float(v) for v in (info.smallest_subnormal, info.smallest_normal, info.max)]
    magnitudes = np.array([0, 0.5, 1, 1.5, 2, 2.5, 3, 10, 1000, *extremes, np.inf, np.nan])
    return np.concatenate([magnitudes, -magnitudes]).astype(dtype)


def random_bits(dtype, count, seed=0):
    return np.random.default_rng(seed).integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)


def arguments(dtype, count):
    """Every half; or about `count` floats, spread over all exponents and dense at the routines' edges."""
    if dtype in HALVES:
        return every_value(dtype)
    rng, share, info = np.random.default_rng(1), count // 8, np.finfo(dtype)
    limits = np.array([info.max, info.smallest_normal, info.smallest_subnormal], np.float64)
    edges = np.abs([*np.log(limits), *np.log2(limits), np.log(limits[0]) + np.log(2)])
    magnitudes = np.concatenate(
        [
            rng.uniform(0, 2, share),
            rng.uniform(0, 11, share),
            rng.uniform(0, 1.1 * edges.max(), share),
            np.exp2(rng.uniform(-60, 34, share)),
            1 + rng.uniform(-1, 1, share) * np.exp2(rng.uniform(-info.nmant, 0, share)),
            rng.choice(edges, share) + rng.uniform(-1, 1, share),
            np.rint(np.exp2(rng.uniform(0, 32, share))) * (np.pi / 2),
        ]
    )
    signed = (magnitudes * rng.choice([-1, 1], len(magnitudes))).astype(dtype)
    return np.concatenate([special_values(dtype), random_bits(dtype, share), signed])


def argument_pairs(dtype, count):
    """All pairs of special values, random pairs, and pairs whose power spans the whole range."""
    first, second = (grid.ravel() for grid in np.meshgrid(*[special_values(dtype)] * 2))
    rng, info = np.random.default_rng(2), ml_dtypes.finfo(dtype)
    x = rng.permutation(arguments(dtype, count // 3))
    with np.errstate(all="ignore"):
        reach = rng.uniform(info.minexp - info.nmant - 2, info.maxexp + 1, len(x))
        exponent = reach / np.log2(np.abs(x.astype(np.float64)))
        others = [rng.permutation(x), exponent.astype(dtype), np.rint(exponent).astype(dtype)]
    return np.concatenate([first, x, x, x]), np.concatenate([second, *others])


def cases(name, dtype, count):
    if name in BINARY:
        return argument_pairs(dtype, count)
    is_slow_to_check = name in ("erf", "erfc") and dtype == np.float64
    return (arguments(dtype, count // 32 if is_slow_to_check else count),)


@np.errstate(all="ignore")
def ulp_errors(name, operands, got):
    """The distance of each result from the true one. A wrong NaN, infinity or sign is infinitely far."""
    wide = np.longdouble if got.dtype == np.float64 else np.float64
    exact = (UNARY | BINARY)[name](*(operand.astype(wide) for operand in operands))
    rounded, info, got = exact.astype(got.dtype).astype(wide), ml_dtypes.finfo(got.dtype), got.astype(wide)
    exponent = np.where(exact == 0, info.minexp, np.maximum(np.frexp(exact)[1] - 1, info.minexp))
    errors = np.abs(got - exact) / np.ldexp(wide(1), exponent - info.nmant)
    errors = np.where(np.isinf(rounded) & (got == rounded), 0, errors)
    errors = np.where(np.isnan(got) | (np.signbit(got) != np.signbit(exact)), np.inf, errors)
    return np.where(np.isnan(exact), np.where(np.isnan(got), 0, np.inf), np.nan_to_num(errors, nan=np.inf))


@np.errstate(all="ignore")
def assert_same_bits(got, expected):
    """Any NaN counts as equal to any other."""
    assert got.dtype == expected.dtype
    compared = ~(np.isnan(got) & np.isnan(expected))
    np.testing.assert_array_equal(*(x[compared].view(f"u{x.itemsize}") for x in (got, expected)))


def op_text(name):
    return f"%r = math.{name} {'%a, %b' if name in BINARY else '%a'} : $in"


def worst_error(name, operands, got):
    """The largest error in ulp, and the operands that give it."""
    errors = ulp_errors(name, operands, got)
    at = errors.argmax()
    return float(errors[at]), [float(operand[at]) for operand in operands]


def main(target, count):
    run = {"cpu": run_on_cpu, "sim": run_on_simulator}[target]
    print("| Op | float16 | bfloat16 | float32 | float64 |\n|---|---|---|---|---|")
    for name in UNARY | BINARY:
        row = []
        for dtype in (*HALVES, *FLOATS):
            operands = cases(name, dtype, count)
            row.append(f"{worst_error(name, operands, run(op_text(name), *operands))[0]:.2f}")
        print(f"| `{name}` | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
