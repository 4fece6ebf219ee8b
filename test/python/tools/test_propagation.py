"""What `--propagate-schedule` decides is what runs, and changes no answer."""

import os
import random
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from agreement import assert_same, sample
from recompiling import code_of, program_from
from written_loops import loops_on, op_named, text_of, traced, with_stages

import fuser
from fuser.dialects.compute_ops import Reduce
from fuser.dialects.view_ops import Reshape
from fuser.tools.bench.programs import five_point, three_point

ROOT = Path(__file__).parents[3]
ACROSS_PAD = (ROOT / "test/transforms/propagate_across_pad.mlir").read_text().split("// -----")


def whole_numbers(*shape):
    """They add up exactly, in any order."""
    return sample(*shape, dtype=np.int8).astype(np.float32)


def memories(program):
    return re.findall(r'memory = "(\w+)"', program.ir(after="propagate-schedule"))


def positions(program):
    """Of the tiles."""
    return list(map(int, re.findall(r"compute_at = (\d+)", program.ir(after="propagate-schedule"))))


@pytest.mark.parametrize(("number", "memory"), [(0, []), (1, ["shared"]), (2, ["registers"])])
def test_across_a_pad(target, number, memory):
    x = sample(64, 96)
    program = fuser.from_mlir(ACROSS_PAD[number], target=target).compile(x)
    assert_same(program(x), np.pad(np.sin(x), ((0, 0), (1, 1))), ulps=4)
    assert len(program.kernels) == 1 and memories(program) == memory
    if target == "sim":
        assert ("bar.sync" in program.kernels[0].ptx) == (memory == ["shared"])


def test_the_grid_stride_example(target):
    x = sample(100_001)
    program = fuser.from_mlir((ROOT / "examples/grid_stride.mlir").read_text(), target=target).compile(x)
    assert_same(program(x), np.diff(np.sin(x)), ulps=8, scale=1)
    assert positions(program) == [1]
    launch = re.search(r'"iterdomain.launch"\(%c(\d+), %c(\d+)', program.ir(after="expand-arithmetic"))
    assert launch[1] == "8" and 129 * 4 <= int(launch[2]) < 192 * 4


@pytest.mark.parametrize("stencil", [three_point, five_point])
def test_without_it_a_stage_compiles_to_other_code(target, stencil):
    x = sample(24, 130)
    function = traced(lambda x: stencil(np.sin(x)), x, staged=["math.sin"])
    loops = loops_on(function.results[0], "i/4=m,n j/32=a,b m:block n:serial a:serial b:thread")
    program = fuser.from_mlir(text_of(function, loops), target=target).compile(x)
    flags = [flag for flag in program.pipeline if flag != "--propagate-schedule"]
    without = program_from(program.ir(), flags, like=program)
    assert memories(program) == ["shared"]
    assert code_of(without) != code_of(program)
    assert_same(without(x), program(x))


def down_columns(x):
    t = np.exp(x)
    return t[:-2] + t[1:-1] + t[2:]


@pytest.mark.parametrize(
    ("schedule", "memory"),
    [
        ("j/4=a,b a/32=c,d c:block i:serial d:thread b:vector", "registers"),
        ("i/4=m,n m:block n:unroll j:thread", "registers"),
        ("i/4=m,n m:block n:thread_y j:thread", "shared"),
        ("j/32=a,b i:serial a:serial b:thread", "shared"),
    ],
)
def test_a_stencil_that_marches_down_rows(target, schedule, memory):
    x = sample(34, 200)
    function = traced(down_columns, x, staged=["math.exp"])
    program = fuser.from_mlir(text_of(function, loops_on(function.results[0], schedule)), target=target)
    assert_same(program(x), down_columns(x), ulps=8)
    assert memories(program.compile(x)) == [memory]


def test_the_loop_carries_two_rows_and_computes_one():
    x = sample(34, 128)
    function = traced(down_columns, x, staged=["math.exp"])
    text = text_of(function, loops_on(function.results[0], "i:serial j:thread"))
    program = fuser.from_mlir(text, target="sim").compile(x)
    loop = program.ir(after="lower-to-gpu").partition("scf.for")[2]
    assert "-> (f32, f32)" in loop.partition("\n")[0] and loop.count("math.exp") == 1
    assert program.profile(x).requested_bytes == (34 + 32) * 128 * 4


def test_a_sum_is_carried_through_the_loop_that_fills_a_tile(target):
    def total_variation(x):
        return abs(np.diff(x * x)).sum(axis=1)

    x = whole_numbers(3, 1001)
    function = traced(total_variation, x, staged=["arith.mulf"])
    sums = loops_on(op_named(function, "sum"), "j/64=a,b i:block a:serial b:thread")
    tile = loops_on(op_named(function, "stage"), "j/64=a,b i:serial a:serial b:thread", compute_at=2)
    program = fuser.from_mlir(text_of(function, sums, tile), target=target).compile(x)
    assert_same(program(x), total_variation(x))
    scratch = re.search(r'"iterdomain.launch"\(%c3, %c(\d+)', program.ir(after="expand-arithmetic"))[1]
    assert int(scratch) < 128 * 4


def test_a_normalization_accumulates_column_sums_in_the_same_loop(target):
    def centred_with_sums(x):
        centred = x - x.max(axis=2, keepdims=True)
        return centred, centred.sum(axis=1)

    x = whole_numbers(3, 10, 96)
    usual = fuser.jit(centred_with_sums, target=target).compile(x)
    kernel = traced(centred_with_sums, x)
    centred, sums = kernel.results
    written = Reshape(sums, sums.shape)
    greatest = next(t for t in kernel.tensors() if isinstance(t, Reduce) and t.kind == "max")
    attributes = {"kernel": True, "frame_axes": (0, 1, 2, 0, 2)}
    kernel = replace(kernel, name="both", results=[centred, written], attributes=attributes)
    text = text_of(
        kernel,
        loops_on(centred, "i:block j:serial k:thread"),
        loops_on(written, "i:serial j:thread", compute_at=0),
        loops_on(sums, "j:serial i:unroll k:thread", compute_at=0),
        loops_on(greatest, "i:serial j:serial k:thread", compute_at=1),
    )
    types = "(tensor<3x10x96xf32>, tensor<3x96xf32>)"
    host = f"""func.func @host(%x: tensor<3x10x96xf32>) -> {types} {{
      %y:2 = call @both(%x) : (tensor<3x10x96xf32>) -> {types}
      return %y#0, %y#1 : {types[1:-1]}
    }}"""
    program = program_from(text.replace("module {", f"module {{{host}", 1), usual.pipeline[-4:], like=usual)
    assert_same(program(x), centred_with_sums(x))
    if target == "sim":  # The row stays in registers from its maximum to both uses.
        assert program.profile(x).requested_bytes == 2 * x.nbytes + 3 * 96 * 4


def test_a_position_needs_that_many_loops():
    x = sample(34, 128)
    function = traced(down_columns, x, staged=["math.exp"])
    result = loops_on(function.results[0], "i:block j:thread")
    tile = loops_on(op_named(function, "stage"), "i:serial j:thread", compute_at=1)
    with pytest.raises(fuser.FuserError, match=r":\d+:\d+: error: loops: compute_at is 1, but its users"):
        fuser.from_mlir(text_of(function, result, tile), target="sim").compile(x)


def stencils(x):
    t = five_point(x * x)
    return three_point(abs(t))


SCHEDULED_AT_RANDOM = {
    "stencils": stencils,
    "reshaped": lambda x: np.diff((x * x).reshape(7, 3, 38), axis=1).reshape(14, 38) + 1,
    "transposed": lambda x: np.pad((x * x).T, 2)[1:] - abs(x[0, 0]),
    "normalized": lambda x: np.diff(abs(x - (x * x).max(axis=1, keepdims=True)), axis=0),
    "summed": lambda x: np.diff(abs(x * x - 9), axis=1).sum(axis=0),
    "broadcast": lambda x: abs(x[:, :1]) + (x * x)[2, ::-1],
}


def random_schedule(draw, rank):
    """Splits and merges, then bindings that keep within the limits."""
    axes, steps, fresh = dict.fromkeys("ijk"[:rank]), [], (f"v{n}" for n in range(99))
    for _ in range(draw.randint(1, 4)):
        old = draw.sample(list(axes), min(len(axes), draw.choice((1, 1, 1, 2))))
        if old[1:]:
            made = {next(fresh): None}
            steps.append(f"{old[0]}*{old[1]}={next(iter(made))}")
        else:
            made = {next(fresh): None, next(fresh): (factor := draw.choice((2, 3, 4, 8)))}
            steps.append(f"{old[0]}/{factor}={','.join(made)}")
        axes = {name: extent for name, extent in axes.items() if name not in old} | made
    unused = ["block", "thread", "thread_y", "vector", "unroll"]
    for name in draw.sample(list(axes), len(axes)):
        fitting = [b for b in unused if b == "block" or (axes[name] and (b, axes[name]) != ("vector", 3))]
        binding = draw.choice([*fitting, "serial"])
        unused = [other for other in unused if other != binding]
        steps.append(f"{name}:{binding}")
    return " ".join(steps)


@pytest.mark.parametrize("name", SCHEDULED_AT_RANDOM)
@pytest.mark.alternating
def test_any_schedule_on_any_tensor(target, name):
    x, program = whole_numbers(21, 38), SCHEDULED_AT_RANDOM[name]
    plain = traced(program, x)
    for seed in range(int(os.environ.get("FUSER_TEST_SCHEDULES", 3))):
        draw = random.Random(f"{name} {target} {seed}")
        staged = draw.sample(["arith.mulf", "math.absf"], draw.randint(0, 2))
        function = with_stages(plain, staged)
        candidates = [t for t in function.tensors() if t.rank and not t.needs_tile]
        tensor = draw.choice([function.results[0].looped_over, draw.choice(candidates)])
        schedule = random_schedule(draw, tensor.rank)
        try:
            run = fuser.from_mlir(text_of(function, loops_on(tensor, schedule)), target=target)
            assert_same(run(x), program(x))
        except Exception as error:
            error.add_note(f"seed {seed}: {schedule} on {tensor}, staging {staged}")
            raise
