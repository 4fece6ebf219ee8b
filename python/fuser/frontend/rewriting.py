"""Makes a copy of some code that consults hooks before it calls, indexes, compares or uses an attribute.

NumPy hands `table + x` over to a traced `x`, but Python offers no such protocol for `table[x]`, `type(x)` or
`rng.normal()`. The copy runs with the function's own globals and closure, and with the user's own objects,
so nothing is patched and nothing is out of date. Its lines are the original's.
"""

import sys
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from bytecode import BinaryOp, Bytecode, Instr
from bytecode.instr import FreeVar

from fuser.frontend.loop_sites import find_sites

# Before 3.13, a call's operands are an empty slot, the callee and the arguments. Now the callee comes first.
_CALLEE_FIRST = sys.version_info >= (3, 13)
_ATTRIBUTE_ACCESSES = ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "DELETE_ATTR")
_UNSEEN_STORES = ("STORE_GLOBAL", "DELETE_GLOBAL", "DELETE_ATTR", "DELETE_SUBSCR")
_METHOD_FLAGGED = ("LOAD_ATTR", "LOAD_SUPER_ATTR")
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_COMPUTING = (*_CALLS, "BINARY_OP", "COMPARE_OP", "UNARY_NEGATIVE", "UNARY_INVERT")
# What these take can never be written to, so it needs no hook. Most of a Python loop's results go to one.
_CONSUMING = ("POP_TOP", "POP_JUMP", "TO_BOOL", "BINARY_OP", "BINARY_SUBSCR", "COMPARE_OP")
_CALL_PREFIXES = ("KW_NAMES", "PRECALL")
# A comprehension or a decorator is called just after one of these, with its argument in the callee's slot.
_IMPLICIT_CALLS = ("GET_ITER", "GET_AITER", "MAKE_FUNCTION", "CALL")


@dataclass(frozen=True)
class Hook:
    """Applied as `hook[value]`, which unlike a call takes the same instructions in every version."""

    function: Callable[[Any], Any]

    def __getitem__(self, value: Any) -> Any:
        return self.function(value)


@dataclass(frozen=True)
class Hooks:
    """Each gives what to use in place of its operand, or of its pair of operands."""

    callee: Hook
    receiver: Hook
    subscript: Hook
    destination: Hook
    identity_test: Hook
    outcome: Hook
    """It is given the result of a call or an operator in a list, so that it can drop the last reference."""
    operator_in_place: Hook
    attribute_store: Hook
    """Takes the owner with the attribute's name."""
    made: Hook
    """Takes a new list or dict."""
    effect: Hook
    """Takes the description of a store that no other hook sees."""
    loop: Hook
    """Takes what a `for` statement goes over, with its `Site`."""
    loop_callee: Hook
    """Takes the place of `callee` in a call whose result a `for` statement goes over."""


def rewrite(code: CodeType, hooks: Hooks) -> CodeType:
    """The code with hooks, also in the functions that it defines."""
    if any(type(constant) is Hook for constant in code.co_consts):
        return code
    listing = Bytecode.from_code(code)
    items = list(listing)
    listing.clear()
    sites = find_sites(items)
    previous = ""
    for position, item in enumerate(items):
        if not isinstance(item, Instr):
            listing.append(item)
            continue
        if isinstance(item.arg, CodeType):
            item.arg = rewrite(item.arg, hooks)
        steps = list(_call_hook(items, position, previous, hooks, sites))
        if position in sites:
            steps += _apply_with(hooks.loop, sites[position])
        steps += _with_operand_hook(item, hooks)
        steps += _outcome_hook(items, position, hooks)
        for step in steps:
            step.location = item.location
        listing.extend(steps)
        previous = item.name
    return listing.to_code()


def _call_hook(
    items: list[Any], position: int, previous: str, hooks: Hooks, sites: Container[int]
) -> Iterator[Instr]:
    """Nothing, unless a call starts here: no instruction may come between a call and its prefixes."""
    call = items[position]
    while call.name in _CALL_PREFIXES:
        position += 1
        call = items[position]
    if previous in _CALL_PREFIXES or call.name not in _CALLS:
        return
    if call.name == "CALL_FUNCTION_EX":
        operands = 1 + (call.arg if call.require_arg() else 1)
    else:
        operands = call.arg + (call.name == "CALL_KW")
    if operands == 0 and previous in _IMPLICIT_CALLS and not _CALLEE_FIRST:
        return
    depth = operands + 1 + _CALLEE_FIRST
    yield from _to_top(depth)
    yield from _apply(hooks.loop_callee if position + 1 in sites else hooks.callee)
    yield from _to_top(depth)


def _outcome_hook(items: list[Any], position: int, hooks: Hooks) -> list[Instr]:
    item = items[position]
    if item.name not in _COMPUTING or _is_subscript(item):
        return []
    if getattr(items[position + 1], "name", "").startswith(_CONSUMING):
        return []
    return [Instr("BUILD_LIST", 1), *_apply(hooks.outcome)]


def _with_operand_hook(item: Instr, hooks: Hooks) -> Iterator[Instr]:
    if item.name == "BINARY_SLICE":
        yield Instr("BUILD_SLICE", 2)
        item = _subscript()
    elif item.name == "STORE_SLICE":
        yield Instr("BUILD_SLICE", 2)
        item = Instr("STORE_SUBSCR")
    if item.name in _ATTRIBUTE_ACCESSES:
        yield from _apply(hooks.receiver)
    elif item.name == "IS_OP":
        yield from _apply_to_pair(hooks.identity_test)
    elif item.name == "STORE_SUBSCR":
        yield from _apply_to_pair(hooks.destination)
    elif _is_subscript(item):
        yield from _apply_to_pair(hooks.subscript)
    yield from _store_hook(item, hooks)
    yield from _without_method_shortcut(item)
    if item.name in ("BUILD_LIST", "BUILD_MAP", "BUILD_CONST_KEY_MAP"):
        yield from _apply(hooks.made)


def _store_hook(item: Instr, hooks: Hooks) -> list[Instr]:
    if item.name == "STORE_ATTR":
        return _apply_with(hooks.attribute_store, item.arg)
    if item.name == "BINARY_OP" and BinaryOp(item.arg).name.startswith("INPLACE"):  # type: ignore[arg-type]
        return _apply_to_pair(hooks.operator_in_place)
    if item.name in _UNSEEN_STORES or (item.name == "STORE_DEREF" and isinstance(item.arg, FreeVar)):
        effect = "it deletes something" if "DELETE" in item.name else "it sets a global or nonlocal variable"
        return [Instr("LOAD_CONST", effect), *_apply(hooks.effect), Instr("POP_TOP")]
    return []


def _without_method_shortcut(item: Instr) -> list[Instr]:
    """The shortcut leaves a function and its `self` on the stack. The hook needs the bound method."""
    flagged: Any = item.arg
    if item.name == "LOAD_METHOD":
        load = Instr("LOAD_ATTR", item.arg)
    elif item.name in _METHOD_FLAGGED and isinstance(flagged, tuple) and flagged[0]:
        load = Instr(item.name, (False, *flagged[1:]))
    else:
        return [item]
    return [load, Instr("PUSH_NULL"), *_to_top(1 if _CALLEE_FIRST else 2)]


def _subscript() -> Instr:
    if sys.version_info >= (3, 14):
        return Instr("BINARY_OP", BinaryOp.SUBSCR)
    return Instr("BINARY_SUBSCR")


def _is_subscript(item: Instr) -> bool:
    return (item.name, item.arg) == (_subscript().name, _subscript().arg)


def _to_top(depth: int) -> list[Instr]:
    return [Instr("SWAP", depth)] if depth > 1 else []


def _apply(hook: Hook) -> list[Instr]:
    return [Instr("LOAD_CONST", hook), Instr("SWAP", 2), _subscript()]


def _apply_with(hook: Hook, constant: Any) -> list[Instr]:
    return [Instr("LOAD_CONST", constant), Instr("BUILD_TUPLE", 2), *_apply(hook)]


def _apply_to_pair(hook: Hook) -> list[Instr]:
    return [Instr("BUILD_TUPLE", 2), *_apply(hook), Instr("UNPACK_SEQUENCE", 2), Instr("SWAP", 2)]
