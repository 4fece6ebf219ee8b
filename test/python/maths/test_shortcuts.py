"""The cheaper routines keep their bounds, and the 16-bit results of programs stay within 1 ulp."""

import numpy as np
import pytest
import scipy.special
from accuracy import (
    HALVES,
    UNARY,
    arguments,
    assert_same_bits,
    every_value,
    random_bits,
    special_values,
    worst_error,
)
from elementwise_kernels import OLDEST_CPU, run_on_cpu, run_on_simulator

import fuser
from fuser.dialects.compute_ops import SHORTCUT, Shortcut
from fuser.ops import erf, rsqrt, sigmoid

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOAT32 = np.dtype(np.float32)
each_runner = pytest.mark.parametrize("run", [run_on_cpu, run_on_simulator], ids=["cpu", "sim"])
each_target = pytest.mark.parametrize("target", ["cpu", "sim"])


def op_text(name, shortcut=None):
    mark = f'{{{SHORTCUT} = "{shortcut}"}}' if shortcut else ""
    return f"%r = {name} {'%a, %b' if name == 'arith.divf' else '%a'} {mark} : $in"


def every_half_and_many_floats():
    return np.concatenate(
        [*(every_value(half).astype(FLOAT32) for half in HALVES), arguments(FLOAT32, 60_000)]
    )


def assert_close(got, true, bound):
    """A denormal may also be off by its last place. Zeros have the right sign, and NaNs the right places."""
    rounded = true.astype(FLOAT32)
    is_close = (abs(got - true) <= bound * abs(true) + 2.0**-149) | (got == rounded)
    is_right = np.where(np.isnan(true), np.isnan(got), is_close & (np.signbit(got) == np.signbit(true)))
    assert is_right.all(), (got[~is_right][:5], true[~is_right][:5])


@each_runner
@pytest.mark.parametrize("name", sorted(Shortcut.CLOSE.ops - {"arith.divf"}))
def test_a_close_function(name, run):
    x = every_half_and_many_floats()
    true = UNARY[name.removeprefix("math.")](x.astype(np.float64))
    assert_close(run(op_text(name, Shortcut.CLOSE), x, lanes=4), true, 2.0**-16)


@each_runner
@pytest.mark.parametrize("name", sorted(Shortcut.PLUS_ONE.ops))
def test_one_plus_a_function_follows_the_exact_routine_where_it_cancels(name, run):
    x = every_half_and_many_floats()
    cheap, exact = (1 + run(op_text(name, shortcut), x, lanes=4) for shortcut in (Shortcut.PLUS_ONE, None))
    assert_close(cheap, exact.astype(np.float64), 2.0**-15)


@each_runner
def test_exponentials_that_cannot_overflow(run):
    x = -abs(every_half_and_many_floats())
    exact, close, summed = (
        run(op_text("math.exp", shortcut), x, lanes=4)
        for shortcut in (Shortcut.NOT_POSITIVE, Shortcut.CLOSE_NOT_POSITIVE, Shortcut.SUMMED_WITH_ONE)
    )
    true = np.exp(x.astype(np.float64))
    assert_close(close, true, 2.0**-16)
    assert worst_error("exp", [x], exact)[0] <= 4
    is_lost = true < 2.0**-40
    assert worst_error("exp", [x[~is_lost]], summed[~is_lost])[0] <= 4
    assert (abs(summed[is_lost] - true[is_lost]) < 2.0**-60).all()
    assert (exact[x == 0] == 1).all() and (summed[x == 0] == 1).all()


@each_target
def test_a_maximum_that_is_subtracted(target):
    """The last two look like the first, but their exponents can be positive."""

    def sums(x):
        largest = x.max(axis=1, keepdims=True)
        return [np.exp(x - other).sum(axis=1) for other in (largest, largest.T, x.min(axis=1, keepdims=True))]

    x = np.random.default_rng(0).uniform(-30, 30, (32, 32)).astype(FLOAT32)
    x[0], x[1], x[2, 1:], x[3, 5], x[4, 4], x[5] = -100, -np.inf, -np.inf, 100, np.finfo(FLOAT32).min, 40
    for rows in x, np.where(np.isinf(x), -9, x):
        for got, expected in zip(fuser.jit(sums, target=target)(rows), sums(rows)):
            np.testing.assert_allclose(got, expected, rtol=1e-6, atol=1e-43)


@each_runner
@pytest.mark.parametrize("shortcut", [each for each in Shortcut if "arith.divf" in each.ops])
def test_a_quotient(shortcut, run):
    specials = (grid.ravel() for grid in np.meshgrid(*[special_values(FLOAT32)] * 2))
    x = every_half_and_many_floats()
    a, b = map(np.concatenate, zip(specials, (random_bits(FLOAT32, len(x)), x)))
    if shortcut is Shortcut.POSITIVE_DIVISOR:
        b = np.maximum(abs(b), np.finfo(FLOAT32).smallest_normal)
    true = a.astype(np.float64) / b
    got = run(op_text("arith.divf", shortcut), a, b, lanes=4)
    at_the_brink = abs(abs(true) / np.finfo(FLOAT32).max - 1) < 2.0**-21
    assert_close(got[~at_the_brink], true[~at_the_brink], 2.0**-21)


@pytest.mark.parametrize("name", ["math.exp", "math.tanh", "math.log", "math.sin"])
def test_the_processor_makes_no_difference(name):
    x, text = arguments(FLOAT32, 8000), op_text(name, Shortcut.CLOSE)
    assert_same_bits(run_on_cpu(text, x, lanes=32), run_on_cpu(text, x, lanes=1, cpu_name=OLDEST_CPU))


def softmax(x):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


@each_target
def test_a_float32_softmax_is_as_if_its_exponentials_had_4_ulp(target):
    """In a row of two, the sum has one order."""
    x = np.zeros((40_000, 2), FLOAT32)
    x[:, 1] = -np.linspace(0, 105, len(x))
    got, weights = fuser.jit(softmax, target=target)(x)[:, 1], np.exp(x[:, 1].astype(np.float64))
    slack = 4 * np.spacing(weights.astype(FLOAT32))
    least, most = ((weights + sign * slack).astype(FLOAT32) for sign in (-1, 1))
    assert (least / (1 + most) <= got).all() and (got <= most / (1 + least)).all()


def cheapened(x):
    return [
        x / (1 + np.exp(-x)),
        x * sigmoid(x),
        0.5 * x * (1 + np.tanh(0.7978846 * (x + 0.044715 * x * x * x))),
        0.5 * x * (1 + erf(x * 0.70710678)),
        x * np.tanh(np.log1p(np.exp(x * 1.5))),
        np.where(x > 0, x, np.expm1(x)),
        np.sin(x) * np.cos(x) * np.log(abs(x)) * rsqrt(abs(x)),
        softmax(x.reshape(-1, 64)),
        np.exp(x.reshape(-1, 64)) / x[::64, None],
    ]


def hazards(x):
    return [
        np.exp(x) - 1,
        1 - np.tanh(x),
        np.log(np.exp(x * 0.5)),
        np.exp(np.sin(x) * 80),
        np.where(np.cos(x) < 0.5, 1, x),
        np.floor(np.log(abs(x)) * 100),
        np.sin(x * 3).reshape(-1, 64).sum(axis=1),
        1 + np.tanh(np.exp(x * 0.25) / -3),
    ]


def ulps_apart(a, b):
    def place(x):
        magnitude = (x.view(np.uint16) & 0x7FFF).astype(int)
        return np.where(np.isnan(x), 1 << 20, np.where(np.signbit(x), -magnitude, magnitude))

    return abs(place(a) - place(b))


@each_target
@pytest.mark.parametrize("formulas", [cheapened, hazards])
def test_programs_over_every_half(formulas, target):
    """A float32 result takes no shortcut, so rounding it afterwards shows what the exact routines give."""
    exact = fuser.jit(formulas, target=target)
    rounded = fuser.jit(lambda x: [y.astype(x.dtype) for y in formulas(x.astype(FLOAT32))], target=target)
    for x in map(every_value, HALVES):
        assert SHORTCUT in rounded.compile(x).ir(after="cheapen-arithmetic")
        for number, (got, wide) in enumerate(zip(rounded(x), exact(x.astype(FLOAT32)))):
            apart = ulps_apart(got, wide.astype(x.dtype))
            assert apart.max() <= 1 and apart.mean() < 0.02, (number, x.dtype)


@each_runner
@pytest.mark.parametrize(("name", "true"), [("math.tanh", np.tanh), ("math.erf", scipy.special.erf)])
def test_the_exact_tails_round_as_the_true_values_do(name, true, run):
    """`1 + tanh(x)` shows the last bits, and should follow eager's."""
    x = every_value(HALVES[0]).astype(FLOAT32)
    x = x[x < -3]
    assert abs(run(op_text(name), x) - true(x.astype(np.float64))).max() < 0.8 * 2.0**-24
