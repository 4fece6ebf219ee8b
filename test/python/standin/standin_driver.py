"""A CUDA driver with two simulated GPUs, which the real cuda-python calls through libcuda.c.

It is as unhelpful as the API allows. Work queued on a stream runs only when something waits for it, and no
stream waits for another unless told to. So a missing dependency or an early free fails every time.
"""

import contextlib
import ctypes
import functools
import inspect
import itertools
import subprocess
import tempfile
import threading
import types
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cuda.bindings.driver import (
    CUdevice_attribute,
    CUfunction_attribute,
    CUmemPool_attribute,
    CUmemPoolProps,
    CUpointer_attribute,
    CUresult,
)
from standin_streams import LEGACY_STREAM, PER_THREAD_STREAM, Graph, Refusal, Stream

from fuser.simulator import Device, SimulationError
from fuser.simulator.limits import MOST_STATIC_SHARED_BYTES, shape_violations

Handle = Address = c_uint64
HandleOut, IntOut = POINTER(c_uint64), POINTER(c_int)

ARCH = "sm_90"
GPUS = 2
_FIRST_CONTEXT = 0x100
_GLOBAL_MODE, _RELAXED_MODE = 0, 2
_NEED_NO_CONTEXT = (
    "cuInit",
    "cuGetProc",
    "cuDevice",
    "cuCtxGetCurrent",
    "cuCtxPushCurrent",
    "cuPointerGetAttribute",
)
_SURVIVE_A_FAULT = (*_NEED_NO_CONTEXT, "cuCtxPop", "cuCtxGet", "cuThread")
# While any stream is captured, these invalidate the capture unless their thread is in the relaxed mode.
_UNSAFE_IN_CAPTURE = ("cuMem", "cuModule", "cuStreamSynchronize", "cuEventQuery")


class Call(NamedTuple):
    """`gpu` is that of the calling thread's context, and `stream` is None if the function takes none."""

    name: str
    gpu: int | None
    stream: int | None


class Kernel:
    def __init__(self, function, gpu):
        self.function = function
        self.gpu = gpu
        self.most_dynamic_bytes = MOST_STATIC_SHARED_BYTES - function.static_shared_bytes


class Driver:
    """Each method named `cu...` is that driver function. Its annotations are its C signature."""

    def __init__(self):
        self.device = Device(ARCH)  # One address space serves both GPUs, as with unified addressing.
        self.arch = ARCH  # What the GPUs say that they are.
        self.calls = []
        self.callbacks = {}
        self.pools = {}
        self.fault = None
        self.crashes = []
        self.owners = {}
        self.modules = {}
        self.events = {}
        self._kernels = {}
        self._legacy_streams = [Stream(gpu) for gpu in range(GPUS)]
        self._streams = {}
        self._graphs = {}
        self._user_objects = {}
        self._mapped = {}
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

    def create_stream(self, gpu=0, blocking=False):
        return self._register(self._streams, Stream(gpu, self._legacy_streams[gpu] if blocking else None))

    def stream(self, handle, gpu):
        if handle in (0, LEGACY_STREAM):
            return self._legacy_streams[gpu]
        if handle == PER_THREAD_STREAM:
            own = vars(self._thread).setdefault("streams", {})
            handle = own[gpu] = own.get(gpu) or self.create_stream(gpu, blocking=True)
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
        with self._lock:
            for stream in self._all_streams():
                stream.run(stream.queued)

    def reset(self):
        while any(stream.waiting for stream in self._all_streams()):
            with contextlib.suppress(SimulationError):
                self.finish()
        self.calls.clear()
        self.crashes.clear()
        self._failures.clear()
        self.fault = self.device.memory_limit = None
        self.arch = ARCH

    @contextlib.contextmanager
    def capture(self, handle):
        """Gives the graph of the work that is issued to a stream meanwhile, which nothing may invalidate."""
        stream = self.stream(handle, 0)
        with self._lock:
            graph = stream.graph = Graph()
            self._graphs[graph.number] = graph
        try:
            yield graph
        finally:
            with self._lock:
                stream.graph = None
                del self._graphs[graph.number]
        assert not graph.failure, f"the capture was invalidated: {graph.failure}"

    @property
    def contexts(self):
        """The GPUs of the calling thread's stack of contexts."""
        return vars(self._thread).setdefault("contexts", [])

    # Dispatch.

    def dispatch(self, name, *arguments):
        method = getattr(self, name)
        named = dict(zip(inspect.signature(method).parameters, arguments))
        with self._lock:
            try:
                self._note(name, named.get("stream"))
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

    def _note(self, name, stream):
        """The log and the planted failures leave out fuser's own thread, whose timing no test controls."""
        if threading.current_thread().name == "fuser-releaser":
            return
        self.calls.append(Call(name, self.contexts[-1] if self.contexts else None, stream))
        if failure := self._failures.get(name):
            failure[0] -= 1
            if failure[0] < 0:
                raise Refusal(self._failures.pop(name)[1])

    def _admit(self, name):
        if not name.startswith(_NEED_NO_CONTEXT) and not self.contexts:
            raise Refusal("INVALID_CONTEXT")
        if self.fault and not name.startswith(_SURVIVE_A_FAULT):
            raise Refusal("ILLEGAL_ADDRESS")
        is_relaxed = getattr(self._thread, "mode", _GLOBAL_MODE) == _RELAXED_MODE
        if name == "cuCtxSynchronize" or (name.startswith(_UNSAFE_IN_CAPTURE) and not is_relaxed):
            for graph in self._graphs.values():
                graph.invalidate("STREAM_CAPTURE_UNSUPPORTED")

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
        for graph in self._blocking_graphs(stream):
            graph.invalidate("STREAM_CAPTURE_IMPLICIT")
        return stream

    def _blocking_graphs(self, stream):
        return [peer.graph for peer in stream.peers if peer.graph is not None]

    def _uncaptured_stream(self, handle):
        stream = self._own_stream(handle)
        if stream.graph is not None:
            stream.graph.invalidate("STREAM_CAPTURE_UNSUPPORTED")
        return stream

    def _owner(self, address):
        owners = list(self.owners.items())
        return next((gpu for start, (gpu, nbytes) in owners if start <= address < start + nbytes), None)

    # Devices and contexts.

    def cuInit(self, flags: c_uint):
        if flags:
            raise Refusal("INVALID_VALUE")

    def cuGetProcAddress(
        self, name: c_char_p, out: HandleOut, version: c_int, flags: c_uint64, found: IntOut
    ):
        out[0] = ctypes.cast(self.callbacks.get(name), ctypes.c_void_p).value or 0
        if found:
            found[0] = not out[0]

    def cuDeviceGet(self, out: IntOut, ordinal: c_int):
        if not 0 <= ordinal < GPUS:
            raise Refusal("INVALID_DEVICE")
        out[0] = ordinal

    def cuDeviceGetName(self, out: Address, length: c_int, gpu: c_int):
        ctypes.memmove(out, b"stand-in\0", min(length, 9))

    def cuDeviceGetAttribute(self, out: IntOut, attribute: c_int, gpu: c_int):
        major, minor = divmod(int(self.arch.removeprefix("sm_")), 10)
        values = {"COMPUTE_CAPABILITY_MAJOR": major, "COMPUTE_CAPABILITY_MINOR": minor}
        values["MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"] = self.device.most_shared_bytes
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

    def cuMemPoolCreate(self, out: HandleOut, properties: Address):
        gpu = CUmemPoolProps(properties).location.id
        out[0] = self._register(self.pools, types.SimpleNamespace(gpu=gpu, release_threshold=0))

    def cuMemPoolSetAttribute(self, pool: Handle, attribute: c_int, value: HandleOut):
        assert attribute == CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        self._look_up(self.pools, pool).release_threshold = value[0]

    def cuMemAllocFromPoolAsync(self, out: HandleOut, nbytes: c_size_t, pool: Handle, stream: Handle):
        """A graph that allocates and does not free can be launched only once, so none may allocate here."""
        queue = self._uncaptured_stream(stream)
        if not nbytes:
            raise Refusal("INVALID_VALUE")
        if self.device.memory_limit is not None:
            queue.run()  # A pool reuses what was freed earlier in the same stream.
        try:
            out[0] = self.allocate(nbytes, self._look_up(self.pools, pool).gpu)
        except MemoryError:
            raise Refusal("OUT_OF_MEMORY") from None

    def cuMemFreeAsync(self, address: Address, stream: Handle):
        self._uncaptured_stream(stream).enqueue(lambda: self.free(address))

    def cuMemHostAlloc(self, out: HandleOut, nbytes: c_size_t, flags: c_uint):
        address, memory = self.device.allocate_mapped(nbytes)
        self._mapped[memory.ctypes.data] = address
        out[0] = memory.ctypes.data

    def cuMemHostGetDevicePointer(self, out: HandleOut, host: Address, flags: c_uint):
        out[0] = self._look_up(self._mapped, host)

    def cuMemcpyHtoDAsync(self, address: Address, source: Address, nbytes: c_size_t, stream: Handle):
        staged = np.frombuffer(ctypes.string_at(source, nbytes), np.uint8)
        self._uncaptured_stream(stream).enqueue(lambda: self.device.write(address, staged))

    def cuMemcpyDtoHAsync(self, target: Address, address: Address, nbytes: c_size_t, stream: Handle):
        self._uncaptured_stream(stream).run()  # A copy to pageable memory is complete when the call returns.
        ctypes.memmove(target, self.device.read(address, nbytes).tobytes(), nbytes)

    # Graphs.

    def cuThreadExchangeStreamCaptureMode(self, mode: IntOut):
        mode[0], self._thread.mode = getattr(self._thread, "mode", _GLOBAL_MODE), mode[0]

    def cuStreamIsCapturing(self, stream: Handle, out: IntOut):
        queue = self.stream(stream, self.contexts[-1])
        if self._blocking_graphs(queue):
            raise Refusal("STREAM_CAPTURE_IMPLICIT")
        out[0] = 0 if queue.graph is None else 2 if queue.graph.failure else 1

    def cuStreamGetCaptureInfo(self, stream: Handle, status: IntOut, number: HandleOut, graph: HandleOut):
        self.cuStreamIsCapturing(stream, status)
        number[0] = graph[0] = self._own_stream(stream).graph.number

    def cuUserObjectCreate(
        self, out: HandleOut, pointer: Address, destroy: Address, count: c_uint, flags: c_uint
    ):
        assert (count, flags) == (1, 1)
        destructor = functools.partial(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(destroy), pointer)
        out[0] = self._register(self._user_objects, destructor)

    def cuGraphRetainUserObject(self, graph: Handle, token: Handle, count: c_uint, flags: c_uint):
        assert (count, flags) == (1, 1), "the caller's reference must move to the graph"
        self._look_up(self._graphs, graph).destructors.append(self._user_objects.pop(token))

    # Streams and events.

    def cuStreamCreate(self, out: HandleOut, flags: c_uint):
        out[0] = self.create_stream(self.contexts[-1], blocking=not flags)

    def cuStreamSynchronize(self, stream: Handle):
        self._uncaptured_stream(stream).run()

    def cuEventCreate(self, out: HandleOut, flags: c_uint):
        out[0] = self._register(self.events, (Stream(None), 0, None))

    def cuEventRecord(self, event: Handle, stream: Handle):
        self._look_up(self.events, event)
        queue = self._own_stream(stream)
        self.events[event] = queue, queue.mark(), queue.graph

    def cuEventQuery(self, event: Handle):
        queue, mark, graph = self._look_up(self.events, event)
        if graph is not None:
            graph.invalidate("CAPTURED_EVENT")
        if not queue.has_reached(mark):
            raise Refusal("NOT_READY")

    def cuEventDestroy(self, event: Handle):
        self._look_up(self.events, event)
        del self.events[event]

    def cuStreamWaitEvent(self, stream: Handle, event: Handle, flags: c_uint):
        (earlier, mark, graph), queue = self._look_up(self.events, event), self._own_stream(stream)
        if queue.graph is not graph:  # Or else it would join the capture, and never come back.
            (queue.graph or graph).invalidate("STREAM_CAPTURE_ISOLATION")
        queue.enqueue(lambda: earlier.run(mark))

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
        assert attribute == CUfunction_attribute.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
        out[0] = self._look_up(self._kernels, function).function.static_shared_bytes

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
    callbacks = driver.callbacks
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
