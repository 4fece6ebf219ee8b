"""Tells functions apart by what they say."""

from __future__ import annotations

import hashlib
from typing import Any

from fuser.dialects.algebra import Atom, Expr
from fuser.dialects.function import Function
from fuser.dialects.tensor import Tensor


def fingerprint(function: Function) -> bytes:
    """A digest of all that its IR would say, made without MLIR. It must have no calls and no schedule."""
    digest = hashlib.sha256()
    numbers: dict[Tensor, int] = {}
    sizes: dict[Expr, str] = {}

    def spelled(value: Any) -> Any:
        if isinstance(value, tuple | list):
            return [spelled(part) for part in value]
        if isinstance(value, Expr):
            if value not in sizes:
                parts = (type(value).__name__, value.fields) if isinstance(value, Atom) else value.terms
                sizes[value] = hashlib.sha256(ascii(spelled(parts)).encode()).hexdigest()
            return sizes[value]
        if isinstance(value, bytes):
            return hashlib.sha256(value).hexdigest()
        return f"%{numbers[value]}" if isinstance(value, Tensor) else value

    for tensor in (
        *(a for a in function.arguments if isinstance(a, Tensor)),
        *function.views,
        *function.tensors(),
    ):
        numbers.setdefault(tensor, len(numbers))
        digest.update(ascii((spelled(tensor.identity()), tensor.copy, tensor.location)).encode())
    records = [tuple(vars(record).values()) for record in (*function.requirements, *function.stores)]
    rest = spelled([function.arguments, function.results, records, [*function.definitions.items()]])
    digest.update(ascii((function.name, rest, function.attributes)).encode())
    return digest.digest()
