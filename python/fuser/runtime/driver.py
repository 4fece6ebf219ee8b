"""The CUDA driver API, through cuda-python: loading it, checking its calls, and its devices."""

import functools
from typing import Any

from fuser.errors import DeviceError, FuserMemoryError

_ALTERNATIVES = 'use target="cpu", or target="sim" to run the same PTX on the simulator'


@functools.cache
def api() -> Any:
    """The module `cuda.bindings.driver`, initialized. Raises DeviceError where there is no GPU."""
    try:
        from cuda.bindings import driver

        (status,) = driver.cuInit(0)
    except (ImportError, OSError, RuntimeError) as error:
        raise DeviceError(
            f"no CUDA driver was found, so there is no GPU to run on; {_ALTERNATIVES}"
        ) from error
    if status:
        raise DeviceError(f"there is no usable GPU (cuInit gave {status.name}); {_ALTERNATIVES}")
    return driver


def call(name: str, *arguments: Any) -> Any:
    """Calls a driver function. Gives its one output, if it has any."""
    status, *outputs = getattr(api(), name)(*arguments)
    if status:
        error = FuserMemoryError if status.name == "CUDA_ERROR_OUT_OF_MEMORY" else DeviceError
        raise error(f"{name} failed with {status.name}")
    return outputs[0] if outputs else None


def device_of(address: int) -> int:
    """The ordinal of the GPU that holds an address. An empty array may be at 0, which counts as anywhere."""
    if not address:
        return current_device()
    attribute = api().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(call("cuPointerGetAttribute", attribute, address))


def current_device() -> int:
    """The ordinal of the GPU whose context this thread has made current, or else 0."""
    return int(call("cuCtxGetDevice")) if int(call("cuCtxGetCurrent")) else 0


@functools.cache
def device_arch(ordinal: int) -> str:
    """A GPU's architecture, such as "sm_90"."""
    device, names = call("cuDeviceGet", ordinal), api().CUdevice_attribute
    major = call("cuDeviceGetAttribute", names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
    minor = call("cuDeviceGetAttribute", names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
    return f"sm_{major}{minor}"


def default_arch(ordinal: int | None = None) -> str:
    """What to compile for: the given GPU's architecture, else the current one's, else "sm_80"."""
    if ordinal is not None:
        return device_arch(ordinal)
    try:
        api()
    except DeviceError:
        return "sm_80"
    return device_arch(current_device())


class PrimaryContext:
    """A GPU's primary context, which PyTorch, CuPy and JAX also use. `with` makes it current meanwhile."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        self._handle = call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", ordinal))

    def __enter__(self) -> None:
        call("cuCtxPushCurrent", self._handle)

    def __exit__(self, *exception: object) -> None:
        call("cuCtxPopCurrent")


primary_context = functools.cache(PrimaryContext)


def record_event(stream: int) -> Any:
    """A new event that completes when the work now queued on `stream` has. The caller destroys it."""
    event = call("cuEventCreate", api().CUevent_flags.CU_EVENT_DISABLE_TIMING.value)
    call("cuEventRecord", event, stream)
    return event


def order_after(stream: int, earlier: int) -> None:
    """Makes later work on `stream` wait for what is now queued on `earlier`, without blocking the host."""
    if stream != earlier:
        event = record_event(earlier)
        call("cuStreamWaitEvent", stream, event, 0)
        call("cuEventDestroy", event)
