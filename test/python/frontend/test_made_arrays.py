"""`np.zeros`, `np.asarray`, `np.float32` and their kin need no `like=`, and a table is still a real array."""

import functools
import math
import operator
import threading

import numpy as np
import pytest
import scipy.linalg
from agreement import assert_same, bfloat16, check, expressions, sample
from numpy import asarray, float32
from numpy import zeros as blank

import fuser

X = sample(6, 5, dtype=np.float64)
GRIDS = [(sample(*shape, dtype=np.float64),) for shape in [(6, 5), (7, 9), (12, 4)]]
SHARED = np.zeros(5)


def compiles(jitted):
    return jitted.cache_info().compiles


def test_a_stencil_writes_into_zeros_of_any_size(target):
    def laplace(u):
        out = np.zeros(u.shape)
        out[1:-1, 1:-1] = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        return out

    assert compiles(check(laplace, *GRIDS, target=target, dynamic=True)) == 1


def written(make, x):
    out = make(*x.shape)
    out[1:, ::2] = x[:-1, ::2]
    return out


@pytest.mark.parametrize(
    "make",
    [
        lambda n, m: np.ones((n, m), np.float32),
        lambda n, m: np.full([n, m], 7, np.int16, "C"),
        lambda n, m: blank(shape=(n, m), dtype=bfloat16),
        lambda n, m: functools.partial(np.zeros, dtype=bool)((n, m)),
        lambda n, m: np.eye(n, m),
        lambda n, m: np.identity(n + m)[:n, :m],
        lambda n, m: 300 * np.ones((n, m)),
        lambda n, m: (np.arange(n)[:, None] - np.arange(m)).astype(float),
        lambda n, m: np.zeros_like(SHARED, shape=(n, m)),
        lambda n, m: np.ones((n, m)).copy(),
    ],
)
def test_ways_to_make_an_array(make):
    assert compiles(check(functools.partial(written, make), *GRIDS, dynamic=True)) == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda n, m: np.array([[1.5] * m] * n),
        lambda n, m: np.tile(np.linspace(0, 1, m), (n, 1)),
        lambda n, m: scipy.linalg.hilbert(n)[:, :m] + 1,
        lambda n, m: -np.tri(n, m),
    ],
)
def test_any_new_array_may_be_written(make):
    check(functools.partial(written, make), (X,))


@pytest.mark.parametrize("make", [np.empty, np.ndarray])
def test_an_empty_array_that_is_filled(make):
    def halves(x):
        out = make((2, *x.shape), dtype=np.float32)
        out[0], out[1] = x, -x
        return out

    assert compiles(check(halves, *GRIDS, dynamic=True)) == 1


@pytest.mark.parametrize(
    "statement",
    [
        "a += x",
        "a[1:] *= x[1:]",
        "a[1 : n - 1] -= x[2:]",
        "a[0, 0] += x.max()",
        "a[n - 1][1:] = x[0, 1:]",
        "a[x > 0] = 2",
        "a[x[:, 0].argmax()] = 3",
        "a[0, :2] = [x[0, 0], 4]",
        "np.multiply(x, 2, out=a)",
        "np.exp2(np.floor(x), a)",
        "a.fill(x.min())",
        "operator.setitem(a, 0, x[1])",
        "for row in a: row += x[0]",
    ],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_ways_to_write(statement, dynamic):
    names = {"np": np, "operator": operator}
    exec(f"def f(x):\n n = x.shape[0]\n a = np.ones(x.shape)\n {statement}\n return a", names)
    check(names["f"], *GRIDS[: 1 + dynamic], dynamic=dynamic)


def test_conversions(target):
    function = expressions(
        """
        np.asarray(x), asarray(x, dtype=float), np.asanyarray(x) is x, np.array(x) is x, np.array(x, ndmin=3)
        np.ascontiguousarray(x.T), np.asfortranarray(x[0]), list(map(np.asarray, (x, y)))
        np.array([x, y]), np.array((x[0, 0], 1, 2.5)), np.array([[x[0, 0], 0], [1, y[1, 1]]], np.float32)
        np.array([y[0, 0], 2**60 + 1, 2.7], np.int64), np.array([x[0], [1, 2, 3]], np.float16)
        np.float64(x), float32(y), np.int8(y), np.bool_(y), bfloat16(x)
        x.dtype.type(y[0, 0]), np.float16(x[0, 0, ...])
        np.float32([x[0, 0], y[0, 0]])
        np.full(3, x[0, 0]), np.full((2, 3), y[0], float), np.full_like([1.0], y[0, 0])
        """,
        asarray=asarray,
        float32=float32,
    )
    check(function, (sample(2, 3), sample(2, 3, dtype=np.int32)), target=target)


def test_eval_sees_the_callers_names():
    check(lambda x: eval("  np.array([x, x + SHARED])"), (X,))


def test_asarray_shares_memory_and_array_does_not():
    def function(x):
        y = x + 1
        np.asarray(y)[0] = 0
        np.array(y)[1] = 0
        np.array(y, copy=np._CopyMode.IF_NEEDED)[3] = 0
        np.array(y, copy=np._CopyMode.ALWAYS)[4] = 0
        np.asarray(y, np.float32)[2] = 0
        return y

    check(function, (X,))


def test_arrays_from_an_int_or_a_bool_that_depends_on_elements():
    def function(x):
        step = lambda state: (state[0] * 2 + np.float32(state[1]), state[1] + 1)  # noqa: E731
        x, count = fuser.while_loop(lambda state: state[0].sum() < 100, step, (x, 0))
        report = np.zeros(2)
        report[0], report[1] = count, np.allclose(x, x[::-1])
        return x, report, np.array([count, count]), np.bool_(np.allclose(x, 1))

    check(function, (np.ones(3, np.float32),))


def test_numbers_stay_run_time_values():
    def function(x, dt, k):
        edge = np.zeros(x.shape[1])
        edge[0], edge[k] = dt, -dt
        return x * np.float32(dt) + edge, np.array([dt, k]), np.full(k, dt), np.int16(k), np.arange(k) * dt

    calls = [(sample(k, 4 * k, dtype=np.float64), 0.1 * k, k) for k in (3, 4, 5)]
    assert compiles(check(function, *calls, dynamic=True)) == 1


@pytest.mark.parametrize(
    ("function", "good", "bad", "error"),
    [
        (lambda x, k: x + np.int8(k), 127, 128, OverflowError),
        (lambda x, k: x + np.array([k], np.uint8), 3, -3, OverflowError),
        (lambda x, k: x + np.int32(k), 2.5, math.nan, ValueError),
        (lambda x, k: x + np.zeros(k).sum(), 2, -2, ValueError),
    ],
)
def test_a_later_call_gets_numpys_error(function, good, bad, error):
    jitted = check(function, (X, good), dynamic=True)
    for run in function, jitted:
        with pytest.raises(error):
            run(X, bad)


def filled_in_python(n):
    table = np.zeros(n)
    table[0] = table[1] = 1
    for i in range(2, n):
        table[i] = table[i - 1] + table[i - 2]
    return table


def caught(table):
    try:
        return float(table[1])
    except Exception:
        return -1.0


@pytest.mark.parametrize(
    "use",
    [
        lambda t: t[3] if t[2] > 1 else 0.0,
        lambda t: scipy.linalg.toeplitz(t)[-1, 0],
        lambda t: np.linalg.norm(np.sort(t)),
        lambda t: len(t.tobytes()) + len(memoryview(t)) + t.strides[0],
        lambda t: np.random.default_rng(0).random(out=t)[0],
        lambda t: math.fsum(t.tolist()),
        caught,
    ],
)
@pytest.mark.parametrize("make", [filled_in_python, lambda n: np.ones(n)])
def test_a_table_stays_real_beside_a_result(make, use):
    def function(x):
        table, out = make(x.shape[1]), np.zeros(x.shape)
        out[1:] = x[:-1] * use(table) + table
        return out

    check(function, *GRIDS[:2], dynamic=True)


def test_one_helper_makes_a_table_and_a_result():
    def allocate(n):
        return np.zeros(n)

    def function(x):
        table, out = allocate(5), allocate(5)
        table[2] = 3
        out[int(table[2])] = x[0, 0]
        return out

    check(function, (X,))


def test_a_long_table_is_one_constant():
    def function(x, dt):
        table = np.zeros(x.shape[0])
        for i in range(3000):
            table[i] = math.sqrt(i) * dt
        return x * table + np.array([np.abs(dt * i) for i in range(3000)])

    jitted = check(function, (sample(3000), 0.5), (sample(3000), 0.25), dynamic=True)
    assert jitted.compile(sample(3000), 0.5).ir().count("\n") < 60


def test_a_table_does_not_tie_the_other_arrays_to_a_size():
    def function(x, order):
        return x * np.ones(x.shape[1]) * np.vander(np.arange(order)).sum()

    assert compiles(check(function, *((x, 3) for (x,) in GRIDS), dynamic=True)) == 1


def test_large_arrays_are_no_constants():
    def function(x):
        mask, out = np.ones(x.shape), np.empty(x.shape)
        mask[0] = mask[:, -1] = 0
        out[...] = x * mask + np.zeros(x.shape)
        return out, np.zeros(x.shape)

    x = sample(300, 300)
    assert len(check(function, (x,)).compile(x).ir()) < 10_000


def test_objects_make_arrays_too():
    class Field:
        def __init__(self, shape):
            self.cells = np.zeros(shape)

        def __setitem__(self, key, value):
            self.cells[key] = value

    class Model:
        def __init__(self):
            self.u, self.matrix = X.copy(), np.eye(2) * 2

        def step(self):
            field, block = Field(self.u.shape), np.zeros((2, 2))
            field[1:] = self.u[:-1]
            block[...] = self.matrix
            self.u = field.cells * scipy.linalg.det(block)

    ours, theirs = Model(), Model()
    step = fuser.jit(Model.step)
    for _ in range(3):
        step(ours), theirs.step()
    assert_same(ours.u, theirs.u)
    assert compiles(step) == 1


def test_each_step_of_a_loop_may_make_its_own():
    runs = []

    def function(x):
        runs.append(None)
        for _ in range(30):
            new = np.zeros(x.shape)
            new[1:] = x[:-1] + 1
            x = new[::-1]
        return x

    check(function, (X,))
    assert len(runs) == 3  # NumPy's, the one that meets the write, and the last.


@functools.cache
def workspace():
    return np.zeros(5)


@pytest.mark.parametrize(
    "find", [lambda: SHARED, workspace, lambda: SHARED.reshape(-1), lambda: np.asarray(SHARED)]
)
def test_an_array_that_outlives_the_call_is_not_written(find):
    def function(x):
        out = find()
        out[:] = x[0]
        return out

    with pytest.raises(fuser.UnsupportedError, match="the function did not make"):
        fuser.jit(function)(X)
    assert not find().any()


def test_a_read_only_array_gives_numpys_error():
    def function(x):
        out = np.zeros(5)
        out.flags.writeable = False
        out[:] = x[0]

    with pytest.raises(ValueError, match="read-only"):
        fuser.jit(function)(X)


def test_what_is_cached_is_real():
    cache = {}

    def function(x):
        if "ramp" not in cache:
            cache["ramp"] = np.arange(x.shape[1])
        return x + cache["ramp"]

    assert_same(fuser.jit(function, dynamic=True)(X), X + np.arange(5))
    assert type(cache["ramp"]) is np.ndarray


def test_another_thread_sees_numpy_as_it_is():
    seen, before = [], (np.zeros, np.asarray, np.float32, np.ndarray)

    def allocate():
        return np.zeros(5)

    def look():
        seen.append((type(allocate()), (np.zeros, np.asarray, np.float32, np.ndarray), blank))

    def function(x):
        out = allocate()
        thread = threading.Thread(target=look)
        thread.start(), thread.join()
        out += x[0]
        return out

    check(function, (X,))
    assert set(seen) == {(np.ndarray, before, np.zeros)}
