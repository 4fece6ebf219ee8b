"""The schedules that a GPU gets once a launch fills it: right values, few instructions, and bytes in flight.

They are compiled for the smallest GPU, which arrays of a few megabytes fill many times over.
"""

from functools import partial

import numpy as np
import pytest
from agreement import assert_same, bfloat16, eager, sample
from inspection import rms_norm, softmax, total_bytes

import fuser
from fuser.transforms.machine.gpu import Gpu

GPU = Gpu.named("sm_87")


def steps(x, count):
    for _ in range(count):
        padded = np.pad(x, 1)
        x = x + 0.1 * (padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] - 4 * x)
    return x


def in_float32(function):
    return lambda x: function(x.astype(np.float32)).astype(x.dtype)


def halves(*shapes):
    return [(shape, bfloat16) for shape in shapes]


def floats(*shapes):
    return [(shape, np.float32) for shape in shapes]


# The function, its arguments, what its parameters must include, and the most instructions for each byte.
CASES = {
    "odd pieces": (
        lambda *x: np.concatenate(x, 1),
        halves((1003, 301), (1003, 13), (1003, 97)),
        "stack=16",
        2,
    ),
    "reflection": (partial(np.pad, pad_width=3, mode="reflect"), floats((1001, 250)), "stack=4", 3),
    "odd rows padded": (lambda x: np.pad(x, ((0, 0), (0, 45))), halves((64, 8147)), "lanes=8", 2),
    "odd rows sliced": (lambda x: x[:, 3:-2], [((56, 16_402), np.int8)], "align=1", 2.5),
    "shared row": (lambda x, bias: x + bias, floats((403, 1024), (1024,)), "stack=4", 0.6),
    "repeat": (lambda x: x.repeat(2, axis=0).repeat(2, axis=1), halves((1600, 256)), "lanes=4", 0.6),
    "stencil": (partial(steps, count=1), floats((403, 1024)), "stack=4", 2.2),
    "staged stencil": (partial(steps, count=4), floats((300, 1000)), "extents=16x120", 9),
    "odd transpose": (lambda x: x.T, halves((639, 1023)), "threads=512", 3.5),
    "rows of 128": (in_float32(rms_norm), halves((6201, 128)), "row_threads=4", 2),
    "three heads": (in_float32(rms_norm), halves((2070, 3, 128)), "rows=32", 2.2),
    "rows of 4": (lambda x: x.max(axis=1), floats((50_001, 4)), "stack=2", 1.5),
    "rows of 10": (softmax, floats((12_001, 10)), "row_threads=1 ", 3.5),
    "rows of 49": (in_float32(lambda x: x.sum(axis=-1)), halves((3, 4096, 49)), "stack=2", 2),
}


@pytest.mark.parametrize("name", CASES)
def test_counts(name):
    function, described, parameters, most_instructions = CASES[name]
    arguments = [sample(*shape, dtype=dtype) for shape, dtype in described]
    program = fuser.jit(function, target="sim", arch=GPU.name).compile(*arguments)
    expected = eager(function, *arguments)
    reduces = program.kernels[0].schedule in ("reduction", "normalization")
    assert_same(program(*arguments), np.ascontiguousarray(expected), ulps=4 if reduces else 0)
    assert parameters in program.explain()

    profile, least = program.profile(*arguments), total_bytes((arguments, expected))
    (prediction,) = profile.predictions
    assert profile.thread_instructions <= most_instructions * least
    assert profile.bank_conflicts <= least / 1024
    assert prediction.spill_bytes == 0
    assert prediction.bytes_in_flight >= GPU.bytes_in_flight
