"""The accuracy of the routines survives the whole compiler."""

import numpy as np
import pytest
from accuracy import BINARY, FLOATS, HALVES, UNARY, assert_same_bits, cases, worst_error

import fuser

FUNCTIONS = UNARY | BINARY | {"erf": fuser.ops.erf, "rsqrt": fuser.ops.rsqrt}
del FUNCTIONS["erfc"]  # It has no NumPy spelling.

pytestmark = pytest.mark.parametrize("target", ["cpu", "sim"])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_float32(name, target):
    operands = cases(name, np.dtype(np.float32), 4000)
    error, at = worst_error(name, operands, fuser.jit(FUNCTIONS[name], target=target)(*operands))
    assert error <= 4, f"at {at}"


@pytest.mark.parametrize("dtype", HALVES + FLOATS, ids=str)
def test_an_element_does_not_depend_on_its_place(dtype, target):
    # Shifting and cutting moves elements between lanes, and between a loop's body and its tail.
    (x,) = cases("sin", dtype, 4000)
    sine = fuser.jit(np.sin, target=target)
    whole = sine(x)
    assert worst_error("sin", (x,), whole)[0] <= 4
    assert_same_bits(sine(x[3:-10]), whole[3:-10])
