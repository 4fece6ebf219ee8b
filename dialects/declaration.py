"""How an op is declared once, for IRDL, for reading and writing IR, and for the reference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

Constraint = Literal["tensor", "id", "index", "any"]
AttributeKind = Literal[
    "string", "integer", "integers", "strings", "flag", "optional integer", "optional string"
]


@dataclass(frozen=True)
class Declaration:
    """An op's fields. A name that ends in `...` is variadic; a flag is false when absent.

    `meaning` is the class that stands for the op in Python. Its constructor is the op's builder and verifier,
    its `read` makes one from the op's fields, and its docstring is the op's documentation.
    """

    name: str
    operands: dict[str, Constraint]
    results: dict[str, Constraint]
    attributes: dict[str, AttributeKind]
    meaning: Any


DECLARATIONS: dict[str, Declaration] = {}

Class = TypeVar("Class", bound=type)


def declare(
    name: str,
    operands: dict[str, Constraint],
    results: dict[str, Constraint],
    attributes: dict[str, AttributeKind] | None = None,
) -> Callable[[Class], Class]:
    def register(meaning: Class) -> Class:
        full_name = f"iterdomain.{name}"
        DECLARATIONS[full_name] = Declaration(full_name, operands, results, attributes or {}, meaning)
        return meaning

    return register


@dataclass(frozen=True)
class Spelling:
    """An op as it is about to be written, with Python values in place of SSA values.

    `results` are the values that it defines; None stands for just the one being written. Attributes that are
    False or None are left out.
    """

    name: str
    operands: Sequence[Any]
    attributes: dict[str, Any]
    results: Sequence[Any] | None = None


def spell(name: str, /, *operands: Any, results: Sequence[Any] | None = None, **attributes: Any) -> Spelling:
    return Spelling(name if "." in name else f"iterdomain.{name}", operands, attributes, results)


class Callee(str):
    """An attribute that refers to a function by name."""
