"""A schedule that is written by hand runs as written, and changes no answer."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import pytest
from agreement import assert_same, sample

import fuser

EXAMPLE = Path(__file__).parents[3] / "examples/scheduled.mlir"
TEMPLATE = """
!id = !iterdomain.id
!x = tensor<6x100xf32>
!y = {result}
func.func @f(%x: !x) -> !y {{
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  %rows, %cols = "iterdomain.axes"(%x) : (!x) -> (!id, !id)
  {body}
  {transforms}
  "iterdomain.loops"(%y, {axes}) {{bindings = {bindings}}} : (!y, {types}) -> ()
  return %y : !y
}}
"""
PADDED_SQUARE = """
  %zero = arith.constant 0.0 : f32
  %square = arith.mulf %x, %x : !x
  %wide = "iterdomain.resize"(%cols, %c2, %c4) {kind = "iteration"} : (!id, index, index) -> !id
  %y = "iterdomain.pad"(%square, %zero, %rows, %wide) : (!x, f32, !id, !id) -> !y
  %i, %j = "iterdomain.axes"(%y) : (!y) -> (!id, !id)
"""
ROW_SUMS = """
  %y = "iterdomain.reduce"(%x) {axes = [1], kind = "sum"} : (!x) -> !y
  %i, %j = "iterdomain.axes"(%x) : (!x) -> (!id, !id)
"""


def scheduled(body, result, transforms, loops):
    """In `transforms`, `j/4=a,b` is a split and `i*j=k` a merge. `loops` is like `i:block j:thread`."""
    transforms = re.sub(
        r"(\w+)/(\d+)=(\w+),(\w+)",
        r'%\3, %\4 = "iterdomain.split"(%\1, %c\2) : (!id, index) -> (!id, !id)',
        transforms,
    )
    transforms = re.sub(
        r"(\w+)\*(\w+)=(\w+)", r'%\3 = "iterdomain.merge"(%\1, %\2) : (!id, !id) -> !id', transforms
    )
    axes, bindings = zip(*(loop.split(":") for loop in loops.split()))
    return TEMPLATE.format(
        result=result,
        body=body,
        transforms=transforms,
        axes=", ".join(f"%{axis}" for axis in axes),
        bindings=json.dumps(bindings),
        types=", ".join(itertools.repeat("!id", len(axes))),
    )


def launch_of(program):
    """The number of blocks, and of threads in each."""
    text = program.ir(after="expand-arithmetic")
    return tuple(map(int, re.search(r'"iterdomain.launch"\(%c(\d+).*threads = (\d+)', text).groups()))


@pytest.mark.parametrize(
    ("transforms", "loops", "blocks", "threads"),
    [
        ("", "i:block j:thread", 6, 106),
        ("", "j:block i:unroll", 106, 1),
        ("", "i:serial j:serial", 1, 1),
        ("j/4=a,b", "i:block a:thread b:vector", 6, 27),
        ("j/4=a,b a/2=c,d", "c:block i:thread_y d:thread b:unroll", 14, 12),
        ("i*j=k k/32=a,b a/2=c,d", "c:block d:serial b:thread", 10, 32),
        ("j*i=k k/4=a,b a/32=c,d", "c:block d:thread b:vector", 5, 32),
    ],
)
def test_elementwise_loops(target, transforms, loops, blocks, threads):
    function = fuser.from_mlir(
        scheduled(PADDED_SQUARE, "tensor<6x106xf32>", transforms, loops), target=target
    )
    x = sample(6, 100)
    assert_same(function(x), np.pad(x * x, ((0, 0), (2, 4))))
    assert launch_of(function.compile(x)) == (blocks, threads if target == "sim" else 1)


@pytest.mark.parametrize(
    ("transforms", "loops", "blocks", "threads"),
    [
        ("j/32=a,b", "i:block a:serial b:thread", 6, 32),
        ("j/4=a,b a/32=c,d", "i:block c:unroll d:thread b:vector", 6, 32),
        ("i/2=m,n j/32=a,b", "m:block n:thread_y a:serial b:thread", 3, 64),
        ("", "i:block j:thread", 6, 128),
        ("i/4=m,n", "m:block j:serial n:thread", 2, 32),
    ],
)
def test_reduction_loops(target, transforms, loops, blocks, threads):
    function = fuser.from_mlir(scheduled(ROW_SUMS, "tensor<6xf32>", transforms, loops), target=target)
    x = sample(6, 100, dtype=np.int8).astype(np.float32)  # Whole numbers add up exactly, in any order.
    assert_same(function(x), x.sum(axis=1))
    assert launch_of(function.compile(x)) == (blocks, threads if target == "sim" else 1)


def test_an_illegal_schedule_is_refused_before_anything_runs(target):
    text = scheduled(ROW_SUMS, "tensor<6xf32>", "", "j:block i:thread")
    with pytest.raises(fuser.FuserError, match=r":\d+:\d+: error: loops: a reduced axis is bound to 'block'"):
        fuser.from_mlir(text, target=target).compile(sample(6, 100))


def test_the_example(target):
    blur, x = fuser.from_mlir(EXAMPLE.read_text(), target=target), sample(64, 1026)
    t = np.sin(x)
    assert_same(blur(x), t[:, :-2] + t[:, 1:-1] + t[:, 2:], ulps=8, scale=1)
    program = blur.compile(x)
    assert '["block", "unroll", "thread", "vector"]' in program.ir(after="schedule")
    assert launch_of(program) == (64, 128 if target == "sim" else 1)
    if target == "sim":
        (kernel,) = program.kernels
        assert "bar.sync" in kernel.ptx and "st.global.v4" in kernel.ptx
        assert program.profile(x).requested_bytes == 64 * (1026 + 1024) * 4
