"""Decides, node by node, what fuser can compile, and says why not of the rest."""

import enum
import operator
import warnings
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols

from fuser.runtime import driver
from fuser.torch_backend.layout import is_dense
from fuser.torch_backend.ops import LOWERINGS
from fuser.torch_backend.ops.float8 import float8_refusal
from fuser.torch_backend.ops.table import NUMPY_DTYPES, arguments_of, lowering_of

COMPUTE_BOUND = "compute-bound: PyTorch's libraries do it best"
_OLDEST_GPU = 80
_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "addbmm", "mv", "addmv", "dot", "_int_mm", "_scaled_mm"}
_COMPUTE_BOUND_FAMILIES = ("convolution", "attention", "grouped_mm")
_ALLOCATIONS = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
"""Like views, they launch nothing."""
_INDEX_PARAMETERS = {"index", "indices", "offsets", "target"}


class Role(enum.Enum):
    FUSED = enum.auto()
    """Computed by exactly one region."""
    FLOATING = enum.auto()
    """Repeated in each region that uses it, and run by PyTorch only if PyTorch needs it.

    These are views, and ops with several results, each of which is fused where it is picked out.
    """
    OUTSIDE = enum.auto()


class Claims:
    """`roles` has every node. `reasons` has those outside that do work, unlike views and sums of sizes.

    If the graph `is_simulated`, its tensors are on the CPU but its kernels are a GPU's.
    """

    def __init__(self, graph: torch.fx.Graph, is_simulated: bool = False) -> None:
        self._is_simulated = is_simulated
        self.roles: dict[Node, Role] = {}
        self.reasons: dict[Node, str] = {}
        gpus = {tensor.device for node in graph.nodes for tensor in tensors_of(node) if tensor.is_cuda}
        self._gpu_refusals = {gpu: _gpu_refusal(gpu) for gpu in gpus}
        for node in graph.nodes:
            self.roles[node] = self._role(node)
        for node in reversed(graph.nodes):
            if self.roles[node] is Role.FUSED and self._shows_odd_strides(node):
                self.roles[node] = Role.OUTSIDE
                self.reasons[node] = "its result must have gaps or overlaps in memory"

    def leave(self, node: Node, reason: str) -> None:
        """Gives PyTorch an op that could have been fused."""
        picked = (user for user in node.users if user.target is operator.getitem)
        self.roles |= dict.fromkeys([node, *picked], Role.OUTSIDE)
        self.reasons[node] = reason

    def _role(self, node: Node) -> Role:
        if node.op != "call_function":
            return Role.OUTSIDE
        if self._gpu_refusals and _is_host_scalar(node.meta.get("val")):
            # Like the sums of sizes, it is computed once and then passed by value.
            if not is_view(node.target) and not all(map(_is_host_scalar, _operand_tensors(node))):
                self.reasons[node] = "it gives a scalar on the host, in a graph for a GPU"
            return Role.OUTSIDE
        if node.target is operator.getitem:
            source = node.all_input_nodes[0]
            if self.roles[source] is Role.OUTSIDE:
                return Role.OUTSIDE
            return Role.FLOATING if is_view(source.target) else Role.FUSED
        if not tensors_of(node):
            return Role.OUTSIDE
        if reason := _refusal(node) or self._gpu_refusals.get(device_of(node)) or self._unrepeatable(node):
            if not is_view(node.target) and op_name(node.target) not in _ALLOCATIONS:
                self.reasons[node] = reason
            return Role.OUTSIDE
        return (
            Role.FUSED
            if isinstance(node.meta["val"], torch.Tensor) and not is_view(node.target)
            else Role.FLOATING
        )

    def _unrepeatable(self, node: Node) -> str | None:
        """A CPU scatters in a fixed order. On a GPU, PyTorch has kernels that sort first, or else raises."""
        result = tensors_of(node)[0]
        is_atomic = result.is_floating_point() and (result.is_cuda or self._is_simulated)
        if not is_atomic or not torch.are_deterministic_algorithms_enabled() or node.target not in LOWERINGS:
            return None
        args, kwargs = example_arguments(node)
        adds = LOWERINGS[node.target].scatters_sums(*args, **kwargs)
        return "it would add floats atomically, and deterministic algorithms are on" if adds else None

    def _shows_odd_strides(self, node: Node) -> bool:
        """Regions take operands of any strides, but PyTorch's views count on those that were traced."""
        is_shown = any(self.roles[user] is not Role.FUSED for user in node.users)
        return is_shown and not is_write(node) and not is_dense(node.meta["val"])


def op_name(op: Any) -> str:
    """Without the namespace and the overload: `add` for `aten.add.Tensor`."""
    return str(getattr(op, "__name__", op)).partition(".")[0]


def is_view(op: Any) -> bool:
    return getattr(op, "is_view", False) or op is torch.ops.aten._unsafe_view.default


def is_random(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def is_write(node: Node) -> bool:
    """Whether it puts an input's new contents in place."""
    if node.target is not torch.ops.aten.copy_.default:
        return False
    target = node.all_input_nodes[0]
    return target.op == "placeholder" or target.target is node.target


def may_refuse(node: Node) -> bool:
    """Whether it can raise for the values of its operands, as a lookup does for an index out of range."""
    if node.target is operator.getitem:
        return may_refuse(node.all_input_nodes[0])
    if node.op != "call_function" or is_view(node.target) or is_write(node) or not _operand_tensors(node):
        return False
    if node.target not in LOWERINGS:
        return _reason_for_no_lowering(node) != COMPUTE_BOUND
    parameters = node.target._schema.arguments  # type: ignore[union-attr]
    takes_indices = any(each.name in _INDEX_PARAMETERS for each in parameters)
    return takes_indices or _refusal(node) is not None


def device_of(node: Node) -> torch.device:
    return tensors_of(node)[0].device


def tensors_of(node: Node) -> list[torch.Tensor]:
    """The example tensors that a node gives."""
    value = node.meta.get("val")
    parts = value if isinstance(value, list | tuple) else [value]
    return [part for part in parts if isinstance(part, torch.Tensor)]


def _operand_tensors(node: Node) -> list[torch.Tensor]:
    return [tensor for operand in node.all_input_nodes for tensor in tensors_of(operand)]


def _is_host_scalar(value: Any) -> bool:
    """An op on a GPU may take such a tensor, and Dynamo makes one of each Python float that changes."""
    return isinstance(value, torch.Tensor) and value.is_cpu and not value.dim()


def _refusal(node: Node) -> str | None:
    lowering = lowering_of(node.target)
    if lowering is None or (node.target is torch.ops.aten.copy_.default and not is_write(node)):
        return _reason_for_no_lowering(node)
    tensors = [*tensors_of(node), *_operand_tensors(node)]
    if reason := next(filter(None, map(_tensor_refusal, tensors)), None):
        return reason
    if reason := float8_refusal(op_name(node.target), is_view(node.target), tensors):
        return reason
    devices = {device_of(node), *(tensor.device for tensor in tensors if not _is_host_scalar(tensor))}
    if len(devices) > 1 or node.kwargs.get("pin_memory"):
        return "it spans devices"
    args, kwargs = example_arguments(node)
    for argument in *args, *kwargs.values():
        if isinstance(argument, complex | torch.SymBool | Node):
            return f"it has an operand of type {type(argument).__name__}"
    return lowering.unless(node.meta["val"], *args, **kwargs)


def example_arguments(node: Node) -> Any:
    return torch.fx.node.map_arg(arguments_of(node), lambda operand: operand.meta.get("val", operand))


def _reason_for_no_lowering(node: Node) -> str:
    name = op_name(node.target)
    if name in _PRODUCTS or any(family in name for family in _COMPUTE_BOUND_FAMILIES):
        return COMPUTE_BOUND
    return "it draws from PyTorch's random generator" if is_random(node) else "fuser has no lowering for it"


def _gpu_refusal(gpu: torch.device) -> str | None:
    """Fake tensors may name a GPU where there is none."""
    if not driver.has_gpu() or driver.capability(arch := driver.device_arch(gpu.index or 0)) >= _OLDEST_GPU:
        return None
    reason = f"{gpu} is an {arch}, and fuser needs sm_{_OLDEST_GPU} or later"
    warnings.warn(f"{reason}, so PyTorch will run all of its ops", stacklevel=1)
    return reason


def _tensor_refusal(tensor: Any) -> str | None:
    if tensor.dtype not in NUMPY_DTYPES:
        return f"{tensor.dtype} is not supported"
    if tensor.device.type not in ("cpu", "cuda") or (tensor.device.type == "cuda" and torch.version.hip):
        return f"the device {tensor.device} is not supported"
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_neg() or tensor._is_zerotensor():
        return "a tensor is sparse, nested, or lazily negated or zeroed"
    if tensor._has_symbolic_sizes_strides and has_free_unbacked_symbols(tensor):
        return "a size depends on the data"
    return None
