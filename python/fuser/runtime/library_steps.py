"""Runs a plan's library steps, on views of the memory that its kernels use."""

import json
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from fuser.errors import UnsupportedError
from fuser.runtime import dlpack, torch_steps
from fuser.runtime.arrays import ArrayView, is_library
from fuser.runtime.dtypes import STORED_DTYPES
from fuser.runtime.plan import LibraryStep
from fuser.runtime.writing import as_numpy


def arrays_of(step: LibraryStep, parameters: bytes) -> list[ArrayView]:
    """The step's operands, and then each place for its result. A complex one has an axis for its parts."""
    words = iter(np.frombuffer(parameters, np.int64).tolist())
    arrays = []
    for name, rank in step.arrays:
        address = next(words) + next(words)
        shape, strides = (tuple(next(words) for _ in range(rank)) for _ in range(2))
        arrays.append(ArrayView(np, STORED_DTYPES[name], shape, strides, address, None, None))
    return arrays


def run_step(step: LibraryStep, arrays: list[ArrayView], library: Any, device: int | None = None) -> None:
    """`library` is that of the call's arguments. On a CPU, NumPy stands in for all but PyTorch."""
    is_torch = is_library(library, "torch")
    if device is None and not is_torch:
        library = np
    elif not (is_torch or is_library(library, "cupy")):
        message = "is a library step, which on a GPU needs PyTorch tensors or CuPy arrays"
        raise UnsupportedError(f"{step.function} {message}{step.place}")
    shared = [_shared(view, name, library, device) for view, (name, _) in zip(arrays, step.arrays)]
    operands, (out, *copies) = shared[: step.operand_count], shared[step.operand_count :]
    options = json.loads(step.options)
    if step.function == "fft.irfftn":
        options["s"] = [out.shape[axis] for axis in options["axes"]]
    call = torch_steps.call if is_torch else _call
    try:
        with np.errstate(all="ignore"):
            results = call(library, step.function, operands, options, out)
    except (ValueError, TypeError, RuntimeError) as error:
        error.args = (f"{step.function}: {error}{step.place}",)
        raise
    if results is not out:
        _store(results, out, library.view_as_real if is_torch else _as_pairs)
    for copy in copies:
        copy[...] = out


def _shared(view: ArrayView, dtype: str, library: Any, device: int | None) -> Any:
    if library is np:
        array = as_numpy(view).view(view.dtype)
    else:  # PyTorch has no negative strides.
        reversed_axes = [axis for axis, stride in enumerate(view.strides) if stride < 0]
        forwards = view._replace(address=view.span()[0], strides=tuple(map(abs, view.strides)))
        array = library.from_dlpack(dlpack.Export(as_numpy(forwards).view(view.dtype), device))
        array = library.flip(array, reversed_axes) if reversed_axes else array
    return array.view(getattr(library, dtype))[..., 0] if dtype.startswith("complex") else array


def _call(library: Any, name: str, operands: list[Any], options: dict[str, Any], out: Any) -> Any:
    """For NumPy and CuPy. It gives `out` if the function could write there."""
    if name in ("sort", "partition"):
        out[...] = operands[0]
        getattr(out, name)(**options)
        return out
    takes_out = name == "matmul" or (library is np and name.startswith("fft."))
    return attrgetter(name)(library)(*operands, **options, **({"out": out} if takes_out else {}))


def _as_pairs(array: Any) -> Any:
    return array.reshape(-1).view(array.real.dtype)


def _store(results: Any, out: Any, as_pairs: Callable[[Any], Any]) -> None:
    if not isinstance(results, tuple):
        out[...] = results.reshape(out.shape)
        return
    start = 0
    for result in results:
        flat = (as_pairs(result) if "complex" in str(result.dtype) else result).reshape(-1)
        out[start : (start := start + len(flat))] = flat
