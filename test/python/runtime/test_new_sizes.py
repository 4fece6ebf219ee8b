"""Calls with sizes never seen before are served from C, exactly as Python would serve them."""

import dataclasses
import itertools
import random

import handmade
import numpy as np
import pytest

import fuser
from fuser.program import Program
from fuser.runtime.memo import MISS
from fuser.runtime.plan import Argument, Compute, Require
from fuser.signature import Passed, flatten

X = np.arange(300, dtype=np.float32)
EDGES = [0, 1, -1, 2, -2, 7, -7, 2**31, 2**62, 2**63 - 1, -(2**63)]
BINARY = ["add", "sub", "mul", "floordiv", "min", "max", "eq", "ne", "lt", "le", "gt", "ge"]


def in_c(function, *args, **kwargs):
    return function._memo.recall(args, kwargs)


def sized_by(steps):
    """A Program of (x, factor, a, b) whose last step, on `a` and `b`, gives the width of its empty result."""
    artifact = handmade.artifact()
    plan = dataclasses.replace(
        artifact.plan,
        arguments=(*artifact.plan.arguments, *[Argument("index", None)] * 2),
        steps=(Compute("integer", (2,)), Compute("integer", (3,)), Compute("constant", (0,)), *steps),
        buffers=(dataclasses.replace(artifact.plan.buffers[0], shape=(2, 2 + len(steps))),),
        launches=(),
    )
    signature = dataclasses.replace(
        handmade.SIGNATURE,
        arguments=flatten(((0,) * 4, {}))[1],
        argument_leaves=(*handmade.SIGNATURE.argument_leaves, *[Passed("int")] * 2),
    )
    return Program(dataclasses.replace(artifact, plan=plan, kernels=()), signature, "cpu")


def random_steps(generator):
    """Some arithmetic that may pass 128 bits, perhaps a requirement, and the result modulo a prime."""
    steps = []
    for register in range(3, 9):
        op = generator.choice([*BINARY, "select", "mul", "mul", "floordiv"])
        operands = [register - 1, *generator.choices(range(register), k=2 if op == "select" else 1)]
        steps.append(Compute(op, tuple(generator.sample(operands, len(operands)))))
    steps += [Require(8, generator.choice(BINARY[6:]), generator.choice([0, 8, 8]), "refused")]
    steps += [Compute("constant", (1_000_003,)), Compute("floordiv", (8, 10)), Compute("mul", (11, 10))]
    return [*steps, Compute("sub", (8, 12))]


def shape_in_python(program, *args):
    try:
        return program._run(fuser.signature.Call(program._signature.parameters, args, {})).shape
    except fuser.FuserError:
        return None


def test_c_evaluates_plans_as_python_does():
    served = accepted = 0
    for seed in range(60):
        program = sized_by(random_steps(random.Random(seed)))
        expected = {pair: shape_in_python(program, X, 1.0, *pair) for pair in itertools.product(EDGES, EDGES)}
        if first := next((pair for pair, shape in expected.items() if shape), None):
            program(X, 1.0, *first)
        for pair, shape in expected.items():
            result = in_c(program, X, 1.0, *pair)
            assert result is MISS or result.shape == shape, (seed, pair)
            served += result is not MISS
            accepted += shape is not None
    assert 0.9 * accepted < served < accepted, "C leaves only what overflows to Python"


@pytest.mark.parametrize("integer", [int, np.int32])
def test_a_growing_cache_stays_in_c(integer):
    def append(cache, token, *, start):
        return np.concatenate([cache[start:], token])

    jitted, rows = fuser.jit(append, dynamic=True), X.reshape(75, 4)
    jitted(rows[:20], rows[-2:], start=integer(3))
    for length in range(21, 40):
        arguments, start = (rows[:length], rows[-2:]), integer(length % 5 + 1)
        np.testing.assert_array_equal(in_c(jitted, *arguments, start=start), append(*arguments, start=start))


def test_the_oldest_program_that_accepts_a_call_serves_it():
    """Even if it has never run, so that C has not met it. The function gives each Program away."""
    traces = itertools.count()
    jitted = fuser.jit(lambda x, n: x[n:] + next(traces))
    jitted.compile(X[:8], 1)
    newer = jitted(X[:9], 2)[0] - X[2]
    assert newer > 0
    assert in_c(jitted, X[:8], 1) is MISS
    for _ in range(2):
        assert jitted(X[:8], 1)[0] == X[1]
        assert in_c(jitted, X[:8], 3)[0] == X[3] + newer
        assert in_c(jitted, X[:20], 1)[0] == X[1] + newer


def test_integer_keys_are_not_sizes():
    jitted = fuser.jit(lambda arrays: sum(key * array for key, array in arrays.items()))
    for key in 2, 3:
        np.testing.assert_array_equal(jitted({key: X}), key * X)
