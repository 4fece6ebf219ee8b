"""Seeded chains of casts and exact ops. LLVM merges neighbouring ops, and must not merge roundings away."""

import random

import numpy as np
import pytest
from accuracy import FLOATS, HALVES, assert_same_bits
from elementwise_kernels import BFLOAT16, element_type, run_on_cpu, run_on_simulator

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

OPS = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "math.sqrt": np.sqrt,
    "math.floor": np.floor,
    "math.absf": np.abs,
    "arith.negf": np.negative,
}


class Chain:
    """A kernel's body, built beside NumPy's values for it."""

    def __init__(self, inputs, lanes):
        self.lanes, self.lines, self.values = lanes, [], dict(zip(("%a", "%b"), inputs))

    def type_of(self, dtype):
        return element_type(dtype) if self.lanes == 1 else f"vector<{self.lanes}x{element_type(dtype)}>"

    def add(self, text, value):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        self.values[name] = value
        return name

    def cast(self, name, dtype):
        source = self.values[name].dtype
        if source == dtype:
            return name
        if source.itemsize == dtype.itemsize:
            return self.cast(self.cast(name, np.dtype(np.float32)), dtype)
        op = "extf" if source.itemsize < dtype.itemsize else "truncf"
        text = f"arith.{op} {name} : {self.type_of(source)} to {self.type_of(dtype)}"
        return self.add(text, self.values[name].astype(dtype))

    def apply(self, op, dtype, names):
        operands = [self.cast(name, dtype) for name in names[: OPS[op].nin]]
        value = OPS[op](*(self.values[name] for name in operands))
        return self.add(f"{op} {', '.join(operands)} : {self.type_of(dtype)}", value)


def check_chain(seed, run, lanes):
    choose, rng = random.Random(seed).choice, np.random.default_rng(seed)
    inputs = rng.uniform(-0.2, 2, (2, 16384)) * np.exp2(rng.integers(-12, 6, (2, 16384)))
    inputs = inputs.astype(choose(HALVES + FLOATS))
    chain, last = Chain(inputs, lanes), "%a"
    for _ in range(4):
        last = chain.cast(last, choose(HALVES + FLOATS))
        last = chain.apply(choose(list(OPS)), choose(HALVES + FLOATS), [last, choose(list(chain.values))])
    last = chain.cast(last, choose(HALVES + FLOATS))
    expected = chain.values[last]
    body = "\n".join([*chain.lines, f"%r = arith.bitcast {last} : $out to $out"])
    print(body)
    assert_same_bits(run(body, *inputs, output=expected.dtype, lanes=lanes), expected)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("lanes", [1, 8])
@pytest.mark.parametrize("run", [run_on_cpu, run_on_simulator])
def test_chain(run, lanes, seed):
    check_chain(seed, run, lanes)


def test_a_product_of_bfloat16s_is_not_computed_in_float16(run):
    x, y = np.array([[1e6], [1e-3]]).astype(BFLOAT16)
    body = """%x = arith.extf %a : $in to $wide
              %y = arith.extf %b : $in to $wide
              %p = arith.mulf %x, %y : $wide
              %r = arith.truncf %p : $wide to $out"""
    assert_same_bits(run(body, x, y, output=np.float16), (x.astype(np.float32) * y).astype(np.float16))
