"""The position of the extreme of a long row, which is searched in pieces."""

import math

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


@pytest.mark.parametrize("shape", [(40, 2000), (3, LENGTH), (9000, 5), (3, 301, 2, 65)], ids=str)
@pytest.mark.parametrize("dynamic", [False, True])
def test_an_array_of_any_rank_is_searched_whole(shape, dynamic, target):
    search = fuser.jit(lambda x: (x.argmax(), (-x).argmin(), x.max()), target=target, dynamic=dynamic)
    size = math.prod(shape)
    for peaks in [0, size - 1], [size - 1], [size * 2 // 3, size * 3 // 4]:
        x = np.zeros(shape, np.float32)
        x.flat[peaks] = 1
        assert search(x) == (peaks[0], peaks[0], 1)
    assert "read twice to find a position" in search.compile(x).explain()


def test_the_shape_of_a_searched_array_may_change():
    search = fuser.jit(lambda x: x.argmax(), dynamic=True)
    for shape in (9000, 5), (3, 9000), (9, 1000), (2000, 7), (4, 4):
        x = sample(*shape)
        assert_same(search(x), x.argmax())
