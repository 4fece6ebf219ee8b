"""The paths that only large arrays take on a CPU, with the caches shrunk so that small ones take them."""

import platform

import numpy as np
import pytest
from fuzz.case import Array, check, shrunken_caches

from fuser import jit, ops

TRANSPOSES = {
    "plain": lambda x: [np.transpose(x)],
    "padded": lambda x: [np.pad(np.transpose(x) + 1, 1)],
    "with a halo": lambda x: [np.diff(np.transpose(x), axis=1)],
    "two results": lambda x: [np.transpose(x), -np.transpose(x)[:, 1:]],
    "rotated": lambda x: [np.transpose(np.roll(x, x.shape[1] // 2, axis=1) + x)],
}


@pytest.mark.parametrize("name", TRANSPOSES)
@pytest.mark.parametrize(("dtype", "shape"), [("float32", (131, 150)), ("bfloat16", (385, 70))])
def test_tiles_move_to_align_each_row(name, dtype, shape):
    check(TRANSPOSES[name], [Array(dtype, shape, "normal")], small_caches=True)


@pytest.mark.parametrize("guard", ["before", "after"])
def test_every_head_start_with_run_time_sizes(guard):
    calls = ([Array("float32", (rows, 139), "normal")] for rows in (131, *range(113, 128), 255, 257))
    check(TRANSPOSES["plain"], *calls, small_caches=True, dynamic=True, compiles=1, guard=guard)


@pytest.mark.parametrize("program", [lambda x: [ops.softmax(x, axis=1)], lambda x: [x[:, ::-1] * x]])
def test_long_odd_rows_start_early(program):
    check(program, [Array("float32", (19, 1025), "normal")], small_caches=True)


ODD_ROWS = {
    "reflected": (lambda x: [np.pad(x, ((0, 0), (3, 3), (3, 3)), "reflect")], "float16", (3, 61, 131)),
    "two results": (lambda x: [x[..., 1:] > x[..., :-1], np.diff(x, axis=2)], "float32", (2, 150, 100)),
    "merged rows": (lambda x: [x[:, :, 1:-1] + 1], "uint8", (5, 37, 203)),
    "normalized": (lambda x: [ops.softmax(x, axis=-1)], "float32", (7, 43, 49)),
}


@pytest.mark.parametrize("name", ODD_ROWS)
def test_a_block_of_short_odd_rows_is_streamed_as_one_run(name):
    program, dtype, shape = ODD_ROWS[name]
    array = Array(dtype, shape, "normal")
    check(program, [array], small_caches=True)
    with shrunken_caches():
        lowered = jit(program).compile(array.values(0)).ir(after="lower-to-cpu")
    assert "nontemporal" in lowered
    assert "llvm.intr.prefetch" in lowered.rpartition("scf.for")[2], "the last loop streams the run out"


def test_runs_end_with_a_run_time_number_of_rows():
    calls = ([Array("float32", (rows, 100), "normal")] for rows in (200, 300, 2, 63, 64, 65, 129))
    check(lambda x: [np.diff(x, axis=1)], *calls, small_caches=True, compiles=2)


@pytest.mark.parametrize("widths", [(64,) * 5, (16, 100, 7, 64, 90)], ids=str)
def test_large_tables_are_read_in_strips(widths):
    def program(ids, *tables):
        return [np.concatenate([table[ids % 300] for table in tables], axis=1)]

    tables = (Array("float32", (300, width), "normal") for width in widths)
    arguments = [Array("int64", (261,), "normal"), *tables]
    check(program, arguments, small_caches=True)
    with shrunken_caches():
        explanation = jit(program).compile(*(array.values(0) for array in arguments)).explain()
    strip = 1 << (max(widths) - 1).bit_length()
    assert f"extents={8192 // strip}x{strip} loop_order=0x1 block_order=1x0" in explanation


@pytest.mark.parametrize("swapped", [False, True])
def test_reductions_of_two_inputs_share_a_pass(swapped):
    def program(x, y):
        sums = [np.sum(each, axis=1, keepdims=True) for each in ((y, x) if swapped else (x, y))]
        return [y * (sums[0] + sums[1])]

    check(program, [Array("float32", (40, 300))] * 2, small_caches=True)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the baseline is for x86-64")
@pytest.mark.parametrize("guard", ["before", "after"])
@pytest.mark.parametrize(
    "array", [Array("uint8", (9, 130), "normal"), Array("float16", (9, 70), "normal", steps=(-1, 1))]
)
def test_narrow_borders_load_whole_vectors_but_never_past_the_ends(array, guard):
    def program(x):
        return [np.roll(x, (1, -1), (0, 1)) + np.pad(x[:, :2:-1], ((0, 0), (2, 1)))]

    check(program, [array], arch="x86-64-v2", guard=guard)
