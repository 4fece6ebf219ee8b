"""Computed tensors that are wanted through more than one resize."""

import numpy as np
import pytest
from agreement import assert_same, sample
from inspection import checked, fused, rms_norm, softmax

import fuser
from fuser.tools.bench.programs import (
    CONFLICTS,
    STRATEGIES,
    compile_with,
    stacked_rotations,
    stacked_stencils,
)
from fuser.tools.workloads import rope
from fuser.tools.workloads import rotate_half as rot

ROWS, WIDTH = 128, 512


def pad(x, before, after):
    return np.pad(x, ((0, 0), (before, after)))


ROTATIONS = {
    "rot(t)": rot,
    "rot(t) + t": lambda t: rot(t) + t,
    "rot(rot(t)) + t": lambda t: rot(rot(t)) + t,
}
USES = ROTATIONS | {
    "two pads": lambda t: pad(t, 0, 1) + pad(t, 1, 0),
    "whole and sliced": lambda t: (t, t[:, 1:]),
    "both halves": lambda t: tuple(np.split(t, 2, axis=1)),
    "slices of two sizes": lambda t: (t[:, 1:], np.cos(t)[:, 2:]),
    "last column": lambda t: t[:, -1:],
}


@pytest.mark.parametrize("use", USES)
def test_uses_of_a_costly_tensor_share_its_kernel(use, target):
    fused(lambda x: USES[use](np.sin(x)), sample(ROWS, WIDTH), target=target, ulps=8, scale=1.0)


@pytest.mark.parametrize("use", ROTATIONS)
def test_sin_is_evaluated_once_per_element(use):
    def instructions(function):
        return fuser.jit(function, target="sim").compile(x).profile(x).thread_instructions

    x = sample(ROWS, WIDTH)
    one_sin = instructions(np.sin) - instructions(np.negative)
    assert instructions(lambda x: ROTATIONS[use](np.sin(x))) - instructions(ROTATIONS[use]) < 1.25 * one_sin


def test_a_slice_of_a_broadcast_sum(target):
    fused(lambda x, b: (x + b[:, None])[:, 1:], sample(ROWS, WIDTH), sample(ROWS), target=target)


def test_interleaved_rope(target):
    def interleaved(x, cos, sin):
        even, odd = x[..., ::2], x[..., 1::2]
        return np.stack([even * cos - odd * sin, even * sin + odd * cos], axis=-1).reshape(x.shape)

    fused(interleaved, sample(8, 64, 128), sample(64, 64), sample(64, 64, seed=1), target=target)


def test_rope_of_grouped_queries_and_keys(target):
    def grouped(q, k, cos, sin):
        return rope(q, cos, sin), np.repeat(rope(k, cos, sin), 4, axis=1)

    angles = sample(32, 128), sample(32, 128, seed=1)
    fused(grouped, sample(1, 32, 32, 128), sample(1, 8, 32, 128), *angles, target=target)


BESIDE_REDUCTIONS = {
    "rope of a norm": (lambda q, cos, sin: rope(rms_norm(q), cos, sin), [(8, 64, 128), (64, 128), (64, 128)]),
    "two norms joined": (
        lambda a, b: np.concatenate([rms_norm(a), rms_norm(b)], -1),
        [(ROWS, WIDTH), (ROWS, 384)],
    ),
    "slice of a softmax": (lambda x: softmax(x)[:, 2:-2] * WIDTH, [(ROWS, WIDTH)]),
    "sum of a pad": (lambda x: pad(np.exp(x), 2, 3).sum(-1), [(ROWS, WIDTH)]),
}


@pytest.mark.parametrize("name", BESIDE_REDUCTIONS)
def test_a_resize_beside_a_reduction(name, target):
    function, shapes = BESIDE_REDUCTIONS[name]
    arguments = [sample(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    fused(function, *arguments, target=target, ulps=16, scale=2.0)


def test_results_of_very_different_sizes_get_their_own_kernels(target):
    def unequal(x):
        t = np.sin(x)
        return t[:1, :8], np.tile(t, (4, 1))

    program = checked(unequal, sample(ROWS, WIDTH), target=target, ulps=4)
    assert len(program.kernels) <= 2


@pytest.mark.parametrize(("stack", "depth", "most"), [(stacked_rotations, 12, 2), (stacked_stencils, 10, 3)])
def test_stacked_conflicts(stack, depth, most, target):
    """Rounding errors grow with depth, so the reference is the same code, run a layer at a time."""
    x = expected = sample(ROWS // 4, WIDTH)
    layer = checked(lambda x: stack(x, 1), x, target=target, ulps=16, scale=1.0)
    for _ in range(depth):
        expected = layer(expected)
    whole, half = (fuser.jit(stack, target=target).compile(x, n) for n in (depth, depth // 2))
    assert_same(whole(x, depth), expected)
    assert len(whole.kernels) <= most, whole.explain()
    assert code_size(whole) <= 3 * code_size(half)


def code_size(program):
    return len(program._artifact.object_code or "".join({kernel.ptx for kernel in program.kernels}))


@pytest.mark.parametrize("name", CONFLICTS)
@pytest.mark.alternating
def test_every_resolution_gives_the_same_bits(name, target):
    x = sample(67, 301) if name != "rotation of sin" else sample(67, 300)
    expected = checked(CONFLICTS[name], x, target=target, ulps=64, scale=2.0)(x)
    for strategy in STRATEGIES:
        program = compile_with(CONFLICTS[name], [x], f"--recompute=strategy={strategy}", target=target)
        assert_same(program(x), expected)


@pytest.mark.parametrize(
    ("strategy", "kernels", "word"),
    [("recompute", 1, "recomputed"), ("stage", 1, "staged"), ("cut", 2, "cut")],
)
def test_a_resolution_can_be_chosen_and_is_explained(strategy, kernels, word, target):
    option = f"--recompute=strategy={strategy}"
    program = compile_with(CONFLICTS["three-point of sin"], [sample(ROWS, WIDTH)], option, target=target)
    assert len(program.kernels) == kernels
    assert word in program.explain()
    assert ("iterdomain.stage" in program.ir(after="recompute")) == (strategy == "stage")


def butterflies(x):
    half = 1
    while half < x.size:
        pairs = x.reshape(-1, 2, half)
        x = np.stack([pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]], axis=1).ravel()
        half *= 2
    return x


def test_work_under_a_stage_counts_for_every_block_that_repeats_it(target):
    """Each result depends on every input, so one kernel would redo the early levels in every block."""
    x = sample(1 << 16, dtype=np.int32)
    program = checked(butterflies, x, target=target)
    assert len(program.kernels) > 1
    if target == "sim":
        assert program.profile(x).thread_instructions < 100 * x.size * 16
