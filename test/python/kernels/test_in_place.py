"""Simulations agree with NumPy, and their writes cost only what they must."""

import re

import numpy as np
import pytest
from agreement import check_in_place, sample

import fuser
from fuser.runtime import pool
from fuser.tools.simulations import SIMULATIONS, jacobi_2d, jacobi_3d, tridiagonal


@pytest.mark.parametrize("name", SIMULATIONS)
def test_simulations(name, target):
    simulation = SIMULATIONS[name]

    def arguments():
        return simulation.arguments(
            np.random.default_rng(0), 60 * 60 if name == "floyd_warshall" else 400, 15
        )

    jitted = check_in_place(simulation.function, arguments, ulps=4, scale=1, target=target)
    assert "scf.for" in jitted.compile(*arguments()).ir()


def allocated_bytes(function, *arguments):
    """Whatever a call allocates and does not return ends in the pool."""
    jitted = fuser.jit(function)
    pool.empty()
    jitted(*arguments)
    return pool.idle_bytes()


def increment(x):
    x += 1


def momentum(x, velocity, force):
    velocity *= 0.9
    velocity += force
    x += velocity


def same_window_twice(x):
    x[1:] += 1
    x[1:] *= 2


def edges(x):
    x[0] = x[1]
    x[:, -1] = x[:, -2]
    x[::2, 1::2] = x[::2, ::2] + 1


def copied_back(u, v):
    for _ in range(50):
        v[1:-1] = u[2:] + u[:-2]
        u[:] = v


@pytest.mark.parametrize(
    ("function", "arrays", "more"),
    [
        (increment, 1, ()),
        (lambda a, b, c: np.multiply(a, b, out=c), 3, ()),
        (momentum, 3, ()),
        (edges, 1, ()),
        (same_window_twice, 1, ()),
        (jacobi_2d, 2, (50,)),
        (copied_back, 2, ()),
        (tridiagonal, 4, ()),
    ],
)
def test_nothing_is_allocated(function, arrays, more):
    assert allocated_bytes(function, *np.ones((arrays, 64, 64)), *more) == 0


def test_exchanging_two_arrays_allocates_nothing():
    assert allocated_bytes(jacobi_3d, *np.ones((2, 9, 9, 9)), 51) == 0


def test_neighbours_cost_one_window():
    def shift(x):
        x[3, 1:] = x[3, :-1]

    assert 0 < allocated_bytes(shift, np.ones((512, 512))) <= 4096


def test_only_the_written_row_is_touched():
    def function(x, row):
        x[row] *= 2

    x = np.ones((4096, 256), np.float32)
    profile = fuser.jit(function, target="sim", dynamic=True).compile(x, 7).profile(x, 7)
    assert (profile.requested_bytes, profile.unique_bytes) == (2048, 1024)
    assert x[7].min() == 2 and x.sum() == x.size + 256


def test_a_chain_of_boundary_writes_adds_small_kernels():
    def function(u):
        v = np.pad(u[2:, 1:-1] + u[:-2, 1:-1], 1)
        for turn in 1, 2, 3:
            v[0], v[-1] = v[1] * turn, v[-2]
            v[:, 0], v[:, -1] = v[:, 1], -v[:, -2]
            v[0, 0] = 0.5 * (v[1, 0] + v[0, 1])
        return v

    program = check_in_place(function, lambda: [sample(200, 200)]).compile(sample(200, 200))
    written = sorted(int(n.replace(",", "")) for n in re.findall(r"and writes ([\d,]+)", program.explain()))
    assert written[-2:] == [800, 160_000]


def test_an_unrolled_loop_compiles_each_distinct_kernel_once():
    def function(a, b):
        step = 0
        while step < 12:
            jacobi_2d(a, b, 1)
            step += 1

    def arguments():
        return sample(9, 9), sample(9, 9, seed=1)

    program = check_in_place(function, arguments).compile(*arguments())
    assert len(program.kernels) == 24
    assert program.ir(after="schedule").count("func.func private") == 2


@pytest.mark.parametrize("dynamic", [False, True])
def test_iterations_that_fuse_with_each_other(target, dynamic):
    def function(x, steps):
        y = x
        for step in range(steps):
            y = y * 0.5 + x * step
        return y

    makers = [lambda n=n: (sample(70), n) for n in (101, 103, 5)[: 1 + 2 * dynamic]]
    program = check_in_place(function, *makers, target=target, dynamic=dynamic).compile(*makers[0]())
    assert program.ir(after="unroll-loops").count("arith.addf") > 4


def test_a_large_constant_is_spelled_only_when_asked():
    table = sample(256, 256)
    program = fuser.jit(lambda x: x * table + table.T).compile(table)
    assert len(program._artifact.traced_ir) < 4096
    assert np.array_equal(fuser.from_mlir(program.ir())(table), table * table + table.T)
