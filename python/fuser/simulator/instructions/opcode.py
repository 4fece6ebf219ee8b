"""The vocabulary in which instructions are defined."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuser.simulator.faults import Fault
from fuser.simulator.values import FLOATS, PAIRS, SCALARS, Array, DType, unsigned

Kernel = Callable[..., Any]
"""Takes an array per source. Gives an array if there is one result, or else a sequence of them."""

REDUCTIONS: dict[str, Kernel] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


@dataclass(frozen=True)
class Operation:
    """An instruction's meaning. Its atoms are its results followed by its sources.

    A source whose type is None is an address, of 32 or 64 bits. `shape` is needed only if some operand is
    not a single atom. With `widens`, registers may be wider than their types. With `sees_threads`, `run`
    takes the executing threads first. The carry flag is an unwritten last source or result.
    """

    results: tuple[DType, ...]
    sources: tuple[DType | None, ...]
    run: Kernel
    shape: tuple[int, ...] | None = None
    widens: bool = False
    sees_threads: bool = False
    reads_carry: bool = False
    writes_carry: bool = False

    @property
    def expected_shape(self) -> tuple[int, ...]:
        atoms = len(self.results) + len(self.sources) - self.reads_carry - self.writes_carry
        return (1,) * atoms if self.shape is None else self.shape


class Opcode:
    """A name and modifiers. A builder takes those it understands; one left over is an error."""

    def __init__(self, text: str, shape: tuple[int, ...]) -> None:
        self.text = text
        self.shape = shape
        self.name, *self.modifiers = text.split(".")
        self.has_float_type = any(each.removesuffix("x2") in FLOATS for each in self.modifiers)

    def take(self, *choices: str) -> str | None:
        for modifier in self.modifiers:
            if modifier in choices:
                self.modifiers.remove(modifier)
                return modifier
        return None

    def require(self, choices: Collection[str]) -> str:
        modifier = self.take(*choices)
        if modifier is None:
            raise self.unknown()
        return modifier

    def unknown(self) -> Fault:
        return Fault(f"unknown instruction `{self.text}`")


Builder = Callable[[Opcode], Operation]


def elementwise(type_name: str, arity: int, run: Kernel) -> Operation:
    """An operation within one type. On a pair such as `f16x2` it applies to each half."""
    if type_name not in PAIRS:
        return Operation((SCALARS[type_name],), (SCALARS[type_name],) * arity, run)
    pair, half = PAIRS[type_name], SCALARS[type_name.removesuffix("x2")]

    def run_on_halves(*operands: Array) -> Array:
        return pack(*(run(*halves) for halves in zip(*(unpack(each, half) for each in operands))))

    return Operation((pair,), (pair,) * arity, run_on_halves)


def unpack(value: Array, part: DType) -> list[Array]:
    """Cuts each element into parts, lowest first."""
    parts = np.ascontiguousarray(value).view(part).reshape(len(value), -1)
    return [parts[:, position].copy() for position in range(parts.shape[1])]


def join(parts: tuple[Array, ...]) -> Array:
    """A row for each thread, holding the bits of its parts."""
    rows = np.empty((max(map(len, parts)), len(parts)), unsigned(parts[0].itemsize))
    for position, part in enumerate(parts):
        rows[:, position] = part.view(rows.dtype)
    return rows


def pack(*parts: Array) -> Array:
    return join(parts).view(unsigned(parts[0].itemsize * len(parts)))[:, 0]
