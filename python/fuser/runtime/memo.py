"""Serves a call entirely in C when an earlier one had exactly the same facts."""

from collections.abc import Callable, Sequence
from typing import Any, Final

MISS: Final = NotImplemented
"""What `Memo.recall` gives for a call that it does not know."""

# Enough for every sequence length of a typical prompt. An entry takes about a kilobyte.
CAPACITY = 1024


def _miss(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return MISS


class Memo:
    """A bounded map from exact argument facts to CPU calls that are ready to run. Put it first in `__call__`:

        result = self._memo.recall(args, kwargs)
        if result is MISS:
            result = program.run(Call(parameters, args, kwargs), self._memo)

    The facts are the nesting, each array's type, dtype, shape, strides and alignment, and the value of every
    other leaf, except floats that the Program takes at run time. The C module loads with the first entry.
    """

    def __init__(self) -> None:
        self._table: Any = None
        self.recall: Callable[[tuple[Any, ...], dict[str, Any]], Any] = _miss

    def clear(self) -> None:
        self._table = None
        self.recall = _miss

    def remember(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        prepared: Any,
        words: Sequence[int],
        leaves: Sequence[tuple[int, int]],
        nest: Any,
    ) -> None:
        """Adds a call, unless it has a leaf that C cannot compare. See `native/memo.c` for the operands."""
        table = self._table
        if table is None:
            from fuser.runtime import _native

            self._table = table = _native.Memo(CAPACITY)
        table.remember(args, kwargs, prepared, words, leaves, nest)
        self.recall = table.recall
