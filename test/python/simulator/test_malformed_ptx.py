"""Whatever text it is given, the simulator runs it or raises its own error."""

import os
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from cuda_c import Result, kernel, module, run

from fuser.simulator import Device, SimulationError

MUTANTS = int(os.environ.get("FUSER_TEST_MUTANTS", "1000"))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("frobnicate.b32 r, r;", "unknown instruction `frobnicate.b32`"),
        ("add.sideways.s32 r, r, r;", "unknown instruction"),
        ("mul.s32 r, r, r;", "unknown instruction"),
        ("ret; mma.sync.aligned r;", "unknown instruction"),
        ("add.s32 r, r;", "operands do not fit"),
        ("add.s64 r, r, r;", "wrong width"),
        ("add.s32 r, r, other;", "`other` is neither a declared name"),
        ("mov.u32 r, %clock;", "`%clock` is neither"),
        ("mov.u32 %tid.x, r;", "not a declared register"),
        ("bra nowhere;", "no label nowhere"),
        ("@r ret;", "not a declared predicate"),
        ("call missing, ();", "not defined"),
        ("add.s32 r, r r;", "malformed operands"),
        (".reg .b32 r;", "declared twice"),
    ],
)
def test_refused_on_loading(statement, message):
    with pytest.raises(SimulationError, match=f"PTX line 7 .*{message}"):
        Device().load(module(f".reg .b32 r;\n{statement}"))


@pytest.mark.parametrize("text", ["", "\0", module("{" * 100_000), "/*" * 100_000, "a" * 100_000], ids=len)
def test_not_ptx_at_all(text):
    with pytest.raises(SimulationError):
        Device().load(text)


def test_recursion_is_refused():
    with pytest.raises(SimulationError, match="recursive"):
        Device().load(module("call f;") + ".func f() { call f; ret; }")


def test_computing_on_an_unwritten_register_is_legal():
    body = ".reg .b32 u; .reg .b64 a; ld.param.u64 a, [p]; div.s32 u, u, u; and.b32 u, u, 0; st.b32 [a], u;"
    assert run(module(body), 1, 1, Result(1, np.int32))[0] == 0


def seeds():
    reduction = """__shared__ float s[2]; float v = 0;
        for (int j = t; j < 128; j += 64) v += x[j];
        for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
        if (t % 32 == 0) s[t / 32] = v;
        __syncthreads();
        y[i] = s[0] + s[1] + atomicAdd(&count, __ballot_sync(~0u, v > 3));"""
    vectors = "float4 v = ((float4 *)x)[t % 32]; y[i] = (short)v.x / (int)v.y + fmaxf(v.z, v.w);"
    bodies = (reduction, vectors, "y[i] = sin(x[i] * 1e30);")
    return [kernel("float *x, float *y", body, "__device__ unsigned count = 1;") for body in bodies]


def mutate(ptx, generator):
    tokens = re.findall(r"[\w%$]+|\s+|.", ptx[ptx.index(".version") :])
    lines = ptx.split("\n")
    line, other = (generator.randrange(len(lines)) for _ in range(2))
    words = [place for place, token in enumerate(tokens) if not token.isspace()]
    place = generator.choice(words)
    match generator.randrange(7):
        case 0:
            del lines[line]
        case 1:
            lines.insert(line, lines[other])
        case 2:
            return ptx[: generator.randrange(len(ptx))]
        case kind:
            alike = [token for token in tokens if token[0] == tokens[place][0]]
            odd = [
                "",
                "-1",
                "0",
                "4294967296",
                "9" * 30,
                "_",
                "pred",
                "f16x2",
                "b8",
                "v4",
                "é",
                "{",
                "!",
                "|",
            ]
            tokens[place] = generator.choice({3: odd, 4: tokens}.get(kind, alike))
            return "".join(tokens)
    return "\n".join(lines)


def test_mutants_run_or_fail_cleanly():
    generator, originals = random.Random(0), seeds()
    x = np.arange(128, dtype=np.float32)
    refused = 0
    for _ in range(MUTANTS):
        (original,) = generator.choices(originals, weights=(4, 4, 1))
        try:
            run(mutate(original, generator), 2, 64, x, Result(128), device=Device(step_limit=3000))
        except SimulationError:
            refused += 1
    assert 0.2 * MUTANTS < refused < 0.9 * MUTANTS


def test_the_simulator_does_not_import_the_compiler():
    script = "import sys, fuser.simulator; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not re.search(r"\b(mlir|fuser\.(dialects|transforms))\b", loaded.stdout)
