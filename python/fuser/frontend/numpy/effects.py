"""Tells the loops being tried of all that their bodies do to Python's own state.

Stores into attributes and items can be undone and carried. Anything else that is not known to be harmless is
an effect, and its loop is not rolled.
"""

from __future__ import annotations

import builtins
from collections.abc import Callable, Collection
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from fuser.frontend import RECORDING
from fuser.frontend.numpy.operands import has_traced
from fuser.frontend.numpy.places import Attribute, Item
from fuser.frontend.numpy.traced import Traced
from fuser.frontend.numpy.watching import LoopWatch

_HARMLESS_MODULES = ("fuser", "math", "cmath", "itertools", "copy", "typing", "ml_dtypes", "dataclasses")
_HARMLESS_BUILTINS = """abs all any bool callable complex dict divmod enumerate float frozenset int isinstance
issubclass len list max min pow range reversed round set slice sorted str sum super tuple zip"""
_HARMLESS = {id(getattr(builtins, name)) for name in _HARMLESS_BUILTINS.split()} | {id(partial)}
_IMMUTABLE = (int, float, complex, str, bytes, tuple, range, slice, frozenset, np.generic, np.dtype)
_READING_METHODS = ("copy", "count", "get", "index", "items", "keys", "values")


def _watch() -> LoopWatch | None:
    recording = RECORDING.get()
    return recording.loops if recording is not None and recording.loops.trials else None


def watched(callee: Any) -> Any:
    """What to call in place of a callable that has no hooks of its own."""
    watch = _watch()
    if watch is None or id(callee) in _HARMLESS:
        return callee
    if callee is object.__setattr__:  # As a frozen dataclass does to itself.
        return _set_past_methods
    owner = callee.__self__ if isinstance(callee, BuiltinMethodType | MethodType) else None
    name = getattr(callee, "__name__", type(callee).__name__)
    package, *modules = str(getattr(callee, "__module__", None)).split(".")
    if isinstance(callee, np.ufunc) or type(owner) in (np.ndarray, np.ufunc) or package == "numpy":
        if "random" not in modules:
            return _watching_results(watch, callee, name)
    elif owner is None or isinstance(owner, ModuleType):
        makes_a_tuple = name == "_replace" or (isinstance(callee, type) and issubclass(callee, tuple))
        if package in _HARMLESS_MODULES or makes_a_tuple:
            return callee
    elif isinstance(owner, _IMMUTABLE) or (type(owner) in (list, dict) and name in _READING_METHODS):
        return callee
    watch.note_effect(f"it calls {name}", owner, is_certain=isinstance(owner, Collection))
    return callee


def _set_past_methods(owner: Any, name: str, value: Any) -> None:
    before_effect(f"it sets the attribute {name} through a method", owner)
    object.__setattr__(owner, name, value)


def _watching_results(watch: LoopWatch, function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """A NumPy function that changes a plain array gives None, or gives that array back."""

    def call(*args: Any, **options: Any) -> Any:
        result = function(*args, **options)
        outputs = (*args[1:], *options.values())
        is_given_back = type(result) is np.ndarray and any(result is output for output in outputs)
        if is_given_back or (result is None and not has_traced(args[:1])):
            watch.note_effect(f"it calls {name} on a plain array")
        return result

    return call


def before_item_store(container: Any, key: Any) -> None:
    if (watch := _watch()) is None or issubclass(type(container), Traced):
        return
    if type(container) is dict and type(key) in (str, int) and key in container:
        watch.note_store(container, Item(container, key))
    elif type(container) is list and type(key) is int and -len(container) <= key < len(container):
        watch.note_store(container, Item(container, key % len(container)))
    else:
        watch.note_effect(f"it stores into a plain {container.__class__.__name__}", container)


def before_attribute_store(operands: tuple[Any, str]) -> Any:
    owner, name = operands
    if (watch := _watch()) is not None and not issubclass(type(owner), Traced):
        member = getattr(type(owner), name, None)
        has_setter = isinstance(member, property) or isinstance(
            getattr(member, "__set__", None), FunctionType
        )
        if has_setter or isinstance(type(owner).__setattr__, FunctionType):
            watch.note_effect(f"it sets the attribute {name} through a method", owner)
        else:
            watch.note_store(owner, Attribute(owner, name))
    return owner


def before_operator_in_place(operands: tuple[Any, Any]) -> tuple[Any, Any]:
    target = operands[0]
    if (watch := _watch()) is not None and not issubclass(type(target), (Traced, *_IMMUTABLE)):
        watch.note_effect(f"it changes a plain {target.__class__.__name__} in place", target)
    return operands


def before_effect(effect: str, owner: Any = None) -> None:
    if (watch := _watch()) is not None:
        watch.note_effect(effect, owner)


def made(value: Any) -> Any:
    """Changes to what an iteration itself makes are no effect."""
    if (watch := _watch()) is not None:
        watch.note_made(value)
    return value
