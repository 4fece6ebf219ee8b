"""The parts of nvFuser's interface that fuser has no counterpart of. They can be imported, but not used."""

from typing import Any, NoReturn

from fuser.errors import UnsupportedError

SCHEDULING = "manual scheduling is not supported; `execute` schedules every fusion"
MULTI_DEVICE = "multi-device execution is not supported"
BLOCK_SCALES = "4-bit types and block-scaled formats are not supported"
INTERNALS = "nvFuser's own IR, CUDA source and profiler are not available; see `fd.compile(inputs).explain()`"

_SCHEDULING_METHODS = """axis cache_after cache_before cache_fork domain get_allocation_domain
get_logical_domain get_loop_domain get_root_domain inline_at merge reorder rfactor set_allocation_domain
set_loop_domain set_memory_type split swizzle"""
_BLOCK_OPS = """cutlass_nvfp4_grouped_mm nv_block_quantize nv_grouped_block_quantize
preprocess_grouped_matmul_input_sf"""
_SCHEDULING_NAMES = """CompileParams HeuristicParams IdMappingMode KernelExecutor LaunchParams LoadStoreOpType
MemoryType ParallelType SchedulerType idm schedule"""

OPS = dict.fromkeys(_BLOCK_OPS.split(), BLOCK_SCALES)
TENSOR_METHODS = {
    **dict.fromkeys(_SCHEDULING_METHODS.split(), SCHEDULING),
    **dict.fromkeys(["set_device_mesh", "outer_split"], MULTI_DEVICE),
}
NAMES = {
    **dict.fromkeys(_SCHEDULING_NAMES.split(), SCHEDULING),
    **dict.fromkeys(
        ["CommunicatorBackend", "DeviceMesh", "execute_with_dtensors", "multidevice"], MULTI_DEVICE
    ),
    "nvf_cutlass": BLOCK_SCALES,
    "PythonProfiler": INTERNALS,
    "FusionCache": "there is no global cache of fusions; use an LRUCache",
}


class Refused:
    """Raises when it is called, or asked for an attribute."""

    def __init__(self, name: str, reason: str) -> None:
        self._name, self._reason = name, reason

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UnsupportedError(f"{self._name}: {self._reason}")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith(("_", "pytest")):  # Tools that inspect a module's globals ask for these.
            raise AttributeError(name)
        raise UnsupportedError(f"{self._name}.{name}: {self._reason}")
