"""However a reduction is reshaped, blocks share its rows out: none reduces those of the others."""

import numpy as np
import pytest
from agreement import sample
from inspection import checked, softmax
from numpy.lib.stride_tricks import sliding_window_view

from fuser.dialects.algebra import example, minimum, product
from fuser.dialects.module import Module
from fuser.transforms.analysis.schedule_rules import verified_nests
from fuser.transforms.driver.inspection import module_after
from fuser.transforms.machine.names import machine_named


def most_fills(program):
    """How many times over the blocks compute the most repeated of the tensors that have tiles."""
    fills = []
    with module_after(program.ir(after="traced"), program._artifact.pipeline, "propagate-schedule") as op:
        for kernel in Module(op).functions()[0].kernels():
            nests = verified_nests(kernel, machine_named(kernel.attributes["machine"]))
            for nest in nests.tiles:
                tile = product(map(minimum, nest.tile.extents, nest.tensor.shape))
                tiles = nests.blocks * product(loop.extent for loop in nest.around)
                fills.append(example(tiles * tile) / example(nest.tensor.size))
    return max(fills)


def reshaped_across_its_rows(x):
    return x.sum(axis=2).reshape(x.shape[1], len(x)) + 1


def reshaped_in_fortran_order(x):
    return x.sum(axis=0).reshape(x.shape[:0:-1], order="F") + 1


def flattened_and_stepped(x):
    return x.sum(axis=2).ravel()[3::2] + 1


def tokens_before_batches(x):
    return (x - x.max(axis=1, keepdims=True)).reshape(8, -1, x.shape[1]).transpose(1, 0, 2)


def far_apart_windows(x):
    return sliding_window_view(x.sum(axis=1), 400)[:, ::399] + 1


def columns_of_a_flattened_transpose(x):
    return x.transpose(0, 2, 1).reshape(len(x), -1).sum(axis=0)


def softmax_of_repeated_rows(x):
    return softmax(np.repeat(x, 2, axis=0))


def centered_with_its_mirror(x):
    both = np.sin(x) + np.sin(x)[:, ::-1]
    return both[:, ::3] - both[:, ::3].max(axis=2, keepdims=True)


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (reshaped_across_its_rows, (101, 300, 6)),
        (reshaped_in_fortran_order, (6, 101, 300)),
        (flattened_and_stepped, (101, 300, 6)),
        (tokens_before_batches, (4096, 32)),
        (far_apart_windows, (3000, 24)),
        (columns_of_a_flattened_transpose, (6, 300, 100)),
        (softmax_of_repeated_rows, (1024, 40, 2)),
        (centered_with_its_mirror, (15, 80, 100)),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_tile_holds_little_more_than_its_block_wants(function, shape, dynamic, target):
    x = np.round(4 * sample(*shape))
    assert most_fills(checked(function, x, target=target, dynamic=dynamic, ulps=16, scale=1.0)) < 4
