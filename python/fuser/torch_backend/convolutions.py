"""Gives a CPU's convolutions channels-last operands, which saves oneDNN a reordering on either side.

The layout then spreads through the ops that we lower, so a network changes it only at its ends. Whatever
could tell the difference, such as a `view` or the caller, gets a copy with the strides that were traced.
"""

import operator
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from fuser.torch_backend.claims import is_view, op_name, tensors_of
from fuser.torch_backend.ops import LOWERINGS

aten = torch.ops.aten

_IMAGE_OPERANDS = {aten.convolution.default: 2, aten.convolution_backward.default: 3}
_ONEDNN_DTYPES = (torch.float32, torch.bfloat16, torch.float16)
_SEEING_STRIDES = {"view", "_unsafe_view", "as_strided", "view_as_complex", "view_as_real"}


def run_convolutions_channels_last(graph: Graph) -> None:
    """In training this takes the joint graph, so that saved tensors keep the layout too."""
    convolutions = set(filter(_gains, graph.nodes))
    if not convolutions:
        return
    layouts, fixed = _Layouts(graph), _needing_traced_strides(graph, convolutions)
    for node in list(graph.nodes):
        if node in convolutions:
            for position in range(_IMAGE_OPERANDS[node.target]):
                node.update_arg(position, layouts.copy(node.args[position], torch.channels_last, node))
            layouts.retrace(node)
        elif layouts.changed.isdisjoint(node.all_input_nodes):
            continue
        elif node in fixed:
            for operand in layouts.changed.intersection(node.all_input_nodes):
                node.replace_input_with(operand, layouts.copy(operand, torch.contiguous_format, node))
        else:
            layouts.retrace(node)


def _gains(node: Node) -> bool:
    if node.target not in _IMAGE_OPERANDS or not torch._C._has_mkldnn:
        return False
    images = node.all_input_nodes[0].meta["val"]
    is_for_onednn = images.is_cpu and images.dim() == 4 and images.dtype in _ONEDNN_DTYPES
    return is_for_onednn and _is_contiguous(node)


def _is_contiguous(node: Node) -> bool:
    return all(tensor.is_contiguous() for tensor in tensors_of(node))


def _needing_traced_strides(graph: Graph, convolutions: set[Node]) -> set[Node]:
    """Of their operands. A view that such a node takes is one too, so that aliases stay aliases."""
    fixed: set[Node] = set()
    for node in reversed(graph.nodes):
        source = node.all_input_nodes[0] if node.target is operator.getitem else node
        if source.target not in LOWERINGS or op_name(source.target) in _SEEING_STRIDES:
            is_fixed = source not in convolutions and node.target is not aten.sym_size.int
        elif is_view(source.target):
            is_fixed = not fixed.isdisjoint(node.users)
        else:
            is_fixed = not _is_contiguous(source)  # Or else a plain copy would not restore its strides.
        fixed |= {node} if is_fixed else set()
    return fixed


class _Layouts:
    """Knows which nodes have `changed` their strides since they were traced."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._mode: Any = detect_fake_mode([tensor for node in graph.nodes for tensor in tensors_of(node)])
        self._copies: dict[tuple[Node, torch.memory_format], Node] = {}
        self.changed: set[Node] = set()

    def copy(self, source: Any, layout: torch.memory_format, user: Node) -> Node:
        """The source in that layout, for this user and those after it."""
        assert isinstance(source, Node)
        if layout is torch.channels_last and source.meta["val"].is_contiguous(memory_format=layout):
            return source
        if (source, layout) not in self._copies:
            with self._graph.inserting_before(user):
                copy = self._graph.call_function(aten.clone.default, (source,), {"memory_format": layout})
            copy.meta = {
                key: user.meta[key] for key in ("partitioner_tag", "stack_trace") if key in user.meta
            }
            self._evaluate(copy)
            self._copies[source, layout] = copy
        return self._copies[source, layout]

    def retrace(self, node: Node) -> None:
        before = _strides(node)
        self._evaluate(node)
        if _strides(node) != before:
            self.changed.add(node)

    def _evaluate(self, node: Node) -> None:
        args, kwargs = map_arg((node.args, node.kwargs), lambda operand: operand.meta["val"])
        with self._mode, enable_python_dispatcher():
            node.meta["val"] = node.target(*args, **kwargs)  # type: ignore[operator]
        node.meta.pop("tensor_meta", None)


def _strides(node: Node) -> str:
    """As text, since comparing symbolic sizes would make PyTorch guard on the answer."""
    return str([tensor.stride() for tensor in tensors_of(node)])
