"""Rows about as short as a vector, on a CPU: one to each lane, or several to a block."""

import re

import numpy as np
import pytest
from agreement import sample
from fuzz.case import Array, check
from inspection import fused, rms_norm

import fuser


def normalized(x):
    weights = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return [weights / np.sum(weights, axis=-1, keepdims=True)]


def below_the_top(x):
    return [np.max(x, axis=-1, keepdims=True) - x]


@pytest.mark.parametrize(
    ("program", "dtype", "length", "streams"),
    [
        (normalized, "float32", 10, True),
        (normalized, "float32", 19, False),
        (below_the_top, "float32", 5, True),
        (below_the_top, "float64", 5, False),
        (below_the_top, "int16", 11, True),
        (below_the_top, "uint8", 16, False),
    ],
)
def test_each_row_keeps_its_own_elements(program, dtype, length, streams):
    check(program, [Array(dtype, (1003, length), "normal")], small_caches=streams)


def test_rows_with_gaps_between_them_are_read_no_further():
    check(lambda x: [np.sum(x[:, 2:], axis=1)], [Array("int32", (64, 9), "normal")])


def test_several_short_rows_share_a_block():
    x = np.arange(1003 * 24, dtype=np.int32).reshape(1003, 24)
    assert "extents=32 " in fused(lambda x: x.max(axis=1), x).explain()


def test_only_a_large_array_fixes_the_length_of_its_short_rows():
    scaled = fuser.jit(lambda x: x * x[:, :1], dynamic=True)
    compiles = []
    for shape in (400_000, 3), (5, 3), (5, 4), (7, 9), (200_000, 6):
        x = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
        np.testing.assert_array_equal(scaled(x), x * x[:, :1])
        compiles.append(scaled.cache_info().compiles)
    assert compiles == [1, 1, 2, 2, 2]


def test_a_sum_down_every_other_column_runs_across_them():
    x = np.arange(40 * 256, dtype=np.int32).reshape(40, 256)
    assert " lanes=16 " in fused(lambda x: x[:, ::2].sum(axis=0, dtype=np.int32), x).explain()


def test_short_rows_share_the_vector_that_takes_their_roots():
    program = fused(rms_norm, sample(1003, 40), ulps=8)
    assert "extents=16x0" in program.explain()
    assert re.search(r"math.sqrt .*vector<\d+xf32>", program.ir(after="lower-to-cpu"))
