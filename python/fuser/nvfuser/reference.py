"""Evaluates recorded ops one by one in PyTorch.

That is what `validate` compares with. It also gives constants, views of inputs, and the sizes that the index
algebra cannot express.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch

from fuser.nvfuser.dtypes import DataType, Kind, Number
from fuser.nvfuser.graph import As, AsSize, Node, Val, mapped, nodes_behind


def cast(x: torch.Tensor, dtype: DataType) -> torch.Tensor:
    drops_imaginary = x.is_complex() and dtype.kind in (Kind.INTEGER, Kind.FLOAT)
    return (x.real if drops_imaginary else x).to(dtype.in_torch)


class Evaluation:
    """`given` has a tensor or a number for each input and seed. Scalars are kept on the host.

    With `shapes_only`, tensors have no elements.
    """

    def __init__(self, given: Mapping[Val, Any], *, shapes_only: bool = False) -> None:
        self._given, self._shapes_only = given, shapes_only
        self._values: dict[Val, torch.Tensor] = {}
        self.terms: dict[Node, int] = {}
        """For each op that combines elements, how many go into one result."""

    def of(self, roots: Iterable[Val]) -> list[torch.Tensor]:
        roots = list(roots)
        for node in nodes_behind(roots):
            self.run(node)
        return [self.value(root) for root in roots]

    def run(self, node: Node) -> None:
        is_hollow = self._shapes_only and node.results[0].is_tensor()
        operands = mapped(partial(self._operand, is_hollow), node.rule.operands)
        with torch.device("meta") if is_hollow else nullcontext():
            results = node.rule.reference(*operands)
        for val, result in zip(node.results, results if isinstance(results, tuple) else [results]):
            self._values[val] = cast(result, val.dtype())
        if node.rule.terms:
            self.terms[node] = node.rule.terms(*operands)

    def value(self, val: Val) -> torch.Tensor:
        if val in self._values:
            return self._values[val]
        given = self._given[val] if val.number is None else val.number
        if isinstance(given, torch.Tensor):
            return given.to("meta") if self._shapes_only else given
        exact = torch.int64 if val.dtype() == DataType.Int32 else val.dtype().widened.in_torch
        return cast(torch.tensor(given, dtype=exact, device="cpu"), val.dtype())

    def _operand(self, is_hollow: bool, operand: Val | As | AsSize) -> Any:
        if isinstance(operand, AsSize):
            number = operand.val.number
            return int(self.value(operand.val) if number is None else number.real)
        x = cast(self.value(operand.val), operand.dtype) if isinstance(operand, As) else self.value(operand)
        return x.to("meta") if is_hollow else x


def folded(node: Node) -> Number:
    """The result of an op on constant scalars."""
    evaluation = Evaluation({})
    evaluation.run(node)
    return evaluation.value(node.results[0]).item()
