"""CUDA streams: their order, and whether they are being captured. The GPU's context must be current."""

import functools
from typing import Any, NamedTuple

import numpy as np

from fuser.errors import DeviceError
from fuser.runtime import driver
from fuser.runtime.arrays import LEGACY_STREAM

PER_THREAD_STREAM = 2
"""Stands for the default stream of whichever thread uses it."""


class Capture(NamedTuple):
    """A graph that is being recorded. The `number` is never used again, unlike the handle."""

    number: int
    graph: int


UNUSABLE = Capture(0, 0)
"""The state of a stream that a capture keeps from taking any work."""


def lasting(stream: int) -> int:
    """A handle that any thread can use later, for work that must follow what this thread gave to `stream`.

    The legacy stream waits for every thread's default stream, and they wait for it.
    """
    return LEGACY_STREAM if stream == PER_THREAD_STREAM else stream


def capture_of(stream: int) -> Capture | None:
    api = driver.api()
    status, state = api.cuStreamIsCapturing(stream)
    if status == api.CUresult.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
        return UNUSABLE
    if status:
        raise driver.failure("cuStreamIsCapturing", status)
    if state == api.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_NONE:
        return None
    if state == api.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_INVALIDATED:
        return UNUSABLE
    _, number, graph, *_ = driver.call_for_all("cuStreamGetCaptureInfo", stream)
    return Capture(int(number), int(graph))


def refusal_in_capture(what: str) -> DeviceError:
    return DeviceError(f"while a CUDA graph is being captured, fuser cannot {what}")


@functools.cache
def private_stream(ordinal: int) -> int:
    """A stream that is never captured, and that no other stream waits for."""
    return int(driver.call("cuStreamCreate", driver.api().CUstream_flags.CU_STREAM_NON_BLOCKING.value))


def record_event(stream: int) -> Any:
    """A new event that completes when the work now queued on `stream` has. The caller destroys it."""
    event = driver.call("cuEventCreate", driver.api().CUevent_flags.CU_EVENT_DISABLE_TIMING.value)
    try:
        driver.call("cuEventRecord", event, stream)
    except BaseException:
        driver.api().cuEventDestroy(event)
        raise
    return event


def order_after(stream: int, earlier: int) -> None:
    """Makes later work on `stream` wait for what is now queued on `earlier`, without blocking the host.

    Nothing orders a graph's work with a stream outside its capture. That is up to whoever replays it.
    """
    if stream == earlier:
        return
    capture = capture_of(stream)
    if capture is not UNUSABLE and capture == capture_of(earlier):
        event = record_event(earlier)
        try:
            driver.call("cuStreamWaitEvent", stream, event, 0)
        finally:
            driver.api().cuEventDestroy(event)


def copy_to_host(target: np.ndarray[Any, Any], address: int, stream: int) -> None:
    if target.size:
        driver.call("cuMemcpyDtoHAsync", target.ctypes.data, address, target.nbytes, stream)
        driver.call("cuStreamSynchronize", stream)


def copy_from_host(address: int, source: np.ndarray[Any, Any], stream: int) -> None:
    """This waits, since pinned memory is read later, when the caller may already have changed it."""
    if source.size:
        driver.call("cuMemcpyHtoDAsync", address, source.ctypes.data, source.nbytes, stream)
        driver.call("cuStreamSynchronize", stream)
