"""Puts a real GPU behind the launch path.

Once a Program is loaded on a device, a call with device arrays only queues work on the caller's stream. The
exception is waiting for index checks, which a call that is captured in a CUDA graph does not do.
"""

import contextlib
import importlib.util
import math
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fuser.runtime import dlpack, driver, holding, streams
from fuser.runtime.arrays import LEGACY_STREAM, ArrayView, is_library, leading_array
from fuser.runtime.artifact import Artifact
from fuser.runtime.cuda_code import LoadedCode, allocation_error
from fuser.runtime.device_array import DeviceArray, Memory, PoolMemory
from fuser.runtime.gpu import Bytes, GpuExecutable
from fuser.runtime.status import DeferredChecks

if TYPE_CHECKING:
    from fuser.runtime import _native


class CudaExecutable(GpuExecutable):
    """An artifact that is loaded on each GPU when it first runs there.

    `returns_numbers` says that the caller will wait for a result, to make a Python number of it.
    """

    def __init__(self, artifact: Artifact, deferred: DeferredChecks, returns_numbers: bool) -> None:
        super().__init__(artifact.plan)
        self._artifact = artifact
        self._deferred = deferred
        self._returns_numbers = returns_numbers
        self._loaded: dict[int, LoadedCode] = {}
        self._runners: dict[tuple[int, Any], _native.Runner | None] = {}
        self._loading = threading.Lock()

    def runner(self, arrays: list[ArrayView]) -> "_native.Runner | None":
        places = {(array.device, array.library) for array in arrays}
        if len(places) != 1 or self._plan.library_steps:
            return None
        ((ordinal, library),) = places
        if ordinal not in self._loaded or not _has_stream_ordered_pool(library):
            return None
        if (ordinal, library) not in self._runners:
            self._runners[ordinal, library] = _make_runner(self._loaded[ordinal], library)
        return self._runners[ordinal, library]

    @contextlib.contextmanager
    def open_queue(self, arrays: list[ArrayView]) -> Iterator["_Queue"]:
        on_gpu = [array for array in arrays if array.device is not None]
        leader = leading_array(on_gpu)
        ordinal = driver.current_device() if leader is None or leader.device is None else leader.device
        stream = (leader and leader.stream) or LEGACY_STREAM
        others = {array.stream for array in on_gpu if array.stream and array.stream != stream}
        with driver.primary_context(ordinal):
            capture = streams.capture_of(stream)
            has_host_arrays = leader is None or len(on_gpu) < len(arrays)
            library = leader and leader.library
            if forbidden := self._forbidden_by_capture(capture, others, has_host_arrays, library):
                raise streams.refusal_in_capture(forbidden)
            holding.note_call(ordinal, stream)
            queue = _Queue(self._load(ordinal), stream, capture, leader)
            for array in on_gpu:
                queue.hold_argument(array)
            for other in others:
                streams.order_after(stream, other)
            try:
                yield queue
            finally:
                queue.close()
                # Their owners must not overwrite or reuse the arguments before the kernels have read them.
                for other in others:
                    streams.order_after(other, stream)

    def _forbidden_by_capture(
        self, capture: streams.Capture | None, other_streams: set[int], has_host_arrays: bool, library: Any
    ) -> str | None:
        """What the call would do that invalidates a capture, if anything."""
        if capture is streams.UNUSABLE:
            return "use the default stream, or one whose capture has failed"
        if any(streams.capture_of(other) not in (None, capture, streams.UNUSABLE) for other in other_streams):
            return "take arrays of that stream, unless the first on the GPU is one"
        if capture and has_host_arrays:
            return "copy host arrays; move them to the GPU first"
        if capture and any(action.op == "while" for action in self._plan.control):
            return "wait for the condition of a while_loop"
        for step in self._plan.library_steps if capture else ():
            if step.function != "matmul" or not is_library(library, "torch"):  # The others may wait.
                return f"run the library step {step.function}"
        return "wait for a result that is a Python number" if capture and self._returns_numbers else None

    def _load(self, ordinal: int) -> LoadedCode:
        with self._loading:
            if ordinal not in self._loaded:
                self._loaded[ordinal] = LoadedCode(self._artifact, ordinal, self._deferred)
        return self._loaded[ordinal]


def _make_runner(code: LoadedCode, library: Any) -> "_native.Runner | None":
    """A saved Program also runs from a bare copy of the Python sources, where nothing was built."""
    if importlib.util.find_spec("fuser.runtime._native") is None:
        return None
    from fuser.runtime.cuda_launch import make_runner

    with driver.primary_context(code.ordinal):
        return make_runner(code, library)


def _has_stream_ordered_pool(library: Any) -> bool:
    """Whether the memory of a dropped array goes only to later work on the library's current stream."""
    return is_library(library, "torch") or is_library(library, "cupy")


class _Allocation:
    """`array` is the memory as the caller's library knows it, or else a DeviceArray."""

    def __init__(self, array: Any, address: int) -> None:
        self.array = array
        self.address = address

    def release(self) -> None:
        self.array = None


class _Queue:
    """One call's work on a stream. It holds on to all that would otherwise be reused too soon.

    During a capture that is everything, as each replay uses the same addresses. Only PyTorch needs no help,
    because it gives each graph a pool of its own.
    """

    def __init__(
        self, code: LoadedCode, stream: int, capture: streams.Capture | None, leader: ArrayView | None
    ) -> None:
        self.constants: Sequence[int] = code.constants
        self.checks = code.checks
        self.is_captured = capture is not None
        self._code = code
        self._stream = stream
        self._capture = capture
        self._library_device = None if leader is None else leader.library_device
        self._library: Any = None if leader is None else leader.library
        owner = leader.owner if leader is not None and streams.lasting(stream) != LEGACY_STREAM else None
        self._stream_owner = owner.stream_owner if isinstance(owner, DeviceArray) else owner
        self._held: list[object] = []
        if capture:
            self._held.append(code)
        else:
            code.streams.add(stream)

    def hold_argument(self, array: ArrayView) -> None:
        is_ordered = _has_stream_ordered_pool(array.library) or isinstance(array.owner, DeviceArray)
        if not is_library(array.library, "torch") and (self.is_captured or not is_ordered):
            self._held.append(array.owner)

    def close(self) -> None:
        held, self._held = self._held, []
        if self._capture:
            holding.with_graph(held, self._capture)
        elif held:
            holding.until_done(held, self._code.ordinal, self._stream)

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any], is_result: bool) -> _Allocation:
        library, ordinal = self._library, self._code.ordinal
        try:
            if is_library(library, "torch"):
                element = getattr(library, dtype.type.__name__)
                tensor = library.empty(shape, dtype=element, device=library.device("cuda", ordinal))
                return _Allocation(tensor, tensor.data_ptr())
            if is_library(library, "cupy"):  # It allocates on the current device, which the context has set.
                array = library.empty(shape, dtype=dtype)
                address = array.data.ptr
            else:
                memory = self._memory(math.prod(shape) * dtype.itemsize, is_result)
                array = DeviceArray(memory, shape, dtype, ordinal, self._stream, self._stream_owner)
                address = memory.address
        except Exception as error:
            raise allocation_error(shape, dtype, error) from error
        if self.is_captured:
            self._held.append(array)
        return _Allocation(array, address)

    def _memory(self, nbytes: int, is_result: bool) -> Memory:
        """A result takes its bytes from the library that will own it, if that can allocate.

        JAX lets go of a buffer once the kernels that read it are queued, on a stream that it does not reveal.
        So only its own allocator knows when that memory is free.
        """
        library, device = self._library, self._library_device
        if self.is_captured:
            return PoolMemory(self._code.ordinal, nbytes)
        if not is_result or device is None or not hasattr(library, "empty"):
            return PoolMemory(self._code.ordinal, nbytes, self._stream, self._stream_owner)
        array = library.empty((_size_class(nbytes),), dtype=library.uint8, device=device)
        memory = dlpack.borrow(array, self._stream)
        self._held.append(memory)
        return memory

    def write(self, address: int, data: Bytes) -> None:
        streams.copy_from_host(address, data, self._stream)

    def read(self, address: int, nbytes: int) -> Bytes:
        data = np.empty(nbytes, np.uint8)
        streams.copy_to_host(data, address, self._stream)
        return data

    def wait(self) -> None:
        if not self.is_captured:
            driver.call("cuStreamSynchronize", self._stream)

    def launch(self, position: int, grid: tuple[int, int, int], shared_bytes: int, parameters: bytes) -> None:
        self._code.launch(position, grid, shared_bytes, parameters, self._stream)

    def share(self, allocation: _Allocation) -> Any:
        array = allocation.array
        return self._library.from_dlpack(array) if self._library and isinstance(array, DeviceArray) else array


def _size_class(nbytes: int) -> int:
    """Rounds up by at most an eighth, since JAX compiles a kernel for each size that it allocates."""
    unit = max(256, 1 << max(0, nbytes.bit_length() - 4))
    return -(-max(nbytes, 1) // unit) * unit
