"""The element types that fuser supports, and how scalars travel in 8-byte parameter slots."""

from typing import Any

import ml_dtypes
import numpy as np

from fuser.errors import FuserOverflowError, UnsupportedError

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]

DTYPES: dict[str, np.dtype[Any]] = {
    **{name: np.dtype(name) for name in ("bool", *_INTEGERS, "float16", "float32", "float64")},
    "bfloat16": np.dtype(ml_dtypes.bfloat16),
}

PART_DTYPES: dict[np.dtype[Any], np.dtype[Any]] = {
    np.dtype("complex64"): DTYPES["float32"],
    np.dtype("complex128"): DTYPES["float64"],
}
"""A complex NumPy array is passed and returned as a real one, whose last axis holds the two parts."""

STORED_DTYPES = DTYPES | {dtype.name: part for dtype, part in PART_DTYPES.items()}
"""By the name of a dtype that a library step may take, that of the elements in memory."""

# `dtype.name` is computed in Python on every access, which takes longer than a small kernel.
_CANONICAL = {dtype: dtype for dtype in DTYPES.values()}


def supported_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The entry of `DTYPES` that equals `dtype`. Any other dtype is refused by name."""
    canonical = _CANONICAL.get(dtype)
    if canonical is not None:
        return canonical
    if not dtype.isnative:
        raise UnsupportedError(
            f"dtype {dtype.str} has a non-native byte order; pass x.astype(x.dtype.newbyteorder('='))"
        )
    raise unsupported_dtype(dtype.name)


def is_complex_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype in PART_DTYPES


def unsupported_dtype(name: str) -> UnsupportedError:
    return UnsupportedError(f"dtype {name} is not supported; the dtypes are {', '.join(DTYPES)}")


def scalar_bits(value: Any, dtype: str) -> int:
    """A scalar converted to `dtype` ("index" is int64), as the unsigned value of its bytes."""
    target = DTYPES["int64" if dtype == "index" else dtype]
    try:
        with np.errstate(over="ignore"):
            converted = np.array(int(value) if target.kind in "iu" else value, target)
    except OverflowError:
        raise FuserOverflowError(f"integer {value} is out of bounds for {target.name}") from None
    return int.from_bytes(converted.tobytes(), "little")
