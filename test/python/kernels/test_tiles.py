"""Kernels whose blocks keep something on chip for a reason other than a resize."""

import numpy as np
import pytest

import fuser
from fuser.transforms.codegen.assemble import assemble


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def compiled_and_checked(function, *arguments, **options):
    program = fuser.jit(function, **options).compile(*arguments)
    np.testing.assert_allclose(program(*arguments), function(*arguments), rtol=1e-4, atol=1e-4)
    return program


def standardized(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


@pytest.mark.parametrize(("length", "arch"), [(50_001, "sm_80"), (53_248, "sm_80"), (65_536, "sm_90")])
def test_a_long_row_is_divided_between_registers_and_shared_memory(length, arch):
    x = normal(2, length)
    program = compiled_and_checked(standardized, x, target="sim", arch=arch)
    assert "staged all but the first" in program.explain()
    assert program.profile(x).requested_bytes == 2 * x.nbytes
    assert assemble(program.kernels[0].ptx, arch).spill_bytes == 0


@pytest.mark.parametrize("length", [57_000, 65_536])
def test_a_row_that_would_spill_is_read_again(length):
    """Code for sm_80 must fit the 99 KiB of later GPUs, which with the registers is too little for these."""
    program = compiled_and_checked(standardized, normal(2, length), target="sim")
    assert "staged" not in program.explain()
    assert assemble(program.kernels[0].ptx, "sm_80").spill_bytes == 0


def test_a_costly_broadcast_is_staged_in_its_users_kernel(target):
    program = compiled_and_checked(
        lambda x, a: x * np.cos(a), normal(2, 16, 64, 128), normal(64, 128), target=target
    )
    assert len(program.kernels) == 1
    assert "staged math.cos" in program.explain()


def test_a_row_reduction_is_cut_from_users_that_run_down_columns(target):
    along_rows = compiled_and_checked(lambda x: x - x.sum(1)[:, None], normal(256, 256), target=target)
    down_columns = compiled_and_checked(lambda x: x - x.sum(1)[None, :], normal(256, 256), target=target)
    assert (len(along_rows.kernels), len(down_columns.kernels)) == (1, 2)
    assert "would write a column" in down_columns.explain()


def test_sizes_that_share_their_parts_are_never_written_out(target):
    """Each step's extent mentions the last one's twice, so as a tree it would have 2^40 leaves."""

    def symmetrized(x):
        for _ in range(40):
            x = x[:, :24] * 0.5 + x[:, :24].T * 0.5
        return x

    compiled_and_checked(symmetrized, normal(24, 50), target=target, dynamic=True)
