"""Reads and writes DLPack capsules, without the C module."""

import ctypes
import math
from typing import Any, NamedTuple

import numpy as np

from fuser.errors import UnsupportedError
from fuser.runtime.dtypes import DTYPES, unsupported_dtype

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13

# NumPy 2.0 makes only the capsules of before DLPack 1.0, which every consumer must still take.
_NUMPY_KNOWS_VERSIONS = np.lib.NumpyVersion(np.__version__) >= "2.1.0"

_CODE_NAMES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}


class _Tensor(ctypes.Structure):
    """DLTensor, with its device and dtype spelled out."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _tensor_in(capsule: Any) -> _Tensor:
    name = _capsule_name(capsule)
    if name == b"dltensor":
        return _Tensor.from_address(capsule_pointer(capsule, name))
    if name != b"dltensor_versioned":
        raise UnsupportedError(f"__dlpack__ gave a capsule named {name!r}, which holds no unused tensor")
    versioned = _VersionedTensor.from_address(capsule_pointer(capsule, name))
    if versioned.major != 1:
        raise UnsupportedError(f"DLPack version {versioned.major} is not supported")
    tensor: _Tensor = versioned.tensor
    return tensor


def is_capsule(value: Any) -> bool:
    return type(value).__name__ == "PyCapsule"


def is_read_only(capsule: Any) -> bool:
    """Producers from before DLPack 1.0 cannot say."""
    name = _capsule_name(capsule)
    return name != b"dltensor" and bool(
        _VersionedTensor.from_address(capsule_pointer(capsule, name)).flags & 1
    )


def type_code(dtype: np.dtype[Any]) -> int:
    """DLPack's code for the family of a supported dtype."""
    return {"i": 0, "u": 1, "f": 2, "b": 6}[dtype.kind] if dtype != DTYPES["bfloat16"] else 4


def contiguous_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _wrapped(stride: int) -> int:
    """CuPy divides its strides as unsigned numbers: a step of -1 float32 comes as 2**62 - 1."""
    return ctypes.c_int64(stride).value


class Borrowed(NamedTuple):
    """Memory that stays valid while `capsule` lives. Strides are in bytes."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    address: int
    capsule: Any


def borrow(array: Any, stream: int | None) -> Borrowed:
    """Asks `array` for its memory, to be read on `stream`.

    The capsule is never marked as consumed, so its own destructor gives the memory back.
    """
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:  # The producer predates DLPack 1.0.
        capsule = array.__dlpack__(stream=stream)
    tensor = _tensor_in(capsule)
    family = _CODE_NAMES.get(tensor.code, f"DLPack code {tensor.code} of width ")
    name = "bool" if (family, tensor.bits) == ("bool", 8) else f"{family}{tensor.bits}"
    if name not in DTYPES or tensor.lanes != 1:
        raise unsupported_dtype(name if tensor.lanes == 1 else f"{name}x{tensor.lanes}")
    dtype = DTYPES[name]
    shape = tuple(tensor.shape[: tensor.ndim])
    if tensor.strides:
        strides = tuple(_wrapped(stride * dtype.itemsize) for stride in tensor.strides[: tensor.ndim])
    else:
        strides = contiguous_strides(shape, dtype.itemsize)
    return Borrowed(dtype, shape, strides, (tensor.data or 0) + tensor.byte_offset, capsule)


class Export:
    """Offers the memory that a NumPy array describes to another library.

    NumPy makes the capsule and manages its lifetime. It knows neither bfloat16 nor GPUs, so it exports
    unsigned integers on the host, and the dtype and device are then corrected in place.
    """

    def __init__(self, array: np.ndarray[Any, Any], device: int | None = None) -> None:
        self._array = array
        self._device = (CPU, 0) if device is None else (CUDA, device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or dl_device not in (None, self._device):
            raise BufferError("fuser shares a result only where it is, without a copy")
        version: dict[str, Any] = {"max_version": max_version} if _NUMPY_KNOWS_VERSIONS else {}
        capsule = self._array.view(f"u{self._array.itemsize}").__dlpack__(**version)
        tensor = _tensor_in(capsule)
        tensor.code = type_code(self._array.dtype)
        tensor.device_type, tensor.device_id = self._device
        return capsule
