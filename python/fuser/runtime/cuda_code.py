"""An artifact's kernels and constants on one GPU, and the errors of running them."""

import ctypes
import functools
import weakref
from typing import Any, NoReturn

import numpy as np

from fuser.errors import DeviceError, FuserError, FuserMemoryError
from fuser.runtime import driver, holding, streams
from fuser.runtime.arrays import memory_at
from fuser.runtime.artifact import Artifact
from fuser.runtime.device_array import PoolMemory
from fuser.runtime.dtypes import DTYPES
from fuser.runtime.status import Checks, DeferredChecks, Status, StatusPool

_LAUNCH_SIZE_LIMIT = 1 << 31


@functools.cache
def _statuses(ordinal: int) -> StatusPool:
    return StatusPool(_map_host_memory)


def _map_host_memory(nbytes: int) -> tuple[int, np.ndarray[Any, Any]]:
    """Kernels write it across the bus, which costs nothing until an index is bad."""
    host = int(driver.call("cuMemHostAlloc", nbytes, driver.api().CU_MEMHOSTALLOC_DEVICEMAP))
    address = int(driver.call("cuMemHostGetDevicePointer", host, 0))
    return address, memory_at(host, (nbytes,), DTYPES["uint8"], None)


class _Resources:
    """What kernels use while they run. It is freed as soon as it is dropped."""

    def __init__(self, ordinal: int, checks: Checks) -> None:
        self.modules: list[Any] = []
        self.constants: list[PoolMemory] = []
        weakref.finalize(self, _unload, ordinal, self.modules, checks).atexit = False


def _unload(ordinal: int, modules: list[Any], checks: Checks) -> None:
    checks.close()
    for module in modules:
        driver.clean_up(ordinal, driver.call, "cuModuleUnload", module)


def _retire(resources: _Resources, ordinal: int, used_streams: set[int]) -> None:
    """Waiting for the whole GPU would be simpler, but that invalidates any capture that is under way."""
    for stream in used_streams:
        holding.past_next_call(resources, ordinal, stream)


class LoadedCode:
    """Made with the GPU's context current. `streams` must get each one that a kernel is queued on."""

    def __init__(self, artifact: Artifact, ordinal: int, deferred: DeferredChecks) -> None:
        self.plan = artifact.plan
        self.ordinal = ordinal
        self.checks = Checks(self.plan, _statuses(ordinal), deferred)
        self.streams: set[int] = set()
        self._resources = _Resources(ordinal, self.checks)
        weakref.finalize(self, _retire, self._resources, ordinal, self.streams).atexit = False

        sources = {kernel.name: kernel.ptx or "" for kernel in artifact.compiled}
        functions = {name: self._load_kernel(name, ptx, artifact.arch) for name, ptx in sources.items()}
        self.kernels = [
            0 if launch.library_step else functions[launch.kernel] for launch in self.plan.launches
        ]
        self.constants = [self._load_constant(constant) for constant in self.plan.constants]

    def _load_kernel(self, name: str, ptx: str, arch: str | None) -> int:
        try:
            module = driver.call("cuModuleLoadData", ptx.encode() + b"\0")
        except DeviceError as error:
            found = driver.device_arch(self.ordinal)
            raise DeviceError(f"cannot load {name}, for {arch}, on an {found} GPU: {error}") from None
        self._resources.modules.append(module)
        function = driver.call("cuModuleGetFunction", module, name.encode())
        # A kernel must ask for more than 48 KiB of shared memory. Each launch then takes only what it needs.
        attributes = driver.api().CUfunction_attribute
        static = driver.call("cuFuncGetAttribute", attributes.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function)
        most = driver.device_attribute(self.ordinal, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN") - static
        driver.call(
            "cuFuncSetAttribute", function, attributes.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most
        )
        return int(function)

    def _load_constant(self, constant: bytes) -> int:
        memory = PoolMemory(self.ordinal, len(constant))
        self._resources.constants.append(memory)
        streams.copy_from_host(
            memory.address, np.frombuffer(constant, np.uint8), streams.private_stream(self.ordinal)
        )
        return memory.address

    def launch(
        self, position: int, grid: tuple[int, int, int], shared_bytes: int, parameters: bytes, stream: int
    ) -> None:
        api, launch = driver.api(), self.plan.launches[position]
        # The driver takes a pointer to each parameter, and has copied them all when it returns.
        values = ctypes.create_string_buffer(parameters)
        first = ctypes.addressof(values)
        pointers = (ctypes.c_void_p * len(launch.parameters))(*range(first, first + len(parameters), 8))
        status = api.CUresult.CUDA_ERROR_INVALID_VALUE
        if max(*grid, shared_bytes) < _LAUNCH_SIZE_LIMIT:
            shape = (*grid, *launch.block, shared_bytes)
            (status,) = api.cuLaunchKernel(
                self.kernels[position], *shape, stream, ctypes.addressof(pointers), 0
            )
        if status:
            self.raise_launch_error(position, grid, shared_bytes, status)

    # native/cuda.c calls these too.

    def raise_launch_error(
        self, position: int, grid: tuple[int, ...], shared_bytes: int, status: int
    ) -> NoReturn:
        launch, error = self.plan.launches[position], driver.failure("cuLaunchKernel", status)
        sizes = f"grid {grid}, block {launch.block} and {shared_bytes} bytes of shared memory"
        raise type(error)(f"cannot launch {launch.kernel} with {sizes}: {error}")

    def raise_driver_error(self, function: str, status: int) -> NoReturn:
        raise driver.failure(function, status)

    def raise_allocation_error(self, buffer: int, shape: tuple[int, ...], error: BaseException) -> NoReturn:
        raise allocation_error(shape, DTYPES[self.plan.buffers[buffer].dtype], error)

    def settle(self, status: Status) -> None:
        self.checks.settle(status)


def allocation_error(shape: tuple[int, ...], dtype: np.dtype[Any], error: BaseException) -> BaseException:
    """What to raise when an allocator has. PyTorch and JAX say that memory ran out with a RuntimeError."""
    if not isinstance(error, Exception):
        return error
    is_out_of_memory = isinstance(error, MemoryError) or "out of memory" in str(error).lower()
    kind: type[FuserError] = FuserMemoryError if is_out_of_memory else DeviceError
    explained = kind(f"cannot allocate {dtype}{list(shape)} on the GPU: {error}")
    explained.__cause__ = error
    return explained
