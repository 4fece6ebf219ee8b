"""Programs that the fuzzer once found to fail, as it shrank them."""

import platform

import numpy as np
import pytest

from fuser import jit, loop, ops
from fuzz import simulations
from fuzz.case import Array, check, combined, composed


def test_gather_whose_indices_are_the_same_in_every_lane(target):
    indices = Array("int64", (3, 2), steps=(0, 1))
    check(lambda ids, x: [x[:, ids % 2]], [indices, Array("float32", (9, 2))], target=target)


@pytest.mark.parametrize(
    "program",
    [
        lambda x: [x[:, 1::5]],
        lambda x: [x[:, :-1:2] + x[:, 1::2]],
        lambda x: [np.array_split(x, 3, axis=1)[1]],
    ],
)
def test_run_time_quotient_that_is_found_to_be_one(program):
    check(program, *([Array("float32", (4, n))] for n in (3, 5, 2, 7, 4, 12)), dynamic=True)


def test_argument_with_an_empty_axis_and_a_run_time_one(target):
    check(lambda x: [x + 1], [Array("float32", (2, 0, 2))], [Array("float32", (2, 0, 4))], target=target)


@pytest.mark.parametrize("x", [Array("float32", (3,)), Array("float32", (8, 3), row_gap=1)], ids=repr)
def test_three_aligned_elements_are_not_read_as_four(target, x):
    check(lambda x: [x, np.max(x, axis=-1)], [x], target=target, guard="before")


def test_staged_row_with_a_last_axis_of_one(target):
    def program(x):
        angles = np.arctan(x)
        return [np.transpose(angles + np.argmin(angles, keepdims=True))]

    check(program, [Array("float32", (3, 260, 1))], target=target, strategy="stage")


def test_rows_past_the_end_of_a_tile_with_a_halo_are_not_read(target):
    def program(x):
        largest = np.max(x, axis=1)
        return [ops.pad(largest, [(-3, 3)]) + largest]

    check(program, [Array("float32", (64, 15))], target=target)


def test_staged_tile_that_is_longer_than_the_rows_of_its_kernel(target):
    def program(x, y):
        picked = x.astype(np.float32)[: x.shape[0] - x.shape[0] // 3 : 3]
        return [np.concatenate([y, y, picked / np.sum(picked), x])]

    arrays = [Array("bool", (8,)), Array("bool", (1,))]
    check(program, arrays, target=target, dynamic=True, strategy="stage")


def test_long_body_with_shuffles_of_halves():
    """LLVM 22 aborts on the blends of such a kernel if its function is marked `optnone`."""

    def program(x, y, z):
        gap = y - x
        moved = ops.pad(ops.pad(np.floor(gap), [(1, -2), (-3, 14)], 1), [(0, 1), (0, -11)], 1)
        return [z - gap, np.floor(gap) - gap > moved]

    x, y, z = (
        Array("bfloat16", (48, 6), steps=(-2, 2)),
        Array("bfloat16", (48, 6)),
        Array("bfloat16", (48, 1)),
    )
    check(program, [x, y, z])


def test_transposed_tile_that_fits_only_without_padding():
    def program(x, y):
        return [np.argmin(ops.erf(np.transpose(np.concatenate([y, x, x]))))]

    check(program, [Array("float16", (1030, 6)), Array("int32", (1030, 6), "normal")], target="sim")


@pytest.mark.parametrize("program", [lambda x, _: [x], lambda x, ids: [x[ids % 2 + 6]]])
def test_three_scalar_loads_are_not_joined_into_four(program):
    arrays = [Array("float32", (8, 3), row_gap=1), Array("int32", (4096,))]
    check(program, arrays, target="sim", guard="before")


def test_tile_along_an_outer_axis_shrinks_until_it_fits():
    def program(x):
        t = np.sin(x)
        return [np.concatenate([t[2048:], t[:2048]]) + t]

    check(program, [Array("float32", (4097, 2, 15))], target="sim")


def test_stage_that_is_larger_than_estimated_is_given_up():
    def program(x):
        wide = np.pad(np.concatenate([np.expm1(x > 0)] * 2, axis=2), [(0, 0), (4, 0), (3, 16)])
        t = ops.sigmoid(np.logical_xor(6, wide))
        return [t[:2:-1], wide, t.astype(np.int32)]

    check(program, [Array("int64", (257, 2, 24))], target="sim")


def test_cutting_ends_when_fusing_brings_the_conflict_back():
    def program(x):
        spread = np.std(x, axis=0, keepdims=True, ddof=1)
        squares = spread * spread
        column = np.transpose(squares, [1, 0])
        totals, peaks = np.sum(squares, axis=1, keepdims=True), np.max(column, axis=1, keepdims=True)
        return [x * spread, spread - totals, column + peaks]

    check(program, [Array("int64", (5, 15))], strategy="cut")


def test_three_loads_from_shared_memory_are_not_joined_into_four():
    def program(x):
        return [np.stack([np.sum(x, axis=3)] * 2)]

    check(program, [Array("bfloat16", (1, 2, 3, 2))], target="sim", strategy="stage")


def test_transposed_result_whose_halves_are_written_together(target):
    def program(x):
        twice = np.concatenate([x, x], axis=1)
        return [twice, np.swapaxes(twice, 0, -1)]

    check(program, [Array("float32", (1, 128, 8))], target=target)


def test_guard_on_a_tile_whose_extent_is_a_maximum_of_many():
    def program(x, y):
        t = 2 + np.concatenate([x, x, y, x[:1343:5]])
        half = t.shape[0] // 2
        mixed = np.fmod(np.concatenate([t[half:], t[:half]]), t)
        last = mixed[-3:4403:5]
        return [np.argmin(np.flip(t)), ops.pad(mixed, [(last.shape[0] - mixed.shape[0], 0)], 1) + last]

    arrays = [Array("int16", (2049,), steps=(2,)), Array("int16", (32,), shift=4)]
    check(program, arrays, target="sim", dynamic=True, strategy="stage")


def test_division_inside_another_that_leaves_one_more_loop():
    def program(x):
        best = np.argmax(x, axis=0, keepdims=True)
        return [best, np.pad(best, [(4, 2), (0, 2), (3, 3)])]

    check(program, [Array("float32", (2, 32, 127))], small_caches=True)


def test_gap_between_loads_from_shared_memory_is_not_read():
    def program(x):
        waves = np.cos(x)
        return [waves[2:] - waves[:-2]]

    check(program, [Array("float32", (259,))], target="sim")


def test_end_of_a_tile_is_not_read_with_the_lanes_before_it():
    def program(x):
        clipped = np.rint(np.clip(x, -4, 4))
        whole = composed(lambda a: np.uint16(abs(np.nan_to_num(a))), clipped)
        return [np.flip(whole, 1) + whole]

    check(program, [Array("float32", (1, 1023))], target="sim")


def test_column_sums_of_a_slice_that_bounds_a_run_time_extent(target):
    def program(x):
        return [np.sum(x[:, :18], axis=0), np.any(x[::2, :70], axis=0, keepdims=True)]

    calls = ([Array("float32", (56, columns))] for columns in (2, 18, 40, 90))
    check(program, *calls, target=target, dynamic=True)


def test_column_reduction_whose_tile_spans_a_run_time_extent(target):
    def program(x, y):
        return [(x / np.ptp(y, axis=0, keepdims=True))[:, :, -2:, 0:10]]

    calls = ([Array("uint16", (8, 2, 1, columns))] * 2 for columns in (2, 9, 4099))
    check(program, *calls, target=target, dynamic=True)


def test_interleaved_bytes_that_are_also_loaded_one_by_one():
    """With AVX-512, LLVM's instruction selection aborted on this."""

    def program(a, b, c, steps):
        for column in range(1, a.shape[1] - 1):

            def body(_, state, column=column):
                u, v = state
                v[1::2, column + 1] = (v[1::2, column - 2] + column % 3) * 3 + (a[:-1:2, 0] + 3)
                b[1::2, :] = c[1::2, :] + np.roll(u[1::2, ::-1] + 3, 1, 0)
                return u, v

            u, v = loop(steps, body, (b + 1, a.copy()))
            c[2:, ::-1] = v[:-2, :] + (c[:-2, :] - u[1:-1, :])
        c[...] += a + np.roll(a, 1, 0)
        return [loop(steps, lambda _, state: (b + 1 + 1, state[1]), (a + 1, c.copy()))[0], a]

    simulations.check(program, ((Array("uint8", (64, 5)),) * 3, "interleaved", 9), target="cpu")


def test_error_after_the_transform_of_an_empty_array_names_its_line():
    def program(x):
        return [np.ptp(composed(lambda a: np.fft.irfft(a, 8), x, rounds=True), axis=0)]

    check(program, [Array("float32", (0, 2))])


@pytest.mark.parametrize("reduce", [np.sum, np.min, np.prod])
def test_reduction_over_a_short_slice_of_a_run_time_extent(reduce, target):
    def program(x):
        return [reduce(np.subtract.outer(x, x[:3]) + 5, axis=1)]

    check(program, *([Array("float32", (length,))] for length in (7, 2, 3)), target=target, dynamic=True)


@pytest.mark.parametrize("length", [33, 41])
def test_reversed_bytes_that_fill_over_half_of_a_vector(length):
    """With AVX-512 VBMI, LLVM's instruction selection never ended."""
    check(lambda x: [x[::-1] * 3 + x], [Array("uint8", (length,))])


def test_reduction_that_only_an_impossible_row_would_need():
    def program(a, b, c, steps):
        def body(i, state):
            u, v, count = state
            v[i % a.shape[0], 1:-1] = c[0, :-2] - b[i % a.shape[0], 2:].max(-1, keepdims=True)
            c[-1, :-2] -= np.sort(a[i % a.shape[0], :-2], 0) + (v[-1, 1:-1] + v[-2, 2:])
            return u + 1, u, count + 1

        u = loop(steps, body, (c + 1, c.T.copy(), 0))[0]
        rows = (u > 1).reshape(a.shape[0], -1).sum(1) % 3 - np.arange(a.shape[0]) // 2
        for _ in range(5):
            for _ in reversed(range(steps)):
                lowered = (b - u.max(-1, keepdims=True)).copy()
                a[1::2, 2:] -= c[1::2, 2:]
                lowered.T[rows] = a - lowered.min()
        return [c]

    arrays = (
        Array("int32", (5, 5)),
        Array("int32", (5, 5)),
        Array("int32", (5, 5), order=(0, 1), steps=(1, -1), row_gap=3),
    )
    simulations.check(program, (arrays, "apart", 7), target="cpu", dynamic=True)


def test_scatter_whose_first_axis_merges_with_part_of_its_second(target):
    def deposit(values):
        positions = (values.astype(int) * 7 + np.arange(8).reshape(2, 4) // 3) % 8 - 4
        return combined(np.add, np.zeros_like(values, shape=4), positions, values)

    def program(x):
        return [composed(deposit, np.rint(np.reshape(x, (2, 4), order="F")))]

    check(program, [Array("float32", (4, 2))], target=target)


def test_bfloat16_is_rounded_after_each_step_of_round():
    check(lambda x: [np.round(x, 1), np.round(x * 9, -1)], [Array("bfloat16", (500,), "normal")])


def test_an_integer_is_rounded_to_bfloat16_once():
    check(lambda x: [((x & 0) + 0x997F_FFBE).astype("bfloat16")], [Array("uint32", (3,))])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the baseline is for x86-64")
def test_a_mask_whose_upper_register_is_known_to_be_off():
    def program(x):
        means = composed(lambda a: np.nanmean(a, 0), np.rint(np.clip(x.astype(float), -4, 4)), rounds=True)
        return [means, ops.pad(means, [(2, 0)], 3)]

    check(program, [Array("float32", (4, 128))], arch="x86-64-v3")


def test_unrolled_copies_that_look_up_the_same_index_under_different_guards(target):
    def program(x, y, z):
        return [np.concatenate([x, y, z, x], axis=1)[:, [-2, 0, 0, -1, 0, 1, -2, 1]]]

    check(program, [Array("float32", (2, n)) for n in (2, 3, 4)], target=target, dynamic=True)


def test_unrolled_copies_do_not_each_get_a_variant_for_their_border():
    def program(x):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, 1, "edge"), 3, axis=0)
        return np.pad(windows[::2].sum(-1), [(1, 1), (7, 2)], mode="wrap")

    x, jitted = np.arange(93, dtype="f4").reshape(3, 31), jit(program, target="sim", dynamic=True)
    np.testing.assert_array_equal(jitted(x), program(x))
    assert sum(kernel.ptx.count("\n") for kernel in jitted.compile(x).kernels) < 20_000


@pytest.mark.parametrize("axis", [0, 1])
def test_a_lookup_at_positions_that_a_scan_gives(axis, target):
    def program(x):
        return [composed(lambda a: np.take(np.arange(9.0, 400), np.cumsum(a > 0, axis)), x)]

    check(program, [Array("float32", (9, 301))], target=target)


def test_a_division_by_a_run_time_size_in_a_loop_needs_no_128_bit_arithmetic():
    def program(x):
        return [composed(lambda a: np.bool_(np.allclose(a, a[::-1], atol=7)), x, rounds=False)]

    calls = ([Array("float32", shape, steps=(-2, -2, 1), shift=8)] for shape in [(1, 2, 31), (2, 5, 31)])
    check(program, *calls, target="sim", compiles=3)


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_second_result_whose_part_of_a_transposed_tile_is_no_box(dynamic):
    call = [Array("float32", (32, 3, 12))]
    check(lambda x: [np.transpose(x, (2, 0, 1)), x], call, target="sim", dynamic=dynamic)


def test_a_staged_tile_is_not_far_larger_than_its_run_time_extents():
    def program(x, places):
        return [np.take(np.rint(np.clip(x, -4, 4)), places % x.shape[1], axis=1)]

    call = [Array("float32", (3, 48)), Array("int64", (3, 4))]
    check(program, call, target="sim", dynamic=True, strategy="stage")


def test_a_variant_whose_entry_never_holds_is_no_pivot():
    def program(x):
        padded = np.pad(x, [(1, 2), (0, 0), (0, 0), (0, 0)], "reflect")
        weights = np.exp(padded.reshape(padded.shape[::-1]))
        weights = np.exp((weights / weights.sum(0, keepdims=True)).transpose(1, 3, 0, 2))
        return weights / weights.sum(1, keepdims=True)

    x = np.random.default_rng(0).random((6, 6000, 6, 12), dtype="f4")
    np.testing.assert_allclose(jit(program)(x), program(x), rtol=1e-5)


def test_a_half_precision_softmax_may_round_a_near_tie_either_way():
    def program(x):
        return [ops.softmax(np.lib.stride_tricks.sliding_window_view(x, 4, axis=0), axis=1)]

    check(program, [Array("float16", (256,))])
