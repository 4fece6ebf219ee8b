"""Long programs, huge arrays, older processors, and the memory that a call needs."""

import platform
import re

import numpy as np
import pytest
from agreement import assert_same, sample
from inspection import assert_no_spills, checked, total_bytes

import fuser
from fuser.ops import softmax
from fuser.runtime import pool
from fuser.tools import opt
from fuser.tools.bench.programs import chain
from fuser.tools.workloads import WORKLOADS

PAST_32_BITS = (2**15 + 1, 2**16)


@pytest.mark.parametrize("target", ["cpu", pytest.param("sim", marks=pytest.mark.long)])
def test_a_chain_of_ten_thousand_ops(target):
    checked(chain, sample(3, 37), 10_000, target=target)


@pytest.mark.parametrize(("axis", "target"), [(0, "sim"), (1, "cpu")])
def test_a_concat_of_very_many_pieces_is_written_in_groups(axis, target):
    pieces = [np.moveaxis(sample(1 + n % 3, 2, seed=n), 0, axis).copy() for n in range(131)]
    program = checked(lambda xs: np.concatenate(xs, axis) * 2, pieces, target=target)
    assert 9 < len(program.kernels) < 14


def test_butterflies_are_cut_where_every_block_would_fill_whole_stages():
    def hadamard(x):
        for half in (1 << level for level in range(12)):
            pairs = x.reshape(-1, 2, half)
            x = np.stack([pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]], 1).reshape(-1)
        return x

    explanation = checked(hadamard, sample(1 << 12, dtype=np.float64)).explain()
    assert explanation.count("cut after") > 2  # With one cut, it takes seven times as long.


def test_identical_kernels_compile_once(target):
    def layers(x):
        for _ in range(8):
            x = softmax(softmax(x), axis=0)
        return x

    program = checked(layers, sample(300, 300), target=target, ulps=64)
    assert len(program.kernels) >= 6
    assert len({kernel.name for kernel in program.kernels}) <= len(program.kernels) // 2


def test_an_intermediate_is_released_after_its_last_use():
    def layers(x):
        for _ in range(8):
            x = (x - x.max(axis=0)).T - x.max(axis=1)
        return x

    x = sample(1024, 1024)
    program = checked(layers, x)
    pool.empty()
    program(x)
    assert len(program.kernels) >= 8
    assert pool.idle_bytes() <= 4 * x.nbytes


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_call_allocates_little_but_its_results(name):
    """Every buffer comes from the pool, so once the results are dropped it holds all that the call took."""
    arguments = WORKLOADS[name].arguments(scale=1 / 8)
    program = fuser.jit(WORKLOADS[name].function).compile(*arguments)
    pool.empty()
    result_bytes = total_bytes(program(*arguments))
    assert pool.idle_bytes() - result_bytes <= 0.1 * (total_bytes(arguments) + result_bytes)


def shifted_sum(x):
    return np.pad(x[:, 1:], ((0, 0), (0, 1))) + x


def test_more_than_two_billion_elements():
    x = np.zeros(PAST_32_BITS, np.int8)  # Pages that stay zero take no memory.
    rows = [0, 2**14, 2**15 - 1, 2**15]
    x[rows] = sample(len(rows), x.shape[1], dtype=np.int8)
    result, total = fuser.jit(lambda x: (shifted_sum(x), x.sum()))(x)
    assert_same(result[rows], shifted_sum(x[rows]))
    assert np.count_nonzero(result) == np.count_nonzero(result[rows])
    assert total == x[rows].sum()


def test_ptx_has_wide_indices_only_where_it_needs_them():
    def wide_arithmetic(shape):
        x = np.zeros(shape, np.int8)
        program = fuser.jit(shifted_sum, target="cuda", arch="sm_80").compile(x)
        assert_no_spills(program)
        return re.findall(r"= arith\.(?:addi|muli) .* : i64", program.ir(after="lower-to-gpu"))

    assert len(wide_arithmetic(PAST_32_BITS)) > len(wide_arithmetic((2**10 + 1, 2**16)))


def test_the_simulator_reaches_past_32_bits():
    x = np.zeros(PAST_32_BITS, np.int8)
    x[-1] = sample(x.shape[1], dtype=np.int8)
    checked(lambda x: shifted_sum(x)[-2:, -100:], x, target="sim")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX2 is an x86 extension")
@pytest.mark.parametrize("name", ["rope_qkv_bf16", "stencil", "transpose", "embeddings", "cat_softmax"])
def test_code_for_avx2_alone(name, tmp_path):
    arguments = WORKLOADS[name].arguments(scale=1 / 256)
    ulps = 16 if name == "cat_softmax" else 0
    program = checked(WORKLOADS[name].function, *arguments, arch="x86-64-v3", ulps=ulps)
    assert not any("avx512" in feature for feature in program._artifact.cpu_features)
    source, output = tmp_path / "traced.mlir", tmp_path / "kernels.s"
    source.write_text(program.ir())
    assert opt.main([str(source), *program.pipeline, "--emit=asm", "-o", str(output)]) == 0
    assembly = output.read_text()
    assert "ymm" in assembly
    assert "zmm" not in assembly


def test_a_captured_array_is_held_once_however_often_it_is_used():
    table = sample(64, 64)

    def repeated(x):
        for _ in range(20):
            x = np.minimum(x * table, 2)
        return x

    assert checked(repeated, sample(64, 64, seed=1)).ir().count('dense<"0x') == 1
