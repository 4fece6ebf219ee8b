"""Noise is refused by name. Numbers from a fixed seed are a constant."""

import functools
import os
import random
import types

import numpy as np
import pytest
from agreement import check

import fuser

X = np.arange(3.0)
SHARED = np.random.default_rng(0)


class Noisy:
    """Draws in code that Python calls implicitly."""

    def __init__(self, draw):
        self.draw = draw

    def __neg__(self):
        return self.draw()


@pytest.mark.parametrize(
    ("function", "argument", "name"),
    [
        (lambda x, g: x + g.standard_normal(3), np.random.default_rng(0), "a Generator"),
        (lambda x, g: x + g.rand(), np.random.RandomState(0), "a RandomState"),
        (lambda x, g: x + g.rng.random(), types.SimpleNamespace(rng=random.Random(0)), "a Random"),
        (lambda x, g: x + np.random.default_rng(g).random(), np.random.default_rng(0), "a Generator"),
        (lambda x, draw: x + draw(), SHARED.random, "a Generator"),
        (lambda x, _: x + np.random.randn(3), None, "np.random.randn"),
        (lambda x, _: x + np.random.normal(x), None, "np.random.normal"),
        (lambda x, _: x if np.random.rand() < 2 else -x, None, "np.random.rand"),
        (lambda x, _: x + SHARED.normal(size=x.shape), None, "Generator.normal"),
        (lambda x, _: x + np.random.default_rng().random(), None, "Generator.random"),
        (lambda x, _: x + random.gauss(), None, "random.gauss"),
        (lambda x, _: x + os.urandom(1)[0], None, "urandom"),
        (lambda x, _: x + -Noisy(np.random.rand), None, "np.random"),
        (lambda x, _: x + -Noisy(SHARED.random), None, "Generator"),
    ],
)
def test_noise_is_refused(function, argument, name):
    with pytest.raises(fuser.UnsupportedError, match=f"{name}.* every call.*pass it in"):
        fuser.jit(function)(X, argument)


def test_a_fixed_seed_is_a_constant():
    @functools.cache
    def weights():
        return np.random.default_rng().random(3)

    def function(x, seed, unused):
        first, second = np.random.default_rng(seed).spawn(2)
        np.random.seed(seed)
        return (
            x * first.random(3)
            + second.normal()
            + np.random.rand()
            + random.Random(seed).random()
            + weights()
        )

    calls = [(X, seed, np.random.default_rng()) for seed in (1, 2, 1)]
    assert check(function, *calls).cache_info().compiles == 2
