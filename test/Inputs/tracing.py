"""For lit tests whose input would be unreadable as generic IR: they are written in NumPy, and traced.

`%python %s sm_80 --recompute=strategy=stage` runs the usual pipeline for that target on each `@case`, up
to the last pass named and with the options given, and prints the IR. Any other pass runs afterwards.
"""

import sys

import numpy as np

import fuser
from fuser.transforms.driver.inspection import ir_after
from fuser.transforms.driver.pipeline import split_flag


def f32(*shape):
    return np.zeros(shape, np.float32)


def i64(*shape):
    return np.zeros(shape, np.int64)


def rot(x):
    """Swaps the halves of the last axis."""
    half = x.shape[-1] // 2
    return np.concatenate([x[..., half:], x[..., :half]], axis=-1)


def rmsnorm(x):
    return x * fuser.ops.rsqrt(np.mean(x * x, axis=-1, keepdims=True))


def case(*arguments, **options):
    def show(function):
        target, *flags = sys.argv[1:]
        program = fuser.jit(function, target="cuda", **options).compile(*arguments)
        lowering = "lower-to-gpu" if target.startswith("sm_") else "lower-to-cpu"
        usual = dict(split_flag(flag.replace("lower-to-gpu", lowering)) for flag in program.pipeline)
        extra = dict(map(split_flag, flags))
        last = [name for name in extra if name in usual][-1]
        names = [
            *list(usual)[: list(usual).index(last)],
            last,
            *(name for name in extra if name not in usual),
        ]
        pipeline = [
            f"--{name}={usual.get(name, '').replace('sm_80', target)} {extra.get(name, '')}" for name in names
        ]
        print(ir_after(program.ir(), pipeline, names[-1]))
        return function

    return show
