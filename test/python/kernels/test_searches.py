"""The position of the extreme of a long row, which is searched in pieces."""

import numpy as np
import pytest
from agreement import assert_same, bfloat16, sample
from inspection import checked

import fuser

LENGTH = 33 * 1024 + 5


def hard_rows(dtype):
    """Ties within and between pieces, an extreme in the last piece, and a row that is all like the fill."""
    x = np.resize(np.arange(1, 90), (6, LENGTH)).astype(dtype)
    x[1, [2047, 2048, 9000]] = 100
    x[2, -1], x[2, 1024] = 100, 0
    x[3] = 0 if dtype is np.uint8 else -np.inf
    if dtype is not np.uint8:
        x[4, 10], x[4, [5000, 5001, 7000]] = np.inf, np.nan
    return x


@pytest.mark.parametrize("dtype", [np.float32, bfloat16, np.uint8], ids=lambda t: t.__name__)
def test_the_first_extreme_is_found(dtype):
    program = checked(lambda x: (x.argmax(axis=1), x.argmin(axis=1), x.max(axis=1)), hard_rows(dtype))
    assert "read twice to find a position" in program.explain()


def test_a_gpu_reads_the_row_once_for_the_extreme_and_its_position():
    x = hard_rows(np.float32)
    program = checked(lambda x: (x.argmax(axis=1), x.max(axis=1)), x, target="sim")
    assert program.profile(x).requested_bytes < 1.1 * x.nbytes


def test_rows_of_any_length_are_searched():
    search = fuser.jit(lambda x: (x * 2).argmax(), dynamic=True)
    for length in LENGTH, 8192, 9001, 300:
        x = sample(length)
        assert_same(search(x), x.argmax())
    assert search.cache_info().compiles <= 3
