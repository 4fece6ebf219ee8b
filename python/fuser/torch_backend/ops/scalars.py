"""How eager PyTorch takes the numbers that an op is given beside its tensors."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false

from fuser.runtime.dtypes import DTYPES

_HALVES = (torch.float16, torch.bfloat16)
_NUMBER_TYPES = ("number", "Optional[number]", "float", "Optional[float]")

# Most kernels keep a number in float32 beside halves, and so do most decompositions. These kernels round it,
# for these dtypes, though their decompositions do not.
_ROUNDED_BY_KERNEL = {
    "logit": _HALVES,
    "xlogy": _HALVES,
    "smooth_l1_loss": (torch.float16,),
    "huber_loss": (torch.bfloat16,),
}
# These decompositions round it, though the kernels for these devices do not.
_ROUNDED_BY_DECOMPOSITION = {
    "threshold_backward": ("cpu",),
    "native_dropout_backward": ("cpu", "cuda"),
}


def overflows(op: Any, dtype: torch.dtype, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether a number lies outside the dtype. Eager then raises, wraps or saturates, as the op sees fit."""
    return dtype != torch.bool and not all(_fits(number, dtype) for number in _scalars(op, args, kwargs))


def _scalars(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Any]:
    parameters = op._schema.arguments
    given = {parameter.name: value for parameter, value in zip(parameters, args)} | kwargs
    for parameter in parameters:
        if str(parameter.type) in _NUMBER_TYPES and given.get(parameter.name) is not None:
            yield given[parameter.name]


def _fits(number: Any, dtype: torch.dtype) -> bool:
    """For a number that changes between calls, PyTorch guards that the answer stays the same."""
    if dtype.is_complex or isinstance(number, complex) or dtype == torch.float64:
        return True
    if dtype.is_floating_point and isinstance(number, float) and not math.isfinite(number):
        return math.isnan(number) or dtype != torch.float8_e4m3fn  # That one has no infinity.
    limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    if isinstance(number, torch.SymInt) and limits.max >= torch.iinfo(torch.int64).max and limits.min < 0:
        return True
    return guard_or_false(number >= limits.min) and guard_or_false(number <= limits.max)


def taking_scalars_as_eager(op: Any, decomposition: Callable[..., Any]) -> Callable[..., Any]:
    """The decomposition, with numbers and tensors of rank 0 checked and rounded as the op's kernel would."""

    def decompose(*args: Any, **kwargs: Any) -> Any:
        tensors = [argument for argument in args if torch.is_tensor(argument)]
        ranked = [tensor for tensor in tensors if tensor.dim()] or tensors
        dtypes = {tensor.dtype for tensor in ranked} - {torch.bool}
        if len(dtypes) != 1:  # Promotion will decide.
            return decomposition(*args, **kwargs)
        (dtype,) = dtypes
        if overflows(op, dtype, args, kwargs):
            return NotImplemented  # The op stays whole, and with PyTorch.
        if dtype not in _HALVES:
            return decomposition(*args, **kwargs)
        if ranked[0].device.type in _ROUNDED_BY_DECOMPOSITION.get(op.overloadpacket.__name__, ()):
            return decomposition(*(_cast(argument, torch.float32) for argument in args), **kwargs).to(dtype)
        return decomposition(*(_rounded(op, argument, dtype) for argument in args), **kwargs)

    return decompose


def _rounded(op: Any, argument: Any, half: torch.dtype) -> Any:
    if type(argument) is float and half in _ROUNDED_BY_KERNEL.get(op.overloadpacket.__name__, ()):
        return float(DTYPES[str(half).removeprefix("torch.")].type(argument))
    return _cast(argument, half) if torch.Tag.pointwise in op.tags else argument


def _cast(argument: Any, dtype: torch.dtype) -> Any:
    return argument.to(dtype) if torch.is_tensor(argument) and argument.is_floating_point() else argument
