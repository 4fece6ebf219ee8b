"""`_foreach_*` ops, as the op on each tensor in turn. `partition` then has the tensors share launches."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node

aten = torch.ops.aten

_PREFIX = "_foreach_"
_NAMESAKES = """
    abs acos add addcdiv addcmul asin atan ceil clamp_max clamp_min clone copy cos cosh div erf erfc exp expm1
    floor frac lerp log log10 log1p log2 max mul neg pow reciprocal round rsqrt sigmoid sign sin sinh sqrt sub
    tan tanh trunc
""".split()  # noqa: SIM905


def _norm(x: torch.Tensor, order: float = 2, dtype: torch.dtype | None = None) -> Any:
    return aten.linalg_vector_norm(x, order, dtype=dtype)


def _sum_of_powers(x: torch.Tensor, order: float = 2, dtype: torch.dtype | None = None) -> Any:
    return x.to(dtype or x.dtype).abs().pow(order).sum()


def _with_a_factor(op: Any) -> Callable[..., Any]:
    """The list op takes its factor by position, and may take it from a tensor."""

    def single(x: torch.Tensor, a: torch.Tensor, b: torch.Tensor, value: Any = 1) -> Any:
        return op(x, a * value, b) if torch.is_tensor(value) else op(x, a, b, value=value)

    return single


_SINGLE_OPS: dict[str, Callable[..., Any]] = {name: getattr(aten, name) for name in _NAMESAKES} | {
    "addcdiv": _with_a_factor(aten.addcdiv),
    "addcmul": _with_a_factor(aten.addcmul),
    "maximum": aten.clamp_min,
    "minimum": aten.clamp_max,
    "norm": _norm,
    "powsum": _sum_of_powers,
    "zero": aten.zeros_like,
}


def _one_by_one(op: Any, single: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    arguments = [
        argument.unbind() if parameter.name == "scalars" and torch.is_tensor(argument) else argument
        for parameter, argument in zip(op._schema.arguments, args)
    ]
    lengths = {len(argument) for argument in arguments if isinstance(argument, list | tuple)}
    if len(lengths) > 1 or 0 in lengths:
        return NotImplemented  # The op stays whole, and PyTorch refuses it.
    (length,) = lengths
    columns = (each if isinstance(each, list | tuple) else [each] * length for each in arguments)
    return [single(*row, **kwargs) for row in zip(*columns)]


@functools.cache
def foreach_decompositions() -> dict[Any, Callable[..., Any]]:
    table: dict[Any, Callable[..., Any]] = {}
    for name, single in _SINGLE_OPS.items():
        packet = getattr(aten, _PREFIX + name, None)  # Older versions of PyTorch lack some.
        for op in (getattr(packet, overload) for overload in packet.overloads()) if packet else ():
            if not op._schema.is_mutable:
                table[op] = functools.partial(_one_by_one, op, single)
    return table


def is_from_a_list_op(node: Node) -> bool:
    return getattr(node.meta.get("original_aten"), "__name__", "").startswith(_PREFIX)
