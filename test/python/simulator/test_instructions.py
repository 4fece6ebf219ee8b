"""Single instructions against Python's exact integers and fractions."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from cuda_c import apply_instruction

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
INTEGERS = {f"{s}{bits}": np.dtype(f"{k}{bits // 8}") for s, k in ("si", "uu") for bits in (16, 32, 64)}
MODES = ("rn", "rz", "rm", "rp")
COUNT = 400


def random_bits(random, dtype, count=COUNT):
    return random.integers(0, 256, count * np.dtype(dtype).itemsize, np.uint8).view(dtype)


def integers(seed, dtype):
    random, info = np.random.default_rng(seed), np.iinfo(dtype)
    edges = np.array([0, 1, 2, info.max, info.min, info.max - 1, -1 if info.min else 3], dtype)
    spread = random_bits(random, dtype) >> random.integers(0, info.bits, COUNT).astype(dtype)
    return np.choose(
        random.integers(0, 3, COUNT), [random.choice(edges, COUNT), spread, random_bits(random, dtype)]
    )


def wrapped(values, dtype):
    size = np.dtype(dtype).itemsize
    return np.array([value % (1 << 8 * size) for value in values], f"u{size}").view(dtype)


def truncated(a, b):
    return math.trunc(Fraction(a, b))


@pytest.mark.parametrize("type_name", INTEGERS)
@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("mul.hi.$ d, a, b", lambda a, b, c, bits: a * b >> bits),
        ("mad.lo.$ d, a, b, c", lambda a, b, c, bits: a * b + c),
        ("mad.hi.$ d, a, b, c", lambda a, b, c, bits: (a * b >> bits) + c),
        ("div.$ d, a, b", lambda a, b, c, bits: truncated(a, b) if b else -1),
        ("rem.$ d, a, b", lambda a, b, c, bits: a - b * truncated(a, b) if b else a),
        ("min.$ d, a, b", lambda a, b, c, bits: min(a, b)),
        ("shr.$ d, a, 5", lambda a, b, c, bits: a >> 5),
        ("shr.$ d, a, 65536", lambda a, b, c, bits: a >> bits),
        ("setp.lt.$ p|q, a, b; selp.$ d, a, c, q", lambda a, b, c, bits: c if a < b else a),
        (
            "setp.lt.$ p, a, b; setp.ge.and.$ p, a, c, !p; selp.$ d, 1, 0, p",
            lambda a, b, c, bits: b <= a >= c,
        ),
    ],
)
def test_integer_arithmetic(text, formula, type_name):
    dtype = INTEGERS[type_name]
    operands = [integers(seed, dtype) for seed in range(3)]
    expected = [formula(*row, 8 * dtype.itemsize) for row in zip(*(each.tolist() for each in operands))]
    actual = apply_instruction(text.replace("$", type_name), dtype, *operands)
    np.testing.assert_array_equal(actual, wrapped(expected, dtype))


def signed(value, bits=32):
    value %= 1 << bits
    return value - (value >> bits - 1 << bits)


def permuted(a, b, c):
    pool = (b << 32 | a).to_bytes(8, "little")
    picks = [(pool[c >> shift & 7], c >> shift & 8) for shift in (0, 4, 8, 12)]
    return int.from_bytes(bytes(255 * (byte >> 7) if sign else byte for byte, sign in picks), "little")


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("prmt.b32 d, a, b, c", permuted),
        ("prmt.b32.f4e d, a, b, c", lambda a, b, c: (b << 32 | a) >> 8 * (c & 3)),
        ("prmt.b32 d, a, 0, 0x8880U", lambda a, b, c: signed(a, 8)),
        ("lop3.b32 d, a, b, c, 0x1A", lambda a, b, c: (a & b | c) ^ a),
        ("shl.b32 d, a, c", lambda a, b, c: a << min(c, 32)),
        ("shf.l.wrap.b32 d, a, b, c", lambda a, b, c: (b << 32 | a) << c % 32 >> 32),
        ("shf.r.clamp.b32 d, a, b, c", lambda a, b, c: (b << 32 | a) >> min(c, 32)),
        ("bfe.u32 d, a, b, c", lambda a, b, c: a >> b % 256 & (1 << c % 256) - 1),
        ("bfe.s32 d, a, b, c", lambda a, b, c: signed(signed(a) >> b % 256, c % 256) if c % 256 else 0),
        ("bfi.b32 d, a, b, 8, 12", lambda a, b, c: b & ~0xFFF00 | a << 8 & 0xFFF00),
        ("szext.wrap.s32 d, a, b", lambda a, b, c: signed(a, b % 32) if b % 32 else 0),
        ("bmsk.clamp.b32 d, a, b", lambda a, b, c: (1 << min(b, 32)) - 1 << min(a, 32)),
        ("popc.b32 d, a", lambda a, b, c: a.bit_count()),
        ("clz.b32 d, a", lambda a, b, c: 32 - a.bit_length()),
        ("bfind.u32 d, a", lambda a, b, c: a.bit_length() - 1),
        ("brev.b32 d, a", lambda a, b, c: int(f"{a:032b}"[::-1], 2)),
        ("add.cc.u32 d, a, b; addc.u32 d, c, 0", lambda a, b, c: c + (a + b >> 32)),
        ("sub.cc.u32 d, a, b; subc.cc.u32 d, c, 0; subc.u32 d, 0, 0", lambda a, b, c: -(c < (a < b))),
        ("add.s16x2 d, a, b", lambda a, b, c: ((a >> 16) + (b >> 16) << 16) + (a + b) % 65536),
        ("cvt.s32.s8 d, a", lambda a, b, c: signed(a, 8)),
        ("cvt.s8.s32 d, a", lambda a, b, c: signed(a, 8)),
        ("cvt.sat.u8.s32 d, a", lambda a, b, c: min(max(signed(a), 0), 255)),
        (".reg .b64 w; mul.wide.s32 w, a, b; mov.b64 {_, d}, w", lambda a, b, c: signed(a) * signed(b) >> 32),
        (
            "dp4a.s32.u32 d, a, b, c",
            lambda a, b, c: c + sum(signed(a >> at, 8) * (b >> at & 255) for at in (0, 8, 16, 24)),
        ),
    ],
)
def test_bit_manipulation(text, formula):
    operands = [integers(seed, np.uint32) for seed in range(3)]
    expected = [formula(*row) for row in zip(*(each.tolist() for each in operands))]
    np.testing.assert_array_equal(apply_instruction(text, np.uint32, *operands), wrapped(expected, np.uint32))


def round_exactly(exact, dtype, mode):
    info = ml_dtypes.finfo(dtype)
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    quantum = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    whole = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}[mode](exact / quantum)
    sign = -1.0 if exact < 0 else 1.0
    if abs(whole * quantum) > Fraction(float(info.max)):
        return sign * (math.inf if mode in ("rn", "rm" if exact < 0 else "rp") else float(info.max))
    return math.copysign(whole * quantum, sign)


def floats(seed, dtype):
    """Finite and nonzero: any bits, values near one, and sparse mantissas, which make ties."""
    random, info = np.random.default_rng(seed), ml_dtypes.finfo(dtype)
    sparse = 1 + random.choice([-1, 1], COUNT) * 2.0 ** -random.integers(1, info.nmant + 1, COUNT)
    sparse *= 2.0 ** (random.integers(-1, 2, COUNT) * (info.nmant + 1))
    kinds = [random_bits(random, dtype), random.standard_normal(COUNT).astype(dtype), sparse.astype(dtype)]
    values = np.concatenate([*kinds, np.array([info.max, info.smallest_subnormal], dtype)])
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(values) & (values != 0), values, np.ones(1, dtype))


def assert_same_floats(actual, expected):
    actual, expected = actual.astype(np.float64), np.array(expected, np.float64)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(*(np.signbit(each[~np.isnan(each)]) for each in (actual, expected)))


ARITHMETIC = {
    "add.$ d, a, b": lambda a, b, c: a + b,
    "sub.$ d, a, b": lambda a, b, c: a - b,
    "mul.$ d, a, b": lambda a, b, c: a * b,
    "fma.$ d, a, b, c": lambda a, b, c: a * b + c,
    "div.$ d, a, b": lambda a, b, c: a / b,
    "rcp.$ d, a": lambda a, b, c: 1 / a,
}


@pytest.mark.parametrize(
    ("text", "mode", "type_name"),
    [(text, mode, name) for text in ARITHMETIC for mode in MODES for name in ("f32", "f64")]
    + [(text, "rn", name) for text in list(ARITHMETIC)[:4] for name in ("f16", "bf16")],
)
def test_arithmetic_rounds_once(text, mode, type_name):
    dtype = FLOATS[type_name]
    operands = [floats(seed, dtype) for seed in range(3)]
    near_one = slice(COUNT, COUNT + 100)
    operands[2][near_one] = -(operands[0][near_one] * operands[1][near_one])
    exact = [ARITHMETIC[text](*(Fraction(float(each)) for each in row)) for row in zip(*operands)]
    zero = -0.0 if mode == "rm" else 0.0
    expected = [round_exactly(value, dtype, mode) if value else zero for value in exact]
    assert_same_floats(
        apply_instruction(text.replace("$", f"{mode}.{type_name}"), dtype, *operands), expected
    )


@pytest.mark.parametrize("type_name", FLOATS)
def test_fma_where_rounding_twice_would_differ(type_name):
    dtype, info = FLOATS[type_name], ml_dtypes.finfo(FLOATS[type_name])
    eps, least = float(info.eps), float(info.smallest_subnormal)
    # (1 + eps)(1 - eps) is a hair under 1, so each sum is a hair under a tie that would round up.
    a, b = [1 + eps, (1 + eps) * eps / 4], [1 - eps, (1 - eps) * 2.0 ** (info.minexp + 1)]
    c = [2 / eps + 2, float(info.smallest_normal) - least]
    operands = [np.array(each, dtype) for each in (a, b, c)]
    assert_same_floats(apply_instruction(f"fma.rn.{type_name} d, a, b, c", dtype, *operands), c)


@pytest.mark.parametrize("type_name", ["f32", "f64"])
def test_fma_of_special_values(type_name):
    dtype, inf = FLOATS[type_name], math.inf
    big = float(np.finfo(dtype).max)
    rows = [(big, 2, -inf, -inf), (big, 2, -big, big), (0, inf, 1, math.nan), (-0.0, 1, -0.0, -0.0)]
    rows += [(-0.0, 1, 0, 0), (inf, 1, -inf, math.nan), (big, big, 0, inf), (1, 1, -1, 0)]
    *operands, expected = np.array(rows, dtype).T
    assert_same_floats(apply_instruction(f"fma.rn.{type_name} d, a, b, c", dtype, *operands), expected)


@pytest.mark.parametrize("type_name", ["f32", "f64"])
def test_directed_square_roots_bracket_the_root(type_name):
    a = abs(floats(0, FLOATS[type_name]))
    low, high = (apply_instruction(f"sqrt.{mode}.{type_name} d, a", a.dtype, a) for mode in ("rm", "rp"))
    assert (high <= np.nextafter(low, np.inf)).all()
    for value, below, above in zip(a.tolist(), low.tolist(), high.tolist()):
        assert Fraction(below) ** 2 <= value <= Fraction(above) ** 2


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("source", "result"),
    [(source, result) for source in ("s32", "s64", "u64") for result in FLOATS]
    + [("f64", "f32"), ("f64", "f16"), ("f64", "bf16"), ("f32", "f16"), ("f32", "bf16")],
)
def test_conversion_to_float(source, result, mode):
    a = floats(0, FLOATS[source]) if source in FLOATS else integers(0, INTEGERS[source])
    # Just past a tie of the narrow type, by less than a float32 or a float64 can hold.
    top = 8 * a.itemsize - 2 if source in INTEGERS else np.finfo(a.dtype).nmant
    a[0] = 2**top + 2 ** max(0, top - ml_dtypes.finfo(FLOATS[result]).nmant - 1) + 1
    expected = [round_exactly(Fraction(value), FLOATS[result], mode) for value in a.tolist()]
    assert_same_floats(apply_instruction(f"cvt.{mode}.{result}.{source} d, a", FLOATS[result], a), expected)


@pytest.mark.parametrize("result", INTEGERS)
@pytest.mark.parametrize("source", FLOATS)
def test_conversion_to_integer_saturates(source, result):
    a, info = floats(0, FLOATS[source]), np.iinfo(INTEGERS[result])
    for mode, to_whole in {"rni": round, "rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil}.items():
        expected = [min(max(to_whole(float(value)), info.min), info.max) for value in a]
        assert apply_instruction(f"cvt.{mode}.{result}.{source} d, a", info.dtype, a).tolist() == expected


NAN = math.nan


@pytest.mark.parametrize("type_name", FLOATS)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("max.$ d, a, b", [1, 1, 0.0, 0.0, 2]),
        ("min.$ d, a, b", [1, 1, -0.0, -0.0, -3]),
        ("max.NaN.$ d, a, b", [NAN, NAN, 0.0, 0.0, 2]),
        ("set.ne.$.$ d, a, b", [0, 0, 0, 0, 1]),
        ("set.geu.$.$ d, a, b", [1, 1, 1, 1, 0]),
        ("neg.$ d, a", [NAN, -1, -0.0, 0.0, 3]),
        ("add.sat.$ d, a, b", [0, 0, 0, 0, 0]),
    ],
)
def test_nans_and_signed_zeros(text, expected, type_name):
    a, b = np.array([[NAN, 1, 0.0, -0.0, -3], [1, NAN, -0.0, 0.0, 2]], FLOATS[type_name])
    assert_same_floats(apply_instruction(text.replace("$", type_name), a.dtype, a, b), expected)


def test_flushing_subnormals():
    a, b = np.float32([[1e-40, -1e-20, 1], [1e10, 1e-20, 2]])
    assert_same_floats(apply_instruction("mul.ftz.f32 d, a, b", np.float32, a, b), [0.0, -0.0, 2])


@pytest.mark.parametrize("half", ["f16", "bf16", "f32"])
def test_pairs_compute_each_half(half):
    operands = [floats(seed, FLOATS[half]) for seed in range(3)]
    pair = f"u{2 * operands[0].itemsize}"
    paired = apply_instruction(f"fma.rn.{half}x2 d, a, b, c", pair, *(each.view(pair) for each in operands))
    single = apply_instruction(f"fma.rn.{half} d, a, b, c", FLOATS[half], *operands)
    assert_same_floats(paired.view(FLOATS[half]), single)


def test_converting_a_pair_puts_the_first_operand_on_top():
    pair = apply_instruction("cvt.rn.bf16x2.f32 d, a, b", np.uint32, np.float32([1]), np.float32([2]))
    assert_same_floats(pair.view(ml_dtypes.bfloat16), [2, 1])
