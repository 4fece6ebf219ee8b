"""Rewrites an ATen graph into one that calls fused regions between PyTorch's own ops."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from fuser.jit import Options
from fuser.torch_backend.claims import Claims, device_of
from fuser.torch_backend.fused import FusedRegion
from fuser.torch_backend.layout import restride
from fuser.torch_backend.ops.float8 import NUMPY_FLOAT8
from fuser.torch_backend.partition import Group, partition
from fuser.torch_backend.region import Region, ScalarInput
from fuser.torch_backend.report import GraphReport, publish
from fuser.torch_backend.sizes import derive_sizes_from_inputs


def compile_graph(module: GraphModule, options: Options, kind: str) -> Callable[[list[Any]], Any]:
    """The result takes a list of the inputs and empties it, so that each is freed after its last use."""
    derive_sizes_from_inputs(module.graph)
    claims = Claims(module.graph, options.target == "sim")
    report = GraphReport(kind)

    graph = Graph()
    inputs = graph.placeholder("inputs")
    new = {
        node: graph.call_function(operator.getitem, (inputs, position))
        for position, node in enumerate(module.graph.find_nodes(op="placeholder"))
    }
    graph.call_method("clear", (inputs,))
    for step in partition(module.graph, claims.roles):
        if isinstance(step, Group):
            fused = FusedRegion.shared(Region.of(step), options)
            report.add_region(fused)
            _call_region(graph, fused, step, new)
        elif step.op not in ("placeholder", "output"):
            report.add_node(step, claims.reasons.get(step))
            new[step] = graph.node_copy(step, new.__getitem__)
    graph.node_copy(module.graph.output_node(), new.__getitem__)
    publish(report)

    forward = GraphModule(module, graph).forward

    def run(inputs: list[Any]) -> Any:
        return forward(inputs)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _call_region(graph: Graph, fused: FusedRegion, group: Group, new: dict[Node, Node]) -> None:
    arguments = [
        graph.call_method("item", (new[node],))
        if isinstance(declared, ScalarInput)
        else _viewed(graph, new[node], node, as_bytes=True)
        for node, declared in zip(group.inputs, fused.region.inputs)
    ]
    if len(arguments) < len(fused.region.inputs):
        device = device_of(group.outputs[0])
        arguments.append(graph.call_function(torch.empty, (0,), {"dtype": torch.bool, "device": device}))
    results = graph.call_function(fused, tuple(arguments))
    for position, (node, output) in enumerate(zip(group.outputs, fused.region.outputs)):
        new[node] = _viewed(graph, graph.call_function(operator.getitem, (results, position)), node)
        places = tuple(map(output.order.index, range(len(output.order))))
        if places != tuple(sorted(places)):
            new[node] = graph.call_function(restride, (new[node], places))


def _viewed(graph: Graph, value: Node, traced: Node, as_bytes: bool = False) -> Node:
    """Regions take and give float8 as bytes."""
    dtype = getattr(traced.meta["val"], "dtype", None)
    if dtype not in NUMPY_FLOAT8:
        return value
    return graph.call_method("view", (value, torch.int8 if as_bytes else dtype))
