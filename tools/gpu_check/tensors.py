"""The ways in which a Program can be given arrays on a GPU. Each takes and gives NumPy's,
or gives None for arguments that it cannot take.
"""

import importlib.util
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fuser.errors import DeviceError
from fuser.runtime import driver
from fuser.tools.workloads import as_tuple, from_torch, to_torch

Function = Callable[..., Any]


def torch_gpu() -> Any:
    """The current GPU, as PyTorch's device. Raises DeviceError if there is none that PyTorch can use."""
    driver.api()
    try:
        import torch

        return torch.zeros(1, device=torch.device("cuda", driver.current_device())).device
    except (ImportError, AssertionError, RuntimeError) as error:
        raise DeviceError(f"this needs a PyTorch that can use the GPU: {error}") from None


def has_torch_gpu() -> bool:
    try:
        torch_gpu()
    except DeviceError:
        return False
    return True


def on_gpu(arrays: Sequence[Any]) -> list[Any]:
    device = torch_gpu()
    return [to_torch(array).to(device) for array in arrays]


def routes() -> dict[str, Callable[..., Any]]:
    """Those that this machine has the libraries for, by name. Each takes a Program and its arguments."""
    found: dict[str, Callable[..., Any]] = {"host arrays": lambda program, *arguments: program(*arguments)}
    if has_torch_gpu():
        found |= {
            "tensors": partial(_through_tensors, 1),
            "tensors again": partial(_through_tensors, 2),
            "a CUDA graph": _through_graph,
        }
    if importlib.util.find_spec("cupy"):
        found["CuPy arrays"] = _through_cupy
    if importlib.util.find_spec("jax") and importlib.import_module("jax").default_backend() == "gpu":
        found["JAX arrays"] = _through_jax
    return found


def _through_tensors(calls: int, program: Function, *arguments: Any) -> tuple[Any, ...]:
    """On a stream that does not wait for the default one. Only a Program's first call is made from Python."""
    import torch

    with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
        tensors = on_gpu(arguments)
        for _ in range(calls):
            results = program(*tensors)
        return tuple(map(from_torch, as_tuple(results)))


def _through_graph(program: Function, *arguments: Any) -> tuple[Any, ...]:
    import torch

    tensors, graph = on_gpu(arguments), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = program(*tensors)
    graph.replay()
    torch.cuda.synchronize()
    program(*tensors)  # This reports a bad index that the replay met.
    return tuple(map(from_torch, as_tuple(results)))


def _through_cupy(program: Function, *arguments: Any) -> tuple[Any, ...] | None:
    if not _are_single_precision(arguments):
        return None
    cupy = importlib.import_module("cupy")
    arrays = [cupy.asarray(each) for each in arguments]
    program(*arrays)
    return tuple(map(cupy.asnumpy, as_tuple(program(*arrays))))


def _through_jax(program: Function, *arguments: Any) -> tuple[Any, ...] | None:
    """Each result is dropped as soon as JAX has queued a copy of it."""
    if not _are_single_precision(arguments):
        return None
    import jax

    with jax.enable_x64():
        copies = [each.copy() for each in as_tuple(program(*map(jax.numpy.asarray, arguments)))]
        return tuple(map(np.asarray, copies))


def _are_single_precision(arguments: Sequence[Any]) -> bool:
    """CuPy and JAX do not have every dtype in every version."""
    return all(each.dtype == np.float32 for each in arguments)
