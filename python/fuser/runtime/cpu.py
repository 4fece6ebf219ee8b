"""Runs a plan on the CPU, through the C module."""

import functools
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from fuser.errors import FuserMemoryError, FuserValueError
from fuser.runtime import _native, dlpack, torch_state
from fuser.runtime.arrays import ArrayView, aligned_copy, leading_array
from fuser.runtime.artifact import Artifact
from fuser.runtime.dtypes import DTYPES, scalar_bits
from fuser.runtime.evaluation import Sizes, buffer_bytes, index_error, lifetimes
from fuser.runtime.linker import LinkedObject, require_features
from fuser.runtime.plan import Parameter

# What a parameter's value means. native/call.c has the same numbers.
_SLOTS = {"register": 0, "constant": 0, "argument": 1, "buffer": 2, "status": 3}
_MOST_WORK = 1 << 62


def thread_count() -> int:
    """FUSER_NUM_THREADS, or else the number of CPUs that this process may run on."""
    setting = os.environ.get("FUSER_NUM_THREADS", "").strip()
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not (setting.isascii() and setting.isdigit() and 0 < int(setting) < 1 << 31):
        raise FuserValueError(f"FUSER_NUM_THREADS must be a positive integer, not {setting!r}")
    return int(setting)


@functools.cache
def _speaks_natively(torch: Any) -> bool:
    """Introduces PyTorch to the C module. False for versions that lack DLPack's C exchange table."""
    if not torch_state.connect(torch):
        return False
    exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    types = (torch.Tensor, torch.nn.Parameter)
    is_capsule = type(exchange).__name__ == "PyCapsule"
    return is_capsule and _native.register_tensors(types, exchange, torch.is_grad_enabled)


class CpuExecutable:
    """An artifact's code and constants, loaded. They are freed with the last call prepared from it."""

    def __init__(self, artifact: Artifact) -> None:
        require_features(artifact.cpu_features)
        _native.set_threads(thread_count())
        self._plan = plan = artifact.plan
        self._constants = [aligned_copy(constant) for constant in plan.constants]
        self._code = LinkedObject(artifact.object_code or b"", [launch.kernel for launch in plan.launches])
        self._launches = [
            (
                self._code.addresses[launch.kernel],
                [_SLOTS[parameter.source] for parameter in launch.parameters],
                [self._fixed_value(parameter) for parameter in launch.parameters],
                born,
                dead,
            )
            for launch, born, dead in zip(plan.launches, *lifetimes(plan))
        ]
        dtypes = [DTYPES[plan.buffers[result].dtype] for result in plan.results]
        self._results = [(r, dtype, dlpack.type_code(dtype)) for r, dtype in zip(plan.results, dtypes)]

    def _fixed_value(self, parameter: Parameter) -> int:
        if parameter.source == "constant":
            return self._constants[parameter.position].ctypes.data
        return parameter.position if parameter.source in ("argument", "buffer") else 0

    def prepare(self, arguments: Sequence[Any], sizes: Sizes) -> tuple[_native.PreparedCall, list[int], Any]:
        """The call, the word for each argument, and the library that its results must still be handed to."""
        leader = leading_array([argument for argument in arguments if isinstance(argument, ArrayView)])
        library = np if leader is None else leader.library
        gives_tensors = library is sys.modules.get("torch") and _speaks_natively(library)
        nbytes = buffer_bytes(self._plan, sizes)
        launches = []
        for (address, slots, fixed, born, dead), sized in zip(self._launches, sizes.launches):
            blocks, scratch_bytes = (sized.grid[0], sized.scratch_bytes) if min(sized.grid) > 0 else (0, 0)
            work = max(0, min(sized.work, _MOST_WORK))
            values = [known | word for known, word in zip(fixed, sized.words)]
            launches.append((address, blocks, scratch_bytes, work, slots, values, born, dead))
        results = [(buffer, dtype, code, sizes.shapes[buffer]) for buffer, dtype, code in self._results]
        words = [
            scalar_bits(value, declared.dtype) if declared.rank is None else value.address
            for value, declared in zip(arguments, self._plan.arguments)
        ]
        prepared = _native.PreparedCall(self, nbytes, launches, results, gives_tensors)
        return prepared, words, np if gives_tensors else library

    def raise_index_error(self, check: int, index: int, extent: int) -> NoReturn:
        raise index_error(self._plan.index_checks, check, index, extent)

    def raise_out_of_memory(self, nbytes: int) -> NoReturn:
        raise FuserMemoryError(f"cannot allocate {nbytes:,} bytes for a result or an intermediate")
