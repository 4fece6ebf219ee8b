"""Gathers from many tables, and other independent work that shares a launch."""

import numpy as np
import pytest
from agreement import assert_same, bfloat16, sample
from inspection import checked, fused, schedules

import fuser
from fuser.tools.workloads import embeddings, rope

CUDA_PARAMETER_BYTES = 32_764


def tables_and_ids(count, widths=(16,), dtypes=(np.float32,), shape=(33,)):
    """Each table has its own length, and its indices run from minus that length up to it."""
    random = np.random.default_rng(0)
    tables = [sample(20 + n, widths[n % len(widths)], dtype=dtypes[n % len(dtypes)]) for n in range(count)]
    return np.stack([random.integers(-len(table), len(table), shape) for table in tables]), *tables


def lookups(ids, *tables):
    return [table[ids[n]] for n, table in enumerate(tables)]


def bags(ids, *tables):
    return [rows.sum(axis=1) for rows in lookups(ids, *tables)]


@pytest.mark.parametrize("function", [embeddings, lookups])
def test_26_tables_are_one_launch(function, target):
    fused(function, *tables_and_ids(26), target=target)


def test_mixed_widths_and_dtypes_are_one_launch(target):
    arguments = tables_and_ids(26, (1, 7, 16, 64, 100), (np.float32, bfloat16, np.int8, np.float64))
    assert schedules(fused(lookups, *arguments, target=target)) == ["horizontal"]


@pytest.mark.parametrize("join", [list, np.hstack])
def test_sums_over_bags_are_one_launch(join, target):
    arguments = tables_and_ids(26, shape=(33, 5))
    fused(lambda *arguments: join(bags(*arguments)), *arguments, target=target, ulps=4, scale=4.0)


@pytest.mark.parametrize(
    ("function", "target"),
    [
        (embeddings, "cpu"),
        (lookups, "sim"),
        pytest.param(embeddings, "sim", marks=pytest.mark.long),
        pytest.param(lookups, "cpu", marks=pytest.mark.long),
    ],
)
def test_500_tables(function, target):
    plan = checked(function, *tables_and_ids(500, shape=(5,)), target=target)._artifact.plan
    assert len(plan.launches) <= 10
    if target == "sim":
        assert all(8 * len(launch.parameters) <= CUDA_PARAMETER_BYTES for launch in plan.launches)


def test_rope_at_looked_up_positions(target):
    def positioned(x, cos, sin, positions):
        return rope(x, cos[positions], sin[positions])

    angles = sample(51, 128), sample(51, 128, seed=1)
    fused(positioned, sample(8, 40, 128), *angles, sample(40, dtype=np.int32), target=target)


@pytest.mark.parametrize("function", [embeddings, lookups])
def test_each_table_keeps_its_own_bounds(function, target):
    ids, *tables = tables_and_ids(4)
    program = checked(function, np.full_like(ids, -1), *tables, target=target)
    for number, table in enumerate(tables):
        for index in len(table), -len(table) - 1:
            stray = ids.copy()
            stray[number, 17] = index
            with pytest.raises(IndexError, match=rf"{index}\b.*\b{len(table)}\b"):
                program(stray, *tables)
    assert_same(program(ids, *tables), function(ids, *tables))


def interleaved_users(ids, a, b, c):
    first = a[ids[0]] * 2
    second = b[ids[1]] - 1
    return first, second, c[ids[2]] + 3


def table_used_twice(ids, a, b, c):
    return a[ids[0]], b[ids[1]], a[ids[0, ::-1]], c[ids[2]]


@pytest.mark.parametrize("function", [interleaved_users, table_used_twice])
def test_independent_gathers_share_a_launch(function, target):
    fused(function, *tables_and_ids(3, widths=(16, 8, 5)), target=target)


def test_gathers_that_feed_each_others_indices(target):
    def chains(ids, links, table):
        once = links[ids]
        twice = links[once]
        return table[ids], once, table[twice], links[twice.max(keepdims=True)], table[once[:5]]

    checked(chains, sample(33, dtype=np.int64), sample(51, dtype=np.int32), sample(51, 16), target=target)


@pytest.mark.parametrize("function", [embeddings, lookups])
def test_empty_index_arrays(function, target):
    checked(function, *tables_and_ids(3, shape=(0,)), target=target)


def test_one_empty_index_array_among_others(target):
    ids, *tables = tables_and_ids(3)
    fused(lookups, [ids[0], ids[1, :0], ids[2]], *tables, target=target)


def test_an_optimizer_step_is_one_launch(target):
    def step(parameters, gradients, momenta, rate):
        momenta = [0.9 * momentum + gradient for momentum, gradient in zip(momenta, gradients)]
        return [parameter - rate * momentum for parameter, momentum in zip(parameters, momenta)], momenta

    shapes = [shape for n in range(1, 11) for shape in [(n + 3, 8 * n), (8 * n + 1,)]]
    state = [[sample(*shape, seed=seed) for shape in shapes] for seed in range(3)]
    assert schedules(fused(step, *state, 0.01, target=target)) == ["horizontal"]


def test_unchecked_indices_are_clamped_to_their_own_table(target):
    ids, *tables = tables_and_ids(3)
    result = fuser.jit(lookups, target=target, check_indices=False)(np.full_like(ids, 99), *tables)
    assert_same(result, lookups(np.full_like(ids, -1), *tables))
