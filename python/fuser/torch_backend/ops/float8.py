"""The 8-bit floats, which can be cast and moved but not computed with.

To the compiler they are bytes. A region takes and gives them as `int8` views, and a cast is a few ops on
their bits, so it fuses like any other and needs nothing of the machine.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
import torch

from fuser.frontend import primitives
from fuser.frontend.builder import FLOAT8_DTYPES, FLOAT32, DType, Value
from fuser.frontend.elementwise import add, apply, multiply
from fuser.frontend.primitives import bitcast, compare, where

NUMPY_FLOAT8: dict[torch.dtype, DType] = {getattr(torch, dtype.name): dtype for dtype in FLOAT8_DTYPES}

_INT8, _INT16, _INT32, _FLOAT16 = map(np.dtype, ("int8", "int16", "int32", "float16"))
_NAN = 0x7F
_FLOAT32_INFINITY = 0x7F80_0000

_CASTS = {"_to_copy", "convert_element_type", "copy", "copy_"}
# Beside the views, these are the ops that eager's kernels move float8 with on every device.
_MOVES = {
    *("clone", "lift_fresh_copy", "cat", "where", "constant_pad_nd", "roll", "repeat"),
    *("index", "_unsafe_index", "index_select", "embedding", "slice_scatter", "select_scatter"),
    *("full", "full_like", "new_full", "fill", "zeros", "zeros_like", "new_zeros"),
    *("ones", "ones_like", "new_ones", "scalar_tensor"),
}


class _Format(NamedTuple):
    fraction_bits: int
    least_exponent: int
    """Of a normal number."""
    overflow: float
    """What the code after the largest number would mean, if it were not NaN or infinity."""


_E4M3, _E5M2 = FLOAT8_DTYPES
_FORMATS = {_E4M3: _Format(3, -6, 480.0), _E5M2: _Format(2, -14, 65536.0)}


def float8_refusal(name: str, is_view: bool, tensors: list[Any]) -> str | None:
    """Why the op called `name`, which takes and gives these tensors, must stay with PyTorch."""
    if not any(tensor.dtype in NUMPY_FLOAT8 for tensor in tensors):
        return None
    if len({tensor.device for tensor in tensors}) > 1:
        return "it spans devices"
    floats = {tensor.dtype for tensor in tensors if tensor.is_floating_point()}
    if is_view or name in _CASTS or (name in _MOVES and len(floats) == 1):
        return None
    return "fuser only casts and moves float8"


def cast(x: Value, dtype: DType) -> Value:
    """`primitives.cast`, and float8 by way of float32. Like eager, it so rounds a float64 twice."""
    if x.dtype == dtype:
        return x
    if x.dtype in _FORMATS:
        x = _widen(x)
    if dtype in _FORMATS:
        return _round(primitives.cast(x, FLOAT32), dtype)
    return primitives.cast(x, dtype)


def _with(name: str, x: Value, number: int) -> Value:
    return apply(name, x, x.like(number))


def _widen(x: Value) -> Value:
    """Both formats fit in a float16. e5m2 is its upper byte, and e4m3 lacks its exponent's top bit."""
    bits = primitives.cast(bitcast(x, _INT8), _INT16)
    if x.dtype == _E5M2:
        return primitives.cast(bitcast(_with("left_shift", bits, 8), _FLOAT16), FLOAT32)
    top_exponent_bit = 1 << 14
    shifted = _with("bitwise_and", _with("left_shift", bits, 7), ~top_exponent_bit)
    is_nan = compare("eq", _with("bitwise_and", bits, _NAN), bits.like(_NAN))
    half = bitcast(where(is_nan, _with("bitwise_or", shifted, top_exponent_bit), shifted), _FLOAT16)
    wide = primitives.cast(half, FLOAT32)
    return multiply(wide, wide.like(2.0 ** (15 - 7)))  # The difference of the two biases.


def _round(x: Value, dtype: DType) -> Value:
    """To nearest, ties to even, by adding a float32 whose last place is worth the same as the result's.

    For 5.3 in e4m3 that place is 1/2. The sum's low bits then count 11 halves, and the codes start 8 further
    on for each binade above the subnormals.
    """
    fraction_bits, least_exponent, _ = _FORMATS[dtype]
    dropped, least_binade = 23 - fraction_bits, (127 + least_exponent) << 23
    bits = bitcast(x, _INT32)
    unsigned = _with("bitwise_and", bits, 0x7FFF_FFFF)
    magnitude = _with("minimum", unsigned, int(np.float32(_largest_result(dtype)).view(_INT32)))
    binade = _with("maximum", _with("bitwise_and", magnitude, _FLOAT32_INFINITY), least_binade)
    first_code = -(least_binade >> dropped) % 256
    shifter = bitcast(_with("add", binade, (dropped << 23) + first_code), FLOAT32)
    count = bitcast(add(bitcast(magnitude, FLOAT32), shifter), _INT32)
    code = add(count, _with("right_shift", binade, dropped))
    code = where(compare("gt", unsigned, bits.like(_FLOAT32_INFINITY)), bits.like(_NAN), code)
    sign = _with("bitwise_and", _with("right_shift", bits, 24), 0x80)
    return bitcast(primitives.cast(apply("bitwise_or", code, sign), _INT8), dtype)


@functools.cache
def _largest_result(dtype: DType) -> float:
    """Versions of PyTorch differ in whether e4m3 saturates or overflows to NaN, so this one is asked."""
    largest = torch.tensor(1e9, device="cpu").to(getattr(torch, dtype.name)).float()
    return float(largest) if largest.isfinite() else _FORMATS[dtype].overflow
