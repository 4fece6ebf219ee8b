"""The programs whose IR is kept in `released/`, as the first release printed it after each pass.

Those files are never regenerated. A name there is a program's, and then the machine that it was compiled for.
"""

import numpy as np
from agreement import sample

import fuser


def rope(x, cos):
    half = x.shape[-1] // 2
    return x * cos + np.concatenate([-x[..., half:], x[..., :half]], axis=-1)


def blur(x):
    t = np.pad(np.tanh(np.exp(x)), ((0, 0), (1, 1)))
    return t[:, 2:] + t[:, :-2] + t[:, 1:-1]


def two_transposes(x):
    y = x[:32].T + x[32:].T
    return y, (y * 2).T


PROGRAMS = {
    "rope": (rope, lambda: [sample(3, 9, 16), sample(9, 16)]),
    "blur": (blur, lambda: [sample(3, 300)]),
    "transposes": (two_transposes, lambda: [sample(64, 32)]),
    "softmax": (fuser.ops.softmax, lambda: [sample(2, 300)]),
    "long_row": (lambda x: x - x.max(axis=1, keepdims=True), lambda: [sample(2, 34816)]),
    "long_sum": (lambda x: x.max(), lambda: [sample(200_000)]),
    "lookups": (lambda a, b, i: (a[i], b[i, :2]), lambda: [sample(50, 8), sample(20, 4), np.arange(7)]),
}
