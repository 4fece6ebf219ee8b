"""Run-time sizes and numbers: few compiles, and Python code that stays right."""

import itertools
import math
import re

import numpy as np
import pytest
from agreement import assert_same, check, eager, expressions, sample

import fuser


def rope(x, cos, sin):
    half = x.shape[-1] // 2
    return x * cos + np.concatenate([-x[..., half:], x[..., :half]], axis=-1) * sin


def softmax(x):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def run_or_compile(function, calls, target, **tolerance):
    """Finds a Program for every call. The simulator, which is slow, runs only a few of them."""
    jitted = fuser.jit(function, target=target)
    for number, args in enumerate(calls):
        before = jitted.cache_info().compiles
        jitted.compile(*args)
        if number % (7 if target == "cpu" else 499) == 0 or jitted.cache_info().compiles > before:
            assert_same(jitted(*args), function(*args), **tolerance)
    return jitted.cache_info()


def test_rope_over_sequence_lengths(target):
    x, cos, sin = sample(2 * 512 * 16), sample(512, 16), sample(512, 16, seed=1)
    calls = ((x[: 32 * n].reshape(1, 2, n, 16), cos[:n], sin[:n]) for n in range(1, 513))
    assert run_or_compile(rope, calls, target).compiles <= 3


def test_a_captured_table_is_sliced_at_run_time():
    cos, sin = sample(64, 8), sample(64, 8, seed=1)

    def rotate(x, position):
        return rope(x, cos[position : position + x.shape[0]], sin[position])

    calls = [(sample(n, 8), position) for n in (2, 5, 9) for position in (0, 7, 30)]
    assert check(rotate, *calls, dynamic=True).cache_info().compiles == 1


def test_a_growing_key_cache(target):
    append = fuser.jit(lambda past, new: np.concatenate([past, new], axis=2), target=target)
    keys, past = sample(1, 2, 70, 16), np.zeros((1, 2, 0, 16), np.float32)
    for step in range(70):
        past = append(past, keys[:, :, step : step + 1].copy())
    assert_same(past, keys)
    assert append.cache_info().compiles <= 4


def test_softmax_over_row_lengths(target):
    elements = sample(3 * 8192)
    calls = ((elements[: 3 * n].reshape(3, n),) for n in range(1, 8193))
    assert run_or_compile(softmax, calls, target, ulps=32).compiles <= (8 if target == "cpu" else 32)


@pytest.mark.parametrize(
    "function",
    [lambda x, y, a, b: x[a:b] + y, lambda x, y, a, b: fuser.ops.pad(x, (a, b), 7) + y],
    ids=["slice", "pad"],
)
@pytest.mark.alternating
def test_a_sweep_of_bounds(function, target):
    jitted, x = fuser.jit(function, target=target, dynamic=True), sample(9)
    others = {n: sample(n, seed=1) for n in range(34)}
    for a, b in itertools.product(range(-12, 13), repeat=2):
        for y in others[4], others[max(9 + a + b, 0)], others[len(x[a:b])]:
            try:
                expected = function(x, y, a, b)
            except ValueError:
                with pytest.raises(ValueError, match=r"broadcast|negative|cannot lose"):
                    jitted(x, y, a, b)
            else:
                assert_same(jitted(x, y, a, b), expected)
    assert jitted.cache_info().compiles <= 12


@pytest.mark.parametrize("step", [2, -1, -3])
def test_a_sweep_of_strided_bounds(step):
    x = sample(9)
    calls = ((x, a, b) for a, b in itertools.product(range(-12, 13), repeat=2))
    assert check(lambda x, a, b: x[a:b:step], *calls, dynamic=True).cache_info().compiles <= 3


@pytest.mark.parametrize("cut", [False, True], ids=["variance", "cut"])
def test_group_statistics_with_a_run_time_count(cut, target):
    def statistics(x, groups):
        # Centring on the batch first needs a kernel of its own, so a cut falls after the reshape.
        grouped = x.reshape(x.shape[0], groups, -1, x.shape[2])
        return fuser.ops.welford(grouped - grouped.mean(axis=0) if cut else grouped, (2, 3))[1]

    calls = [(sample(2, 12, 5), 3), (sample(3, 12, 7), 2), (sample(2, 12, 5), 12), (sample(2, 6, 5), 1)]
    jitted = check(statistics, *calls, target=target, dynamic=True, ulps=64)
    assert (len(jitted.compile(*calls[0]).kernels) > 1) == cut


def test_only_what_changes_is_generalized():
    jitted = fuser.jit(lambda x, start, stop: x[:, start:stop] * 2)

    def argument_types(*args):
        return re.findall(r"%arg\d+: (\S+)", jitted.compile(*args).ir())

    assert argument_types(sample(4, 8), 1, 5) == ["tensor<4x8xf32>"]
    assert argument_types(sample(6, 8), 1, 5) == ["tensor<?x8xf32>"]
    assert argument_types(sample(6, 8), 1, 6) == ["tensor<?x8xf32>", "index"]
    jitted.compile(sample(9, 8), 1, 7)
    assert jitted.cache_info().compiles == 3


def test_a_failed_call_generalizes_nothing():
    jitted = check(lambda x, y: x + y, (sample(4, 8), sample(8)))
    with pytest.raises(ValueError, match=r"\(4, 8\) \(5,\)"):
        jitted(sample(4, 8), sample(5))
    assert "tensor<8xf32>" in jitted.compile(sample(6, 8), sample(8)).ir()


def test_static_sizes_compile_each_time():
    calls = [(sample(n), k) for n, k in [(4, 1), (5, 1), (5, 2), (4, 1)]]
    assert check(lambda x, k: x[k:], *calls, dynamic=False).cache_info().compiles == 3


def test_a_comparison_is_guarded():
    def branch(x):
        return x * 2 if x.shape[0] > 4 else x[::-1]

    jitted = check(branch, *((sample(n),) for n in (3, 6, 4, 5, 2, 9)), dynamic=True)
    assert jitted.cache_info().compiles == 2
    assert "arg0.shape[0] is 6, but the program was compiled for <= 4" in jitted.cache_info().reasons[1]


def test_integer_arithmetic():
    function = expressions("""
        y + z, y - 2 * z, y // z, y % z, divmod(-7, z), y ** 2, -y, abs(z), ~y, y << 2, y >> 1, y / z, y * 0.5
        x * (y // z), x[y % 3], x[-1 - y % 3], np.roll(x, z), x.size, x.nbytes, x.shape, x.ndim
    """)
    calls = [(sample(5), y, z) for y, z in [(7, 2), (-7, 3), (9, -2), (-8, -3)]]
    assert check(function, *calls, dynamic=True).cache_info().compiles <= 4


def test_integers_used_as_python_ints():
    function = expressions(
        """
        len(x), [0] * y, list(range(y)), {2: "a", 3: "b"}[y]
        f"{y:02}", y & 1, 2 ** y, y.bit_length(), y == None
        x / math.sqrt(x.shape[0]), x + np.arange(x.shape[0]), np.zeros(y), x * np.prod(x.shape), x.max(2 - y)
        x[: int(y / 2)], x[: np.minimum(y, 2)], x[: round(y * 0.9)]
        np.linspace(0, y, 3), np.cumsum(np.ones(3) * y)
        isinstance(y, int), isinstance(y / 2, float), isinstance(x, np.ndarray), np.isscalar(x[0])
    """,
        math=math,
    )
    check(function, (sample(4), 2), (sample(5), 3), (sample(4), 3), dynamic=True)


def test_numpy_integers_are_run_time_sizes():
    calls = [(sample(9, dtype=np.int8), np.int32(k)) for k in (2, 3, 5)]
    assert check(lambda x, k: (x[k:] * k, x[k]), *calls, dynamic=True).cache_info().compiles == 1


def test_floats_are_always_run_time_values(target):
    def scaled(x, scale, shift):
        return np.where(scale > 0, x * (scale * scale - 1), -shift), scale / 3

    calls = [(sample(5), scale, np.float32(scale)) for scale in (0.5, -0.0, 2.5, math.inf, math.nan)]
    assert check(scaled, *calls, target=target, dynamic=False).cache_info().compiles == 1


def test_a_float_that_python_reads_is_pinned():
    def scaled(x, exponent, factor):
        return x * math.exp(exponent) * factor if exponent else x

    calls = [(sample(5), *floats) for floats in [(1.0, 2.0), (1.0, 3.0), (0.0, 3.0), (2.0, 3.0), (1.0, 4.0)]]
    assert check(scaled, *calls).cache_info().compiles == 3


@pytest.mark.parametrize(
    ("function", "good", "bad", "error"),
    [
        (lambda x, k: x.reshape(k, -1), 2, 5, ValueError),
        (lambda x, k: x.reshape(k, -1), 2, 0, ValueError),
        (lambda x, k: (x.reshape(k, 3), x)[1], 4, 5, ValueError),
        (lambda x, k: np.pad(x, k), 2, -1, ValueError),
        (lambda x, k: np.concatenate([x.reshape(3, 4), x[None, :k]]), 4, 5, ValueError),
        (lambda x, k: x[k], -12, 12, IndexError),
        (lambda x, k: x[k:].max(), 3, 12, ValueError),
        (lambda x, k: x + k, 127, 128, OverflowError),
        (lambda x, k: x**k, 2, -2, ValueError),
        (lambda x, k: x[12 // k], 5, 0, ZeroDivisionError),
        (lambda x, k: x * (1 / k), 5, 0, ZeroDivisionError),
    ],
)
def test_rules_are_checked_on_every_call(function, good, bad, error):
    x = sample(12, dtype=np.int8)
    jitted = check(function, (x, good), dynamic=True)
    for run in function, jitted:
        with pytest.raises(error):
            eager(run, x, bad)
    with pytest.raises(fuser.FuserError):
        jitted.compile(x, good)(x, bad)


def test_an_error_that_the_program_catches():
    def rows_if_possible(x):
        try:
            return x.reshape(-1, 4) * 2
        except ValueError:
            return x * 3

    check(rows_if_possible, *((sample(n),) for n in (7, 8, 9, 12)), dynamic=True)


def test_long_chains_do_not_nest_their_sizes():
    def chain(x, y):
        for _ in range(1500):
            x = x + y
        for _ in range(300):
            x = x[1:]
        return x

    check(chain, (sample(400, dtype=np.int32), sample(400, dtype=np.int32, seed=1)), dynamic=True)


def test_a_large_transpose_keeps_the_length_of_its_short_rows():
    pixels = fuser.jit(lambda planes: planes.transpose(1, 2, 0), dynamic=True)
    for shape, compiles in ((3, 601, 603), 1), ((3, 701, 555), 1), ((4, 601, 603), 2):
        planes = sample(*shape, dtype=np.uint8)
        np.testing.assert_array_equal(pixels(planes), planes.transpose(1, 2, 0))
        assert pixels.cache_info().compiles == compiles
