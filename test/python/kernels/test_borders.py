"""The borders of short rows on a CPU: code of their own, and stores of part of a vector."""

import numpy as np
import pytest
from fuzz.case import Array, check


def padded(mode):
    return lambda x: [np.pad(x, [(1, 2), (3, 2)], mode)]


def neighbours(x):
    return [sum(np.roll(x, (down, right), (0, 1)) for down in (0, 1) for right in (-1, 0, 1))]


def largest_of_joined(x):
    return [np.max(np.concatenate([x[:, 5:], x[:, ::-1], x[:, :3]], axis=1), axis=1)]


@pytest.mark.parametrize(
    ("program", "dtype", "guard"),
    [
        (padded("reflect"), "float16", "before"),
        (padded("wrap"), "uint8", "after"),
        (padded("edge"), "float32", "after"),
        (neighbours, "uint8", "before"),
        (largest_of_joined, "float32", "after"),
    ],
)
def test_each_stretch_of_a_row_has_the_right_elements(program, dtype, guard):
    check(program, [Array(dtype, (6, 200), "normal")], guard=guard)


@pytest.mark.parametrize(
    ("dtype", "guard"), [("uint8", "after"), ("float16", "before"), ("float64", "after")]
)
def test_a_span_of_any_length_is_stored_whole_and_alone(dtype, guard):
    calls = ([Array(dtype, (3, columns), "normal")] for columns in (2001, *range(2, 64), 65, 127))
    check(lambda x: [x[::-1]], *calls, dynamic=True, compiles=1, guard=guard, small_caches=True)
