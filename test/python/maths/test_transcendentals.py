"""The approximated functions stay within 4 ulp, and give the same bits however they are compiled."""

import numpy as np
import pytest
from accuracy import BINARY, FLOATS, HALVES, UNARY, assert_same_bits, cases, op_text, worst_error
from elementwise_kernels import OLDEST_CPU, run_on_cpu, run_on_simulator

every_function = pytest.mark.parametrize("name", UNARY | BINARY)


@every_function
@pytest.mark.parametrize("dtype", HALVES + FLOATS, ids=str)
def test_error_on_the_cpu(name, dtype):
    operands = cases(name, dtype, 40_000)
    error, at = worst_error(name, operands, run_on_cpu(op_text(name), *operands))
    assert error <= (0.51 if dtype in HALVES else 4), f"at {at}"


@every_function
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_error_on_the_simulator(name, dtype):
    operands = cases(name, dtype, 4000)
    error, at = worst_error(name, operands, run_on_simulator(op_text(name), *operands, lanes=2))
    assert error <= 4, f"at {at}"


@pytest.mark.parametrize("name", ["exp", "log", "sin", "tan", "tanh", "erf", "powf", "atan2"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_lane_ignores_its_neighbours_the_width_and_the_processor(name, dtype):
    operands = cases(name, dtype, 8000)
    order = np.random.default_rng(0).permutation(len(operands[0]))
    scalar = run_on_cpu(op_text(name), *operands, lanes=1)
    assert_same_bits(run_on_cpu(op_text(name), *(x[order] for x in operands), lanes=32), scalar[order])
    assert_same_bits(run_on_cpu(op_text(name), *operands, lanes=2, cpu_name=OLDEST_CPU), scalar)


def test_a_routine_that_is_too_common_to_inline_gives_the_same_bits():
    x = np.linspace(-3e6, 3e6, 512, dtype=np.float32)
    unused = "".join(f"%unused{i} = math.sin %a : $in\n" for i in range(200))
    assert_same_bits(run_on_cpu(unused + op_text("sin"), x), run_on_cpu(op_text("sin"), x))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("name", "crest"), [("sin", np.pi / 2), ("cos", 0), ("tanh", 17), ("erf", 5)])
def test_bounded_functions_never_pass_one(name, crest, dtype):
    # Otherwise acos(cos(x)) or sqrt(1 - sin(x) ** 2) would be NaN.
    rng = np.random.default_rng(0)
    x = (crest + rng.uniform(-4, 4, 500_000) * np.exp2(rng.uniform(-30, 0, 500_000))).astype(dtype)
    assert run_on_cpu(op_text(name), x).max() == 1


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_results_that_can_be_exact_are(dtype):
    n = np.arange(11, dtype=dtype)
    powers_of_ten = np.array([10**k for k in range(11)], dtype)
    assert_same_bits(run_on_cpu(op_text("log10"), powers_of_ten), n)
    assert_same_bits(run_on_cpu(op_text("powf"), np.full_like(n, 10), n), powers_of_ten)
    n = np.arange(-149, 128, dtype=dtype)
    powers_of_two = np.ldexp(dtype.type(1), n.astype(int))
    assert_same_bits(run_on_cpu(op_text("exp2"), n), powers_of_two)
    assert_same_bits(run_on_cpu(op_text("log2"), powers_of_two), n)
    for name in ("exp", "cos", "cosh", "erfc"):
        assert run_on_cpu(op_text(name), np.zeros(1, dtype)) == 1, name
