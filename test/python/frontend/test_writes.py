"""A function writes to its arguments as it would in NumPy."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from agreement import check_in_place, sample
from numpy.lib.stride_tricks import as_strided

import fuser


def slices(x, y):
    x[1:-1, ::2] += y[:-2, ::2]
    x[0] = 7
    x[:, -1] *= x[:, 0]
    y[::-1, 1] = x[:, 2]
    y[2, 3] -= 1


def functions(x, y):
    np.multiply(x, y, out=x)
    np.add(x, 1, out=y, where=x > 0)
    np.copyto(x[1:], y[:-1], where=y[1:] < 1)
    np.clip(y, -1, 1, out=y)
    np.max(x, axis=0, out=y[0])
    x[2].fill(3)
    x[y > 0.5] = 0


def views(x, y):
    turned, corner = x.T[::2, ::-1], x[:3, :3]
    turned[1:] *= 2
    x[1][None][0, 2:4] += 1
    y.view(np.int32)[0] = 1 << 30
    return corner + 1, turned.max()


def neighbours(x, y):
    x[1:] += x[:-1]
    y[:, :-1] = y[:, 1:]
    x[...] = x[::-1]


def old_values(x, y):
    first, doubled = x[0].copy(), y * 2
    x[0] = x[1]
    x[1] = first
    y[1:] = 0
    return first + x[0], doubled - y


def exchange(x, y):
    held = x.copy()
    x[...] = y
    y[...] = held


def row_chosen_by_data(x, y):
    x[y[0].argmax()] += 1


@pytest.mark.parametrize(
    "function", [slices, functions, views, neighbours, old_values, exchange, row_chosen_by_data]
)
@pytest.mark.alternating
def test_arguments_end_as_in_numpy(function, target):
    def dense():
        return sample(9, 8), sample(9, 8, seed=1)

    def strided():
        return sample(8, 9).T, sample(19, 11)[::-2, 2:-1][1:]

    def longer():
        return sample(41, 8), sample(41, 8, seed=1)

    check_in_place(function, dense, strided, longer, dense, target=target)


def test_a_reshape_of_a_row_major_argument_is_a_view():
    def function(x):
        x.reshape(-1)[5:50] = 0
        x[2:].ravel()[::7] += 1

    jitted = check_in_place(function, lambda: [sample(9, 8)])
    x = sample(8, 9).T
    with pytest.raises(fuser.UnsupportedError, match="since it is an argument, write to it directly"):
        jitted(x)
    assert np.array_equal(x, sample(8, 9).T)


def test_a_written_argument_is_returned_as_itself():
    def function(x, y):
        x += 1
        return x, y, x.copy(), x[1:]

    jitted, (x, y) = fuser.jit(function), np.zeros((2, 3))
    for calls in 1, 2:
        same, *fresh = jitted(x, y)
        assert same is x and x.tolist() == fresh[1].tolist() == [calls] * 3
        assert not any(np.shares_memory(result, argument) for result in fresh for argument in (x, y))


def test_an_attribute_is_written_in_place():
    class Rod:
        def __init__(self):
            self.heat = np.arange(5.0) ** 2

        @fuser.jit
        def step(self):
            self.heat[1:-1] += 0.5 * np.diff(self.heat, 2)
            self.heat *= 2

    rod = Rod()
    heat = rod.heat
    rod.step()
    assert rod.heat is heat and heat.tolist() == [0, 4, 10, 20, 32]


def add_shifted(out, x):
    out[1:] += x[:-1]
    return x.sum()


@pytest.mark.parametrize(
    "parts",
    [
        lambda a: (a[:, :4], a[:, 4:]),
        lambda a: (a[:, ::2], a[:, 1::2]),
        lambda a: (a[:3, 1:], a[3:, 1:]),
        lambda a: (a, a),
        lambda a: (a[:, :4], a[:, :4]),
    ],
)
def test_parts_of_one_array(parts, target):
    jitted = fuser.jit(add_shifted, target=target)
    for _ in range(2):
        ours, theirs = sample(6, 8, dtype=np.int32), sample(6, 8, dtype=np.int32)
        assert jitted(*parts(ours)) == add_shifted(*parts(theirs))
        assert np.array_equal(ours, theirs)


def test_overlap_is_a_fact_of_each_call():
    jitted, memory = fuser.jit(add_shifted), np.arange(16)
    for _ in range(2):
        jitted(memory[:8], memory[8:])
        before = memory.copy()
        with pytest.raises(ValueError, match="add_shifted writes to out, which overlaps x in memory"):
            jitted(memory[:8], memory[2:10])
        assert np.array_equal(memory, before)
        assert jitted(memory[:8], memory[:8]) == add_shifted(before[:8], before[:8])
        assert np.array_equal(memory, before)
    assert jitted.cache_info().compiles == 2


def test_a_write_that_changes_nothing_only_while_the_arguments_are_one():
    def function(out, x):
        out[1:] = x[1:]

    jitted, out = fuser.jit(function), np.zeros(3)
    jitted(out, out)
    jitted(out, np.ones(3))
    assert out.tolist() == [0, 1, 1]


def increment_both(x, y):
    x += 1
    y += 1


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("unwritable", "message"),
    [
        (lambda: read_only(np.zeros(4, np.float32)), "assignment destination is read-only"),
        (lambda: np.broadcast_to(np.float32(0), 4), "assignment destination is read-only"),
        (lambda: jnp.zeros(4), "assignment destination is read-only"),
        (lambda: as_strided(np.zeros(1, np.float32), (4,), (0,)), "elements that share their memory"),
        (lambda: torch.zeros(1).expand(4), "elements that share their memory"),
    ],
)
def test_what_cannot_be_written_is_refused_before_anything_is(unwritable, message):
    jitted, x = fuser.jit(increment_both), np.zeros(4, np.float32)
    program = jitted.compile(x, x.copy())
    jitted(x.copy(), x.copy())
    with pytest.raises(ValueError, match=rf"{message}.*test_writes.py:\d+"):
        jitted(x, unwritable())
    with pytest.raises(ValueError, match=f"increment_both writes to y: .*{message}"):
        program(x, unwritable())
    assert not x.any()


def test_a_bad_index_changes_nothing(target):
    def function(x, table, ids):
        x += table[ids]

    x = np.zeros(3)
    with pytest.raises(IndexError):
        fuser.jit(function, target=target)(x, np.ones(4), np.array([0, 9, 1]))
    assert not x.any()


def test_autograd_hears_of_a_write_to_a_tensor(target):
    jitted = fuser.jit(increment_both, target=target)
    for _ in range(2):
        weight, x, y = torch.ones(4, requires_grad=True), torch.zeros(4), torch.zeros(4, 2).T
        loss = (weight * x).sum()
        jitted(x, y)
        assert x.tolist() == y[1].tolist() == [1] * 4
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_captured_array_is_never_written():
    table = np.zeros(3)

    def function(x):
        table[:] = x

    with pytest.raises(fuser.FuserError, match="plain array that the function did not make"):
        fuser.jit(function)(np.ones(3))
    assert not table.any()
