"""Each kind of step on the result of each other. Random programs seldom put two rare kinds side by side."""

import zlib

import numpy as np
import pytest
from agreement import check
from long_mode import longer

from fuzz.case import combined

# Each makes an array of ints of the same shape from `v`, the result so far, and `b`, an argument.
STEPS = """
    np.cumsum(v, 1)
    np.cumsum(v, 0)
    np.maximum.accumulate(v[:, ::-1], 1)[:, ::-1]
    b + v.sum(1, keepdims=True)
    v - v.max(0)
    b * v.argmax(1)[:, None]
    v + v.argmax()
    v + v[v > 3].sum()
    np.take_along_axis(b, v % v.shape[1], 1)
    np.take_along_axis(v, b % v.shape[0], 0)
    b[v[:, 0] % v.shape[0]]
    np.searchsorted(np.arange(0, 90, 3), v)
    combined(np.add, b, v[:, 1] % v.shape[0], v)
    np.pad(v, 1, "reflect")[2:, :-2] + v
    np.concatenate([v[:, 3:], b[:, :2], v[:, :1]], 1)
    np.roll(v, 5)
    v.T.reshape(v.shape)
    np.tril(v, 2)
    np.sort(v, 1)
"""
SCAN, *OTHERS = EVERY_STEP = [line.strip() for line in STEPS.strip().splitlines()]


@pytest.mark.parametrize("second", EVERY_STEP)
@pytest.mark.parametrize("first", [SCAN, *map(longer, OTHERS)])
def test_one_step_after_another(first, second, target):
    steps = [eval(f"lambda v, b: {step}", {"np": np, "combined": combined}) for step in (first, second)]
    random = np.random.default_rng(zlib.crc32((first + second).encode()))
    shape = random.choice([(9, 301), (64, 128), (130, 5)])
    arguments = tuple(random.integers(0, 9, (2, *shape)))
    check(lambda v, b: steps[1](steps[0](v, b), b), arguments, target=target, dynamic=random.random() < 0.4)
