"""A kernel's parameters show in `explain()`, and `--schedule` sets them."""

import re

import numpy as np
import pytest
from agreement import assert_same, sample
from recompiling import code_of

import fuser
from fuser.tools.bench.programs import compile_with, three_point

X = sample(72, 520, dtype=np.int8).astype(np.float32)  # Whole numbers add up exactly, in any order.
KINDS = {
    "pointwise": lambda x: x[:, 1:] + 1,
    "staged": lambda x: three_point(np.tanh(np.sin(x))),
    "transpose": lambda x: x.T + 1,
    "rows": lambda x: x - x.sum(axis=1, keepdims=True),
    "columns": lambda x: x.sum(axis=0),
}
OTHERS = {
    ("cpu", "pointwise"): "extents=5x100 loop_order=1x0 lanes=4 align=1",
    ("cpu", "staged"): "extents=3x64 block_order=1x0 lanes=2",
    ("cpu", "transpose"): "extents=16x32 lanes=8",
    ("cpu", "rows"): "extents=7x0 tile_lanes=4",
    ("cpu", "columns"): "extents=24 lanes=4",
    ("sim", "pointwise"): "lanes=2 unroll=3 threads=96 merge_rows=0",
    ("sim", "staged"): "extents=2x100 threads=64",
    ("sim", "transpose"): "extents=32x16 threads=64",
    ("sim", "rows"): "rows=3 row_threads=64 persistent=0 tile_lanes=2",
    ("sim", "columns"): "lanes=2 width=16 height=4",
}


def parameters_of(program):
    return dict(re.findall(r"parameters of (\w+): (.*)", program.explain()))


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_shown_can_be_set(target, kind):
    usual = fuser.jit(KINDS[kind], target=target).compile(X)
    (shown,) = parameters_of(usual).values()
    assert code_of(compile_with(KINDS[kind], [X], f"--schedule={shown}", target=target)) == code_of(usual)
    other = compile_with(KINDS[kind], [X], f"--schedule={OTHERS[target, kind]}", target=target)
    (shown,) = parameters_of(other).values()
    assert set(OTHERS[target, kind].split()) <= set(shown.split())
    assert code_of(other) != code_of(usual)
    assert_same(other(X), usual(X))


def two_kernels(x):
    return x - x.sum(axis=0) * x.sum(axis=1, keepdims=True)


def test_a_name_picks_one_kernel():
    before = parameters_of(fuser.jit(two_kernels, target="sim").compile(X))
    program = compile_with(two_kernels, [X], "--schedule=two_kernels_1.unroll=2", target="sim")
    changed = {name: shown for name, shown in parameters_of(program).items() if shown != before[name]}
    assert list(changed) == ["two_kernels_1"] and "unroll=2" in changed["two_kernels_1"]
    assert_same(program(X), two_kernels(X))


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("colour=3", "--schedule has no option 'colour'"),
        ("width=8", "width is a parameter of no kernel"),
        ("other_0.lanes=2", "other_0.lanes is a parameter of no kernel"),
        ("threads=0", "threads=0 does not fit lambda_0, which has lanes="),
        ("merge_rows=yes", "merge_rows=yes does not fit"),
        ("threads=2048", "a block of 2048 threads is over the limit of 1024"),
        ("lanes=3", "a vector of 3 lanes is not a power of two"),
    ],
)
def test_what_cannot_be_set(option, message):
    with pytest.raises(fuser.FuserError, match=message):
        compile_with(KINDS["pointwise"], [X], f"--schedule={option}", target="sim")
