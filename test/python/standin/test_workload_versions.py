"""Every version of a workload computes the same thing."""

import numpy as np
import pytest

from fuser.tools.workloads import WORKLOADS, from_torch, to_torch


def assert_same(actual, expected):
    actual, expected = (each if isinstance(each, tuple) else (each,) for each in (actual, expected))
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, expected):
        assert ours.dtype == theirs.dtype
        tolerance = 1e-2 if theirs.itemsize == 2 else 1e-4
        np.testing.assert_allclose(np.float32(ours), np.float32(theirs), rtol=tolerance, atol=1e-4)


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_torch_version_agrees(name):
    pytest.importorskip("torch")
    workload = WORKLOADS[name]
    arguments = workload.arguments(scale=1 / 512)
    results = workload.torch_function(*map(to_torch, arguments))
    results = results if isinstance(results, tuple) else (results,)
    assert all(each.is_contiguous() for each in results)
    assert_same(tuple(map(from_torch, results)), workload.function(*arguments))


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_same_text_runs_under_jax(name):
    jax = pytest.importorskip("jax")
    workload = WORKLOADS[name]
    arguments = workload.arguments(scale=1 / 512)
    assert_same(jax.jit(workload.under(jax.numpy))(*arguments), workload.function(*arguments))


@pytest.mark.parametrize("name", sorted(WORKLOADS.keys() - {"rope_decode"}))
def test_scale_sets_the_number_of_elements(name):
    small, large = (sum(each.size for each in WORKLOADS[name].arguments(scale=s)) for s in (1 / 256, 1 / 64))
    assert 3.5 < large / small < 4.5
