"""Finds the `for` statements in some code, and the variables that each one's body changes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bytecode.instr import Instr, Label, TryBegin

_YIELDING = ("YIELD_VALUE", "SEND")
_COLLECTING = ("LIST_APPEND", "SET_ADD", "MAP_ADD")


@dataclass(frozen=True, eq=False)
class Site:
    """One `for` statement. An iteration may read the `live` variables before it stores into them."""

    stored: tuple[str, ...]
    live: frozenset[str]
    loaded: frozenset[str]


def find_sites(items: list[Any]) -> dict[int, Site]:
    """By the position of each one's `GET_ITER`. Comprehensions and the loops of generators are left out."""
    labels = {item: position for position, item in enumerate(items) if isinstance(item, Label)}
    sites = {}
    for position, item in enumerate(items):
        if isinstance(item, Instr) and item.name == "GET_ITER":
            head = next(n for n in range(position + 1, len(items)) if isinstance(items[n], Instr))
            if items[head].name == "FOR_ITER" and (site := _site(items, head, labels)):
                sites[position] = site
    return sites


def _site(items: list[Any], head: int, labels: dict[Label, int]) -> Site | None:
    body = [item for item in items[head + 1 : labels[items[head].arg]] if isinstance(item, Instr)]
    is_comprehension = any(item.name in _COLLECTING for item in body[-2:])
    if is_comprehension or any(item.name in _YIELDING or item.name == "STORE_NAME" for item in body):
        return None
    accesses = [access for item in body for access in _accesses(item)]
    stored = tuple(dict.fromkeys(name for verb, name, _ in accesses if verb != "LOAD"))
    cells = {
        name for _, name, is_cell in accesses if is_cell
    }  # A function that the body calls may read those.
    live = frozenset(name for name in stored if name in cells or _is_live(name, items, head, labels))
    first_verb, first_name, _ = accesses[0] if accesses else ("", "", False)
    is_target = first_verb == "STORE" and any(_accesses(body[0]))
    return Site(
        stored, live - {first_name} if is_target else live, frozenset(name for _, name, _ in accesses)
    )


def _accesses(item: Instr) -> Iterator[tuple[str, str, bool]]:
    """A verb, a variable and whether that is a cell. Newer versions have two accesses in one instruction."""
    if "_FAST" not in item.name and not item.name.endswith(("_DEREF", "_CLOSURE")):
        return
    verbs = [word for word in item.name.split("_") if word in ("LOAD", "STORE", "DELETE")]
    variables: Any = item.arg if isinstance(item.arg, tuple) else (item.arg,)
    for verb, variable in zip(verbs, variables):
        yield verb, getattr(variable, "name", variable), not isinstance(variable, str)


def _is_live(name: str, items: list[Any], head: int, labels: dict[Label, int]) -> bool:
    """Whether some way through the body loads the variable before it stores into it."""
    end = labels[items[head].arg]
    pending, seen = [head + 1], {head, end}
    while pending:
        position = pending.pop()
        if position in seen or position >= len(items):
            continue
        seen.add(position)
        item = items[position]
        if isinstance(item, TryBegin):
            pending.append(labels[item.target])
        if isinstance(item, Instr):
            verb = next((verb for verb, own, _ in _accesses(item) if own == name), None)
            if verb == "STORE":
                continue
            if verb is not None:
                return True
            pending += [labels[item.arg]] if isinstance(item.arg, Label) else []
        pending += [] if isinstance(item, Instr) and item.is_final() else [position + 1]
    return False
