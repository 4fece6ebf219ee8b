"""Turns a function that gives a `Rule` into an op of `fd.ops`. Its annotations say what the op accepts."""

from __future__ import annotations

import contextlib
import functools
import inspect
import operator
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from types import FrameType
from typing import Any, TypeAlias

import numpy as np

from fuser.dialects.requirement import Location, error_at
from fuser.errors import FuserError, FuserRuntimeError, FuserTypeError
from fuser.nvfuser import reference
from fuser.nvfuser.dtypes import PYTHON_TYPES, DataType, Kind, as_kind, promote, usable
from fuser.nvfuser.graph import AsSize, Fusion, Node, Rule, TensorView, Val, ops

Scalar: TypeAlias = Val
"""A value that is no tensor. Like any `Val`, it may be given as a Python number."""

CURRENT: ContextVar[Fusion | None] = ContextVar("fusion", default=None)
_NOT_THE_USERS = os.path.dirname(__file__) + os.sep, contextlib.__file__


def current() -> Fusion:
    fusion = CURRENT.get()
    if fusion is None:
        raise FuserRuntimeError("no fusion is being defined; use it inside `with FusionDefinition() as fd:`")
    return fusion


def user_location() -> Location | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frame = frame.f_back
    return frame and Location(frame.f_code.co_filename, frame.f_lineno)


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    """Gives the errors inside the op's name and the user's line."""
    try:
        yield
    except FuserError as error:
        reason = vars(error).get("reason", error)
        raise error_at(type(error), f"{name}: {reason}", user_location()) from None


def check(holds: object, message: str) -> None:
    """nvFuser raises a RuntimeError for whatever has the right Python type and is wrong all the same."""
    if not holds:
        raise FuserRuntimeError(message)


def axis_of(dim: int, rank: int) -> int:
    check(-rank <= dim < rank, f"axis {dim} is out of range for rank {rank}")
    return dim % rank


def axes_of(dims: Sequence[int], rank: int) -> list[int]:
    axes = [axis_of(dim, rank) for dim in dims]
    check(len(set(axes)) == len(axes), f"an axis is repeated in {list(dims)}")
    return axes


def sizes_of(scalars: Sequence[Val]) -> list[AsSize]:
    for scalar in scalars:
        check(scalar.dtype().kind != Kind.COMPLEX, f"{scalar!r} is not a size")
    return [AsSize(scalar) for scalar in scalars]


def check_extents(extents: Sequence[Any]) -> None:
    """None is an extent that is not known yet."""
    for axis, extent in enumerate(extents):
        check(extent is None or extent >= -1, f"the extent {extent} of axis {axis} is below -1")


def shape_of(scalars: Sequence[Val]) -> list[AsSize]:
    sizes = sizes_of(scalars)
    check_extents([scalar.number for scalar in scalars])
    return sizes


def common_dtype(*operands: Val) -> DataType:
    tensors = [operand for operand in operands if isinstance(operand, TensorView)]
    return promote(
        (tensor.dtype() for tensor in tensors if tensor.ndim),
        (tensor.dtype() for tensor in tensors if not tensor.ndim),
        (operand.dtype().widened for operand in operands if not operand.is_tensor()),
    )


def constant(number: Any, dtype: DataType | None = None) -> Val:
    number = number.item() if isinstance(number, np.generic) else number
    own = next((own for python, own in PYTHON_TYPES.items() if isinstance(number, python)), None)
    if own is None:
        raise FuserTypeError(f"expected a value of the fusion or a number, not {type(number).__name__}")
    dtype = own if dtype is None else usable(dtype)
    try:
        converted = as_kind(number, dtype.kind)
    except (ValueError, OverflowError):
        raise FuserRuntimeError(f"{number} cannot be a {dtype}") from None
    if isinstance(converted, int) and not -(2**63) <= converted < 2 ** (63 + (dtype == DataType.UInt64)):
        raise FuserTypeError(f"{number} does not fit {dtype}")
    return Val(current(), dtype, converted)


def _val(given: Any) -> Val:
    if not isinstance(given, Val):
        return constant(given)
    check(given.fusion is current(), f"{given!r} belongs to another fusion")
    return given


def _tensor(given: Any) -> Val:
    if not isinstance(given, TensorView):
        raise FuserTypeError(f"expected a tensor of the fusion, not {type(given).__name__}")
    return _val(given)


def _scalar(given: Any) -> Val:
    if isinstance(given, TensorView):
        raise FuserTypeError(f"expected a scalar, not {given!r}")
    return _val(given)


def _integer(given: Any) -> int:
    if not hasattr(type(given), "__index__") or not -(2**63) <= operator.index(given) < 2**63:
        raise FuserTypeError(f"expected an int of 64 bits, not {given!r}")
    return operator.index(given)


def _dtype(given: Any) -> DataType:
    if not isinstance(given, DataType):
        raise FuserTypeError(f"expected a DataType, not {given!r}")
    return given if given == DataType.Null else usable(given)


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "Any": lambda given: given,
    "Val": _val,
    "TensorView": _tensor,
    "Scalar": _scalar,
    "int": _integer,
    "bool": lambda given: bool(_integer(given)),
    "DataType": _dtype,
}


def converted(annotation: str, given: Any) -> Any:
    """An argument as the type that is spelled, such as "list[Scalar] | None"."""
    if annotation.endswith(" | None"):
        return None if given is None else converted(annotation.removesuffix(" | None"), given)
    if not annotation.startswith("list["):
        return _CONVERTERS[annotation](given)
    if not isinstance(given, list | tuple | range):
        raise FuserTypeError(f"expected a list or a tuple, not {given!r}")
    return [converted(annotation[len("list[") : -1], item) for item in given]


def _bind(
    signature: inspect.Signature, args: Sequence[Any], kwargs: dict[str, Any]
) -> inspect.BoundArguments:
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise FuserTypeError(str(error)) from None
    for name, given in bound.arguments.items():
        try:
            bound.arguments[name] = converted(signature.parameters[name].annotation, given)
        except FuserTypeError as error:
            raise FuserTypeError(f"argument '{name}': {error}") from None
    return bound


def composite(function: Callable[..., Any], name: str | None = None) -> Callable[..., Any]:
    """Declares an op that records others, or gives a `Rule`. Its name is the function's, less a `_`."""
    op_name, signature = name or function.__name__.removeprefix("_"), inspect.signature(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with blaming(op_name):
            bound = _bind(signature, args, kwargs)
            outcome = function(*bound.args, **bound.kwargs)
            return _record(op_name, bound, outcome) if isinstance(outcome, Rule) else outcome

    call.__name__ = call.__qualname__ = op_name
    setattr(ops, op_name, call)
    return call


def op(function: Callable[..., Rule], name: str | None = None) -> Callable[..., Any]:
    """Declares an op that is recorded as itself."""
    return composite(function, name)


def _record(name: str, bound: inspect.BoundArguments, rule: Rule) -> Any:
    fusion, args = current(), []
    kwargs: dict[str, Any] = {}
    arguments = {**bound.arguments, **rule.shown}
    for parameter in bound.signature.parameters.values():
        given = arguments.get(parameter.name, parameter.default)
        is_operand = parameter.annotation in ("Val", "TensorView", "Scalar", "list[TensorView]")
        if is_operand and not kwargs and parameter.default is parameter.empty:
            args.append(given)
        elif given != parameter.default:
            kwargs[parameter.name] = given
    node = Node(name, args, kwargs, rule, user_location())
    node.results = [
        Val(fusion, usable(dtype)) if repeats is None else TensorView(fusion, usable(dtype), repeats)
        for dtype, repeats in rule.results
    ]
    operands = node.operands
    for result in node.results:
        result.node = node
        if not result.is_tensor() and all(operand.number is not None for operand in operands):
            result.number = reference.folded(node)
        else:
            result.is_size &= bool(rule.on_sizes) and all(x.is_size or x.is_tensor() for x in operands)
    return node.results[0] if len(node.results) == 1 else tuple(node.results)
