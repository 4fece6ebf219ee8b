"""Python code does the same on stand-ins as on values, and tracing it changes nothing else."""

import contextlib
import enum
import functools
import json
import statistics
import types
from collections.abc import Hashable, Iterable, Sized
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.integrate
import scipy.ndimage
import scipy.stats
from agreement import assert_same, check, expressions

import fuser

X, IDS = np.arange(3.0), np.array([1, 3])
TABLE, GAIN, LOOKUPS = np.arange(5.0), 1.0, 0


def test_stand_ins_pass_for_what_they_are():
    def describe(*values):
        return [
            (
                (type(value).__name__, isinstance(value, Iterable), isinstance(value, Sized)),
                (isinstance(value, Hashable), np.iterable(value), np.isscalar(value)),
                [hasattr(value, name) for name in ("__len__", "__iter__", "__array__", "strides", "shape")],
            )
            for value in values
        ]

    jitted = check(describe, *((X, n, n / 2, np.float32(n), np.int8(n)) for n in (2, 3)), dynamic=True)
    assert jitted.cache_info().compiles == 1
    check(lambda x, n: (repr(n), f"{x.shape}", (n / 2 > 1) is True), (X, 2), (X[1:], 3), dynamic=True)


@pytest.mark.parametrize(
    "use",
    [
        lambda n: pow(n, 2, 5),
        lambda n: statistics.mean([n, 1]),
        lambda n: len(json.dumps(n)),
        lambda n: n * 2**62 * 4,
        lambda n: abs((n - 4.0) ** 0.5),
    ],
)
def test_code_that_needs_a_real_int_gets_one_and_the_rest_stays_general(use):
    calls = [(np.ones(size), 3, gain) for size, gain in [(4, 0.5), (8, 1.5)]]
    assert check(lambda x, n, gain: x * use(n) * gain, *calls, dynamic=True).cache_info().compiles == 1


def test_a_float_made_of_sizes_divides_as_in_python():
    jitted = check(lambda x, n: x * (1 / n**0.5), (X, 4), (X, 16), dynamic=True)
    assert jitted.cache_info().compiles == 1
    for function in jitted, fuser.jit(lambda x, n: x * (1 / (n / 2)), dynamic=True):
        with pytest.raises(ZeroDivisionError):
            function(X, 0)


def test_arithmetic_on_sizes_does_not_wrap():
    function = expressions("x[:1] / (x.size * (x.size**2 - 1)), x[:1] * -(y**3 + 1), x.size**3 / 3.0")
    sizes = 10, 2**18 + 1, 3_000_000, 3_000_001, 2**30 + 1, 2**45
    jitted = check(function, *((np.broadcast_to(1.0, n), n) for n in sizes), dynamic=True)
    assert jitted.cache_info().compiles < len(sizes)
    function = expressions("x.size**3, x.size**3 / 7, x.size**3 > 2.7e19, np.uint64(1) * (x.size**3 // 2)")
    check(function, *((np.broadcast_to(1.0, n),) for n in (10, 3_000_000)), dynamic=True)


def test_no_stand_in_is_left_in_a_cache():
    remembered = {}
    ramp = functools.cache(lambda n: np.ones(3) * n)
    check(lambda x, n: x * ramp(n) + remembered.setdefault(n, np.ones(3) + n), (X, 1), (X, 2), (X, 3))
    assert_same((ramp(3), remembered), (np.full(3, 3.0), {n: np.ones(3) + n for n in (1, 2, 3)}))


@contextlib.contextmanager
def gain(value):
    global GAIN
    old, GAIN = GAIN, value
    yield
    GAIN = old


def test_a_table_is_indexed_among_the_real_globals_and_closures():
    class Mode(enum.Enum):
        A = 1

    Mode.A.table, shift, holder = TABLE, 0, types.SimpleNamespace(table=TABLE)

    def move():
        nonlocal shift
        shift = 2

    @np.errstate(all="ignore")
    def look_up(ids):
        return holder.table.take(ids)

    def function(ids, mode):
        global LOOKUPS
        LOOKUPS = holder.lookups = 1
        move()
        with gain(3.0):
            return TABLE[ids] * GAIN + shift, mode.table[ids], *map(look_up, [ids])

    assert_same(fuser.jit(function)(IDS, Mode.A), (TABLE[IDS] * 3 + 2, TABLE[IDS], TABLE[IDS]))
    assert (LOOKUPS, holder.lookups, GAIN) == (1, 1, 1.0)
    assert Mode.A.table is holder.table is TABLE


def test_a_function_may_wait_for_a_thread_that_compiles():
    @fuser.jit
    def function(x, depth):
        return x * pool.submit(function, X, depth - 1).result(timeout=120) if depth else x + 1

    with ThreadPoolExecutor(1) as pool:
        assert_same(function(X, 1), X * (X + 1))


def test_statements_of_every_kind_run_as_they_are_written():
    def doubled(function):
        return lambda *args, **options: function(*args, **options) * 2

    def function(x, *rest, mode="a", **options):
        @doubled
        @doubled
        def inner(a, *, b=1):
            return a + b

        class Local(types.SimpleNamespace):
            def __init__(self):
                super().__init__(value=x[::-1])

        def rows():
            yield from (row[1:][0] for row in (x, x + 1))

        try:
            with contextlib.suppress(KeyError):
                options["missing"]
            assert mode is not None, f"{mode!r}"
            raise ValueError(mode)
        except ValueError as error:
            mode = error.args[0]
        finally:
            squares = {k: k**2 for k in sorted(range(3), key=lambda k: -k)}
        match rest:
            case (int(),):
                return (
                    inner(*[x], **dict.fromkeys("b", squares[2])),
                    Local().value,
                    list(rows()),
                    mode,
                    sorted(locals()),
                )

    check(function, (X, 1))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: scipy.ndimage.uniform_filter(x), "scipy.ndimage.uniform_filter is not .* call it outside"),
        (lambda x: scipy.integrate.cumulative_simpson(x), "scipy.integrate.cumulative_simpson is not"),
        (lambda x: scipy.stats.iqr(x), "scipy.stats.iqr is not .* call it outside"),
        (lambda x: np.lib.stride_tricks.as_strided(x), "as_strided is not supported"),
        (lambda x: f"{x.sum():.3f}", "formatting with '.3f' needs the values"),
        (lambda x: max(x.max(), 1e-6), "np.maximum"),
    ],
)
def test_advice_that_the_user_can_follow(function, message):
    with pytest.raises(fuser.UnsupportedError, match=message) as caught:
        fuser.jit(function)(X)
    assert f"{__file__}:{function.__code__.co_firstlineno})" in str(caught.value)
    assert "like=" not in str(caught.value) and not caught.typename.startswith("_")


def test_the_text_of_an_array_is_not_returned():
    with pytest.raises(fuser.UnsupportedError, match="text of an array"):
        fuser.jit(lambda x: f"sum: {x.sum()}")(X)
