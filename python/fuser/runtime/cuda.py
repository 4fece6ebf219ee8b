"""Puts a real GPU behind the launch path.

Once a Program is loaded on a device, a call with device arrays only queues work on the caller's stream, so a
CUDA graph can capture it. The exception is reading the status of index checks.
"""

import collections
import contextlib
import ctypes
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fuser.errors import DeviceError, FuserMemoryError
from fuser.runtime import driver
from fuser.runtime.arrays import LEGACY_STREAM, ArrayView, leading_array
from fuser.runtime.artifact import Artifact
from fuser.runtime.device_array import DeviceArray
from fuser.runtime.gpu import Bytes, GpuExecutable
from fuser.runtime.plan import Launch

_LAUNCH_SIZE_LIMIT = 1 << 31

# For each GPU, the driver calls that free what dropped Programs had loaded. The garbage collector may strike
# while a kernel runs or a graph is captured, so they wait until the next Program is loaded.
_retired: dict[int, list[tuple[str, Any]]] = collections.defaultdict(list)
_loading = threading.Lock()

# Arguments that queued kernels may still be reading, each with the event that says when they no longer do.
_in_use: collections.deque[tuple[Any, list[Any]]] = collections.deque()
_polling = threading.Lock()


class _Loaded:
    """An artifact's kernels and constants on one GPU, whose context is current."""

    def __init__(self, artifact: Artifact, ordinal: int) -> None:
        retired = _retired[ordinal]
        if retired:
            driver.call("cuCtxSynchronize")
        for _ in range(len(retired)):
            driver.call(*retired.pop(0))
        cleanup: list[tuple[str, Any]] = []
        weakref.finalize(self, retired.extend, cleanup)

        self.functions = {}
        for name, ptx in {kernel.name: kernel.ptx or "" for kernel in artifact.kernels}.items():
            try:
                module = driver.call("cuModuleLoadData", ptx.encode() + b"\0")
            except DeviceError as error:
                found = driver.device_arch(ordinal)
                raise DeviceError(
                    f"cannot load {name}, for {artifact.arch}, on an {found} GPU: {error}"
                ) from None
            cleanup.append(("cuModuleUnload", module))
            self.functions[name] = driver.call("cuModuleGetFunction", module, name.encode())
        self._shared_limits = {
            name: driver.call("cuFuncGetAttribute", _dynamic_shared_limit(), function)
            for name, function in self.functions.items()
        }

        self.constants = []
        for constant in artifact.plan.constants:
            self.constants.append(int(driver.call("cuMemAlloc", max(len(constant), 1))))
            cleanup.append(("cuMemFree", self.constants[-1]))
            if constant:
                driver.call("cuMemcpyHtoD", self.constants[-1], constant, len(constant))
        if self.constants:  # A copy from pageable memory may return early, and any stream may read these.
            driver.call("cuStreamSynchronize", LEGACY_STREAM)

    def allow_shared_bytes(self, name: str, nbytes: int) -> None:
        """A kernel must ask for more than 48 KiB of shared memory."""
        if nbytes > self._shared_limits[name]:
            with _loading:
                nbytes = max(nbytes, self._shared_limits[name])
                driver.call("cuFuncSetAttribute", self.functions[name], _dynamic_shared_limit(), nbytes)
                self._shared_limits[name] = nbytes


def _dynamic_shared_limit() -> Any:
    return driver.api().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES


class CudaExecutable(GpuExecutable):
    """An artifact that is loaded on each GPU when it first runs there."""

    def __init__(self, artifact: Artifact) -> None:
        super().__init__(artifact.plan)
        self._artifact = artifact
        self._loaded: dict[int, _Loaded] = {}

    @contextlib.contextmanager
    def open_queue(self, arrays: list[ArrayView]) -> Iterator["_Queue"]:
        arrays = [array for array in arrays if array.device is not None]
        leader = leading_array(arrays)
        ordinal = driver.current_device() if leader is None or leader.device is None else leader.device
        context = driver.primary_context(ordinal)
        with context:
            queue = _Queue(context, self._load(ordinal), leader)
            others = {array.stream for array in arrays if array.stream not in (None, queue.stream)}
            for other in filter(None, others):
                driver.order_after(queue.stream, other)
            yield queue
            # Their owners must not overwrite or reuse the arguments before the kernels have read them.
            for other in filter(None, others):
                driver.order_after(other, queue.stream)
            if unordered := [array.owner for array in arrays if not _is_freed_in_stream_order(array)]:
                _hold_until_done(unordered, queue.stream)

    def _load(self, ordinal: int) -> _Loaded:
        if ordinal not in self._loaded:
            with _loading:
                if ordinal not in self._loaded:
                    self._loaded[ordinal] = _Loaded(self._artifact, ordinal)
        return self._loaded[ordinal]


def _is(library: Any, name: str) -> bool:
    return library is not None and library is sys.modules.get(name)


def _is_freed_in_stream_order(array: ArrayView) -> bool:
    return _is(array.library, "torch") or _is(array.library, "cupy") or isinstance(array.owner, DeviceArray)


def _hold_until_done(owners: list[Any], stream: int) -> None:
    if int(driver.call("cuStreamIsCapturing", stream)):
        return  # Whoever replays the graph keeps its arguments alive.
    _in_use.append((driver.record_event(stream), owners))
    with _polling:
        while _in_use and not driver.api().cuEventQuery(_in_use[0][0])[0]:
            driver.call("cuEventDestroy", _in_use.popleft()[0])


class _LibraryAllocation:
    """Memory from PyTorch's or CuPy's own pool, which is stream-ordered and known to their graph capture."""

    def __init__(self, array: Any, address: int) -> None:
        self.array = array
        self.address = address

    def release(self) -> None:
        self.array = None


class _Queue:
    def __init__(self, context: driver.PrimaryContext, loaded: _Loaded, leader: ArrayView | None) -> None:
        self._context = context
        self._loaded = loaded
        self._library: Any = None if leader is None else leader.library
        self.constants: Sequence[int] = loaded.constants
        self.stream = LEGACY_STREAM if leader is None else leader.stream or LEGACY_STREAM
        owner = leader.owner if leader is not None and self.stream != LEGACY_STREAM else None
        self._stream_owner = owner.stream_owner if isinstance(owner, DeviceArray) else owner

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> DeviceArray | _LibraryAllocation:
        library = self._library
        try:
            if _is(library, "torch"):
                element = getattr(library, dtype.type.__name__)
                tensor = library.empty(shape, dtype=element, device=f"cuda:{self._context.ordinal}")
                return _LibraryAllocation(tensor, tensor.data_ptr())
            if _is(library, "cupy"):  # It allocates on the current device, which the context has set.
                array = library.empty(shape, dtype)
                return _LibraryAllocation(array, array.data.ptr)
            return DeviceArray(self._context, self.stream, self._stream_owner, shape, dtype)
        except (MemoryError, getattr(library, "OutOfMemoryError", MemoryError)) as error:
            raise FuserMemoryError(f"cannot allocate {dtype}{list(shape)} on the GPU: {error}") from error

    def write(self, address: int, data: Bytes) -> None:
        driver.call("cuMemcpyHtoDAsync", address, data.ctypes.data, data.size, self.stream)
        # Pinned memory is read after the call returns, when the caller may already have changed it.
        driver.call("cuStreamSynchronize", self.stream)

    def zero(self, address: int, nbytes: int) -> None:
        driver.call("cuMemsetD8Async", address, 0, nbytes, self.stream)

    def read(self, address: int, nbytes: int) -> Bytes:
        data = np.empty(nbytes, np.uint8)
        if nbytes:
            driver.call("cuMemcpyDtoHAsync", data.ctypes.data, address, nbytes, self.stream)
            driver.call("cuStreamSynchronize", self.stream)
        return data

    def launch(
        self, launch: Launch, grid: tuple[int, int, int], shared_bytes: int, parameters: bytes
    ) -> None:
        name = launch.kernel
        # The driver takes a pointer to each parameter, and has copied them all when it returns.
        values = ctypes.create_string_buffer(parameters)
        first = ctypes.addressof(values)
        pointers = (ctypes.c_void_p * len(launch.parameters))(*range(first, first + len(parameters), 8))
        try:
            if max(*grid, shared_bytes) >= _LAUNCH_SIZE_LIMIT:
                raise DeviceError("that is beyond CUDA's limits")
            self._loaded.allow_shared_bytes(name, shared_bytes)
            shape = (*grid, *launch.block, shared_bytes)
            function = self._loaded.functions[name]
            driver.call("cuLaunchKernel", function, *shape, self.stream, ctypes.addressof(pointers), 0)
        except DeviceError as error:
            sizes = f"grid {grid}, block {launch.block} and {shared_bytes} bytes of shared memory"
            raise DeviceError(f"cannot launch {name} with {sizes}: {error}") from None

    def share(self, allocation: DeviceArray | _LibraryAllocation) -> Any:
        if isinstance(allocation, _LibraryAllocation):
            return allocation.array
        return allocation if self._library is None else self._library.from_dlpack(allocation)
