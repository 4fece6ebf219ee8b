"""What is public must keep working in every release, so a new name has to be meant."""

import numpy as np

import fuser
from fuser.runtime import pool


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_the_public_names_are_those_of_the_guide():
    function = fuser.jit(np.negative)
    program = function.compile(np.ones(3))
    assert set(fuser.__all__) == {
        "FuserError",
        "Program",
        "UnsupportedError",
        "from_mlir",
        "jit",
        "load",
        "loop",
        "ops",
        "while_loop",
    }
    assert public(function) == {"cache_clear", "cache_info", "compile"}
    assert public(program) == {
        "explain",
        "graphviz",
        "ir",
        "kernels",
        "pipeline",
        "profile",
        "save",
        "target",
    }
    assert public(program.kernels[0]) == {"name", "ptx", "schedule"}
    assert set(fuser.ops.__all__) == {"erf", "pad", "rsqrt", "sigmoid", "softmax", "var_mean", "welford"}
    assert set(pool.__all__) == {"empty", "guard_pages", "idle_bytes", "set_cap"}
