"""GPU memory that fuser allocates itself, and its hand-over to other libraries."""

import contextlib
import math
import weakref
from typing import Any

import numpy as np

from fuser.errors import DeviceError
from fuser.runtime import dlpack, driver
from fuser.runtime.arrays import LEGACY_STREAM, ArrayView, memory_at


def _free(context: driver.PrimaryContext, address: int, stream: int, stream_owner: object) -> None:
    # After a kernel's fault every call fails. That was reported once, and must not hide behind this.
    with contextlib.suppress(DeviceError), context:
        driver.call("cuMemFreeAsync", address, stream)


class DeviceArray:
    """A C-contiguous array on a GPU, allocated and freed in the order of `stream`.

    Results are of this type when the arguments' library has no `from_dlpack`. Other libraries take it without
    a copy, through DLPack or `__cuda_array_interface__`. `stream_owner` is whatever keeps `stream` valid.
    """

    def __init__(
        self,
        context: driver.PrimaryContext,
        stream: int,
        stream_owner: object,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
    ) -> None:
        self.shape = shape
        self.dtype = dtype
        self.stream_owner = stream_owner
        self._context = context
        self._stream = stream
        self.address = int(driver.call("cuMemAllocAsync", max(math.prod(shape) * dtype.itemsize, 1), stream))
        self._finalizer = weakref.finalize(self, _free, context, self.address, stream, stream_owner)
        self._finalizer.atexit = False

    def release(self) -> None:
        self._finalizer()

    @property
    def array_view(self) -> ArrayView:
        strides = dlpack.contiguous_strides(self.shape, self.dtype.itemsize)
        device = self._context.ordinal
        return ArrayView(None, self.dtype, self.shape, strides, self.address, device, self, self._stream)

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
        return dlpack.CUDA, self._context.ordinal

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        if stream != -1:  # With -1, the consumer takes care of the order.
            with self._context:
                driver.order_after(stream or LEGACY_STREAM, self._stream)
        # NumPy only carries the address and a reference to `self`. It must never look at the elements.
        export = dlpack.Export(memory_at(self.address, self.shape, self.dtype, self), self._context.ordinal)
        return export.__dlpack__(**options)

    def __repr__(self) -> str:
        return f"<fuser DeviceArray {self.dtype}{list(self.shape)} on cuda:{self._context.ordinal}>"
