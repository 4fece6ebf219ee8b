"""The places that a loop's body can change: variables, attributes and items."""

from __future__ import annotations

import ctypes
import sys
from dataclasses import dataclass
from types import FrameType
from typing import Any

from fuser.signature.objects import Absent


@dataclass(frozen=True)
class Variable:
    frame: FrameType
    name: str

    def get(self) -> Any:
        return self.frame.f_locals.get(self.name, Absent)

    def set(self, value: Any) -> None:
        """A variable that had no value keeps its new one, which the body overwrites before any use."""
        if value is not Absent:
            self.frame.f_locals[self.name] = value
            if sys.version_info < (3, 13):  # Until then, `f_locals` is a copy.
                ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(self.frame), 0)


class Part:
    """Of an object, which is known by its identity."""

    def __init__(self, owner: Any, key: Any) -> None:
        self.owner, self.key = owner, key

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and (id(other.owner), other.key) == (id(self.owner), self.key)

    def __hash__(self) -> int:
        return hash((id(self.owner), self.key))


class Attribute(Part):
    def get(self) -> Any:
        return getattr(self.owner, self.key, Absent)

    def set(self, value: Any) -> None:
        if value is Absent:
            delattr(self.owner, self.key)
        else:
            setattr(self.owner, self.key, value)


class Item(Part):
    """Of a list or a dict, which has it already."""

    def get(self) -> Any:
        return self.owner[self.key]

    def set(self, value: Any) -> None:
        self.owner[self.key] = value
