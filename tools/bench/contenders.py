"""Each library's way to run a program, and the check that they all compute the same thing."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from fuser.jit import jit
from fuser.tools.bench.timing import Run
from fuser.tools.workloads import Arguments, Workload, as_tuple, from_torch, to_torch


class WrongResultError(Exception):
    """A contender's result is not NumPy's, so its time would mean nothing."""


def _fuser(workload: Workload, arguments: Arguments) -> Run:
    return partial(jit(workload.function), *arguments)


def _numpy(workload: Workload, arguments: Arguments) -> Run:
    """A view does not count as a result."""
    return lambda: tuple(map(np.ascontiguousarray, as_tuple(workload.function(*arguments))))


def _torch(workload: Workload, arguments: Arguments) -> Run:
    return partial(workload.torch_function, *map(to_torch, arguments))


def _torch_compile(workload: Workload, arguments: Arguments) -> Run:
    import torch

    return partial(torch.compile(workload.torch_function, dynamic=False), *map(to_torch, arguments))


def _jax(workload: Workload, arguments: Arguments) -> Run:
    import jax

    function = jax.jit(workload.under(jax.numpy))
    resident = [jax.device_put(argument, jax.devices("cpu")[0]).block_until_ready() for argument in arguments]

    def run() -> object:
        results = function(*resident)
        return tuple([result.block_until_ready() for result in as_tuple(results)])

    return run


CONTENDERS: dict[str, Callable[[Workload, Arguments], Run]] = {
    "fuser": _fuser,
    "numpy": _numpy,
    "torch": _torch,
    "torch.compile": _torch_compile,
    "jax.jit": _jax,
}
"""Each moves the arguments into its own kind of array, and gives a call that has not yet compiled."""


def check_results(program: str, runs: Mapping[str, Run], expected: Any) -> None:
    """Calls each run once. The tolerance leaves room for the peers' fused and reordered arithmetic."""
    wanted = as_tuple(expected)
    bounds = [_error_bound(array) for array in wanted]
    for name, run in runs.items():
        results = [from_torch(r) if hasattr(r, "numpy") else np.asarray(r) for r in as_tuple(run())]
        if [(r.shape, r.dtype, r.flags.c_contiguous) for r in results] != [
            (array.shape, array.dtype, True) for array in wanted
        ]:
            raise WrongResultError(f"{program}: {name} gives results of the wrong shape, type or layout")
        for result, array, bound in zip(results, wanted, bounds):
            error = abs(result.astype(np.float32, copy=False) - array.astype(np.float32, copy=False))
            if not (error <= bound).all():
                raise WrongResultError(f"{program}: {name} differs from NumPy by up to {error.max():g}")


def bytes_moved(workload: Workload, arguments: Arguments, results: Any) -> int:
    """The least that any implementation must read and write."""
    return workload.bytes_read(*arguments) + bytes_of(results)


def bytes_of(arrays: Any) -> int:
    return sum(int(array.nbytes) for array in as_tuple(arrays))


def _error_bound(array: NDArray[Any]) -> NDArray[np.float32]:
    magnitude = abs(array.astype(np.float32, copy=False))
    bound: NDArray[np.float32] = magnitude + magnitude.mean()
    bound *= 2**-7 if array.dtype == ml_dtypes.bfloat16 else 1e-4
    return bound
