"""Serves a call entirely in C when an earlier one had exactly the same facts."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from fuser.runtime.plan import Argument
from fuser.signature import LEAF, Call, Passed, Returned, Signature, flatten

if TYPE_CHECKING:
    from fuser.runtime import _native

MISS: Final = NotImplemented
"""What `Memo.recall` gives for a call that it does not know."""

# Enough for every sequence length of a typical prompt. An entry takes about a kilobyte.
CAPACITY = 1024

# What a leaf gives to the plan's argument on each call. native/memo.c has the same numbers.
_NOTHING, _ADDRESS, _FLOAT64, _FLOAT32 = range(4)


def _miss(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return MISS


class Memo:
    """A bounded map from exact argument facts to CPU calls that are ready to run. It goes first in a call:

        result = self._memo.recall(args, kwargs)
        if result is MISS:
            result = program._run(Call(parameters, args, kwargs), self._memo)

    The facts are the nesting, each array's type, dtype, shape, strides and alignment, and the value of every
    other leaf, except floats that the Program takes at run time. The C module loads with the first entry.
    """

    def __init__(self) -> None:
        self._table: _native.Memo | None = None
        self.recall: Callable[[tuple[Any, ...], dict[str, Any]], Any] = _miss

    def clear(self) -> None:
        self._table = None
        self.recall = _miss

    def remember(
        self,
        call: Call,
        signature: Signature,
        arguments: Sequence[Argument],
        prepared: "_native.PreparedCall",
        words: Sequence[int],
    ) -> None:
        """Adds a call that a Program has accepted, unless it has a leaf that C cannot compare."""
        table = self._table
        if table is None:
            from fuser.runtime import _native

            table = self._table = _native.Memo(CAPACITY)
        uses = _uses(call, signature, arguments)
        table.remember(call.args, call.kwargs, prepared, words, uses, _nester(signature))
        self.recall = table.recall


def _uses(call: Call, signature: Signature, arguments: Sequence[Argument]) -> list[tuple[object, int, int]]:
    uses: list[tuple[object, int, int]] = []
    position = 0
    for leaf, entry in zip(call.leaves, signature.argument_leaves):
        if isinstance(entry, Passed):
            uses.append((leaf, _use(leaf, arguments[position]), position))
            position += 1
        else:
            uses.append((leaf, _NOTHING, 0))
    if not call.kwargs:
        return uses
    # C meets the leaves in the order that the caller wrote them, which may not be the signature's.
    _, written = flatten((call.args, call.kwargs))
    places, _ = flatten(signature.parameters.arrange(*written.unflatten(range(len(uses)))))
    return [uses[i] for i in sorted(range(len(uses)), key=places.__getitem__)]


def _use(leaf: Any, argument: Argument) -> int:
    if argument.rank is not None:
        return _ADDRESS
    if isinstance(leaf, float | np.float32):
        return {"float64": _FLOAT64, "float32": _FLOAT32}.get(argument.dtype, _NOTHING)
    return _NOTHING


def _nester(signature: Signature) -> Callable[[tuple[Any, ...]], Any] | None:
    """C needs no help to return one array (None) or a flat tuple of them."""
    results = signature.results
    if all(isinstance(leaf, Returned) and leaf.form == "array" for leaf in signature.result_leaves):
        if results == LEAF:
            return None
        if results.container is tuple and all(child == LEAF for child in results.children):
            return tuple
    return signature.nest_results
