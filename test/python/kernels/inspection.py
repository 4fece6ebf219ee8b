"""Asks what the compiler made of a function, having first checked that it gives NumPy's values."""

import numpy as np
from agreement import assert_same, eager

import fuser
from fuser.signature import flatten
from fuser.transforms.codegen.assemble import assemble


def checked(function, *arguments, ulps=0, scale=0.0, **options):
    """The Program for these arguments, which agrees with NumPy on them."""
    program = fuser.jit(function, **options).compile(*arguments)
    assert_same(program(*arguments), eager(function, *arguments), ulps, scale)
    return program


def fused(function, *arguments, **options):
    """As `checked`, for a function that must be one kernel with no intermediate buffer."""
    program = checked(function, *arguments, **options)
    assert len(program.kernels) == 1, program.explain()
    assert len(program._artifact.plan.buffers) == len(program._artifact.plan.results), program.explain()
    return program


def schedules(program):
    return [kernel.schedule for kernel in program.kernels]


def total_bytes(arrays):
    return sum(np.asarray(leaf).nbytes for leaf in flatten(arrays)[0])


def assert_no_spills(program):
    for ptx in {kernel.ptx for kernel in program.kernels}:
        assert assemble(ptx, program._artifact.arch).spill_bytes == 0


def rms_norm(x):
    return x / np.sqrt((x * x).mean(axis=-1, keepdims=True) + 1e-6)


def softmax(x):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
