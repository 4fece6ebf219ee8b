"""Stencils on a CPU: vectors that are shuffled rather than evaluated again, and strips of long rows."""

import numpy as np
import pytest
from fuzz.case import Array, check
from inspection import fused

import fuser


def box(x):
    rows = x[:-2] + x[1:-1] + x[2:]
    return [rows[:, :-4] + rows[:, 1:-3] + rows[:, 4:]]


def stacked(x):
    slopes = np.diff(x * x, axis=1)
    return [np.diff(np.maximum(slopes, -slopes), axis=1)]


def further_than_a_vector(x):
    doubled = x + x
    return [sum(doubled[:, shift : x.shape[1] - 70 + shift] for shift in (0, 7, 16, 33, 64, 70))]


def padded(x):
    squares = np.pad(x * x, [(0, 0), (2, 1)])
    return [squares[:, 3:] - squares[:, :-3], squares[:, 1:-2]]


def reversed_and_strided(x):
    squares = x * x
    return [np.diff(squares[:, ::-1], axis=1), np.diff(squares[:, ::2], axis=1)]


def reduced(x):
    return [np.max(np.abs(np.diff(x + 1, axis=1)), axis=1)]


@pytest.mark.parametrize("dtype", ["float32", "uint8", "bfloat16"])
@pytest.mark.parametrize(
    "program", [box, stacked, further_than_a_vector, padded, reversed_and_strided, reduced]
)
def test_shifted_vectors_have_the_right_lanes(program, dtype):
    check(program, [Array(dtype, (5, 333), "normal")], strategy="recompute", small_caches=dtype == "float32")


@pytest.mark.parametrize("guard", ["before", "after"])
def test_shifted_vectors_stay_inside_rows_of_any_length(guard):
    calls = ([Array("float32", (4, columns), "normal")] for columns in (301, *range(6, 70)))
    check(box, *calls, dynamic=True, compiles=1, guard=guard, small_caches=True)


@pytest.mark.parametrize("dynamic", [False, True])
def test_long_rows_of_a_stencil_are_taken_in_strips(dynamic):
    x = Array("float32", (37, 4101), "normal")
    check(box, [x], dynamic=dynamic, small_caches=True)
    assert "extents=32x2048" in fuser.jit(box, dynamic=dynamic).compile(x.values(0)).explain()


def test_rows_that_are_read_once_stay_whole():
    program = fused(lambda x: x[::2, 1:] + x[1::2, :-1], np.ones((38, 4101), np.float32))
    assert "extents=1x0" in program.explain()
