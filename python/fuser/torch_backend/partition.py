"""Groups the fused nodes of a graph into regions, and orders them among PyTorch's own ops.

Each node gets a phase that never decreases along an edge: odd for PyTorch, even for fuser. No path between
two nodes of one even phase can then pass through PyTorch, so they can share a region with no search for
cycles. That keeps the work near linear in the size of the graph. The regions of one phase are independent,
so those that an optimizer has for its parameters run at once.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import torch
from torch.fx import Node

from fuser.torch_backend.claims import Role, device_of, is_random, is_write, may_refuse, tensors_of
from fuser.torch_backend.foreach import is_from_a_list_op
from fuser.torch_backend.writes import old_readers

Roles = Mapping[Node, Role]

_MANY = 8
"""Fewer tensors than this compile about as soon in one region as they would apart."""


@dataclass(eq=False)
class Group:
    """The nodes of one region, in graph order and with the floating ones that it uses."""

    nodes: list[Node] = field(default_factory=list)
    inputs: list[Node] = field(default_factory=list)
    outputs: list[Node] = field(default_factory=list)

    @property
    def writes(self) -> list[Node]:
        return list(filter(is_write, self.nodes))


def partition(graph: torch.fx.Graph, roles: Roles) -> list[Node | list[Group]]:
    """What to run, in order: the nodes that PyTorch evaluates, and lists of regions that run at once."""
    positions = {node: position for position, node in enumerate(graph.nodes)}
    predecessors = _predecessors(positions)
    hubs = _Hubs(graph, roles)
    phases = _phases(predecessors, roles, hubs)
    groups = _connected_groups(phases, predecessors, roles, hubs)
    for group in groups:
        _complete(group, roles, positions)

    needed = {node for group in groups for node in group.inputs}
    for node in reversed(graph.nodes):
        if roles[node] is Role.OUTSIDE or (roles[node] is Role.FLOATING and node in needed):
            needed.update([node, *node.all_input_nodes])
    for group in groups:
        computed = (node for node in group.nodes if roles[node] is Role.FUSED and not is_write(node))
        group.outputs = [node for node in computed if node in needed]

    steps = _in_order(_cohorts(groups, phases), predecessors, roles, positions)
    return [step for step in steps if (_has_effect(step[0]) if isinstance(step, list) else step in needed)]


def _has_effect(group: Group) -> bool:
    return bool(group.outputs or group.writes)


class _Hubs:
    """The single numbers that would tie the work on many tensors into one region.

    A learning rate is `shared` by every parameter, and a total norm `collects` one number from each.
    """

    def __init__(self, graph: torch.fx.Graph, roles: Roles) -> None:
        is_over_many = any(map(is_from_a_list_op, graph.nodes)) or sum(map(is_write, graph.nodes)) >= _MANY
        nodes = list(graph.nodes) if is_over_many else []
        numbers = {node for node in nodes if _is_one_number(node)}
        self.shared = {node for node in numbers if len(node.users) >= _MANY}
        fused = [node for node in nodes if roles[node] is Role.FUSED]
        self._after = self.shared.intersection(fused)
        self._collect = {node for node in fused if len(numbers.intersection(node.all_input_nodes)) >= _MANY}

    def part(self, earlier: Node, later: Node) -> bool:
        """Whether two nodes belong in different phases."""
        return earlier in self._after or later in self._collect


def _is_one_number(node: Node) -> bool:
    value = node.meta.get("val")
    return isinstance(value, torch.Tensor) and all(isinstance(n, int) and n == 1 for n in value.shape)


def _predecessors(nodes: Collection[Node]) -> dict[Node, list[Node]]:
    """What must run before each node. Nothing passes a mutation, and random ops keep their order.

    A write to an input waits only for the readers of what it replaces, and for the ops that may yet raise.
    """
    refusing: list[Node] = []
    has_writes = any(map(is_write, nodes))
    predecessors: dict[Node, list[Node]] = {}
    since_mutation: list[Node] = []
    last_mutation: list[Node] = []
    last_random: list[Node] = []
    for node in nodes:
        before = predecessors[node] = [*node.all_input_nodes, *last_mutation]
        if is_random(node):
            before += last_random
            last_random = [node]
        if is_write(node):
            before += *old_readers(node), *refusing
        elif getattr(getattr(node.target, "_schema", None), "is_mutable", False):
            before += since_mutation
            since_mutation, last_mutation = [], [node]
        if node not in last_mutation:
            since_mutation.append(node)
        if has_writes and may_refuse(node):
            refusing.append(node)
    return predecessors


def _phases(predecessors: Mapping[Node, list[Node]], roles: Roles, hubs: _Hubs) -> dict[Node, int]:
    """PyTorch's ops run as early as they can, and ours as late as their users allow.

    So what a backward graph recomputes from saved tensors joins the region that uses it, and is never stored.
    """
    phases: dict[Node, int] = {}
    for node, before in predecessors.items():
        phase = max((phases[other] + hubs.part(other, node) for other in before), default=-1)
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
            deadlines[other] = min(deadlines[other], deadline - hubs.part(other, node))
    return phases


def _connected_groups(
    phases: Mapping[Node, int], predecessors: Mapping[Node, list[Node]], roles: Roles, hubs: _Hubs
) -> list[Group]:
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
        operands = (operand for operand in node.all_input_nodes if operand not in hubs.shared)
        read = [base for operand in operands for base in bases[operand]]
        bases[node] = read if roles[node] is Role.FLOATING else [node]
        if roles[node] is Role.FUSED:
            leaders[node] = node
            for tensor in node, *read:
                first = first_to_touch.setdefault((tensor, phase, device_of(node)), node)
                leaders[leader(node)] = leader(first)
            for other in predecessors[node]:
                if other in leaders and phases[other] == phase:
                    leaders[leader(node)] = leader(other)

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


def _cohorts(groups: Iterable[Group], phases: Mapping[Node, int]) -> list[list[Group]]:
    """Regions wait for each other only if they came from one list, or make nothing that takes memory."""
    cohorts: dict[object, list[Group]] = defaultdict(list)
    for group in groups:
        last = group.nodes[-1]
        can_wait = any(map(is_from_a_list_op, group.nodes)) if group.outputs else bool(group.writes)
        cohorts[(phases[last], device_of(last)) if can_wait else group].append(group)
    return list(cohorts.values())


def _in_order(
    cohorts: Iterable[list[Group]],
    predecessors: Mapping[Node, list[Node]],
    roles: Roles,
    positions: Mapping[Node, int],
) -> list[Node | list[Group]]:
    """A topological order that stays close to the graph's own, and so to its peak memory."""
    # A step is known by the position of its last node. Views of a group's own nodes are no reason to wait.
    steps: dict[int, Node | list[Group]] = {
        positions[node]: node for node in roles if roles[node] is not Role.FUSED
    }
    step_of = dict(positions)
    for cohort in cohorts:
        last = max(positions[group.nodes[-1]] for group in cohort)
        steps[last] = cohort
        step_of.update((node, last) for group in cohort for node in group.nodes if roles[node] is Role.FUSED)

    waits: dict[int, int] = {}
    followers: dict[int, list[int]] = defaultdict(list)
    for key, step in steps.items():
        members = {node for group in step for node in group.nodes} if isinstance(step, list) else {step}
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
