"""Rewrites an ATen graph into one that calls fused regions between PyTorch's own ops."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from fuser.jit import Options
from fuser.torch_backend.batching import batches
from fuser.torch_backend.claims import Claims, device_of, is_write
from fuser.torch_backend.complex_pairs import spell_complex_as_pairs
from fuser.torch_backend.fused import FusedRegion
from fuser.torch_backend.layout import restride
from fuser.torch_backend.lone_ops import slower_than_eager
from fuser.torch_backend.ops.float8 import NUMPY_FLOAT8
from fuser.torch_backend.partition import Group, partition
from fuser.torch_backend.region import Region, ScalarInput
from fuser.torch_backend.report import GraphReport, publish
from fuser.torch_backend.reuse import Borrower, Lender
from fuser.torch_backend.sizes import derive_sizes_from_inputs
from fuser.torch_backend.writes import advance_writes


def compile_graph(module: GraphModule, options: Options, kind: str) -> Callable[[list[Any]], Any]:
    """The result takes a list of the inputs and empties it, so that each is freed after its last use."""
    derive_sizes_from_inputs(module.graph)
    spell_complex_as_pairs(module.graph)
    advance_writes(module.graph)
    claims = Claims(module.graph, options.target == "sim")
    report = GraphReport(kind)

    graph = Graph()
    inputs = graph.placeholder("inputs")
    new = {
        node: graph.call_function(operator.getitem, (inputs, position))
        for position, node in enumerate(module.graph.find_nodes(op="placeholder"))
    }
    graph.call_method("clear", (inputs,))

    def leave(node: Node, reason: str | None) -> None:
        report.add_node(node, reason)
        new[node] = graph.node_copy(node, new.__getitem__)

    steps = partition(module.graph, claims.roles)
    if options.target != "sim" and (slower := slower_than_eager(steps)):
        for node, reason in slower.items():
            claims.leave(node, reason)
        steps = partition(module.graph, claims.roles)
    lender = Lender(module.graph, steps, kind)
    for step in steps:
        if isinstance(step, Node):
            if step.op not in ("placeholder", "output"):
                leave(step, claims.reasons.get(step))
        else:
            loans = lender.loans(step)
            for region, groups in batches(step):
                fused = FusedRegion.shared(region, options, trains=kind != "inference")
                borrower = Borrower(fused, loans) if loans else None
                report.add_region(borrower.in_place if borrower else fused)
                _call_region(graph, fused, borrower, groups, new)
    # AOTAutograd bumps the version counters of what the other graphs write to.
    if kind == "backward" and (written := [new[node] for node in module.graph.nodes if is_write(node)]):
        graph.call_function(torch.autograd.graph.increment_version, (written,))
    graph.node_copy(module.graph.output_node(), new.__getitem__)
    publish(report)

    return partial(GraphModule(module, graph).forward)


def _call_region(
    graph: Graph, fused: FusedRegion, borrower: Borrower | None, groups: list[Group], new: dict[Node, Node]
) -> None:
    members = list(zip(groups, fused.region.members))
    passed: dict[Node, Node] = {}
    arguments = [each for member in members for each in _arguments(graph, *member, new, passed)]
    for number in borrower.checked if borrower else ():
        # Once the graph has dropped the tensor itself, the storage's count shows whether anyone else has it.
        arguments[number] = graph.call_function(getattr, (arguments[number], "data"))
    results = graph.call_function(borrower or fused, tuple(arguments))
    outputs = (pair for group, region in members for pair in zip(group.outputs, region.outputs))
    for position, (node, output) in enumerate(outputs):
        new[node] = _viewed(graph, graph.call_function(operator.getitem, (results, position)), node)
        places = tuple(map(output.order.index, range(len(output.order))))
        if places != tuple(sorted(places)):
            new[node] = graph.call_function(restride, (new[node], places))
    for write in (write for group in groups for write in group.writes):
        new[write] = new[write.all_input_nodes[0]]


def _arguments(
    graph: Graph, group: Group, region: Region, new: dict[Node, Node], passed: dict[Node, Node]
) -> Iterator[Node]:
    """`passed` keeps what each input became, for the other members of the call."""
    for node, declared in zip(group.inputs, region.inputs):
        if node not in passed and isinstance(declared, ScalarInput):
            passed[node] = graph.call_method("item", (new[node],))
        elif node not in passed:
            passed[node] = _viewed(graph, new[node], node, as_bytes=True)
        yield passed[node]
    if len(group.inputs) < len(region.inputs):
        device = device_of(group.nodes[-1])
        yield graph.call_function(torch.empty, (0,), {"dtype": torch.bool, "device": device})


def _viewed(graph: Graph, value: Node, traced: Node, as_bytes: bool = False) -> Node:
    """Regions take and give float8 as bytes."""
    dtype = getattr(traced.meta["val"], "dtype", None)
    if dtype not in NUMPY_FLOAT8:
        return value
    return graph.call_method("view", (value, torch.int8 if as_bytes else dtype))
