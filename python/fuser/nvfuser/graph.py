"""What a definition records: values, and the ops that made them.

An op is recorded as a `Rule`, which says how to build it and what PyTorch would do. Promotion is settled by
then: each operand is marked with the dtype that it is wanted in, or as a size.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fuser.dialects.algebra import Size
from fuser.dialects.requirement import Location
from fuser.nvfuser import refusals
from fuser.nvfuser.dtypes import DataType, Kind, Number


class Ops:
    """`fd.ops`. Each op adds itself as an attribute."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name in refusals.OPS:
            return refusals.Refused(f"ops.{name}", refusals.OPS[name])
        raise AttributeError(f"there is no op called {name!r}")


ops = Ops()


class Val:
    """A scalar of a fusion. `number` is its value if that is a constant."""

    def __init__(self, fusion: Fusion, dtype: DataType, number: Number | None = None) -> None:
        self.fusion, self._dtype, self.number = fusion, dtype, number
        self.node: Node | None = None
        self.name = fusion.new_name("tv" if self.is_tensor() else "c")
        self.is_size = not self.is_tensor() and dtype.kind == Kind.INTEGER and dtype != DataType.UInt64
        """Whether the index algebra can express it."""

    def dtype(self) -> DataType:
        return self._dtype

    def is_tensor(self) -> bool:
        return False

    def is_symbolic(self) -> bool:
        return self.number is None

    def __repr__(self) -> str:
        return f"<{self.name}: {self._dtype.name}{'' if self.number is None else f' = {self.number}'}>"


class Seed(Val):
    """An integer that each execution draws from PyTorch's generator."""


class TensorView(Val):
    """A tensor of a fusion. `repeats` has a flag for each axis: whether it is broadcast or expanded."""

    def __init__(self, fusion: Fusion, dtype: DataType, repeats: Sequence[bool]) -> None:
        super().__init__(fusion, dtype)
        self.repeats = tuple(repeats)
        self.ndim = len(self.repeats)

    def is_tensor(self) -> bool:
        return True

    def size(self, dim: int) -> Val:
        extent: Val = ops.size(self, dim)
        return extent

    def shape(self) -> list[Val]:
        return [self.size(axis) for axis in range(self.ndim)]

    def __getattr__(self, name: str) -> Any:
        if name in refusals.TENSOR_METHODS:
            return refusals.Refused(f"TensorView.{name}", refusals.TENSOR_METHODS[name])
        raise AttributeError(f"a TensorView has no attribute {name!r}")

    def __repr__(self) -> str:
        return f"<{self.name}: {self._dtype.name} tensor of rank {self.ndim}>"


@dataclass(frozen=True)
class As:
    """An operand that is converted first."""

    val: Val
    dtype: DataType


@dataclass(frozen=True)
class AsSize:
    """A scalar operand that is wanted as an extent or a position."""

    val: Val


class Typed(NamedTuple):
    """What is known of a result when it is recorded. A scalar has no `repeats`."""

    dtype: DataType
    repeats: Sequence[bool] | None


class View(enum.Enum):
    """What an op does, if its result can share the memory of its first operand."""

    KEEPS_ORDER = enum.auto()
    REORDERS = enum.auto()
    REGROUPS = enum.auto()
    """It merges or splits axes, so the operand must be row-major."""


@dataclass(frozen=True)
class Rule:
    """One use of an op.

    `build` takes the operands as the builder's values and sizes, and `reference` as tensors and ints. Either
    gives one result, or a tuple of several, which are then cast to their dtypes.
    """

    operands: Sequence[Any]
    """`Val`, `As`, `AsSize`, or lists of those."""
    results: Sequence[Typed]
    build: Callable[..., Any]
    reference: Callable[..., Any]
    by_parts: bool = False
    """Whether `build` is applied to the real and the imaginary parts in turn."""
    on_sizes: Callable[..., Size] | None = None
    """The op in the index algebra. It takes the builder first."""
    terms: Callable[..., int] | None = None
    """From the reference's operands, how many elements a result combines."""
    view: View | None = None
    stride_order: Sequence[int] | None = None
    shown: Mapping[str, Any] = field(default_factory=dict)
    """Arguments to print in place of those that were given."""


@dataclass(eq=False)
class Node:
    """A call of an op, with the arguments that would repeat it."""

    name: str
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    rule: Rule
    location: Location | None
    results: Sequence[Val] = ()

    @property
    def operands(self) -> list[Val]:
        return [leaf if isinstance(leaf, Val) else leaf.val for leaf in leaves(self.rule.operands)]


@dataclass(frozen=True)
class Declaration:
    """What `define_tensor` was told. `contiguity` is in memory order."""

    shape: tuple[int, ...]
    contiguity: tuple[bool | None, ...]
    stride_order: tuple[int, ...]
    is_cpu: bool

    @property
    def is_in_order(self) -> bool:
        return list(self.stride_order) == sorted(self.stride_order, reverse=True)

    @property
    def is_row_major(self) -> bool:
        return self.is_in_order and all(flag or n == 1 for flag, n in zip(self.contiguity, self.shape))


class Output(NamedTuple):
    """A result. With a `target`, it is written into that input instead of being returned."""

    value: TensorView
    target: TensorView | None


class Fusion:
    """A recorded definition."""

    def __init__(self) -> None:
        self.arguments: list[Val] = []
        self.declarations: dict[Val, Declaration] = {}
        self.locations: dict[Val, Location | None] = {}
        self.results: list[Output] = []
        self._counts = {"tv": 0, "c": 0}

    def new_name(self, prefix: str) -> str:
        self._counts[prefix] += 1
        return f"{prefix}{self._counts[prefix] - 1}"

    def inputs(self) -> list[Val]:
        return list(self.arguments)

    def outputs(self) -> list[TensorView]:
        return [output.value for output in self.results]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("print_"):
            return refusals.Refused(f"Fusion.{name}", refusals.INTERNALS)
        raise AttributeError(f"a Fusion has no attribute {name!r}")


def leaves(operands: Iterable[Any]) -> Iterator[Any]:
    for operand in operands:
        yield from leaves(operand) if isinstance(operand, list | tuple) else [operand]


def mapped(function: Callable[[Any], Any], operands: Iterable[Any]) -> list[Any]:
    """The operands with each leaf replaced."""
    return [mapped(function, each) if isinstance(each, list) else function(each) for each in operands]


def nodes_behind(roots: Iterable[Val]) -> list[Node]:
    """The ops that the roots need, operands first. The order does not depend on that of the recording."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Val]]] = [(None, iter(roots))]
    while stack:
        node, operands = stack[-1]
        unseen = next((val.node for val in operands if val.node and val.node not in seen), None)
        if unseen:
            seen.add(unseen)
            stack.append((unseen, iter(unseen.operands)))
        else:
            stack.pop()
            order += [node] if node else []
    return order
