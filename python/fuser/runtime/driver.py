"""The CUDA driver API, through cuda-python: loading it, checking its calls, and its devices."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fuser.errors import DeviceError, FuserError, FuserMemoryError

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


def has_gpu() -> bool:
    try:
        api()
    except DeviceError:
        return False
    return True


def call(name: str, *arguments: Any) -> Any:
    """Calls a driver function. Gives its first output, if it has any."""
    outputs = call_for_all(name, *arguments)
    return outputs[0] if outputs else None


def call_for_all(name: str, *arguments: Any) -> list[Any]:
    status, *outputs = getattr(api(), name)(*arguments)
    if status:
        raise failure(name, status)
    return list(outputs)


def failure(name: str, status: int) -> FuserError:
    reason = api().CUresult(status).name
    error = FuserMemoryError if reason == "CUDA_ERROR_OUT_OF_MEMORY" else DeviceError
    return error(f"{name} failed with {reason}")


def device_of(address: int) -> int:
    """The ordinal of the GPU that holds an address. An empty array may be at 0, which counts as anywhere."""
    if not address:
        return current_device()
    attribute = api().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(call("cuPointerGetAttribute", attribute, address))


def current_device() -> int:
    """The ordinal of the GPU whose context this thread has made current, or else 0."""
    return int(call("cuCtxGetDevice")) if int(call("cuCtxGetCurrent")) else 0


def device_attribute(ordinal: int, name: str) -> int:
    attribute = getattr(api().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(call("cuDeviceGetAttribute", attribute, call("cuDeviceGet", ordinal)))


@functools.cache
def device_arch(ordinal: int) -> str:
    """A GPU's architecture, such as "sm_90"."""
    major, minor = (device_attribute(ordinal, f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
    return f"sm_{major}{minor}"


def device_name(ordinal: int) -> str:
    name: bytes = call("cuDeviceGetName", 256, call("cuDeviceGet", ordinal))
    return name.partition(b"\0")[0].decode()


def default_arch(known: Iterable[str], ordinal: int | None = None) -> str:
    """The newest of the `known` architectures that a GPU can run, or with no GPU the oldest.

    The GPU is the current one, unless another is given.
    """
    oldest, *_ = by_age = sorted(known, key=capability)
    if ordinal is None and not has_gpu():
        return oldest
    found = device_arch(current_device() if ordinal is None else ordinal)
    if capability(found) < capability(oldest):
        raise DeviceError(f"this GPU is an {found}, and fuser needs {oldest} or later; {_ALTERNATIVES}")
    return [arch for arch in by_age if capability(arch) <= capability(found)][-1]


def capability(arch: str) -> int:
    return int(arch.removeprefix("sm_"))


@functools.cache
def context_handle(ordinal: int) -> int:
    return int(call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", ordinal)))


@contextlib.contextmanager
def primary_context(ordinal: int) -> Iterator[None]:
    """Makes current a GPU's primary context, which PyTorch, CuPy and JAX also use.

    While any stream is being captured, calls that allocate, free or wait normally invalidate the capture, in
    case the graph depends on them. No graph depends on ours, so meanwhile the thread is in the relaxed mode.
    """
    call("cuCtxPushCurrent", context_handle(ordinal))
    try:
        relaxed = api().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        mode = call("cuThreadExchangeStreamCaptureMode", relaxed)
        try:
            yield
        finally:
            call("cuThreadExchangeStreamCaptureMode", mode)
    finally:
        call("cuCtxPopCurrent")


def clean_up(ordinal: int, action: Callable[..., Any], *arguments: Any) -> Any:
    """For finalizers: None if it fails. After a kernel's fault all calls do, as the user was told."""
    with contextlib.suppress(FuserError), primary_context(ordinal):
        return action(*arguments)
