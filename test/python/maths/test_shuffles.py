"""`gpu.shuffle` moves values of any width."""

import numpy as np
import pytest
from accuracy import FLOATS, HALVES, assert_same_bits, random_bits
from elementwise_kernels import run_on_simulator


@pytest.mark.parametrize("dtype", [*HALVES, *FLOATS, np.dtype(np.int8), np.dtype(np.int64)], ids=str)
def test_neighbours_swap(dtype):
    body = """%one = arith.constant 1 : i32
              %warp = arith.constant 32 : i32
              %r, %valid = gpu.shuffle xor %a, %one, %warp : $in"""
    x = random_bits(dtype, 256)
    assert_same_bits(run_on_simulator(body, x), x[np.arange(256) ^ 1])
