"""Spells complex arithmetic with real ops, where its numbers were made from real ones.

The original Llama's rotary embedding is `view_as_real(view_as_complex(x) * turns)`. Its product becomes four
real ones, whose sums are stacked on a last axis of 2, and that fuses with the casts around it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch.fx import Graph, Node

from fuser.torch_backend.layout import is_dense, memory_order

aten = torch.ops.aten

Parts: TypeAlias = tuple[Any, ...]
"""The real and the imaginary: two nodes, or two numbers."""

_FROM_REALS = (aten.view_as_complex.default, aten.polar.default, aten.complex.default)
_VIEWS = {
    *(aten.alias.default, aten.view.default, aten._unsafe_view.default, aten.expand.default),
    *(aten.permute.default, aten.transpose.int, aten.t.default, aten.slice.Tensor, aten.select.int),
    *(aten.unsqueeze.default, aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims),
}
_ON_EACH_PART = {
    *(aten.clone.default, aten.neg.default, aten.sum.default, aten.sum.dim_IntList),
    *(aten.index.Tensor, aten.index_select.default, aten.flip.default, aten.repeat.default),
}
"""Their first operand is complex, and the others only say what to do with it."""


def spell_complex_as_pairs(graph: Graph) -> None:
    """Other complex ops stay with PyTorch, since they would have nothing to fuse with."""
    related = set(_complex_relatives([node for node in graph.nodes if node.target in _FROM_REALS]))
    if not related:
        return
    speller = _Speller(graph)
    for node in [node for node in graph.nodes if node in related]:
        speller.respell(node)
    for node in reversed(graph.nodes):
        if not node.users and node.op == "call_function" and _is_complex(node) and not node.is_impure():
            graph.erase_node(node)


def _is_complex(operand: Any) -> bool:
    value = operand.meta.get("val") if isinstance(operand, Node) else None
    return isinstance(value, torch.Tensor) and value.dtype in (torch.complex64, torch.complex128)


def _complex_relatives(pending: list[Node]) -> Iterator[Node]:
    seen = set()
    while pending:
        if (node := pending.pop()) not in seen and _is_complex(node):
            seen.add(node)
            pending += *node.all_input_nodes, *node.users
            yield node


class _Speller:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._stored: dict[Node, Parts] = {}
        self._stack_trace: str | None = None

    def respell(self, node: Node) -> None:
        example, rule = node.meta["val"], self._rule(node)
        if rule is None or example.is_conj() or not is_dense(example):
            return
        self._stack_trace = node.stack_trace
        with self._graph.inserting_before(node), example.fake_mode, enable_python_dispatcher():
            pairs = self._stacked(rule(), memory_order(example))
            respelled = self._emit(_as_complex, pairs)
        for user in [user for user in node.users if user.target is aten.view_as_real.default]:
            user.replace_all_uses_with(pairs)
            self._graph.erase_node(user)
        node.replace_all_uses_with(respelled)
        self._graph.erase_node(node)

    def _rule(self, node: Node) -> Callable[[], Parts] | None:
        op, args, dtype = node.target, node.args, node.meta["val"].dtype

        def fits(operand: Any) -> bool:
            value = operand.meta.get("val") if isinstance(operand, Node) else operand
            if isinstance(value, torch.Tensor):
                return value.dtype in (dtype, dtype.to_real()) and value.device == node.meta["val"].device
            return isinstance(value, int | float | complex)

        if op in _ON_EACH_PART and fits(args[0]) and node.kwargs.get("dtype") is None:
            return lambda: self._on_each(op, self._parts(args[0]), *args[1:])
        if not (args and isinstance(args[0], Node) and all(map(fits, args))):
            return None
        if op in (aten.mul.Tensor, aten.mul.Scalar):
            return lambda: self._product(*map(self._parts, args))
        if op in (aten.add.Tensor, aten.sub.Tensor) and not node.kwargs:
            return lambda: tuple(self._emit(op, a, b) for a, b in zip(*map(self._parts, args)))
        if op is aten._conj_physical.default:
            return lambda: self._conjugate(self._parts(args[0]))
        if op is aten.complex.default:
            return lambda: (self._spanning(args[0], args[1]), self._spanning(args[1], args[0]))
        if op is aten.polar.default:
            turns = aten.cos.default, aten.sin.default
            return lambda: tuple(self._emit(aten.mul.Tensor, args[0], self._emit(t, args[1])) for t in turns)
        return None

    def _emit(self, op: Any, *args: Any, **kwargs: Any) -> Node:
        node = self._graph.call_function(op, args, kwargs)
        node.meta["val"] = op(*torch.fx.node.map_arg(args, lambda operand: operand.meta["val"]), **kwargs)
        node.stack_trace = self._stack_trace
        return node

    def _on_each(self, op: Any, parts: Parts, *args: Any) -> Parts:
        return self._emit(op, parts[0], *args), self._emit(op, parts[1], *args)

    def _spanning(self, x: Any, other: Any) -> Node:
        """`x`, broadcast against the other."""
        return self._emit(aten.mul.Tensor, x, self._emit(aten.ones_like.default, other))

    def _conjugate(self, parts: Parts) -> Parts:
        return parts[0], self._emit(aten.neg.default, parts[1])

    def _product(self, first: Parts, second: Parts) -> Parts:
        ac, ad, bc, bd = (self._emit(aten.mul.Tensor, x, y) for x in first for y in second)
        return self._emit(aten.sub.Tensor, ac, bd), self._emit(aten.add.Tensor, ad, bc)

    def _parts(self, operand: Any) -> Parts:
        if not isinstance(operand, Node):
            return operand.real, operand.imag
        if not _is_complex(operand):
            return operand, self._emit(aten.zeros_like.default, operand)
        stored = self._stored_parts(operand)
        return self._conjugate(stored) if operand.meta["val"].is_conj() else stored

    def _stored_parts(self, z: Node) -> Parts:
        """As they are in memory, whether or not the tensor is lazily conjugated. They are views."""
        if z in self._stored:
            return self._stored[z]
        if z.target is aten._conj.default:
            parts = self._stored_parts(z.all_input_nodes[0])
        elif z.target in _VIEWS:
            parts = self._on_each(z.target, self._stored_parts(z.all_input_nodes[0]), *z.args[1:])
        else:
            pairs = self._pairs(z)
            parts = self._emit(aten.select.int, pairs, -1, 0), self._emit(aten.select.int, pairs, -1, 1)
        return self._stored.setdefault(z, parts)

    def _pairs(self, z: Node) -> Node:
        if z.target in (aten.view_as_complex.default, _as_complex):
            return z.all_input_nodes[0]
        plain = self._emit(aten._conj.default, z) if z.meta["val"].is_conj() else z
        return self._emit(aten.view_as_real.default, plain)

    def _stacked(self, parts: Parts, order: tuple[int, ...]) -> Node:
        """With the pairs innermost in memory, and the other axes in this order."""
        columns = self._on_each(aten.unsqueeze.default, self._on_each(aten.permute.default, parts, order), -1)
        pairs = self._emit(aten.cat.default, list(columns), -1)
        if not pairs.meta["val"].is_contiguous():
            pairs = self._emit(aten.clone.default, pairs, memory_format=torch.contiguous_format)
        places = [*map(order.index, range(len(order))), len(order)]
        return pairs if places == sorted(places) else self._emit(aten.permute.default, pairs, places)


def _as_complex(pairs: torch.Tensor) -> Any:
    """Autograd must not take the result for a view, or it would forbid writing to it."""
    return aten._unsafe_view(torch.view_as_complex(pairs), pairs.shape[:-1])


_as_complex.is_view = True  # type: ignore[attr-defined]
