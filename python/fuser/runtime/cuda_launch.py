"""Prepares the C module to launch a Program's kernels by itself, for PyTorch's tensors and CuPy's arrays."""

import functools
from typing import Any

from fuser.runtime import _native, driver, torch_state
from fuser.runtime.arrays import is_library
from fuser.runtime.cuda_code import LoadedCode
from fuser.runtime.dtypes import DTYPES
from fuser.runtime.native_plan import encode_plan

# In the order of native/cuda.c, which declares them as they were in this version of CUDA.
_ENTRY_POINTS = (
    "cuCtxGetCurrent",
    "cuCtxPushCurrent",
    "cuCtxPopCurrent",
    "cuThreadExchangeStreamCaptureMode",
    "cuStreamIsCapturing",
    "cuStreamSynchronize",
    "cuLaunchKernel",
    "cuMemcpyDtoHAsync",
)
_ENTRY_POINT_VERSION = 12000


@functools.cache
def _connect_driver() -> None:
    flags = driver.api().CUdriverProcAddress_flags.CU_GET_PROC_ADDRESS_LEGACY_STREAM.value
    found = [
        driver.call("cuGetProcAddress", name.encode(), _ENTRY_POINT_VERSION, flags) for name in _ENTRY_POINTS
    ]
    _native.set_driver([int(address) for address in found])


def make_runner(code: LoadedCode, library: Any) -> _native.CudaRunner | None:
    """None for a PyTorch that is too old for the C module to read its tensors."""
    plan, checks = code.plan, code.checks
    allocator: _native.Allocator
    if is_library(library, "torch"):
        if not torch_state.speaks_natively(library):
            return None
        dtypes = tuple(getattr(library, buffer.dtype) for buffer in plan.buffers)
        allocator = library.empty, dtypes, ("dtype", "device"), library.device("cuda", code.ordinal), None
    else:
        _native.register_cupy(library.ndarray)
        dtypes = tuple(DTYPES[buffer.dtype] for buffer in plan.buffers)
        current_stream = functools.partial(library.cuda.get_current_stream, code.ordinal)
        allocator = library.empty, dtypes, ("dtype",), None, current_stream
    _connect_driver()
    blocks = [extent for launch in plan.launches for extent in launch.block]
    spare = checks.pool.spare if checks.are_awaited else None
    deferred_status = checks.deferred_status().address if checks.are_deferred else 0
    return _native.CudaRunner(
        (encode_plan(plan), code, code.kernels, code.constants),
        (driver.context_handle(code.ordinal), code.ordinal, blocks, code.streams),
        allocator,
        (checks.deferred.watched, spare, deferred_status),
    )
