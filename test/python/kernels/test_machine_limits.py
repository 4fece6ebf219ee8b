"""The compiler keeps within what each architecture has, and sm_80 code within what every later one has."""

import re

import numpy as np
import pytest
from inspection import softmax

import fuser
from fuser.transforms.machine.gpu import GPUS


def shared_bytes(length, arch):
    rows = np.empty((512, length), np.float32)
    text = fuser.jit(softmax, target="cuda", arch=arch).compile(rows).ir(after="lower-to-gpu")
    return max(map(int, re.findall(r'"iterdomain.launch"\(%\w+, %c(\d+)', text)))


@pytest.mark.parametrize("length", [40_000, 60_000])
def test_code_for_sm_80_fits_every_later_gpu(length):
    assert shared_bytes(length, "sm_80") <= min(gpu.tile_capacity for gpu in GPUS.values())


@pytest.mark.parametrize("arch", ["sm_100", "sm_103", "sm_110"])
def test_these_have_room_for_a_long_row(arch):
    assert GPUS[arch].tile_capacity == 227 << 10
    assert 99 << 10 < shared_bytes(60_000, arch) <= 227 << 10  # Portable code stays within 99 KiB.
