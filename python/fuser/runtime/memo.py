"""Serves a call entirely in C when an earlier one was of the same kind."""

import struct
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import numpy as np

from fuser.runtime.dtypes import scalar_bits
from fuser.runtime.plan import Argument
from fuser.signature import LEAF, Call, Pinned, Returned, Signature
from fuser.signature.objects import is_array

if TYPE_CHECKING:
    from fuser.runtime import _native

MISS: Final = NotImplemented
"""What `Memo.recall` gives for a call that it does not know."""

# Enough for every sequence length of a typical prompt. An entry takes about a kilobyte.
CAPACITY = 1024

# What C does with a leaf's word, which is an array's address, an integer, or the bits of a float as a double.
# It requires a pinned leaf to have the Program's value, and passes one that Python converted only while it
# keeps its value. Any other it passes as it is, or narrowed to float32. native/route.c has the same numbers.
_PINNED, _CONVERTED, _WORD, _FLOAT32 = range(4)

_DOUBLE = struct.Struct("<d")

CALL_WORDS = 4000
"""Somewhat below what native/facts.h lets the arguments of one call take."""


class Candidate(NamedTuple):
    """A Program that takes calls of some kind, if their sizes suit it. Without a `runner`, Python runs it."""

    signature: Signature
    arguments: Sequence[Argument]
    written: Sequence[int]
    plan: "_native.Plan"
    runner: "_native.Runner | None"
    note_write: Callable[[Any], None] | None


def words_of_leaf(rank: int) -> int:
    """The most of `CALL_WORDS` that an array takes. A call's 512th leaf is its last, too."""
    return max(8, 1 + 2 * rank)


def _miss(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return MISS


class Memo:
    """A bounded map from calls to the Programs that serve them, in C. It goes first in a call:

        result = self._memo.recall(args, kwargs)
        if result is MISS:
            result = program._run(Call(parameters, args, kwargs), self._memo)

    A call's kind is its nesting; each array's type, dtype, rank and device; the type of each number; and the
    value of every other leaf. The rest are its sizes: shapes, strides, alignments and numbers.
    The C module loads with the first entry.
    """

    def __init__(self) -> None:
        self._table: _native.Memo | None = None
        self.recall: Callable[[tuple[Any, ...], dict[str, Any]], Any] = _miss

    def clear(self) -> None:
        self._table = None
        self.recall = _miss

    def remember(
        self, call: Call, candidates: Sequence[Candidate], chosen: Candidate, sizes: Sequence[int]
    ) -> None:
        """Adds a call that the `chosen` Program has accepted, unless it has a leaf that C cannot compare.

        Later calls of its kind go to the first of the `candidates` that accepts them.
        """
        from fuser.runtime import _native

        order = call.written_order()
        if order is None or any(_reads_elements(call, candidate.signature) for candidate in candidates):
            return
        table = self._table
        if table is None:
            table = self._table = _native.Memo(CAPACITY)
        routes = []
        for candidate in candidates:
            bindings = _bindings(call, candidate)
            nest = _nester(candidate.signature)
            ordered, writes = [bindings[i] for i in order], (*_writes(candidate, order), candidate.note_write)
            routes.append(_native.Route(candidate.plan, candidate.runner, ordered, nest, writes))
        leaves = [call.leaves[i] for i in order]
        route = routes[candidates.index(chosen)]
        table.remember(call.args, call.kwargs, call.parts.forms, leaves, routes, route, sizes)
        self.recall = table.recall


def could_match(pinned: Pinned, leaf: Any) -> bool:
    """Whether any call of the kind that has this leaf has the pinned value in its place."""
    if _word(leaf) is None or type(leaf) is not type(pinned.value):
        return pinned.matches(leaf)
    return _word(pinned.value) is not None


def _word(leaf: Any) -> int | None:
    """None for a leaf whose value is part of the call's kind."""
    if isinstance(leaf, float | np.float32):
        return int.from_bytes(_DOUBLE.pack(leaf), "little")
    is_integer = type(leaf) is int or isinstance(leaf, np.integer)
    return int(leaf) if is_integer and -(2**63) <= int(leaf) < 2**63 else None


def _reads_elements(call: Call, signature: Signature) -> bool:
    """Whether it pins an array, which only Python compares."""
    pinned = (
        leaf for leaf, entry in zip(call.leaves, signature.argument_leaves) if isinstance(entry, Pinned)
    )
    return any(map(is_array, pinned))


def _bindings(call: Call, candidate: Candidate) -> list[tuple[int, int, int, int]]:
    """For each leaf: its use, the plan's argument that it is, the word it must have, and the word to pass."""
    bindings = []
    arguments = enumerate(candidate.arguments)
    for leaf, entry in zip(call.leaves, candidate.signature.argument_leaves):
        if isinstance(entry, Pinned):
            bindings.append((_PINNED, 0, _word(entry.value) or 0, 0))
            continue
        position, argument = next(arguments)
        use = _use(leaf, argument)
        converted = scalar_bits(leaf, argument.dtype) if use == _CONVERTED else 0
        bindings.append((use, position, _word(leaf) or 0, converted))
    return bindings


def _writes(candidate: Candidate, order: list[int]) -> tuple[list[int], list[int]]:
    """As C numbers the leaves: those that are written, and for each leaf the one that it is a twin of."""
    if not candidate.written:
        return [], []
    places = {leaf: place for place, leaf in enumerate(order)}
    passed = [places[leaf] for leaf in candidate.signature.passed_leaves]
    twins = {passed[twin]: passed[first] for twin, first in candidate.signature.twins}
    return [passed[position] for position in candidate.written], [twins.get(n, n) for n in range(len(order))]


def _use(leaf: Any, argument: Argument) -> int:
    if argument.rank is not None:
        return _WORD
    if isinstance(leaf, float | np.float32):
        return {"float64": _WORD, "float32": _FLOAT32}.get(argument.dtype, _CONVERTED)
    return _WORD if _word(leaf) is not None and argument.dtype in ("index", "int64") else _CONVERTED


def _nester(signature: Signature) -> Callable[..., Any] | None:
    """C needs no help to return one array (None) or a flat tuple of them."""
    results = signature.results
    if all(isinstance(leaf, Returned) and leaf.form == "array" for leaf in signature.result_leaves):
        if results == LEAF:
            return None
        if results.container is tuple and all(child == LEAF for child in results.children):
            return tuple
    return signature.nest_results
