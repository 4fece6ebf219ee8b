"""Runs a plan on the CPU, through the C module."""

import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from fuser.errors import FuserMemoryError, FuserValueError
from fuser.runtime import _native, dlpack, torch_state
from fuser.runtime.arrays import ArrayView, aligned, from_host, is_library, leading_array
from fuser.runtime.artifact import Artifact
from fuser.runtime.dtypes import DTYPES
from fuser.runtime.evaluation import Sizes, index_error
from fuser.runtime.library_steps import arrays_of, run_step
from fuser.runtime.linker import LinkedObject, require_features
from fuser.runtime.native_plan import encode_arguments, encode_plan, encode_sizes


def thread_count() -> int:
    """FUSER_NUM_THREADS, or else the number of CPUs that this process may run on."""
    setting = os.environ.get("FUSER_NUM_THREADS", "").strip()
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not (setting.isascii() and setting.isdigit() and 0 < int(setting) < 1 << 31):
        raise FuserValueError(f"FUSER_NUM_THREADS must be a positive integer, not {setting!r}")
    return int(setting)


class CpuExecutable:
    """An artifact's code, loaded. It is freed with the last memo that has one of its runners."""

    def __init__(self, artifact: Artifact, uses_pool: bool = True) -> None:
        require_features(artifact.cpu_features)
        _native.set_threads(thread_count())
        self._plan = plan = artifact.plan
        loaded = _Loaded(artifact)
        code = encode_plan(plan), loaded, loaded.kernels, [each.ctypes.data for each in loaded.constants]
        dtypes = tuple(DTYPES[plan.buffers[result].dtype] for result in plan.results)
        codes = [dlpack.type_code(dtype) for dtype in dtypes]
        self._array_runner = _native.CpuRunner(code, dtypes, codes, False, uses_pool)
        self._tensor_runner = _native.CpuRunner(code, dtypes, codes, True, uses_pool)

    def runner(self, arrays: list[ArrayView]) -> _native.Runner | None:
        """What runs calls on arrays like these, if C can make their results."""
        library = _library_of_results(arrays)
        if library is np:
            return self._array_runner
        gives_tensors = is_library(library, "torch") and torch_state.speaks_natively(library)
        return self._tensor_runner if gives_tensors else None

    def run(self, arguments: Sequence[Any], sizes: Sizes) -> Sequence[Any]:
        arrays = [argument for argument in arguments if isinstance(argument, ArrayView)]
        words = encode_sizes(self._plan, sizes), encode_arguments(self._plan, arguments)
        if runner := self.runner(arrays):
            return runner.run(*words)
        return [from_host(result, _library_of_results(arrays)) for result in self._array_runner.run(*words)]


def _library_of_results(arrays: list[ArrayView]) -> Any:
    leader = leading_array(arrays)
    return np if leader is None else leader.library


class _Loaded:
    def __init__(self, artifact: Artifact) -> None:
        plan = artifact.plan
        self._index_checks, self._launches = plan.index_checks, plan.launches
        self._code = LinkedObject(artifact.object_code or b"", [kernel.name for kernel in artifact.compiled])
        self.kernels = [
            0 if each.library_step else self._code.addresses[each.kernel] for each in plan.launches
        ]
        self.constants = [aligned(constant) for constant in plan.constants]

    def run_library_step(self, position: int, parameters: bytes, on_tensors: bool) -> None:
        step = self._launches[position].library_step
        assert step is not None
        run_step(step, arrays_of(step, parameters), sys.modules["torch"] if on_tensors else np)

    def raise_index_error(self, check: int, index: int, extent: int) -> NoReturn:
        raise index_error(self._index_checks, check, index, extent)

    def raise_out_of_memory(self, nbytes: int) -> NoReturn:
        raise FuserMemoryError(f"cannot allocate {nbytes:,} bytes for a result or an intermediate")
