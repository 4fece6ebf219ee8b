"""A CUDA driver with two simulated GPUs, which the real cuda-python calls through libcuda.c.

It is as unhelpful as the API allows. Work queued on a stream runs only when something waits for it, and no
stream waits for another unless told to. So a missing dependency or an early free fails every time.
"""

import collections
import contextlib
import ctypes
import functools
import inspect
import itertools
import subprocess
import tempfile
import threading
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_ubyte, c_uint, c_uint64
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cuda.bindings.driver import CUdevice_attribute, CUfunction_attribute, CUpointer_attribute, CUresult

from fuser.simulator import Device, SimulationError
from fuser.simulator.limits import MOST_STATIC_SHARED_BYTES, capability, shape_violations

Handle = Address = c_uint64
HandleOut, IntOut = POINTER(c_uint64), POINTER(c_int)

ARCH = "sm_90"
GPUS = 2
LEGACY_STREAM = 1
_FIRST_CONTEXT = 0x100
_NEED_NO_CONTEXT = ("cuInit", "cuDevice", "cuCtxGetCurrent", "cuCtxPushCurrent", "cuPointerGetAttribute")
_FORBIDDEN_IN_CAPTURE = ("cuCtxSynchronize", "cuMemAlloc", "cuMemFree", "cuMemcpyHtoD", "cuModuleLoadData")


class Refusal(Exception):
    """Makes the current driver call give `CUDA_ERROR_<name>`."""

    def __init__(self, name):
        self.code = getattr(CUresult, f"CUDA_ERROR_{name}")


class Call(NamedTuple):
    """`gpu` is that of the calling thread's context, and `stream` is None if the function takes none."""

    name: str
    gpu: int | None
    stream: int | None


class Stream:
    def __init__(self, gpu):
        self.gpu = gpu
        self.graph = None
        self.waiting = collections.deque()
        self.queued = 0

    def enqueue(self, work):
        if self.graph is not None:
            self.graph.append(work)
        else:
            self.waiting.append(work)
            self.queued += 1

    def has_reached(self, mark):
        return self.queued - len(self.waiting) >= mark

    def run(self, mark=None):
        while not self.has_reached(self.queued if mark is None else mark):
            self.waiting.popleft()()


class Kernel:
    def __init__(self, function, gpu):
        self.function = function
        self.gpu = gpu
        self.most_dynamic_bytes = MOST_STATIC_SHARED_BYTES - function.static_shared_bytes


class Driver:
    """Each method named `cu...` is that driver function. Its annotations are its C signature."""

    def __init__(self):
        self.device = Device(ARCH)  # One address space serves both GPUs, as with unified addressing.
        self.calls = []
        self.fault = None
        self.crashes = []
        self.owners = {}
        self.modules = {}
        self.events = {}
        self._kernels = {}
        self._legacy_streams = [Stream(gpu) for gpu in range(GPUS)]
        self._streams = {}
        self._handles = itertools.count(0x1000)
        self._failures = {}
        self._thread = threading.local()
        self._lock = threading.RLock()

    # What tests use.

    def fail(self, name, error, after=0):
        """Makes one call of a function fail, once `after` others have gone through."""
        self._failures[name] = [after, error]

    def names(self):
        return [call.name for call in self.calls]

    def create_stream(self, gpu=0):
        return self._register(self._streams, Stream(gpu))

    def stream(self, handle, gpu):
        if handle in (0, LEGACY_STREAM):
            return self._legacy_streams[gpu]
        return self._look_up(self._streams, handle)

    def allocate(self, nbytes, gpu):
        address = self.device.allocate(nbytes)
        self.owners[address] = gpu, nbytes
        return address

    def free(self, address):
        self.device.free(address)
        del self.owners[address]

    def finish(self):
        """Runs all that is queued."""
        for stream in self._all_streams():
            stream.run()

    def reset(self):
        for stream in self._all_streams():
            while stream.waiting:
                with contextlib.suppress(SimulationError):
                    stream.run()
        self.calls.clear()
        self.crashes.clear()
        self._failures.clear()
        self.fault = self.device.memory_limit = None

    @contextlib.contextmanager
    def capture(self, handle):
        """Gives the list of work that is issued to a stream meanwhile, to be run any number of times."""
        stream = self._streams[handle]
        stream.graph = []
        try:
            yield stream.graph
        finally:
            stream.graph = None

    @property
    def contexts(self):
        """The GPUs of the calling thread's stack of contexts."""
        return vars(self._thread).setdefault("contexts", [])

    # Dispatch.

    def dispatch(self, name, *arguments):
        method = getattr(self, name)
        named = dict(zip(inspect.signature(method).parameters, arguments))
        with self._lock:
            self.calls.append(Call(name, self.contexts[-1] if self.contexts else None, named.get("stream")))
            try:
                self._admit(name)
                method(*arguments)
            except Refusal as refusal:
                return refusal.code
            except SimulationError as fault:
                self.fault = fault
                return CUresult.CUDA_ERROR_ILLEGAL_ADDRESS
            except BaseException as crash:  # ctypes would only print it.
                self.crashes.append(crash)
                return CUresult.CUDA_ERROR_UNKNOWN
        return CUresult.CUDA_SUCCESS

    def _admit(self, name):
        if failure := self._failures.get(name):
            failure[0] -= 1
            if failure[0] < 0:
                raise Refusal(self._failures.pop(name)[1])
        if not name.startswith(_NEED_NO_CONTEXT) and not self.contexts:
            raise Refusal("INVALID_CONTEXT")
        if self.fault and not name.startswith((*_NEED_NO_CONTEXT, "cuCtxPop", "cuCtxGet")):
            raise Refusal("ILLEGAL_ADDRESS")
        if name in _FORBIDDEN_IN_CAPTURE and any(each.graph is not None for each in self._streams.values()):
            raise Refusal("STREAM_CAPTURE_UNSUPPORTED")

    def _register(self, table, value):
        handle = next(self._handles)
        table[handle] = value
        return handle

    def _look_up(self, table, handle):
        if handle not in table:
            raise Refusal("INVALID_HANDLE")
        return table[handle]

    def _all_streams(self):
        return [*self._legacy_streams, *self._streams.values()]

    def _own_stream(self, handle):
        stream = self.stream(handle, self.contexts[-1])
        if stream.gpu != self.contexts[-1]:
            raise Refusal("INVALID_HANDLE")
        return stream

    def _owner(self, address):
        owners = list(self.owners.items())
        return next((gpu for start, (gpu, nbytes) in owners if start <= address < start + nbytes), None)

    # Devices and contexts.

    def cuInit(self, flags: c_uint):
        if flags:
            raise Refusal("INVALID_VALUE")

    def cuDeviceGet(self, out: IntOut, ordinal: c_int):
        if not 0 <= ordinal < GPUS:
            raise Refusal("INVALID_DEVICE")
        out[0] = ordinal

    def cuDeviceGetName(self, out: Address, length: c_int, gpu: c_int):
        ctypes.memmove(out, b"stand-in\0", min(length, 9))

    def cuDeviceGetAttribute(self, out: IntOut, attribute: c_int, gpu: c_int):
        major, minor = divmod(capability(ARCH), 10)
        values = {"COMPUTE_CAPABILITY_MAJOR": major, "COMPUTE_CAPABILITY_MINOR": minor}
        out[0] = values[CUdevice_attribute(attribute).name.removeprefix("CU_DEVICE_ATTRIBUTE_")]

    def cuDevicePrimaryCtxRetain(self, out: HandleOut, gpu: c_int):
        out[0] = _FIRST_CONTEXT + gpu

    def cuCtxPushCurrent(self, context: Handle):
        if not 0 <= context - _FIRST_CONTEXT < GPUS:
            raise Refusal("INVALID_CONTEXT")
        self.contexts.append(context - _FIRST_CONTEXT)

    def cuCtxPopCurrent(self, out: HandleOut):
        out[0] = _FIRST_CONTEXT + self.contexts.pop()

    def cuCtxGetCurrent(self, out: HandleOut):
        out[0] = _FIRST_CONTEXT + self.contexts[-1] if self.contexts else 0

    def cuCtxGetDevice(self, out: IntOut):
        out[0] = self.contexts[-1]

    def cuCtxSynchronize(self):
        for stream in self._all_streams():
            if stream.gpu == self.contexts[-1]:
                stream.run()

    # Memory.

    def cuPointerGetAttribute(self, out: IntOut, attribute: c_int, address: Address):
        assert attribute == CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        if (gpu := self._owner(address)) is None:
            raise Refusal("INVALID_VALUE")
        out[0] = gpu

    def cuMemAlloc(self, out: HandleOut, nbytes: c_size_t):
        if not nbytes:
            raise Refusal("INVALID_VALUE")
        try:
            out[0] = self.allocate(nbytes, self.contexts[-1])
        except MemoryError:
            raise Refusal("OUT_OF_MEMORY") from None

    def cuMemFree(self, address: Address):
        self.free(address)

    def cuMemAllocAsync(self, out: HandleOut, nbytes: c_size_t, stream: Handle):
        queue = self._own_stream(stream)
        if self.device.memory_limit is not None:
            queue.run()  # A pool reuses what was freed earlier in the same stream.
        self.cuMemAlloc(out, nbytes)

    def cuMemFreeAsync(self, address: Address, stream: Handle):
        queue = self._own_stream(stream)
        if queue.graph is None:  # A graph keeps its memory for the next replay.
            queue.enqueue(lambda: self.free(address))

    def cuMemcpyHtoD(self, address: Address, source: Address, nbytes: c_size_t):
        self.cuMemcpyHtoDAsync(address, source, nbytes, LEGACY_STREAM)

    def cuMemcpyHtoDAsync(self, address: Address, source: Address, nbytes: c_size_t, stream: Handle):
        staged = np.frombuffer(ctypes.string_at(source, nbytes), np.uint8)
        self._own_stream(stream).enqueue(lambda: self.device.write(address, staged))

    def cuMemcpyDtoHAsync(self, target: Address, address: Address, nbytes: c_size_t, stream: Handle):
        queue = self._own_stream(stream)
        if queue.graph is not None:
            raise Refusal("STREAM_CAPTURE_UNSUPPORTED")
        queue.run()  # A copy to pageable memory is complete when the call returns.
        ctypes.memmove(target, self.device.read(address, nbytes).tobytes(), nbytes)

    def cuMemsetD8Async(self, address: Address, value: c_ubyte, nbytes: c_size_t, stream: Handle):
        self._own_stream(stream).enqueue(lambda: self.device.write(address, np.full(nbytes, value, np.uint8)))

    # Streams and events.

    def cuStreamSynchronize(self, stream: Handle):
        queue = self._own_stream(stream)
        if queue.graph is not None:
            raise Refusal("STREAM_CAPTURE_UNSUPPORTED")
        queue.run()

    def cuStreamIsCapturing(self, stream: Handle, out: IntOut):
        out[0] = self._own_stream(stream).graph is not None

    def cuEventCreate(self, out: HandleOut, flags: c_uint):
        out[0] = self._register(self.events, (Stream(None), 0))

    def cuEventRecord(self, event: Handle, stream: Handle):
        self._look_up(self.events, event)
        queue = self._own_stream(stream)
        self.events[event] = queue, queue.queued

    def cuEventQuery(self, event: Handle):
        queue, mark = self._look_up(self.events, event)
        if not queue.has_reached(mark):
            raise Refusal("NOT_READY")

    def cuEventDestroy(self, event: Handle):
        self._look_up(self.events, event)
        del self.events[event]

    def cuStreamWaitEvent(self, stream: Handle, event: Handle, flags: c_uint):
        earlier, mark = self._look_up(self.events, event)
        self._own_stream(stream).enqueue(lambda: earlier.run(mark))

    # Kernels.

    def cuModuleLoadData(self, out: HandleOut, image: c_char_p):
        try:
            out[0] = self._register(self.modules, self.device.load(image.decode()))
        except SimulationError:
            raise Refusal("INVALID_PTX") from None

    def cuModuleUnload(self, module: Handle):
        self._look_up(self.modules, module)
        del self.modules[module]

    def cuModuleGetFunction(self, out: HandleOut, module: Handle, name: c_char_p):
        try:
            function = self._look_up(self.modules, module).function(name.decode())
        except SimulationError:
            raise Refusal("NOT_FOUND") from None
        out[0] = self._register(self._kernels, Kernel(function, self.contexts[-1]))

    def cuFuncGetAttribute(self, out: IntOut, attribute: c_int, function: Handle):
        assert attribute == CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        out[0] = self._look_up(self._kernels, function).most_dynamic_bytes

    def cuFuncSetAttribute(self, function: Handle, attribute: c_int, value: c_int):
        assert attribute == CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        kernel = self._look_up(self._kernels, function)
        if value + kernel.function.static_shared_bytes > self.device.most_shared_bytes:
            raise Refusal("INVALID_VALUE")
        kernel.most_dynamic_bytes = value

    def cuLaunchKernel(
        self,
        function: Handle,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        shared_bytes: c_uint,
        stream: Handle,
        pointers: HandleOut,
        extra: Address,
    ):
        kernel, queue = self._look_up(self._kernels, function), self._own_stream(stream)
        grid, block = (grid_x, grid_y, grid_z), (block_x, block_y, block_z)
        if kernel.gpu != queue.gpu:
            raise Refusal("INVALID_HANDLE")
        if extra or shared_bytes > kernel.most_dynamic_bytes or any(shape_violations(grid, block, {})):
            raise Refusal("INVALID_VALUE")
        packed = b""
        for position, (offset, size) in enumerate(kernel.function.parameter_spans):
            value = ctypes.string_at(pointers[position], size)
            if self._owner(int.from_bytes(value, "little")) not in (None, queue.gpu):
                raise SimulationError(f"parameter {position} points into another GPU's memory")
            packed = packed.ljust(offset, b"\0") + value
        queue.enqueue(lambda: self.device.launch(kernel.function, grid, block, shared_bytes, packed))


@functools.cache
def install():
    """Makes the stand-in this process's CUDA driver, for good. Call it before anything uses CUDA."""
    driver = Driver()
    callbacks = {}
    for name, method in inspect.getmembers(driver, inspect.ismethod):
        if name.startswith("cu"):
            signature = ctypes.CFUNCTYPE(c_int, *method.__annotations__.values())
            callbacks[name.encode()] = signature(functools.partial(driver.dispatch, name))

    @ctypes.CFUNCTYPE(ctypes.c_void_p, c_char_p)
    def resolve(name):
        return ctypes.cast(callbacks.get(name), ctypes.c_void_p).value

    with tempfile.TemporaryDirectory() as folder:
        path, source = Path(folder, "libcuda.so.1"), Path(__file__).with_name("libcuda.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", path, source], check=True)
        library = ctypes.CDLL(str(path))  # A later dlopen of that name finds this one, already loaded.
    ctypes.c_void_p.in_dll(library, "standin_resolve").value = ctypes.cast(resolve, ctypes.c_void_p).value
    driver.keeps_alive = resolve
    return driver
