"""Groups the fused nodes of a graph into regions, and orders them among PyTorch's own ops.

Each node gets a phase that never decreases along an edge: odd for PyTorch, even for fuser. No path between
two nodes of one even phase can then pass through PyTorch, so they can share a region with no search for
cycles. That keeps the work near linear in the size of the graph.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import torch
from torch.fx import Node

from fuser.torch_backend.claims import Role, device_of, is_random, tensors_of

Roles = Mapping[Node, Role]


@dataclass(eq=False)
class Group:
    """The nodes of one region, in graph order and with the floating ones that it uses."""

    nodes: list[Node] = field(default_factory=list)
    inputs: list[Node] = field(default_factory=list)
    outputs: list[Node] = field(default_factory=list)


def partition(graph: torch.fx.Graph, roles: Roles) -> list[Node | Group]:
    """What to run, in order: regions, and the nodes that PyTorch evaluates."""
    positions = {node: position for position, node in enumerate(graph.nodes)}
    predecessors = _predecessors(graph.nodes)
    groups = _connected_groups(_phases(predecessors, roles), roles)
    for group in groups:
        _complete(group, roles, positions)

    needed = {node for group in groups for node in group.inputs}
    for node in reversed(graph.nodes):
        if roles[node] is Role.OUTSIDE or (roles[node] is Role.FLOATING and node in needed):
            needed.update([node, *node.all_input_nodes])
    for group in groups:
        group.outputs = [node for node in group.nodes if roles[node] is Role.FUSED and node in needed]

    steps = _in_order(groups, predecessors, roles, positions)
    return [step for step in steps if (step.outputs if isinstance(step, Group) else step in needed)]


def _predecessors(nodes: Iterable[Node]) -> dict[Node, list[Node]]:
    """What must run before each node. Nothing passes a mutation, and random ops keep their order."""
    predecessors: dict[Node, list[Node]] = {}
    since_mutation: list[Node] = []
    last_mutation: list[Node] = []
    last_random: list[Node] = []
    for node in nodes:
        before = predecessors[node] = [*node.all_input_nodes, *last_mutation]
        if is_random(node):
            before += last_random
            last_random = [node]
        if getattr(getattr(node.target, "_schema", None), "is_mutable", False):
            before += since_mutation
            since_mutation, last_mutation = [], [node]
        else:
            since_mutation.append(node)
    return predecessors


def _phases(predecessors: Mapping[Node, list[Node]], roles: Roles) -> dict[Node, int]:
    """PyTorch's ops run as early as they can, and ours as late as their users allow.

    So what a backward graph recomputes from saved tensors joins the region that uses it, and is never stored.
    """
    phases: dict[Node, int] = {}
    for node, before in predecessors.items():
        phase = max((phases[other] for other in before), default=-1)
        if roles[node] is not Role.FLOATING:
            phase += phase % 2 != (roles[node] is Role.OUTSIDE)
        phases[node] = phase

    deadlines: dict[Node, float] = defaultdict(lambda: math.inf)
    for node in reversed(phases):
        if node.op == "output":
            continue
        if roles[node] is Role.FUSED and deadlines[node] < math.inf:
            phases[node] = int(deadlines[node]) // 2 * 2
        deadline = deadlines[node] if roles[node] is Role.FLOATING else phases[node]
        for other in predecessors[node]:
            deadlines[other] = min(deadlines[other], deadline)
    return phases


def _connected_groups(phases: Mapping[Node, int], roles: Roles) -> list[Group]:
    """Joins the fused nodes of a phase that compute or read the same tensor, on the same device."""
    leaders: dict[Node, Node] = {}

    def leader(node: Node) -> Node:
        while leaders[node] is not node:
            leaders[node] = leaders[leaders[node]]
            node = leaders[node]
        return node

    bases: dict[Node, list[Node]] = {}
    first_to_touch: dict[tuple[Node, int, torch.device], Node] = {}
    for node, phase in phases.items():
        if roles[node] is Role.OUTSIDE:
            bases[node] = [node] if tensors_of(node) else []
            continue
        read = [base for operand in node.all_input_nodes for base in bases[operand]]
        bases[node] = read if roles[node] is Role.FLOATING else [node]
        if roles[node] is Role.FUSED:
            leaders[node] = node
            for tensor in node, *read:
                first = first_to_touch.setdefault((tensor, phase, device_of(node)), node)
                leaders[leader(node)] = leader(first)

    groups: dict[Node, Group] = defaultdict(Group)
    for node in leaders:
        groups[leader(node)].nodes.append(node)
    return list(groups.values())


def _complete(group: Group, roles: Roles, positions: Mapping[Node, int]) -> None:
    """Adds the floating nodes that lead to a group, and lists its inputs in order of first use."""
    members, pending = set(group.nodes), list(group.nodes)
    while pending:
        for operand in pending.pop().all_input_nodes:
            if roles[operand] is Role.FLOATING and operand not in members:
                members.add(operand)
                pending.append(operand)
    group.nodes = sorted(members, key=positions.__getitem__)
    operands = (operand for node in group.nodes for operand in node.all_input_nodes)
    group.inputs = [operand for operand in dict.fromkeys(operands) if operand not in members]


def _in_order(
    groups: Iterable[Group],
    predecessors: Mapping[Node, list[Node]],
    roles: Roles,
    positions: Mapping[Node, int],
) -> list[Node | Group]:
    """A topological order that stays close to the graph's own, and so to its peak memory."""
    # A step is known by the position of its last node. Views of a group's own nodes are no reason to wait.
    steps: dict[int, Node | Group] = {
        positions[node]: node for node in roles if roles[node] is not Role.FUSED
    }
    step_of = dict(positions)
    for group in groups:
        last = positions[group.nodes[-1]]
        steps[last] = group
        step_of.update((node, last) for node in group.nodes if roles[node] is Role.FUSED)

    waits: dict[int, int] = {}
    followers: dict[int, list[int]] = defaultdict(list)
    for key, step in steps.items():
        members = set(step.nodes if isinstance(step, Group) else [step])
        awaited = {step_of[other] for node in members for other in predecessors[node] if other not in members}
        waits[key] = len(awaited)
        for other in awaited:
            followers[other].append(key)

    ready = sorted(key for key, count in waits.items() if not count)
    order = []
    while ready:
        key = heapq.heappop(ready)
        order.append(steps[key])
        for follower in followers[key]:
            waits[follower] -= 1
            if not waits[follower]:
                heapq.heappush(ready, follower)
    assert len(order) == len(steps), "the regions form a cycle"
    return order
