"""The nesting of a value, apart from its leaves."""

from __future__ import annotations

import functools
import operator
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from types import MethodType
from typing import Any, NamedTuple

from fuser.signature.objects import Absent, Same, read_attribute, rebuild, write_attributes
from fuser.signature.pinned import Pinned

SEQUENCES = (tuple, list)
MAPPINGS = (dict, OrderedDict)
CHANGEABLE = (list, *MAPPINGS)


class Repeated:
    """The container of an argument that was met before. Its keys are its number and the name of its class."""


class Changes:
    """The container of a result, followed by each argument that the function changed and its contents."""


class Unknown:
    """The base of a class that a saved Program knows only by name."""


class Structure(NamedTuple):
    """A value with its leaves taken out. It is hashable.

    `container` is the value's class, one of the markers above, `Absent`, or None for a leaf. `keys` are an
    object's attribute names, or a dict's keys in their order, which a function can observe; any key but a
    string is `Pinned`. `itself` is the object where its identity matters. For a method that an object has
    bound to itself, it is the function.
    """

    container: type | None
    children: tuple[Structure, ...] = ()
    keys: tuple[Any, ...] = ()
    itself: Same | None = None

    @property
    def is_object(self) -> bool:
        """Whether its children are attributes."""
        if self.container in (None, list, *MAPPINGS, Absent, Repeated, Changes):
            return False
        return self.itself is not None or not issubclass(self.container, tuple)

    @property
    def plain_keys(self) -> list[Any]:
        return [key.value if isinstance(key, Pinned) else key for key in self.keys]

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        return self._fill(iter(leaves))

    def _fill(self, leaves: Iterator[Any]) -> Any:
        if self.container is None:
            return next(leaves)
        return self.assembler()([child._fill(leaves) for child in self.children])

    def assembler(self) -> Callable[[list[Any]], Any]:
        """A function that makes the value from those of its children."""
        container: Any = self.container
        keys = self.plain_keys
        if container in SEQUENCES:
            return container  # type: ignore[no-any-return]
        if container in MAPPINGS:
            return lambda items: container(zip(keys, items))
        if container is Absent:
            return lambda items: Absent
        if container is Changes:
            return _make_changes
        if issubclass(container, tuple):
            return functools.partial(tuple.__new__, container)
        return lambda items: rebuild(container, zip(keys, items))

    def finder(self, path: Iterable[int]) -> Callable[[Any], Any]:
        """A function that takes these children in turn from a value of this structure."""
        steps: list[tuple[Any, Any]] = []
        node = self
        for position in path:
            key = node.plain_keys[position] if node.keys else position
            steps.append((read_attribute if node.is_object else operator.getitem, key))
            node = node.children[position]

        def find(value: Any) -> Any:
            for take, key in steps:
                value = take(value, key)
            return value

        return find

    def nodes(self) -> Iterator[Structure]:
        yield self
        for child in self.children:
            yield from child.nodes()

    def leaf_count(self) -> int:
        return sum(node.container is None for node in self.nodes())

    def paths(self, root: str = "") -> list[str]:
        """How Python would spell each leaf, such as `root[0]['mask'].scale`."""
        if self.container is None:
            return [root]
        if self.container in MAPPINGS:
            steps = [f"[{key!r}]" for key in self.plain_keys]
        else:
            fields = self.keys or getattr(self.container, "_fields", ())
            steps = [f".{field}" for field in fields] or [f"[{i}]" for i in range(len(self.children))]
        return [path for step, child in zip(steps, self.children) for path in child.paths(root + step)]

    def resembles(self, other: Structure) -> bool:
        """Equality, except in what a saved Program cannot hold: classes, and the functions of methods."""
        return self == other or (
            self._has_container_of(other)
            and (self.itself == other.itself or (self.container is MethodType and self.itself is None))
            and self.keys == other.keys
            and len(self.children) == len(other.children)
            and all(ours.resembles(theirs) for ours, theirs in zip(self.children, other.children))
        )

    def _has_container_of(self, other: Structure) -> bool:
        ours, theirs = self.container, other.container
        if ours is not None and theirs is not None and issubclass(ours, Unknown):
            return ours.__name__ == theirs.__name__
        return bool(getattr(ours, "_fields", ours) == getattr(theirs, "_fields", theirs))


LEAF = Structure(None)


def as_key(key: Any) -> Any:
    """A dict's key, as a `Structure` holds it."""
    return key if type(key) is str else Pinned(key)


def _make_changes(items: list[Any]) -> Any:
    for position in range(1, len(items), 2):
        argument, contents = items[position], items[position + 1]
        if type(argument) is list:
            argument[:] = contents
        elif type(argument) in MAPPINGS:
            argument.clear()
            argument.update(contents)
        else:
            write_attributes(argument, contents)
    return items[0]
