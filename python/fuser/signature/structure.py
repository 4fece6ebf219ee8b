"""The nesting of a value, apart from its leaves."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator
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
    """The container of a result, followed by an (argument, contents) for each that the function changed."""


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
        return self.assemble([child._fill(leaves) for child in self.children])

    def assemble(self, items: list[Any]) -> Any:
        """The value that has these in place of the children."""
        container: Any = self.container
        if container in SEQUENCES:
            return container(items)
        if container in MAPPINGS:
            return container(zip(self.plain_keys, items))
        if container is Absent:
            return Absent
        if container is Changes:
            for argument, contents in items[1:]:
                _overwrite(argument, contents)
            return items[0]
        if issubclass(container, tuple):
            return tuple.__new__(container, items)
        return rebuild(container, dict(zip(self.keys, items)))

    def find(self, value: Any, path: Iterable[int]) -> Any:
        """The part of a value of this structure that is reached by taking these children in turn."""
        for position in path:
            if self.is_object:
                value = read_attribute(value, self.keys[position])
            else:
                value = value[self.plain_keys[position] if self.keys else position]
            self = self.children[position]
        return value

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


def _overwrite(argument: Any, contents: Any) -> None:
    if type(argument) is list:
        argument[:] = contents
    elif type(argument) in MAPPINGS:
        argument.clear()
        argument.update(contents)
    else:
        write_attributes(argument, contents)
