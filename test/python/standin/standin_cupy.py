"""As much of CuPy as fuser uses, with its habits: a pool that reuses a block at once, even during a capture,
and DLPack strides that were divided as unsigned numbers."""

import collections
import threading
import types

import numpy as np
from standin_arrays import DLPackArray, from_dlpack
from standin_driver import install

__all__ = ["asarray", "asnumpy", "cuda", "empty", "from_dlpack", "ndarray"]

_current = threading.local()
_free_blocks = collections.defaultdict(list)


def use_stream(stream):
    _current.stream = stream


def _current_stream(device_id=-1):
    return types.SimpleNamespace(ptr=getattr(_current, "stream", 0))


cuda = types.SimpleNamespace(get_current_stream=_current_stream)


class _Block:
    def __init__(self, nbytes, gpu):
        self.ptr, self.device_id = None, gpu
        self._bin = _free_blocks[gpu, _current_stream().ptr, nbytes]
        self.ptr = self._bin.pop() if self._bin else install().allocate(nbytes, gpu)

    def __del__(self):
        if self.ptr:
            self._bin.append(self.ptr)


class ndarray(DLPackArray):
    data = property(lambda self: types.SimpleNamespace(ptr=self.address, device_id=self.gpu))
    stream = property(lambda self: _current_stream().ptr, lambda self, stream: None)

    def __array_namespace__(self):
        return __import__("cupy")

    @classmethod
    def empty(cls, shape, dtype, gpu=0, stream=None):
        like = np.empty(shape, dtype)
        block = _Block(max(like.nbytes, 1), gpu)
        return cls(block, block.ptr, shape, like.strides, dtype, gpu, None)

    def element_strides(self):
        return np.array([stride % 2**64 // self.dtype.itemsize for stride in self.strides], np.uint64).view(
            np.int64
        )


asarray, asnumpy = ndarray.upload, ndarray.download


def empty(shape, dtype):
    try:
        return ndarray.empty(shape, dtype, (install().contexts or [0])[-1])
    except MemoryError:
        raise MemoryError("Out of memory allocating some bytes") from None
