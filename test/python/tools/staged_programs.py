"""Small programs that between them use every op and every kind of kernel."""

import numpy as np
from agreement import bfloat16, sample

import fuser


def rope(x, cos, sin):
    half = x.shape[-1] // 2
    return x * cos + np.concatenate([-x[..., half:], x[..., :half]], axis=-1) * sin


def stencil(x):
    t = np.pad(np.tanh(x), 1)
    return t[1:-1, 2:] + t[1:-1, :-2] + t[2:, 1:-1] + t[:-2, 1:-1]


def group_norm(x, groups):
    rows = x.reshape(x.shape[0], groups, -1)
    variance, mean = fuser.ops.var_mean(rows, axis=-1, keepdims=True)
    return ((rows - mean) * fuser.ops.rsqrt(variance + 1e-5)).reshape(x.shape)


def lookups(a, b, i, j):
    return a[i], b[j].sum(axis=1)


def strided(x, scale):
    return np.tril(x[::-2] * scale) + np.array([1.5, -0.0, np.inf], np.float32)


PROGRAMS = {
    "rope": (rope, lambda: [sample(*shape, dtype=bfloat16) for shape in [(3, 9, 64), (9, 64), (9, 64)]]),
    "stencil": (stencil, lambda: [sample(40, 300)]),
    "group_norm": (group_norm, lambda: [sample(5, 96), 3]),
    "long_sum": (lambda x: (x.mean(), x.argmax()), lambda: [sample(200_001)]),
    "transpose": (lambda x: x.T + 1, lambda: [sample(130, 256, dtype=np.uint8)]),
    "lookups": (lookups, lambda: [sample(50, 8), sample(20, 12), np.arange(7), np.ones((4, 3), np.int32)]),
    "strided": (strided, lambda: [sample(4, 12)[1:].T, 0.5]),
}


def compiled(name, dynamic, target="cuda"):
    function, arguments = PROGRAMS[name]
    return fuser.jit(function, target=target, dynamic=dynamic).compile(*arguments())
