"""What the traced function's own calls, subscripts and `is` do with stand-ins, where Python would not ask.

The function runs as a copy that has these hooks, and so does each Python function that it calls. Code that
Python calls implicitly, such as an operator's method, runs as it is.
"""

from __future__ import annotations

import functools
import operator
import sys
from abc import ABCMeta
from collections.abc import Callable
from types import BuiltinMethodType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from fuser import loops
from fuser.frontend import RECORDING
from fuser.frontend.numpy import effects, randomness, rolling, sequences
from fuser.frontend.numpy.array_api import globals_while_tracing
from fuser.frontend.numpy.complex_arrays import ComplexArray
from fuser.frontend.numpy.makers import MAKERS, Destination, outcome
from fuser.frontend.numpy.numbers import TracedNumber
from fuser.frontend.numpy.operands import captured, has_traced
from fuser.frontend.numpy.proxies import Proxy, original_of
from fuser.frontend.numpy.registry import RULES, Undispatched
from fuser.frontend.numpy.traced import Traced, TracedData, call
from fuser.frontend.origins import installed_package, is_foundation, is_tracer
from fuser.frontend.rewriting import Hook, Hooks, rewrite
from fuser.runtime.dtypes import DTYPES, is_complex_array
from fuser.signature.objects import CachedFunction

# These are too large to copy, and do their work in C.
_LEFT_ALONE = ("torch", "jax", "jaxlib")
# An array's methods do not dispatch on their arguments, but the functions of these names do.
_FUNCTIONS = ("dot", "searchsorted", "clip")
_Dispatching = type(np.sum)


def intercepted(callee: Any) -> Any:
    """What to call in place of `callee`."""
    if RECORDING.get() is None:  # A function that was defined in a trace has outlived it.
        return callee
    kind = type(callee)
    if id(callee) in _REPLACEMENTS:
        return _REPLACEMENTS[id(callee)]
    if kind in (FunctionType, MethodType, BuiltinMethodType):
        randomness.note_call(callee)
    if kind is FunctionType:
        return _by_rule(callee) or (effects.watched(callee) if (twin := _twin(callee)) is callee else twin)
    if kind is _Dispatching and callee in RULES:
        return functools.partial(_dispatch, callee)
    if kind is MethodType:
        return MethodType(intercepted(callee.__func__), callee.__self__)
    if kind is functools.partial:
        return kind(intercepted(callee.func), *callee.args, **callee.keywords)
    if kind is BuiltinMethodType and type(callee.__self__) is np.ndarray and callee.__name__ in _METHODS:
        return functools.partial(_METHODS[callee.__name__], callee.__self__)
    if kind is BuiltinMethodType and type(callee.__self__) is np.ndarray and callee.__name__ in _FUNCTIONS:
        return functools.partial(_method_of_plain_array, callee)
    if kind is CachedFunction:  # It keeps its arguments and its result, so neither may hold a stand-in.
        return lambda *args, **options: callee(*map(_real, args), **{k: _real(v) for k, v in options.items()})
    if hasattr(kind, "__fuser_inline__"):  # A jitted function becomes part of the one that calls it.
        return intercepted(kind.__fuser_inline__(callee))
    if kind in (type, ABCMeta) and callee.__new__ is object.__new__ and type(callee.__init__) is FunctionType:
        return functools.partial(_construct, callee)
    if callable(callee) and isinstance(kind.__call__, FunctionType):
        return MethodType(_twin(kind.__call__), callee)
    return effects.watched(callee)


def _by_rule(function: FunctionType) -> Callable[..., Any] | None:
    """A library's function that does not dispatch may still have a rule, under its package and its name."""
    key = Undispatched(str(function.__module__).partition(".")[0], function.__qualname__)
    if key not in RULES:
        return None
    return lambda *args, **options: (
        call(key, args, options) if has_traced([*args, *options.values()]) else function(*args, **options)
    )


def _dispatch(function: Any, /, *args: Any, **options: Any) -> Any:
    """NumPy looks for stand-ins only in some arguments, and not inside a list: `np.mean([a, b], axis=0)`."""
    return (
        call(function, args, options) if _has_data([*args, *options.values()]) else function(*args, **options)
    )


def _has_data(operand: Any) -> bool:
    if type(operand) in (list, tuple):
        return any(map(_has_data, operand))
    return issubclass(type(operand), TracedData) and operand.integer is None


def _method_of_plain_array(method: Any, /, *args: Any, **options: Any) -> Any:
    if has_traced([*args, *options.values()]):
        return getattr(np, method.__name__)(method.__self__, *args, **options)
    return effects.watched(method)(*args, **options)


def _construct(kind: type, /, *args: Any, **options: Any) -> Any:
    instance: Any = effects.made(object.__new__(kind))
    intercepted(instance.__init__)(*args, **options)
    return instance


def _twin(function: FunctionType) -> FunctionType:
    code, file = function.__code__, function.__code__.co_filename
    leads_to_user = hasattr(function, "__wrapped__") and not is_tracer(file)  # As a decorator's wrapper may.
    if (is_foundation(file) or installed_package(file) in _LEFT_ALONE) and not leads_to_user:
        return function
    hooked = _rewritten(code, file)
    names = globals_while_tracing(function.__globals__)
    twin = FunctionType(hooked, names, None, function.__defaults__, function.__closure__)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


@functools.lru_cache(maxsize=4096)
def _rewritten(code: CodeType, file: str) -> CodeType:
    """The file is part of the key, since code from different files can be equal."""
    return rewrite(code, _HOOKS)


def _receiver(owner: Any) -> Any:
    """A singleton among the arguments travels as itself, so that it can be told by `is` in any code."""
    recording = RECORDING.get()
    find_proxy = recording and recording.receivers.get(id(owner))
    return find_proxy() if find_proxy else owner


def _subscript(operands: tuple[Any, Any]) -> tuple[Any, Any]:
    container, key = operands
    if RECORDING.get() is None:
        return operands
    if isinstance(method := getattr(type(container), "__getitem__", None), FunctionType):
        return Hook(MethodType(_twin(method), container)), key
    return _table(container, key), key


def _destination(operands: tuple[Any, Any]) -> tuple[Any, Any]:
    container, key = operands
    if RECORDING.get() is None:
        return operands
    if isinstance(method := getattr(type(container), "__setitem__", None), FunctionType):
        return _Setter(MethodType(_twin(method), container)), key
    effects.before_item_store(container, key)
    return Destination(container) if type(container) is np.ndarray else container, key


class _Setter:
    def __init__(self, method: Callable[[Any, Any], None]) -> None:
        self._method = method

    def __setitem__(self, key: Any, value: Any) -> None:
        self._method(key, value)


def _table(container: Any, key: Any) -> Any:
    """A plain array as a traced one, if the key has a traced part."""
    if type(container) not in (np.ndarray, np.memmap):
        return container
    items = key if type(key) is tuple else (key,)
    parts = [(item.start, item.stop) if type(item) is slice else item for item in items]
    if not has_traced(parts):
        return container
    if is_complex_array(container):
        return ComplexArray(captured(container.real), captured(container.imag))
    return captured(container) if container.dtype in DTYPES.values() else container


def _take(a: Any, indices: Any, *args: Any, **options: Any) -> Any:
    return np.take(_table(a, indices), indices, *args, **options)


def _fill(array: Any, value: Any) -> None:
    effects.before_item_store(array, ...)
    Destination(array).fill(value)


def _identity_test(operands: tuple[Any, Any]) -> tuple[Any, ...]:
    a, b = operands
    return _as_compared(a, b), _as_compared(b, a)


def _as_compared(operand: Any, other: Any) -> Any:
    kind = type(operand)
    if (
        not issubclass(kind, Proxy | TracedNumber)
        or operand is other
        or operand.__class__ is not other.__class__
    ):
        return operand
    if issubclass(kind, TracedNumber):
        return operand.plain()
    # Whether two arguments are one object is a fact of every call already.
    return operand if issubclass(type(other), Proxy) else original_of(operand)


def _type(*args: Any, **options: Any) -> Any:
    if len(args) == 1 and issubclass(type(args[0]), Traced | Proxy):
        return args[0].__class__
    return type(*args, **options)


def _eval(source: Any, /, globals: Any = None, locals: Any = None) -> Any:
    if globals is None:
        caller = sys._getframe(1)
        globals, locals = caller.f_globals, caller.f_locals if locals is None else locals
    if isinstance(source, str):
        source = compile(source.lstrip(" \t"), "<string>", "eval", dont_inherit=True)
    return eval(
        _rewritten(source, source.co_filename) if type(source) is CodeType else source, globals, locals
    )


def _real(value: Any) -> Any:
    return original_of(value) if issubclass(type(value), Proxy) else value


def _hasattr(owner: Any, name: str) -> bool:
    return hasattr(owner.__class__ if issubclass(type(owner), Traced) else _receiver(owner), name)


def _with_first(hook: Callable[[Any], Any], function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda first, /, *args, **options: function(hook(first), *args, **options)


_METHODS: dict[str, Callable[..., Any]] = {
    "take": _take,
    "fill": _fill,
    "dot": np.dot,
}


def _changing(function: Callable[..., Any]) -> Callable[..., Any]:
    def change(owner: Any, /, *args: Any) -> Any:
        effects.before_effect(f"it calls {function.__name__}")
        return function(_receiver(owner), *args)

    return change


_HOOKS = Hooks(
    callee=Hook(intercepted),
    receiver=Hook(_receiver),
    subscript=Hook(_subscript),
    identity_test=Hook(_identity_test),
    destination=Hook(_destination),
    outcome=Hook(outcome),
    operator_in_place=Hook(effects.before_operator_in_place),
    attribute_store=Hook(effects.before_attribute_store),
    made=Hook(effects.made),
    effect=Hook(effects.before_effect),
    loop=Hook(lambda pair: rolling.for_statement(pair[0], pair[1], sys._getframe(2))),
    loop_callee=Hook(lambda callee: sequences.maker_for(callee) or intercepted(callee)),
)
_REPLACEMENTS: dict[int, Callable[..., Any]] = {
    id(type): _type,
    id(id): lambda value: id(_real(value)),
    id(hasattr): _hasattr,
    id(eval): _eval,
    id(vars): lambda *owner: vars(_receiver(*owner)) if owner else sys._getframe(1).f_locals,
    id(np.take): _take,
    id(operator.getitem): lambda *operands: operator.getitem(*_subscript(operands)),
    id(operator.setitem): lambda owner, key, value: operator.setitem(*_destination((owner, key)), value),
    **{id(function): maker for function, maker in MAKERS.items()},
    id(getattr): _with_first(_receiver, getattr),
    id(loops.loop): lambda count, body, state: rolling.loop(count, intercepted(body), state),
    id(loops.while_loop): lambda condition, body, state: rolling.while_loop(
        intercepted(condition), intercepted(body), state
    ),
    **{id(change): _changing(change) for change in (setattr, delattr)},
    **{id(caller): _with_first(intercepted, caller) for caller in (map, filter, functools.reduce)},
}
