"""Describes a group of nodes apart from its graph, so that equal layers of a model have equal regions."""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import torch
from torch.fx import Node

from fuser.dialects.requirement import Location
from fuser.frontend.builder import BOOL, DType
from fuser.signature import Pinned
from fuser.torch_backend.claims import device_of, is_view, op_name, tensors_of
from fuser.torch_backend.layout import memory_order
from fuser.torch_backend.ops.table import NUMPY_DTYPES, arguments_of
from fuser.torch_backend.partition import Group

_FRAME = re.compile(r'File "(.+)", line (\d+)')


@dataclass(frozen=True)
class TensorInput:
    """None stands for an extent that PyTorch treats as dynamic."""

    dtype: DType
    shape: tuple[int | None, ...]


@dataclass(frozen=True)
class ScalarInput:
    """A tensor on the host that has no axes, which a region on a GPU takes as a number."""

    dtype: DType


Input: TypeAlias = TensorInput | ScalarInput | Literal["int", "float"]


@dataclass(frozen=True)
class Earlier:
    """An operand that is one of the region's values. The inputs are numbered first, and then the steps."""

    number: int


@dataclass(frozen=True)
class Step:
    """One op. Its operands are `Earlier` values, `Pinned` constants, and tuples of those."""

    op: Any
    args: tuple[Any, ...]
    kwargs: tuple[tuple[str, Any], ...]
    dtypes: tuple[DType, ...]
    location: Location | None = field(compare=False)


@dataclass(frozen=True)
class Output:
    """`order` lists the axes from outermost to innermost in memory."""

    value: Earlier
    order: tuple[int, ...]


@dataclass(frozen=True)
class Region:
    """Results go to the device of the inputs, so a region that reads no tensor takes an empty one last.

    `written` pairs the number of each input that it changes with that input's new contents.
    """

    inputs: tuple[Input, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Output, ...]
    written: tuple[tuple[int, Earlier], ...]

    @classmethod
    def of(cls, group: Group) -> Region:
        inputs = [_input(node.meta["val"], device_of(group.nodes[-1])) for node in group.inputs]
        if not any(isinstance(declared, TensorInput) for declared in inputs):
            inputs.append(TensorInput(BOOL, (0,)))
        values = {node: Earlier(number) for number, node in enumerate(group.inputs)}
        values |= {node: Earlier(number) for number, node in enumerate(group.nodes, len(inputs))}
        homes: dict[Node, Node] = {}
        for write in group.writes:
            homes[write] = homes.get(target := write.all_input_nodes[0], target)
        return cls(
            tuple(inputs),
            tuple(_step(node, values) for node in group.nodes),
            tuple(Output(values[node], memory_order(node.meta["val"])) for node in group.outputs),
            tuple({values[home].number: values[write] for write, home in homes.items()}.items()),
        )

    @property
    def members(self) -> tuple[Region, ...]:
        return (self,)

    @property
    def is_static(self) -> bool:
        tensors = (declared for declared in self.inputs if isinstance(declared, TensorInput))
        return "int" not in self.inputs and all(None not in declared.shape for declared in tensors)

    @property
    def ops(self) -> list[str]:
        """The names of the steps that do work, unlike views."""
        ops = (step.op for step in self.steps)
        return [op_name(op) for op in ops if op is not operator.getitem and not is_view(op)]


@dataclass(frozen=True)
class Batch:
    """Static regions that are independent. It takes the inputs of each in turn, and gives their outputs."""

    members: tuple[Region, ...]

    @property
    def ops(self) -> list[str]:
        return [op for member in self.members for op in member.ops]


def _input(example: Any, device: torch.device) -> Input:
    if not isinstance(example, torch.Tensor):
        return "float" if isinstance(example, float | torch.SymFloat) else "int"
    if example.device != device:
        return ScalarInput(NUMPY_DTYPES[example.dtype])
    shape = tuple(extent if isinstance(extent, int) else None for extent in example.shape)
    return TensorInput(NUMPY_DTYPES[example.dtype], shape)


def _step(node: Node, values: dict[Node, Earlier]) -> Step:
    def frozen(operand: Any) -> Any:
        if isinstance(operand, list | tuple):
            return tuple(map(frozen, operand))
        return values[operand] if isinstance(operand, Node) else Pinned(operand)

    args, kwargs = arguments_of(node)
    frames = _FRAME.findall(node.stack_trace or "")
    return Step(
        node.target,
        frozen(args),
        tuple((name, frozen(value)) for name, value in kwargs.items()),
        tuple(NUMPY_DTYPES[tensor.dtype] for tensor in tensors_of(node)),
        Location(frames[-1][0], int(frames[-1][1])) if frames else None,
    )
