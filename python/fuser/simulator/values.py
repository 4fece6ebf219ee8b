"""PTX's types and literals as NumPy's.

A register holds one array with an element per thread. An array of one element is a value that every thread
shares, so arithmetic on parameters and constants costs the same however many threads run. Arrays are never
changed in place, and so may be shared freely.
"""

import functools
import re
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from fuser.simulator.faults import Fault

Array = NDArray[Any]
DType = np.dtype[Any]

WARP_SIZE = 32

PRED: DType = np.dtype(np.bool_)
U32: DType = np.dtype(np.uint32)
U64: DType = np.dtype(np.uint64)
F16: DType = np.dtype(np.float16)
BF16: DType = np.dtype(ml_dtypes.bfloat16)
F32: DType = np.dtype(np.float32)
F64: DType = np.dtype(np.float64)

INTEGERS: dict[str, DType] = {
    f"{letter}{8 * size}": np.dtype(f"{kind}{size}")
    for letter, kind in (("b", "u"), ("u", "u"), ("s", "i"))
    for size in (1, 2, 4, 8)
}
FLOATS: dict[str, DType] = {"f16": F16, "bf16": BF16, "f32": F32, "f64": F64}
SCALARS: dict[str, DType] = INTEGERS | FLOATS
PAIRS: dict[str, DType] = {"f16x2": U32, "bf16x2": U32, "f32x2": U64, "s16x2": U32, "u16x2": U32}
TYPES: dict[str, DType] = SCALARS | PAIRS | {"pred": PRED}

_INTEGER = re.compile(r"(-?)(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9][0-9]{0,19})U?")
_FLOAT_BITS = re.compile(r"0[fF]([0-9a-fA-F]{8})|0[dD]([0-9a-fA-F]{16})")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]*(?:[eE][0-9]+)?")


@functools.cache
def unsigned(size: int) -> DType:
    return np.dtype(f"u{size}")


@functools.cache
def opaque(size: int) -> DType:
    """A type that only carries `size` bytes around."""
    return unsigned(size) if size in (1, 2, 4, 8) else np.dtype(f"V{size}")


@functools.cache
def undefined(dtype: DType) -> Array:
    """What a register holds before it is written: a NaN as any float, and far out of bounds as an index."""
    if dtype == PRED:
        return np.zeros(1, PRED)
    return np.frombuffer((b"\xfd\x7f" * dtype.itemsize)[: dtype.itemsize], dtype)


def spread(value: Array, count: int) -> Array:
    """`value` with an element for each of `count` threads, even if they all share it."""
    return value if len(value) == count else value.repeat(count)


def first(flags: Array) -> int:
    return int(flags.argmax())


def integer_literal(text: str) -> int:
    parts = _INTEGER.fullmatch(text)
    if parts is None:
        raise Fault(f"`{text}` is neither a declared name nor a number that fits here")
    sign, digits = parts.groups()
    return int(sign + digits, 8 if digits.isdigit() and digits[0] == "0" else 0)


@functools.lru_cache(maxsize=4096)
def literal(text: str, dtype: DType) -> Array:
    if parts := _FLOAT_BITS.fullmatch(text):
        written = F32 if parts[1] else F64
        value = np.array([int(text[2:], 16)], unsigned(written.itemsize)).view(written)
    elif _DECIMAL.fullmatch(text):
        value = np.array([float(text)])
    else:
        number = integer_literal(text)
        if dtype == PRED:
            return np.array([number != 0])
        if dtype in (F32, F64) or dtype.itemsize > 8:
            raise Fault(f"the integer {text} is not a value of this instruction's type")
        return np.array([number % (1 << 8 * dtype.itemsize)], unsigned(dtype.itemsize)).view(dtype)
    if value.itemsize == dtype.itemsize:
        return value.view(dtype)
    if dtype not in (F32, F64):
        raise Fault(f"the float {text} is not a value of this instruction's type")
    with np.errstate(all="ignore"):
        return value.astype(dtype)
