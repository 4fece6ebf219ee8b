"""Ops that have one right answer give NumPy's bits, in every float type."""

import numpy as np
import pytest
from accuracy import FLOATS, HALVES, argument_pairs, arguments, assert_same_bits, random_bits
from elementwise_kernels import BFLOAT16, run_on_cpu

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
every_float = pytest.mark.parametrize("dtype", HALVES + FLOATS, ids=str)


def round_half_away(x):
    wide = x.astype(np.float64)
    return np.copysign(np.trunc(np.abs(wide)) + (np.abs(wide - np.trunc(wide)) >= 0.5), wide).astype(x.dtype)


UNARY = {
    "arith.negf": np.negative,
    "math.absf": np.abs,
    "math.sqrt": np.sqrt,
    "math.floor": np.floor,
    "math.ceil": np.ceil,
    "math.trunc": np.trunc,
    "math.roundeven": np.rint,
    "math.round": round_half_away,
}
BINARY = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "math.copysign": np.copysign,
}
EXTREMA = {"maximumf": np.maximum, "minimumf": np.minimum, "maxnumf": np.fmax, "minnumf": np.fmin}


@every_float
@pytest.mark.parametrize("op", UNARY)
def test_unary(run, op, dtype):
    x = arguments(dtype, 4096)
    assert_same_bits(run(f"%r = {op} %a : $in", x), UNARY[op](x))


@every_float
@pytest.mark.parametrize("op", BINARY)
def test_binary(run, op, dtype):
    x, y = argument_pairs(dtype, 4096)
    assert_same_bits(run(f"%r = {op} %a, %b : $in", x, y), BINARY[op](x, y))


@every_float
@pytest.mark.parametrize("op", EXTREMA)
def test_extrema(run, op, dtype):
    x, y = (np.where(np.isnan(v), dtype.type(np.nan), v) for v in argument_pairs(dtype, 4096))
    # Between zeros, NumPy's choice varies with the machine and the length. This is x86's on long arrays.
    expected = np.where(x == y, x if dtype == np.float16 else y, EXTREMA[op](x, y))
    assert_same_bits(run(f"%r = arith.{op} %a, %b : $in", x, y), expected)


@every_float
@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("math.isnan %a", lambda x, y: np.isnan(x)),
        ("math.isinf %a", lambda x, y: np.isinf(x)),
        ("math.isfinite %a", lambda x, y: np.isfinite(x)),
        ("arith.cmpf olt, %a, %b", np.less),
        ("arith.cmpf une, %a, %b", np.not_equal),
    ],
)
def test_predicates(run, text, reference, dtype):
    x, y = argument_pairs(dtype, 1024)
    got = run(f"%p = {text} : $in\n%r = arith.extui %p : $mask to $out", x, y, output=np.int8)
    np.testing.assert_array_equal(got, reference(x, y))


@every_float
def test_every_op_of_a_chain_rounds(run, dtype):
    x, y, z = np.random.default_rng(0).standard_normal((3, 4096)).astype(dtype)
    body = """%product = arith.mulf %a, %b : $in
              %sum = arith.addf %product, %c : $in
              %r = arith.divf %sum, %a : $in"""
    assert_same_bits(run(body, x, y, z), (x * y + z) / x)


def test_fma_rounds_once(run):
    x, y = np.random.default_rng(0).standard_normal((2, 256), np.float32)
    expected = (x.astype(np.float64) * y - x * y).astype(np.float32)
    assert_same_bits(run("%r = math.fma %a, %b, %c : $in", x, y, -(x * y)), expected)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize(("lanes", "literal"), [(1, "-2.5"), (4, "dense<-2.5>"), (2, "dense<[-2.5, 0.375]>")])
def test_half_constants_pass_through_loops_and_selects(dtype, lanes, literal):
    body = f"""%k = arith.constant {literal} : $in
               %one = arith.constant 1 : i64
               %three = arith.constant 3 : i64
               %sum = scf.for %j = %zero to %three step %one iter_args(%s = %a) -> $in : i64 {{
                 %next = arith.addf %s, %k : $in
                 scf.yield %next : $in
               }}
               %less = arith.cmpf olt, %sum, %k : $in
               %r = arith.select %less, %k, %sum : $mask, $in"""
    x = np.linspace(-20, 20, 64).astype(dtype)
    k = np.resize([-2.5, 0.375] if lanes == 2 else [-2.5], 64).astype(dtype)
    assert_same_bits(run_on_cpu(body, x, lanes=lanes), np.maximum(x + k + k + k, k))


@pytest.mark.parametrize("dtype", [np.dtype(code) for code in ("i1", "u1", "i2", "i4", "i8", "u8")], ids=str)
def test_integer_power_wraps(run, dtype):
    base = random_bits(dtype, 1024)
    shifts = (np.arange(1024) % (8 * dtype.itemsize)).astype(dtype)
    exponent = (random_bits(dtype, 1024, seed=1) & np.iinfo(dtype).max) >> shifts
    np.testing.assert_array_equal(run("%r = math.ipowi %a, %b : $in", base, exponent), base**exponent)


@pytest.mark.parametrize("dtype", [np.dtype(code) for code in ("i1", "i4", "i8")], ids=str)
def test_integer_magnitude_and_bit_count(run, dtype):
    n = np.append(random_bits(dtype, 255), dtype.type(np.iinfo(dtype).min))
    np.testing.assert_array_equal(run("%r = math.absi %a : $in", n), np.abs(n))
    np.testing.assert_array_equal(
        run("%r = math.ctpop %a : $in", n), np.bitwise_count(n.view(f"u{n.itemsize}"))
    )


@pytest.mark.parametrize(("dtype", "element"), [(np.float32, "f32"), (BFLOAT16, "bf16")])
@pytest.mark.parametrize("lanes", [2, 7, 16])
@pytest.mark.parametrize(("kind", "reference"), [("add", np.sum), ("maximumf", np.max)])
def test_vector_reduction(kind, reference, lanes, dtype, element):
    x = np.random.default_rng(0).integers(-9, 9, (32, lanes)).astype(dtype)
    x[3, -1] = np.nan
    body = f"""%total = vector.reduction <{kind}>, %a : $in into {element}
               %r = vector.broadcast %total : {element} to $in"""
    assert_same_bits(run_on_cpu(body, x.ravel(), lanes=lanes)[::lanes], reference(x, axis=1))
