"""The stand-in for an object among the arguments. It notes what is read, and keeps what is written."""

from __future__ import annotations

from collections.abc import Callable
from functools import singledispatchmethod
from types import FunctionType
from typing import Any, Protocol

from fuser.signature.objects import Absent, attributes_of, is_python_class, is_singleton, rebuild

# Python looks these up on the class, but they would make or destroy a proxy rather than use it.
_NOT_FORWARDED = ("__new__", "__del__", "__init_subclass__", "__class_getitem__", "__subclasshook__")
_FORWARDED_DATA = ("__hash__", "__iter__", "__array_ufunc__", "__array_priority__", "__dataclass_fields__")


class Reader(Protocol):
    """The tracer's side of one object."""

    original: Any

    def read(self, name: str) -> Any:
        """The stand-in for an attribute as it was before the call, or `Absent`."""

    def pin(self) -> None:
        """Makes the Program depend on which object this is."""


class Proxy:
    """Runs the object's own methods and properties on itself, so only stored attributes reach the reader.

    Its `__dict__` has what the function wrote, and all of the object's attributes once it has been asked for.
    """

    __slots__ = ("__dict__", "__weakref__", "_fuser_state")

    def __getattribute__(self, name: str) -> Any:
        state = _state(self)
        if name == "__class__":
            return type(state.reader.original)
        if name == "__dict__":
            state.load_everything()
        elif name not in state.held and name not in state.class_names:
            value = Absent if name in state.deleted else state.reader.read(name)
            if value is Absent:
                raise AttributeError(f"'{self.__class__.__name__}' object has no attribute '{name}'")
            return value
        return object.__getattribute__(self, name)

    def __delattr__(self, name: str) -> None:
        getattr(self, name)
        _state(self).held.pop(name, None)
        _state(self).deleted.add(name)

    def __eq__(self, other: Any) -> Any:
        if issubclass(type(other), Proxy) or other.__class__ is not self.__class__:
            return self is other or NotImplemented
        return original_of(self) == other

    def __hash__(self) -> int:
        return hash(original_of(self))

    def __repr__(self) -> str:
        return repr(original_of(self))

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """A copy is a real instance, which holds stand-ins."""
        return rebuild, (self.__class__, list(attributes_of(self).items()))


class _State:
    def __init__(self, reader: Reader, held: dict[str, Any], class_names: frozenset[str]) -> None:
        self.reader = reader
        self.held = held
        self.class_names = class_names
        self.deleted: set[str] = set()
        self.loaded: dict[str, Any] | None = None

    def load_everything(self) -> None:
        if self.loaded is None:
            entries = self.reader.read("__dict__")
            if entries is Absent:
                raise AttributeError("__dict__")
            self.loaded = dict(entries)
            self.held.update(
                {name: entries[name] for name in entries if name not in self.deleted} | self.held
            )


def _state(proxy: Proxy) -> _State:
    state: _State = object.__getattribute__(proxy, "_fuser_state")
    return state


def make_proxy(reader: Reader, intercept: Callable[[Any], Any]) -> Proxy:
    """`intercept` gives what to call in place of a callable. All of a singleton's attributes are read."""
    if is_singleton(reader.original):
        proxy_class, class_names = Proxy, frozenset[str]()
    else:
        proxy_class = _class_for(type(reader.original), intercept)
        class_names = frozenset(dir(proxy_class))
    proxy = object.__new__(proxy_class)
    state = _State(reader, object.__getattribute__(proxy, "__dict__"), class_names)
    object.__setattr__(proxy, "_fuser_state", state)
    return proxy


def _class_for(kind: type, intercept: Callable[[Any], Any]) -> type[Proxy]:
    """No subclass of `kind`, since that would show in its `__init_subclass__` and `__subclasses__`."""
    members: dict[str, Any] = {}
    for base in filter(is_python_class, reversed(kind.__mro__)):
        members |= vars(base)
    proxy_class = type(kind.__name__, (Proxy,), {"__doc__": kind.__doc__, "__module__": kind.__module__})
    if "__fuser_inline__" in members:
        members["__call__"] = lambda jitted, /, *args, **options: intercept(jitted)(*args, **options)
    for name, member in members.items():
        if _runs_on_proxy(name, member):
            # Set afterwards, so that no descriptor's `__set_name__` learns of this class.
            setattr(proxy_class, name, _hooked(member, intercept))
    return proxy_class


def _runs_on_proxy(name: str, member: Any) -> bool:
    if name.startswith("__") and name.endswith("__"):
        return name in _FORWARDED_DATA or (callable(member) and name not in _NOT_FORWARDED)
    has_python_setter = isinstance(getattr(type(member), "__set__", None), FunctionType)
    return has_python_setter or isinstance(member, property | singledispatchmethod)


def _hooked(member: Any, intercept: Callable[[Any], Any]) -> Any:
    if type(member) is not property or member.fget is None:
        return member
    return member.getter(lambda proxy: intercept(member.fget)(proxy))


def original_of(proxy: Proxy) -> Any:
    """The object itself, on whose identity the Program then depends."""
    reader = _state(proxy).reader
    reader.pin()
    return reader.original


def writes_to(proxy: Proxy) -> dict[str, Any]:
    """The attributes that the function has set, and with `Absent` those that it has deleted."""
    state = _state(proxy)
    before = state.loaded or {}
    deleted = {name: Absent for name in (*state.deleted, *before) if name not in state.held}
    deleted = {name: Absent for name in deleted if name in before or state.reader.read(name) is not Absent}
    return deleted | {name: new for name, new in state.held.items() if before.get(name, Absent) is not new}
