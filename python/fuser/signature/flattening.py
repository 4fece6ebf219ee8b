"""Takes values apart into their leaves and their structure."""

import copy
import dataclasses
from collections.abc import Callable, Iterable
from types import MethodType, SimpleNamespace
from typing import Any, NamedTuple

from fuser.errors import FuserValueError
from fuser.signature.objects import (
    CALLABLE_PARTS,
    IDENTITY,
    Absent,
    Names,
    Readings,
    Same,
    attributes_of,
    is_open,
    is_singleton,
    read_attribute,
)
from fuser.signature.pinned import Pinned
from fuser.signature.structure import CHANGEABLE, LEAF, MAPPINGS, SEQUENCES, Repeated, Structure, as_key

MAX_NESTING = 64

ALIASES: Readings = {kind.__name__: () for kind in CHANGEABLE}
"""What a function that changes its arguments reads as well: whether a list or a dict occurs twice."""

_PLAIN = (int, float, bool, str, type(None))


def flatten(value: Any, is_leaf: Callable[[Any], bool] = lambda value: False) -> tuple[list[Any], Structure]:
    """Takes tuples, namedtuples, lists, dicts and dataclasses apart. Anything else is a leaf."""
    leaves: list[Any] = []

    def take(value: Any, depth: int) -> Structure:
        if value is Absent:
            return Structure(Absent)
        parts = None if is_leaf(value) else _items_of(value) or _fields_of(value)
        if parts is None:
            leaves.append(value)
            return LEAF
        _check_depth(depth)
        keys, items = parts
        return Structure(type(value), tuple([take(item, depth + 1) for item in items]), keys)

    return leaves, take(value, 0)


def _items_of(value: Any) -> tuple[tuple[Any, ...], Iterable[Any]] | None:
    kind = type(value)
    if kind in MAPPINGS:
        return tuple(map(as_key, value)), value.values()
    if kind in SEQUENCES or (
        issubclass(kind, tuple) and hasattr(kind, "_fields") and not is_singleton(value)
    ):
        return (), value
    return None


def _fields_of(value: Any) -> tuple[tuple[Any, ...], Iterable[Any]] | None:
    kind = type(value)
    if (kind is SimpleNamespace or dataclasses.is_dataclass(kind)) and is_open(value):
        attributes = attributes_of(value)
        return tuple(attributes), attributes.values()
    return None


def _check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise FuserValueError(f"arguments and results may nest at most {MAX_NESTING} deep")


class Form(NamedTuple):
    """How native/facts.c is to take an object apart: by `names`, or with None as a leaf, by its address."""

    subject: Any
    names: Names | None


class Flattener:
    """Takes arguments apart. An object nests as the attributes that `readings` lists for it.

    `containers` has the value of each node that is not a leaf, `Absent` or `Repeated`, parents first. `held`
    has the number of each leaf that an object holds. `forms` has the id of each class whose instances were
    met, and the complement of the id of each singleton.
    """

    def __init__(self, readings: Readings) -> None:
        self.readings = readings
        self.leaves: list[Any] = []
        self.containers: list[Any] = []
        self.held: set[int] = set()
        self.forms: dict[int, Form] = {}
        self._numbers: dict[int, int] = {}

    def copy(self) -> "Flattener":
        twin = Flattener(self.readings)
        vars(twin).update((name, copy.copy(part)) for name, part in vars(self).items() if name != "readings")
        return twin

    def take(self, value: Any, depth: int = 0, is_held: bool = False) -> Structure:
        kind = type(value)
        if kind in _PLAIN or hasattr(kind, "__dlpack__"):
            return self._leaf(value, is_held)
        if id(value) in self._numbers:
            return Structure(Repeated, (), (self._numbers[id(value)], kind.__name__))
        if parts := _items_of(value):
            is_tracked = kind in CHANGEABLE and kind.__name__ in self.readings
            if is_tracked:
                self.forms[id(kind)] = Form(kind, ())
            self._enter(value, depth, is_tracked)
            keys, items = parts
            for key in keys:
                if isinstance(key, Pinned) and is_singleton(key.value):
                    self._names_to_read(key.value)
            return Structure(kind, tuple([self.take(item, depth + 1, is_held) for item in items]), keys)
        names = self._names_to_read(value)
        if names is None:
            return self._leaf(value, is_held)
        self._enter(value, depth, is_tracked=kind not in CALLABLE_PARTS)
        keys = tuple([name for name in names if name is not IDENTITY])
        children = tuple([self.take_attribute(value, name, depth + 1) for name in keys])
        return Structure(kind, children, keys, Same(value) if IDENTITY in names else None)

    def take_attribute(self, owner: Any, name: str, depth: int = 0) -> Structure:
        value = read_attribute(owner, name)
        if value is Absent:
            return Structure(Absent)
        if type(value) is MethodType and value.__self__ is owner:
            self.containers.append(value)
            return Structure(MethodType, itself=Same(value.__func__))
        return self.take(value, depth, is_held=True)

    def _names_to_read(self, value: Any) -> Names | None:
        """None for a leaf."""
        kind = type(value)
        if is_singleton(value):
            names = self.readings.get(Same(value))
            self.forms[~id(value)] = Form(value, names)
            return names
        if not is_open(value):
            return None
        names = CALLABLE_PARTS.get(kind) or self.readings.get(kind.__name__, ())
        self.forms[id(kind)] = Form(kind, names)
        return names

    def _enter(self, container: Any, depth: int, is_tracked: bool) -> None:
        _check_depth(depth)
        if is_tracked:
            self._numbers[id(container)] = len(self.containers)
        self.containers.append(container)

    def _leaf(self, value: Any, is_held: bool) -> Structure:
        if is_held:
            self.held.add(len(self.leaves))
        self.leaves.append(value)
        return LEAF


def readings_in(structure: Structure) -> Readings:
    """What a `Flattener` must read to arrive at this structure."""
    readings: dict[Any, Names] = {}
    for node in structure.nodes():
        if node.container is Repeated:
            readings.setdefault(node.keys[1], ())
        elif node.container is not None and node.is_object and node.container not in CALLABLE_PARTS:
            itself = node.itself
            key = itself if itself and is_singleton(itself.value) else node.container.__name__
            readings[key] = (IDENTITY, *node.keys) if itself else node.keys
    return readings
