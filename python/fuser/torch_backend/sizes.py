"""Computes run-time sizes from a graph's inputs, so that no tensor is stored only to be measured."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import Node, Proxy
from torch.fx.proxy import GraphAppendingTracer
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

aten = torch.ops.aten
_MEASUREMENTS = (aten.sym_size.int, aten.sym_numel.default, aten.sym_stride.int)


def derive_sizes_from_inputs(graph: torch.fx.Graph) -> None:
    """Each size is a formula in PyTorch's symbols. Where the inputs give those, it evaluates the formula."""
    sources = dict(reversed(list(_symbol_sources(graph))))
    tracer = GraphAppendingTracer(graph)

    def read(symbol: Any) -> Proxy:
        argument, axis = sources[symbol]
        size = argument if axis is None else graph.call_function(aten.sym_size.int, (argument, axis))
        return Proxy(size, tracer)

    for node in list(graph.nodes):
        if node.target not in _MEASUREMENTS or node.args[0].op == "placeholder":
            continue
        size = node.meta.get("val")
        formula = size.node.expr if isinstance(size, torch.SymInt) else None
        if formula is not None and formula.free_symbols <= sources.keys() and _is_all_integers(formula):
            with graph.inserting_before(node):
                symbols = {symbol: read(symbol) for symbol in sorted(formula.free_symbols, key=str)}
                _replace(node, sympy_interp(PythonReferenceAnalysis, symbols, formula))


def _is_all_integers(formula: Any) -> bool:
    """PyTorch cannot trace the rounding in a size such as that of an image scaled by 1.5."""
    return bool(formula.is_integer) and all(map(_is_all_integers, formula.args))


def _symbol_sources(graph: torch.fx.Graph) -> Iterator[tuple[Any, tuple[Node, int | None]]]:
    """Each symbol that is an input, or the extent of an input's axis."""
    for node in graph.find_nodes(op="placeholder"):
        value = node.meta.get("val")
        for axis, size in enumerate(value.shape) if isinstance(value, torch.Tensor) else [(None, value)]:
            if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol:
                yield size.node.expr, (node, axis)


def _replace(node: Node, size: Proxy | int) -> None:
    if isinstance(size, Proxy):
        size.node.meta.setdefault("val", node.meta["val"])
    new = size.node if isinstance(size, Proxy) else int(size)
    for user in list(node.users):
        user.args, user.kwargs = torch.fx.node.map_arg(
            (user.args, user.kwargs), lambda operand: new if operand is node else operand
        )
    node.graph.erase_node(node)
