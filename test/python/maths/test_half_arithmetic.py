"""Packed halves, lanes in paired order and extrema on bits all give NumPy's bits."""

from functools import partial

import numpy as np
import pytest
from accuracy import HALVES, assert_same_bits, every_value
from elementwise_kernels import BFLOAT16, OLDEST_CPU, run_on_cpu, run_on_simulator

import fuser

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

WIDE_RUNNERS = {
    "cpu": partial(run_on_cpu, lanes=64),
    "oldest": partial(run_on_cpu, lanes=16, cpu_name=OLDEST_CPU),
    "sm_80": partial(run_on_simulator, lanes=8, arch="sm_80"),
    "sm_90": partial(run_on_simulator, lanes=8, arch="sm_90"),
}
each_runner = pytest.mark.parametrize("run", WIDE_RUNNERS.values(), ids=WIDE_RUNNERS)
each_half = pytest.mark.parametrize("half", HALVES, ids=str)


def shuffled(x):
    return np.random.default_rng(0).permutation(x)


@each_runner
@each_half
@pytest.mark.parametrize(
    ("op", "reference"), [("addf", np.add), ("subf", np.subtract), ("mulf", np.multiply)]
)
def test_every_half_with_a_near_one_and_with_any(op, reference, half, run):
    x = every_value(half)
    a, b = np.tile(x, 2), np.concatenate([np.roll(x, 389), shuffled(x)])
    assert_same_bits(run(f"%r = arith.{op} %a, %b : $in", a, b), reference(a, b))


@pytest.mark.parametrize("name", ["cpu", "oldest"])
@pytest.mark.parametrize("factor", ["%b", "%one"])
def test_rounding_keeps_every_nan(factor, name):
    """Each upper half, with the lower halves that decide. LLVM drops a product with 1, which quiets NaNs."""
    upper = np.arange(1 << 16, dtype=np.uint32)[:, None] << 16
    x = (upper | np.array([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF], np.uint32)).ravel().view(np.float32)
    body = f"""%one = arith.constant dense<1.0> : $in
               %product = arith.mulf %a, {factor} : $in
               %r = arith.truncf %product : $in to $out"""
    assert_same_bits(WIDE_RUNNERS[name](body, x, np.ones_like(x), output=BFLOAT16), x.astype(BFLOAT16))


@each_half
def test_comparisons_with_zero(half):
    def tests(x):
        return x < 0, x <= 0, x > 0, x >= 0

    x = every_value(half)
    program = fuser.jit(tests).compile(x)
    assert "cmpf_olt_zero" in program.ir(after="expand-arithmetic")
    np.testing.assert_array_equal(program(x), tests(x))


def in_any_order(x, y, table):
    return [np.where(x > 1, x / 3, x * y).astype(BFLOAT16)]


def also_kept_wide(x, y, table):
    return [(x * y).astype(BFLOAT16), x]


def with_a_wide_operand(x, y, table):
    return [(x * y + table).astype(BFLOAT16)]


def with_a_position(x, y, table):
    return [np.pad(x * y, (5, 3), constant_values=7).astype(BFLOAT16)]


def with_a_mask_on_halves(x, y, table):
    return [np.where(x > y, (x * y).astype(BFLOAT16), table.astype(BFLOAT16))]


def into_a_reduction(x, y, table):
    return [np.fmin(x * y, 5).reshape(-1, 128).min(axis=1)]


def down_columns(x, y, table):
    return [np.fmin(x * y, 5).reshape(-1, 128).min(axis=0)]


def with_the_other_half(x, y, table):
    return [(x * y).astype(np.float16)]


@pytest.mark.parametrize(
    "formulas",
    [
        in_any_order,
        also_kept_wide,
        with_a_wide_operand,
        with_a_position,
        with_a_mask_on_halves,
        into_a_reduction,
        down_columns,
        with_the_other_half,
    ],
)
def test_lanes_end_where_they_began(formulas):
    def program(x, y, table):
        return formulas(x.astype(np.float32), y.astype(np.float32), table)

    x = every_value(BFLOAT16)
    arguments = x, shuffled(x), shuffled(x).astype(np.float32)[::-1].copy()
    compiled = fuser.jit(program).compile(*arguments)
    if formulas in (in_any_order, into_a_reduction):
        assert "extf_bf16_f32_paired" in compiled.ir(after="expand-arithmetic")
    for got, expected in zip(compiled(*arguments), program(*arguments)):
        assert_same_bits(got, expected)


@pytest.mark.parametrize("target", ["cpu", "sim"])
@pytest.mark.parametrize("dtype", [*HALVES, np.dtype(np.float32)], ids=str)
def test_extremes_of_rows(dtype, target):
    def extremes(x):
        return abs(x).max(axis=1), abs(x.astype(np.float32)).max(axis=0), x.max(axis=1), x.min(axis=1)

    x = np.random.default_rng(0).standard_normal((12, 100)).astype(dtype)
    x[0], x[1], x[2] = -0.0, -np.inf, np.float32(1e-39)
    x[1, :50] = -1
    x[3, 0], x[4, 99], x[5, 41], x[6, 7] = np.nan, -np.float32(np.nan), np.nan, np.inf
    for got, expected in zip(fuser.jit(extremes, target=target)(x), extremes(x)):
        assert_same_bits(got, expected)
