"""A small array library in the stand-in driver's memory. Like JAX, it frees a dropped array at once.

It shares no code with fuser's own DLPack support, which it is there to check.
"""

import ctypes
import struct
import sys
from functools import partial

import ml_dtypes
import numpy as np
from standin_driver import install
from standin_streams import LEGACY_STREAM

_CUDA = 2
_TENSOR = struct.Struct(
    "PiiiBBHPPQ"
)  # data, device type and id, rank, code, bits, lanes, shape, strides, offset
_CODES = {"i": 0, "u": 1, "f": 2, "V": 4, "b": 6}
_NAMES = {0: "int{}", 1: "uint{}", 2: "float{}", 4: ml_dtypes.bfloat16.__name__, 6: "bool"}

_exported = {}
_Destructor = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_release = _Destructor(lambda capsule: _exported.pop(capsule) and None)
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, _Destructor)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Memory:
    """Unless it is to be freed on some stream, it is freed at once."""

    def __init__(self, nbytes, gpu):
        self._driver, self._gpu = install(), gpu
        self.free_on = self.on_free = None
        self.address = None
        self.address = self._driver.allocate(max(nbytes, 1), gpu)

    def __del__(self):
        if self.free_on:
            self._driver.stream(self.free_on, self._gpu).enqueue(partial(self._driver.free, self.address))
        elif self.address:
            self._driver.free(self.address)
        if self.on_free:
            self.on_free()


class BareArray:
    """Its elements are ready for work that is queued on `stream`. Strides are in bytes."""

    def __init__(self, owner, address, shape, strides, dtype, gpu, stream):
        self.owner = owner
        self.address = address
        self.shape = tuple(shape)
        self.strides = tuple(strides)
        self.dtype = np.dtype(dtype)
        self.gpu = gpu
        self.stream = stream

    @classmethod
    def empty(cls, shape, dtype, gpu=0, stream=LEGACY_STREAM):
        like = np.empty(shape, dtype)
        memory = _Memory(like.nbytes, gpu)
        return cls(memory, memory.address, shape, like.strides, dtype, gpu, stream)

    @classmethod
    def upload(cls, values, view=lambda array: array, gpu=0, stream=LEGACY_STREAM):
        """Queues a copy of `values`, and gives the same `view` of it that the function takes of them."""
        values = np.array(values, order="C")
        array, viewed = cls.empty(values.shape, values.dtype, gpu, stream), view(values)
        array.overwrite(values)
        array.address += viewed.ctypes.data - values.ctypes.data
        array.shape, array.strides = viewed.shape, viewed.strides
        return array

    def overwrite(self, values):
        driver, address, data = install(), self.address, np.frombuffer(values.tobytes(), np.uint8)
        driver.stream(self.stream, self.gpu).enqueue(lambda: driver.device.write(address, data))

    def download(self):
        """Waits for this array's stream alone. The array must be contiguous."""
        install().stream(self.stream, self.gpu).run()
        nbytes = np.empty(self.shape, self.dtype).nbytes
        return install().device.read(self.address, nbytes).view(self.dtype).reshape(self.shape)


class InterfaceArray(BareArray):
    """Offers only `__cuda_array_interface__`, and belongs to no library, like Numba's arrays."""

    __module__ = "nowhere"

    @property
    def __cuda_array_interface__(self):
        described = {"shape": self.shape, "strides": self.strides, "typestr": self.dtype.str}
        return {"version": 3, "data": (self.address, False), "stream": self.stream, **described}


class DLPackArray(BareArray):
    def __array_namespace__(self):
        return sys.modules[__name__]

    device = property(lambda self: f"gpu {self.gpu}")

    def element_strides(self):
        return [stride // self.dtype.itemsize for stride in self.strides]

    def __dlpack_device__(self):
        return _CUDA, self.gpu

    def __dlpack__(self, *, stream=None):
        own = install().stream(self.stream, self.gpu)
        mark = own.queued
        if stream != (self.stream or LEGACY_STREAM):
            install().stream(stream or LEGACY_STREAM, self.gpu).enqueue(lambda: own.run(mark))
        layout = np.array([self.shape, self.element_strides()], np.int64)
        element = _CODES[self.dtype.kind], 8 * self.dtype.itemsize, 1
        pointers = layout.ctypes.data, layout.ctypes.data + layout[0].nbytes
        offset = self.address % 256
        fields = _TENSOR.pack(
            self.address - offset, _CUDA, self.gpu, len(self.shape), *element, *pointers, offset
        )
        managed = ctypes.create_string_buffer(fields + bytes(16))
        capsule = _new_capsule(ctypes.addressof(managed), b"dltensor", _release)
        _exported[id(capsule)] = self, layout, managed
        return capsule


def from_dlpack(array, stream=LEGACY_STREAM):
    capsule = array.__dlpack__(stream=stream)
    fields = _TENSOR.unpack(ctypes.string_at(_capsule_pointer(capsule, b"dltensor"), _TENSOR.size))
    data, device_type, gpu, rank, code, bits, lanes, shape, _, offset = fields
    assert (device_type, gpu) == array.__dlpack_device__() and (device_type, lanes) == (_CUDA, 1)
    shape = struct.unpack(f"{rank}q", ctypes.string_at(shape, 8 * rank)) if rank else ()
    like = np.empty(shape, _NAMES[code].format(bits))
    return DLPackArray(capsule, data + offset, shape, like.strides, like.dtype, gpu, stream)
