"""GPU memory that fuser allocates itself, and its hand-over to other libraries."""

import functools
import math
import weakref
from typing import Any, Protocol

import numpy as np

from fuser.runtime import dlpack, driver, holding, streams
from fuser.runtime.arrays import LEGACY_STREAM, ArrayView, memory_at


@functools.cache
def _pool(ordinal: int) -> Any:
    """The default pool gives its memory back at each synchronization, and is not ours to configure.

    This one keeps what it has until the driver needs that for another allocation.
    """
    api = driver.api()
    properties = api.CUmemPoolProps()
    properties.allocType = api.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = api.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    properties.location.id = ordinal
    pool = driver.call("cuMemPoolCreate", properties)
    threshold = api.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    driver.call("cuMemPoolSetAttribute", pool, threshold, api.cuuint64_t(2**64 - 1))
    return pool


class Memory(Protocol):
    @property
    def address(self) -> int: ...


class PoolMemory:
    """Memory that is allocated, and freed once dropped, in the order of `stream`. Its context is current.

    `stream_owner` is whatever keeps `stream` valid. With no stream, any may use the memory at once, and
    whoever drops it must know that none still does.
    """

    def __init__(
        self, ordinal: int, nbytes: int, stream: int | None = None, stream_owner: object = None
    ) -> None:
        queue = stream or streams.private_stream(ordinal)
        self.address = int(driver.call("cuMemAllocFromPoolAsync", max(nbytes, 1), _pool(ordinal), queue))
        _free_with(self, ordinal, self.address, streams.lasting(queue), stream_owner)
        if stream is None:
            driver.call("cuStreamSynchronize", queue)


class _Unfreed:
    """Takes over memory whose stream is being captured: a graph cannot free what it did not allocate."""


def _free_with(owner: object, ordinal: int, address: int, stream: int, stream_owner: object) -> None:
    weakref.finalize(
        owner, driver.clean_up, ordinal, _free, ordinal, address, stream, stream_owner
    ).atexit = False


def _free(ordinal: int, address: int, stream: int, stream_owner: object) -> None:
    if streams.capture_of(stream) is None:
        driver.call("cuMemFreeAsync", address, stream)
    else:
        heir = _Unfreed()
        _free_with(heir, ordinal, address, streams.private_stream(ordinal), None)
        holding.past_next_call(heir, ordinal, stream)


class DeviceArray:
    """A C-contiguous array on a GPU, whose elements are ready for work that is queued on `stream`.

    Results are of this type when the arguments' library has no `from_dlpack`. Other libraries take it without
    a copy, through DLPack or `__cuda_array_interface__`. `stream_owner` is whatever keeps `stream` valid.
    """

    def __init__(
        self,
        memory: Memory,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        ordinal: int,
        stream: int,
        stream_owner: object,
    ) -> None:
        self.address = memory.address
        self.shape = shape
        self.dtype = dtype
        self.stream_owner = stream_owner
        self._memory = memory
        self._ordinal = ordinal
        self._stream = streams.lasting(stream)

    def item(self) -> Any:
        """The only element, as a Python number. This waits for it."""
        element = np.empty(self.shape, self.dtype)
        element.item()  # Raises NumPy's error if there is not exactly one.
        with driver.primary_context(self._ordinal):
            if streams.capture_of(self._stream):
                raise streams.refusal_in_capture("read an element on the host")
            streams.copy_to_host(element, self.address, self._stream)
        return element.item()

    @property
    def array_view(self) -> ArrayView:
        strides = dlpack.contiguous_strides(self.shape, self.dtype.itemsize)
        return ArrayView(
            None, self.dtype, self.shape, strides, self.address, self._ordinal, self, self._stream
        )

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        data = (self.address if math.prod(self.shape) else 0, False)
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": data,
            "stream": self._stream,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self._ordinal

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        if stream != -1:  # With -1, the consumer takes care of the order.
            with driver.primary_context(self._ordinal):
                streams.order_after(stream or LEGACY_STREAM, self._stream)
        # NumPy only carries the address and a reference to `self`. It must never look at the elements.
        export = dlpack.Export(memory_at(self.address, self.shape, self.dtype, self), self._ordinal)
        return export.__dlpack__(**options)

    def __repr__(self) -> str:
        return f"<fuser DeviceArray {self.dtype}{list(self.shape)} on cuda:{self._ordinal}>"
