"""Each way of holding a value in an argument: how to build it, read it and change it."""

import dataclasses
import functools
from collections import OrderedDict, namedtuple
from collections.abc import Callable
from types import SimpleNamespace

Pair = namedtuple("Pair", "item other")
Frozen = dataclasses.make_dataclass("Frozen", ["item"], frozen=True)
Record = dataclasses.make_dataclass("Record", ["item"], unsafe_hash=True)
Frozen.__module__ = Record.__module__ = __name__


class Plain:
    def __init__(self, item):
        self.item, self.itself, self.unread = item, self, []

    def get(self):
        return self.itself.item


class Slotted:
    __slots__ = ("item",)

    def __init__(self, item):
        self.item = item


class Computed:
    def __init__(self, item):
        self.item = item

    @property
    def item(self):
        return self._items[0]

    @item.setter
    def item(self, item):
        self._items = [item]


def first(item):
    return item


@dataclasses.dataclass(frozen=True)
class Nest:
    """`put` changes a holder in place. Without one, the holder is built anew."""

    build: Callable
    get: Callable
    put: Callable | None = None


def _attribute(build):
    return Nest(build, lambda holder: holder.item, lambda holder, item: setattr(holder, "item", item))


def _entry(build, key):
    return Nest(build, lambda holder: holder[key], lambda holder, item: holder.__setitem__(key, item))


NESTS = {
    "object": _attribute(Plain),
    "list": _entry(lambda item: [None, item], 1),
    "frozen dataclass": Nest(Frozen, lambda holder: holder.item),
    "dict": _entry(lambda item: {0.5: "a", "item": item}, "item"),
    "dataclass": _attribute(Record),
    "tuple": Nest(lambda item: (item,), lambda holder: holder[0]),
    "slots": _attribute(Slotted),
    "property": _attribute(Computed),
    "namedtuple": Nest(lambda item: Pair(item, "b"), lambda holder: holder.item),
    "namespace": _attribute(lambda item: SimpleNamespace(item=item)),
    "ordered dict": _entry(lambda item: OrderedDict(item=item), "item"),
    "partial": Nest(lambda item: functools.partial(first, item), lambda holder: holder()),
    "method": Nest(
        lambda item: Plain(item).get,
        lambda holder: holder(),
        lambda holder, item: setattr(holder.__self__, "item", item),
    ),
}


def wrap(path, item):
    return NESTS[path[0]].build(wrap(path[1:], item)) if path else item


def unwrap(path, holder):
    return unwrap(path[1:], NESTS[path[0]].get(holder)) if path else holder


def replace(path, holder, item):
    """The holder with a new item: the same one if it can be changed, and otherwise another."""
    if not path:
        return item
    nest = NESTS[path[0]]
    inner = replace(path[1:], nest.get(holder), item)
    if inner is nest.get(holder):
        return holder
    if nest.put is None:
        return nest.build(inner)
    nest.put(holder, inner)
    return holder
