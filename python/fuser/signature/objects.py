"""Sorts the arguments that are neither arrays, numbers nor plain containers, and reads their attributes.

An *open* object, such as an instance of a Python class, counts by the attributes that the function reads. A
*singleton*, such as a class or a module, counts by those and by its identity. Anything else counts by its
whole value.
"""

import functools
import io
import random
import sys
from collections.abc import Hashable, Iterable, Mapping
from enum import Enum
from types import (
    BuiltinFunctionType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, TypeAlias

import numpy as np

Names: TypeAlias = tuple[str | None, ...]
Readings: TypeAlias = Mapping[Hashable, Names]
"""The attributes that a function has been seen to read, for each `reading_key`."""

IDENTITY = None
"""Among `Names`, it says that the function asked which object this is."""

CALLABLE_PARTS: dict[type, Names] = {
    MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
}

CachedFunction: type = type(functools.cache(len))

_FUNCTIONS = (FunctionType, CachedFunction, np.ufunc, type(np.sum))
_DESCRIPTORS = (classmethod, staticmethod, property, GetSetDescriptorType, MemberDescriptorType)
_HEAP_TYPE, _IMMUTABLE_TYPE, _NOT_INSTANTIABLE = 1 << 9, 1 << 8, 1 << 7
# A function uses these for their effects or calls them, and their state says nothing about its result.
_SERVICE_MODULES = ("logging", "concurrent.futures.thread", "concurrent.futures.process", "fuser.program")
_SERVICE_CLASSES = ("_thread.lock", "_thread.RLock", "builtins.object", "fuser.jit.FromText")
_CUDA_INTERFACE = "__cuda_array_interface__"
_VALUE_MODULES = ("fractions", "pathlib", "pathlib._local")


class Absent:
    """Stands for an attribute that an object lacks."""


class Same:
    """Equal only to another that holds the very same object."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def is_array(value: Any) -> bool:
    """No `__getattr__` is asked, since one that serves a dict's keys may raise anything."""
    kind = type(value)
    if hasattr(kind, "__dlpack__") or hasattr(kind, _CUDA_INTERFACE):
        return True
    return bool(kind.__dictoffset__) and _CUDA_INTERFACE in vars(value) and not issubclass(kind, type)


def is_generator(value: Any) -> bool:
    """Whether it is a source of random numbers."""
    kinds: tuple[type, ...] = (random.Random,)
    if "numpy.random" in sys.modules:
        kinds += np.random.Generator, np.random.RandomState, np.random.BitGenerator, np.random.SeedSequence
    if "torch" in sys.modules:
        kinds += (sys.modules["torch"].Generator,)
    return issubclass(type(value), kinds)


def is_python_class(kind: type) -> bool:
    """Whether it adds nothing but attributes to its bases, as a class that is written in C may."""
    origin = kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE | _NOT_INSTANTIABLE)
    return origin == _HEAP_TYPE and not isinstance(vars(kind).get("__new__"), BuiltinFunctionType)


def has_changeable_attributes(singleton: Any) -> bool:
    kind = type(singleton)
    if issubclass(kind, type):
        return is_python_class(singleton)
    return issubclass(kind, Enum | ModuleType | FunctionType)


def is_singleton(value: Any) -> bool:
    kind: Any = type(value)
    if kind is BuiltinFunctionType:
        return isinstance(value.__self__, ModuleType | None)
    if issubclass(kind, io.TextIOWrapper):  # Such as `sys.stdout`.
        return not value.closed and value.writable()
    return _has_singletons(kind)


@functools.lru_cache(maxsize=1024)
def _has_singletons(kind: type) -> bool:
    return (
        issubclass(kind, (type, Enum, ModuleType, *_FUNCTIONS, *_DESCRIPTORS))
        or kind.__module__ in _SERVICE_MODULES
        or f"{kind.__module__}.{kind.__name__}" in _SERVICE_CLASSES
    )


def is_open(value: Any) -> bool:
    kind: Any = type(value)
    if kind in CALLABLE_PARTS or is_generator(value):
        return True
    return _holds_only_attributes(kind) and not is_singleton(value) and not is_array(value)


@functools.lru_cache(maxsize=1024)
def _holds_only_attributes(kind: type) -> bool:
    return all(
        base is SimpleNamespace
        or (
            (is_python_class(base) and "__getattribute__" not in vars(base))
            and base.__module__ not in _VALUE_MODULES
        )
        for base in kind.__mro__[:-1]
    )


def reading_key(value: Any) -> Hashable:
    """Instances go by the name of their class, which is all that a saved Program knows of it."""
    return Same(value) if is_singleton(value) else type(value).__name__


def read_attribute(owner: Any, name: str) -> Any:
    """The attribute or `Absent`. An open object's `__getattr__` is not asked, since it is traced instead."""
    try:
        return getattr(owner, name) if is_singleton(owner) else object.__getattribute__(owner, name)
    except AttributeError:
        return Absent


def write_attributes(owner: Any, attributes: Mapping[str, Any]) -> None:
    """Sets each, or deletes it if it is `Absent`. An open object's own `__setattr__` has been traced."""
    kind: Any = type(owner) if is_singleton(owner) else object
    for name, value in attributes.items():
        if value is Absent:
            kind.__delattr__(owner, name)
        else:
            kind.__setattr__(owner, name, value)


def attributes_of(instance: Any) -> dict[str, Any]:
    """All that it holds, in its `__dict__` and in slots."""
    slots = [
        name
        for base in instance.__class__.__mro__
        if is_python_class(base)
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType)
    ]
    held = {name: getattr(instance, name) for name in slots if hasattr(instance, name)}
    return held | getattr(instance, "__dict__", {})


def rebuild(kind: type, attributes: Iterable[tuple[str, Any]]) -> Any:
    """An instance that holds these. `__init__` does not run, as it has done its work on them already."""
    base: Any = SimpleNamespace if issubclass(kind, SimpleNamespace) else object
    instance = base.__new__(kind)
    for name, value in attributes:
        object.__setattr__(instance, name, value)
    return instance
