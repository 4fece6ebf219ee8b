"""Kernels whose inputs and results disagree about the innermost axis."""

import numpy as np
import pytest
from agreement import assert_same, bfloat16, check, sample
from inspection import checked, fused, schedules

from fuser.tools.bench.programs import PLAIN_SCHEDULE, compile_with


@pytest.mark.parametrize("dtype", [np.int8, bfloat16, np.float32, np.float64], ids=lambda t: t.__name__)
@pytest.mark.parametrize("shape", [(512, 128), (128, 384)], ids=str)
def test_tiles_coalesce_without_bank_conflicts(shape, dtype):
    x = sample(*shape, dtype=dtype)
    tiled = fused(np.transpose, x, target="sim")
    plain = compile_with(np.transpose, [x], PLAIN_SCHEDULE, target="sim")
    assert_same(plain(x), x.T)
    assert schedules(tiled) == ["transpose"] != schedules(plain)
    profile = tiled.profile(x)
    assert profile.bank_conflicts == 0
    assert profile.requested_bytes >= 0.95 * profile.sector_bytes
    assert profile.sector_bytes <= plain.profile(x).sector_bytes / 2


def two_results(x):
    s = (x + 1)[1:-1, 2:-2]
    return s.T + s.T, s + 1


TILED = {
    "odd sizes": (np.transpose, (131, 77)),
    "x + x.T": (lambda x: x + x.T, (200, 200)),
    "two results": (two_results, (150, 260)),
    "batched cast": (lambda x: x.swapaxes(1, 2).astype(np.float16), (3, 65, 130)),
    "pad and concat": (lambda x: np.concatenate([np.pad(x.T, 1), np.pad(-x.T, 1)], axis=1), (100, 90)),
}


@pytest.mark.parametrize("name", TILED)
def test_a_transpose_fuses_with_its_neighbours(name, target):
    function, shape = TILED[name]
    assert schedules(fused(function, sample(*shape), target=target)) == ["transpose"]


def test_strides_alone_call_for_tiles(target):
    x = sample(130, 140)
    assert schedules(fused(np.negative, x.T, target=target)) == ["transpose"]
    assert schedules(fused(np.negative, x, target=target)) == ["pointwise"]


def test_no_tiles_if_the_innermost_axis_stays(target):
    assert "transpose" not in schedules(fused(lambda x: x.swapaxes(0, 1), sample(40, 50, 64), target=target))


@pytest.mark.parametrize(("shape", "axes"), [((2, 3, 40, 50), (0, 2, 3, 1)), ((2, 40, 50, 3), (0, 3, 1, 2))])
def test_three_channels(shape, axes, target):
    fused(lambda x: x.transpose(axes), sample(*shape, dtype=np.uint8), target=target)


def test_run_time_sizes(target):
    calls = [(sample(*shape),) for shape in [(129, 131), (201, 75), (67, 333)]]
    jitted = check(np.transpose, *calls, target=target, dynamic=True)
    assert jitted.cache_info().compiles == 1
    assert schedules(jitted.compile(*calls[0])) == ["transpose"]


@pytest.mark.parametrize("side", [16, 64])
def test_the_tile_size_is_an_option(side, target):
    x = sample(150, 200)
    assert_same(compile_with(np.transpose, [x], f"--schedule=tile={side}", target=target)(x), x.T)


@pytest.mark.parametrize("dtype", [np.uint8, bfloat16])
def test_narrow_squares_lie_side_by_side_in_a_vector(dtype):
    assert schedules(fused(np.transpose, sample(150, 203, dtype=dtype))) == ["transpose"]


def test_the_parts_of_complex_numbers_are_tiled(target):
    x = sample(70, 90) + 1j * sample(70, 90)[::-1]
    assert schedules(fused(np.transpose, x, target=target)) == ["transpose"]


def test_a_tile_does_not_span_two_distant_reads_of_one_input(target):
    def twice(x, first):
        steps = np.diff(np.concatenate([first, x, x], axis=2), axis=1)
        return steps.transpose(2, 0, 1), steps

    x, first = sample(1, 15, 10_000, dtype=np.uint16), sample(1, 15, 1, dtype=np.uint16)
    program = checked(twice, x, first, target=target)
    assert "transpose" not in schedules(program)
