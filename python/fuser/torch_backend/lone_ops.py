"""The ops that eager runs sooner by themselves. With a neighbour to fuse, they save a pass over memory.

Each rule rests on a measurement on a CPU, where the region took 1.4 to 2.6 times as long as eager's kernel.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node

from fuser.torch_backend.claims import example_arguments, is_view, op_name
from fuser.torch_backend.layout import example_of, memory_order
from fuser.torch_backend.partition import Group

FEWEST_ELEMENTS = 1024
"""With fewer, either way takes about as long as a call does."""

_NO_VECTOR_ROUTINE = "eager has a vector routine for it, where fuser calls the C library"
_SUM = 0
"""ATen's number for that mode of an embedding bag."""


def slower_than_eager(steps: Sequence[Node | list[Group]]) -> dict[Node, str]:
    """The ops that have a launch to themselves and are better left to PyTorch, each with the reason."""
    launches = ([node for group in step for node in group.nodes] for step in steps if isinstance(step, list))
    alone = (ops[0] for nodes in launches if len(ops := list(filter(_does_work, nodes))) == 1)
    causes = {node: _cause(node) for node in alone if op_name(node.target) in _RULES}
    return {node: f"alone, it is slower than eager: {cause}" for node, cause in causes.items() if cause}


def _does_work(node: Node) -> bool:
    return node.target is not operator.getitem and not is_view(node.target)


def _cause(node: Node) -> str | None:
    args, _ = example_arguments(node)
    tensors = [each for each in args if isinstance(each, torch.Tensor)]
    is_large = max(example_of(tensor.numel()) for tensor in tensors) >= FEWEST_ELEMENTS
    is_on_cpu = all(tensor.is_cpu for tensor in tensors)
    return _RULES[op_name(node.target)](*args) if is_large and is_on_cpu else None


def _remainder(x: Any, divisor: Any) -> str | None:
    dtype = torch.result_type(x, divisor if isinstance(divisor, torch.Tensor) else 1)
    return _NO_VECTOR_ROUTINE if dtype.is_floating_point and dtype != torch.float64 else None


def _erfc(x: Any) -> str | None:
    return _NO_VECTOR_ROUTINE if x.dtype == torch.float64 else None


def _arctangent(x: Any) -> str | None:
    return "eager's routine for it is shorter" if x.dtype == torch.float32 else None


def _bags(table: Any, indices: Any, offsets: Any, scales: bool, mode: int, *others: Any) -> str | None:
    is_generated = mode == _SUM and table.dtype != torch.float64 and others[-1] < 0
    return "eager generates a kernel for each width of table" if is_generated else None


def _adaptive_average(x: Any, counts: Any) -> str | None:
    pairs = [(example_of(extent), example_of(count)) for extent, count in zip(x.shape[::-1], counts[::-1])]
    has_uneven_windows = any(extent % count and extent > 2 * count for extent, count in pairs if count)
    runs_along_memory = memory_order(x)[-1] == x.dim() - 1
    return "its uneven windows would be gathered" if has_uneven_windows and runs_along_memory else None


_RULES: dict[str, Callable[..., str | None]] = {
    "fmod": _remainder,
    "remainder": _remainder,
    "erfc": _erfc,
    "atan": _arctangent,
    "_embedding_bag": _bags,
    "_embedding_bag_forward_only": _bags,
    "_adaptive_avg_pool2d": _adaptive_average,
}
