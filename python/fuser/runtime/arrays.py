"""Describes the arrays of any library in one way, without copying them."""

import functools
import sys
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from fuser.errors import FuserTypeError, UnsupportedError
from fuser.runtime import dlpack, torch_state
from fuser.runtime.dtypes import DTYPES, supported_dtype, unsupported_dtype
from fuser.runtime.plan import ALIGNMENT

_CACHED_BYTES = 1 << 20
LEGACY_STREAM = 1
"""CUDA's legacy default stream, as the driver, DLPack and `__cuda_array_interface__` all spell it."""


class ArrayView(NamedTuple):
    """Where an array's elements are.

    `library` is the module that makes arrays of the same kind with its `from_dlpack`, or None if there is
    none. `strides` are in bytes. `device` is a CUDA ordinal, or None on the host. `owner` keeps the memory
    alive. On a GPU, the elements are ready for work that is queued on `stream`, or on any if that is None.
    `library_device` is what the library itself calls that GPU, if it follows the array API standard.
    """

    library: Any
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    address: int
    device: int | None
    owner: Any
    stream: int | None = None
    library_device: Any = None

    @property
    def misalignment(self) -> int:
        return self.address % ALIGNMENT

    def span(self) -> tuple[int, int]:
        """The lowest address that holds part of an element, and the bytes from there to the highest."""
        if 0 in self.shape:
            return self.address, 0
        reaches = [(extent - 1) * stride for extent, stride in zip(self.shape, self.strides)]
        below = sum(reach for reach in reaches if reach < 0)
        return self.address + below, sum(map(abs, reaches)) + self.dtype.itemsize


def describe(value: Any) -> ArrayView | None:
    """Describes an array, or gives None for anything else, NumPy's scalars included.

    Arrays and NumPy scalars that fuser cannot take are refused by name.
    """
    if isinstance(value, np.ndarray):
        return _describe_numpy(value)
    if value is None or isinstance(value, int | float | str | type):
        return None
    if isinstance(value, np.generic):
        supported_dtype(value.dtype)
        return None
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return _describe_torch(value, torch)
    if isinstance(view := getattr(value, "array_view", None), ArrayView):  # An earlier result, on a GPU.
        return view
    if hasattr(value, "__dlpack__"):
        return _describe_dlpack(value)
    if hasattr(value, "__cuda_array_interface__"):
        return _describe_cuda_interface(value)
    return None


def is_library(library: Any, name: str) -> bool:
    return library is not None and library is sys.modules.get(name)


def leading_array(arrays: Iterable[ArrayView]) -> ArrayView | None:
    """The argument whose kind the results take: the first on a GPU, else the first that is not NumPy's."""
    leader = None
    for array in arrays:
        if array.device is not None:
            return array
        if leader is None and array.library is not np and array.library is not None:
            leader = array
    return leader


def from_host(result: np.ndarray[Any, Any], library: Any) -> Any:
    """A NumPy array as one of `library`'s, sharing its memory."""
    return result if library is np else library.from_dlpack(dlpack.Export(result))


def memory_at(address: int, shape: tuple[int, ...], dtype: np.dtype[Any], owner: Any) -> np.ndarray[Any, Any]:
    """A C-contiguous NumPy array over memory that `owner` keeps alive."""
    interface = {"version": 3, "shape": shape, "typestr": f"<u{dtype.itemsize}", "data": (address, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).view(dtype)


def aligned(data: bytes) -> np.ndarray[Any, Any]:
    """The bytes where kernels can read them. Those that fit in cache are moved to the start of a line."""
    if len(data) > _CACHED_BYTES and (own := np.frombuffer(data, np.uint8)).ctypes.data % ALIGNMENT == 0:
        return own
    memory = np.empty(len(data) + 64, np.uint8)
    start = -memory.ctypes.data % 64
    memory[start : start + len(data)] = np.frombuffer(data, np.uint8)
    return memory[start:]


def _describe_numpy(array: np.ndarray[Any, Any]) -> ArrayView:
    if type(array) is not np.ndarray:
        if isinstance(array, np.ma.MaskedArray):
            raise UnsupportedError("masked arrays are not supported; pass x.filled() or x.data and x.mask")
        if isinstance(array, np.matrix):
            raise UnsupportedError("numpy.matrix is not supported; pass np.asarray(x)")
    dtype = supported_dtype(array.dtype)
    return ArrayView(np, dtype, array.shape, array.strides, array.ctypes.data, None, array)


@functools.cache
def _dtype_of_torch(dtype: Any) -> np.dtype[Any]:
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPES:
        raise unsupported_dtype(str(dtype))
    return DTYPES[name]


def _describe_torch(tensor: Any, torch: Any) -> ArrayView:
    if tensor.requires_grad and torch.is_grad_enabled():
        raise FuserTypeError(
            "a tensor requires a gradient, which fuser.jit does not compute; use "
            'torch.compile(fn, backend="fuser"), or call under torch.no_grad() or with x.detach()'
        )
    torch_state.refuse_if_observed(tensor, torch)
    if tensor._is_zerotensor():  # Autograd's zeros have no memory.
        tensor = torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    dtype = _dtype_of_torch(tensor.dtype)
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise UnsupportedError("sparse and nested tensors are not supported")
    if tensor.is_neg():
        raise UnsupportedError("a tensor has a negation pending; pass x.resolve_neg()")
    if tensor.is_cpu:
        device = stream = None
    elif tensor.is_cuda:
        device = tensor.get_device()
        stream = torch.cuda.current_stream(device).cuda_stream or LEGACY_STREAM
    else:
        raise UnsupportedError(f"tensors on the device '{tensor.device}' are not supported")
    try:
        address = tensor.data_ptr()
    except RuntimeError:
        address = 0
    shape = tuple(tensor.shape)
    if address in (0, tensor.storage_offset() * dtype.itemsize) and 0 not in shape:
        raise UnsupportedError(f"a {type(tensor).__name__} with no memory of its own is not supported")
    strides = tuple([stride * dtype.itemsize for stride in tensor.stride()])
    return ArrayView(torch, dtype, shape, strides, address, device, tensor, stream)


def _library_of(array: Any) -> Any:
    if hasattr(array, "__array_namespace__"):
        library = array.__array_namespace__()
    else:
        library = sys.modules.get(type(array).__module__.partition(".")[0])
    return library if hasattr(library, "from_dlpack") else None


def _describe_dlpack(array: Any) -> ArrayView:
    library = _library_of(array)
    try:
        device_type, device = array.__dlpack_device__()
        if device_type in (dlpack.CPU, dlpack.CUDA_HOST):
            device = stream = None
        elif device_type in (dlpack.CUDA, dlpack.CUDA_MANAGED):
            is_cupy = is_library(library, "cupy")
            stream = (library.cuda.get_current_stream(device).ptr if is_cupy else 0) or LEGACY_STREAM
        else:
            raise UnsupportedError(f"arrays on DLPack device type {int(device_type)} are not supported")
        dtype, shape, strides, address, capsule = dlpack.borrow(array, stream)
    except (BufferError, AttributeError) as error:
        raise UnsupportedError(f"a {type(array).__name__} cannot share its memory: {error}") from error
    is_standard = device is not None and hasattr(array, "__array_namespace__")
    library_device = getattr(array, "device", None) if is_standard else None
    return ArrayView(library, dtype, shape, strides, address, device, capsule, stream, library_device)


def _describe_cuda_interface(array: Any) -> ArrayView:
    from fuser.runtime.driver import device_of

    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise UnsupportedError("masked arrays are not supported")
    # The interface has no name for bfloat16. ml_dtypes and PyTorch write "<V2", where raw bytes are "|V2".
    bfloat16 = DTYPES["bfloat16"]
    dtype = (
        bfloat16 if interface["typestr"] == bfloat16.str else supported_dtype(np.dtype(interface["typestr"]))
    )
    shape = tuple(interface["shape"])
    strides = tuple(interface.get("strides") or dlpack.contiguous_strides(shape, dtype.itemsize))
    address = interface["data"][0]
    device = device_of(address)
    return ArrayView(
        _library_of(array), dtype, shape, strides, address, device, array, interface.get("stream")
    )
