"""The callable that `jit` gives: its arguments, results and cache, and its life in threads and processes."""

import functools
import logging
import multiprocessing
import pickle
import platform
import subprocess
import sys
import textwrap
import threading
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest
from agreement import assert_same, check, sample

import fuser
from fuser.frontend import cache

Pair = namedtuple("Pair", "low high")
X = sample(3, 8)


@fuser.jit
def shifted(x, by=1):
    """Drops columns."""
    return x[:, by:] * 2


def run_script(script, tmp_path):
    path = tmp_path / "script.py"
    path.write_text(textwrap.dedent(script))
    subprocess.run([sys.executable, path], check=True, timeout=300)


def test_nested_arguments_and_results(target):
    def function(state, pair, mode, absent):
        result = pair.low + state["items"][1] * state["scale"]
        return {
            "pair": Pair(result, [pair.high, result]),
            "mode": mode,
            "rest": (absent, 3, np.arange(2), ()),
        }

    state = {"items": [X, X + 1], "scale": 0.5}
    check(function, (state, Pair(X, X[0]), "fast", None), (state, Pair(X, X[1]), "slow", True), target=target)


def test_keywords_and_positions_share_a_program():
    jitted = fuser.jit(lambda x, y, *, negate=False: -(x - y) if negate else x - y)
    for result in jitted(X, X[0]), jitted(X, y=X[0]), jitted(y=X[0], x=X):
        assert_same(result, X - X[0])
    assert jitted.cache_info().compiles == 1
    assert_same(jitted(X, X[0], negate=True), -(X - X[0]))


def test_results_are_fresh(target):
    constant = np.arange(4.0)
    jitted = fuser.jit(lambda x: (x, x, x.reshape(-1), constant), target=target)
    results = [X, constant, *jitted(X), *jitted(X)]
    for number, result in enumerate(results[2:], 2):
        assert result.flags.writeable
        assert not any(np.shares_memory(result, earlier) for earlier in results[:number])


def test_rank_zero_follows_numpy(target):
    def function(x, point):
        return x.sum(axis=()).max(), x[0, 0], x[0, 0, ...], point, point + 1, np.where(point > 0, point, 0)

    check(function, (X, np.array(2.5, np.float32)), target=target)


def test_no_array_arguments_or_results():
    check(lambda: np.ones(3), ())
    check(lambda x: None, (X,))


def test_captured_arrays_are_read_once():
    bias = sample(8)
    jitted = check(lambda x: x + bias, (X,))
    before = X + bias
    bias += 1
    assert_same(jitted(X), before)
    jitted.cache_clear()
    assert_same(jitted(X), X + bias)


def test_a_uniform_constant_is_not_stored():
    x = sample(64, 64)
    text = check(lambda x: x + np.full(x.shape, 3, x.dtype), (x,)).compile(x).ir()
    assert "broadcast" in text and len(text) < 4000


def test_a_jitted_function_is_inlined_into_another():
    inner = fuser.jit(lambda x: x[:, 1:] * 2)
    outer = fuser.jit(lambda x: inner(inner(x) + 1))
    assert_same(outer(X), (X[:, 2:] * 2 + 1) * 2)
    assert len(outer.compile(X).kernels) == 1
    assert inner.cache_info().compiles == 0


class Scaler:
    def __init__(self, factor):
        self.factor = factor

    @fuser.jit
    def apply(self, x):
        return x * self.factor


def test_methods():
    double, triple = Scaler(2), Scaler(3)
    for _ in range(2):
        assert_same((double.apply(X), triple.apply(x=X)), (X * 2, X * 3))
    assert double.apply.compile(X) is not triple.apply.compile(X)
    assert double.apply.cache_info().compiles == 2
    assert_same(pickle.loads(pickle.dumps(triple.apply))(X), X * 3)


@pytest.mark.parametrize("function", [np.negative, np.flip, functools.partial(np.pad, pad_width=1)])
def test_callables_that_are_not_functions(function):
    check(function, (X,))


@pytest.mark.parametrize("name", ["<lambda>", "größe", "3d", "_", 'a"b\n', "sinf", "x" * 5000], ids=ascii)
def test_any_name(name, target):
    def function(x):
        return x + 1

    function.__name__ = name
    check(function, (X,), target=target)


def test_it_looks_like_the_function():
    assert (shifted.__name__, shifted.__doc__) == ("shifted", "Drops columns.")
    jitted = fuser.jit(target="sim", dynamic=True)(shifted.__wrapped__)
    assert repr(jitted) == "<fuser.jit shifted target='sim' dynamic=True; compiles: 0>"


def test_ops_carry_the_users_line():
    line = shifted.__wrapped__.__code__.co_firstlineno + 3
    assert f'{__file__}":{line}' in shifted.compile(X).ir()


def test_each_compile_is_explained_and_logged(caplog):
    with caplog.at_level(logging.INFO, "fuser"):
        jitted = check(lambda x, mode: x + 1, (X, "a"), (X, "b"), (X.astype("f8"), "b"), (X[1:], "b"))
    first, mode, dtype, size = jitted.cache_info().reasons
    assert first == "the first call"
    assert "mode = 'a'" in mode and "'b'" in mode
    assert "float32" in dtype and "float64" in dtype
    assert "3" in size and "2" in size
    assert [
        record.getMessage().split(": ", 1)[1] for record in caplog.records if record.levelname == "INFO"
    ] == [first, mode, dtype, size]


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "MAX_PROGRAMS", 2)
    calls = [(X, 1), (X, 2), (X.astype("f8"), 3), (X, 4), (X, 1)]
    info = check(lambda x, k: x * k, *calls, dynamic=False).cache_info()
    assert info.compiles >= 4 and info.programs == 2


@pytest.mark.skipif(platform.machine() != "x86_64", reason="an x86 baseline")
def test_a_cpu_baseline():
    jitted = check(lambda x: np.pad(x, 1) * 2, (sample(5, 77),), arch="x86-64-v3")
    features = jitted.compile(sample(5, 77))._artifact.cpu_features
    assert "avx2" in features and "avx512f" not in features


def test_cuda_compiles_without_a_gpu():
    program = fuser.jit(lambda x: x + 1, target="cuda", arch="sm_90").compile(X)
    assert ".target sm_90" in program.kernels[0].ptx


def test_a_saved_program_keeps_its_dynamic_sizes(tmp_path, target):
    fuser.jit(shifted.__wrapped__, target=target, dynamic=True).compile(X, 2).save(tmp_path / "program")
    x = sample(5, 12)
    assert_same(fuser.load(tmp_path / "program")(x, by=6), x[:, 6:] * 2)


def test_threads_share_one_compile():
    jitted = fuser.jit(lambda x: np.pad(x, 1) + 1, dynamic=False)
    barrier = threading.Barrier(6)

    def work(number):
        x = sample(3 + number % 2, 8, seed=number)
        barrier.wait()
        for _ in range(50):
            assert_same(jitted(x), np.pad(x, 1) + 1)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert jitted.cache_info().compiles == 2


def test_an_interrupted_compile_leaves_things_working():
    interruptions = [KeyboardInterrupt]

    def function(x):
        y = x + 1
        if interruptions:
            raise interruptions.pop()
        return y

    jitted = fuser.jit(function)
    with pytest.raises(KeyboardInterrupt):
        jitted(X)
    with ThreadPoolExecutor(1) as pool:
        assert_same(pool.submit(jitted, X).result(timeout=120), X + 1)
    assert_same(jitted(X), X + 1)
    assert jitted.cache_info().compiles == 1


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_compiles():
    tracing = threading.Event()

    def slow(x):
        tracing.set()
        threading.Event().wait(0.3)
        return x + 1

    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(fuser.jit(slow), X)
        tracing.wait()
        child = multiprocessing.get_context("fork").Process(target=check, args=(lambda x: x - 5, (X,)))
        child.start()
        child.join(120)
        child.kill()
        assert child.exitcode == 0
        assert_same(pending.result(), X + 1)


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
def test_pickling(pickler):
    for jitted in shifted, fuser.jit(upside_down, target="sim"):
        data = pickler.dumps(jitted)
        copy = pickle.loads(data)
        assert_same(copy(X), jitted(X))
        assert copy.compile(X).target == jitted.compile(X).target
        assert pickle.loads(data) is copy
        assert_same(pickle.loads(pickler.dumps(copy))(X), jitted(X))


def upside_down(x):
    return x[::-1] + 1


def test_a_scripts_functions_reach_other_processes(tmp_path):
    script = """
        import multiprocessing, subprocess, sys
        import cloudpickle, numpy as np, fuser

        @fuser.jit
        def twice(x):
            return x * 2

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.map(twice, [np.ones(3)])[0].tolist() == [2, 2, 2]
            data = cloudpickle.dumps(fuser.jit(lambda x: twice(x) + 1))
            stranger = "import pickle, sys, numpy; assert pickle.load(sys.stdin.buffer)(numpy.ones(1)) == 3"
            subprocess.run([sys.executable, "-c", stranger], input=data, check=True)
    """
    run_script(script, tmp_path)


def test_importing_loads_nothing_heavy(tmp_path):
    script = """
        import sys, fuser
        assert not {"fuser.transforms", "fuser.dialects"} & sys.modules.keys()
        fuser.jit(lambda x: x)  # This loads the tracer, which is plain Python.
        heavy = {"mlir", "cuda", "torch", "fuser.runtime._native", "fuser.transforms.driver.pipeline"}
        assert not heavy & sys.modules.keys(), heavy & sys.modules.keys()
    """
    run_script(script, tmp_path)
