"""How a lowering is declared, and what it is given."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

import torch

from fuser.dialects.algebra import Expr, Size
from fuser.frontend.builder import FLOAT8_DTYPES, FLOAT32, Builder, DType, Value, is_half
from fuser.runtime.dtypes import DTYPES
from fuser.torch_backend.ops.float8 import NUMPY_FLOAT8, cast
from fuser.torch_backend.ops.scalars import overflows

NUMPY_DTYPES: dict[torch.dtype, DType] = {getattr(torch, name): dtype for name, dtype in DTYPES.items()}
NUMPY_DTYPES |= NUMPY_FLOAT8

Operand: TypeAlias = "Value | Size | float"
Devices: TypeAlias = Literal["", "gpu", "cpu gpu"]
Rule = TypeVar("Rule", bound=Callable[..., Any])

# The result's metadata says all that these do.
_PLACEMENT = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "requires_grad"}


class RuntimeFloat(Value):
    """A Python float that changes between calls. It is promoted as a number, not as a tensor."""


@dataclass(frozen=True)
class Result:
    """What PyTorch says that an op gives: a dtype for each tensor. Promotion is therefore PyTorch's own."""

    builder: Builder
    dtypes: tuple[DType, ...]
    is_on_gpu: bool

    @property
    def dtype(self) -> DType:
        return self.dtypes[0]

    def convert(self, operand: Operand, dtype: DType | None = None) -> Value:
        """A tensor, a size or a number, in the result's dtype or another."""
        dtype = self.dtype if dtype is None else dtype
        if isinstance(operand, Expr):
            operand = self.builder.size_value(operand)
        if dtype in FLOAT8_DTYPES and not isinstance(operand, Value):
            operand = self.builder.constant(operand, FLOAT32)
        return cast(operand, dtype) if isinstance(operand, Value) else self.builder.constant(operand, dtype)

    def for_arithmetic(self, operand: Operand, exact_on: Devices = "") -> Value:
        """As `convert`, and then to float32 if that gave a half, since halves are computed in float32.

        A few of eager's kernels take a scalar in float32 without that first rounding, each `exact_on` some
        devices. A tensor of rank 0 is a scalar too.
        """
        if not is_half(self.dtype):
            return self.convert(operand)
        is_scalar = not isinstance(operand, Value) or not operand.rank
        is_exact = is_scalar and ("gpu" if self.is_on_gpu else "cpu") in exact_on
        return self.convert(operand if is_exact else self.convert(operand), FLOAT32)


@dataclass(frozen=True)
class Lowering:
    """`build` takes a `Result` and the op's arguments. What it returns is cast to the result's dtypes.

    `unless` takes the example result and arguments, and gives a reason if this use must stay with PyTorch.
    `scatters_sums` takes the example arguments, and says whether a GPU would add their elements atomically.
    """

    build: Callable[..., Any]
    unless: Callable[..., str | None]
    scatters_sums: Callable[..., bool]


LOWERINGS: dict[Any, Lowering] = {}


def lowering_of(op: Any) -> Lowering | None:
    """A write to an input gives what the functional `copy` would."""
    return LOWERINGS.get(torch.ops.aten.copy.default if op is torch.ops.aten.copy_.default else op)


def always(*args: Any, **kwargs: Any) -> bool:
    return True


def _never(*args: Any, **kwargs: Any) -> bool:
    return False


def lowers(
    names: str, unless: Callable[..., str | None] | None = None, scatters_sums: Callable[..., bool] = _never
) -> Callable[[Rule], Rule]:
    """Declares the lowering of some overloads, named as in `neg add.Tensor prims::iota`."""

    def declare(build: Rule) -> Rule:
        for name in names.split():
            namespace, _, qualified = name.rpartition("::")
            packet, _, overload = qualified.partition(".")
            op = getattr(getattr(getattr(torch.ops, namespace or "aten"), packet), overload or "default")
            LOWERINGS[op] = Lowering(build, functools.partial(_refusal, op, unless), scatters_sums)
        return build

    return declare


def _refusal(op: Any, unless: Any, result: Any, /, *args: Any, **kwargs: Any) -> str | None:
    if isinstance(result, torch.Tensor) and overflows(op, result.dtype, args, kwargs):
        return f"a number lies outside {result.dtype}"
    return unless(result, *args, **kwargs) if unless else None


def arguments_of(node: torch.fx.Node) -> tuple[list[Any], dict[str, Any]]:
    """A node's arguments as its lowering takes them: with defaults, and by position where possible."""
    args, kwargs = list(node.args), {}
    schema = getattr(node.target, "_schema", None)
    for parameter in schema.arguments[len(args) :] if schema else ():
        value = node.kwargs.get(parameter.name, parameter.default_value)
        if not parameter.kwarg_only:
            args.append(value)
        elif parameter.name not in _PLACEMENT:
            kwargs[parameter.name] = value
    return args, kwargs


def axis_of(x: Value, dim: Size) -> int:
    """PyTorch has checked the range. It lets 0 and -1 name an axis of a tensor that has none."""
    return x.builder.specialize(dim) % max(x.rank, 1)
