"""Finds the outputs that need no kernel: they only relabel the axes of an input or of another output."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from fuser.nvfuser.graph import Fusion, Node, Val, View


def view_steps(fusion: Fusion, nodes: Sequence[Node], outputs: Collection[Val]) -> dict[Val, list[Node]]:
    """For each of the `outputs` that is a view, the ops that lead to it from a tensor that is in memory."""
    written = {target for _, target in fusion.results}
    is_row_major = {val: each.is_row_major for val, each in fusion.declarations.items() if val not in written}
    steps: dict[Val, list[Node]] = {val: [] for val in is_row_major}
    for node in nodes:
        rule = node.rule
        if rule.view and _can_view(node, is_row_major):
            source, result = node.operands[0], node.results[0]
            steps[result] = [*steps[source], node]
            is_row_major[result] = is_row_major[source] and rule.view != View.REORDERS
            continue
        for result in node.results:
            if result in outputs:
                steps[result], is_row_major[result] = [], not rule.stride_order
    return {val: steps[val] for val in outputs if steps[val]}


def _can_view(node: Node, is_row_major: dict[Val, bool]) -> bool:
    source, *sizes = node.operands
    if source not in is_row_major or any(size.node and size.is_symbolic() for size in sizes):
        return False
    return is_row_major[source] or node.rule.view != View.REGROUPS
