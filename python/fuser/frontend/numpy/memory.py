"""What an array and its views would share, had they any elements."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fuser.dialects.requirement import Location
from fuser.dialects.update_ops import Update
from fuser.errors import UnsupportedError
from fuser.frontend.builder import Value
from fuser.frontend.numpy.recording import current, fail, refuse, retrace_if_made, user_location

clock = itertools.count()
"""Orders the making of memories, and the starts of loops."""


class Contents(NamedTuple):
    """They are `spoiled` once a write may or may not have reached them."""

    value: Value
    spoiled: str | None = None
    written_at: Location | None = None


class Memory:
    """That of an array that the function computed. A reshape is surely a view if it `is_row_major`."""

    def __init__(self, value: Value, is_row_major: bool = False) -> None:
        self.contents = Contents(value)
        self.is_row_major = is_row_major
        self.made_at = next(clock)
        self.is_reshaped = False
        """Whether a view has relied on `is_row_major`."""

    def read(self) -> Value:
        if self.contents.spoiled:
            raise fail(UnsupportedError, f"{self.contents.spoiled}, and then read; copy one of them")
        return self.contents.value

    def write(self, value: Value) -> None:
        current().loops.require_unshared(self)
        current().loops.note_work(is_write=isinstance(value.tensor, Update))
        self.replace(Contents(value, written_at=user_location()))

    def spoil(self, cause: str) -> None:
        self.replace(self.contents._replace(spoiled=cause))

    def replace(self, contents: Contents) -> None:
        current().loops.note_write(self, self.contents)
        self.contents = contents


class ArgumentMemory(Memory):
    def __init__(self, value: Value, is_row_major: bool) -> None:
        super().__init__(value, is_row_major)
        self.given = value

    @property
    def is_written(self) -> bool:
        return self.contents.value is not self.given

    def spoil(self, cause: str) -> None:
        raise refuse(fail(UnsupportedError, f"{cause}; since it is an argument, write to it directly"))


class MaybeShared(Memory):
    """That of a reshape, say, which NumPy makes a view or a copy of its `source` as the strides allow."""

    def __init__(self, value: Value, source: Memory) -> None:
        super().__init__(value)
        self._source, self._seen = source, source.contents

    def read(self) -> Value:
        if self._source.contents is not self._seen:
            raise fail(
                UnsupportedError,
                f"{_changed(self._source.contents.written_at)}, and then read; copy one of them",
            )
        if not self._seen.spoiled:
            self._source.read()
        return super().read()

    def write(self, value: Value) -> None:
        current().loops.note_effect("it writes to a reshaped array")
        self.spoil(_changed(user_location()))
        super().write(value)

    def spoil(self, cause: str) -> None:
        self._source.spoil(cause)
        self._seen = self._source.contents = self._source.contents._replace(written_at=user_location())
        super().spoil(cause)


def _changed(location: Location | None) -> str:
    return f"an array was changed through another view of it at {location}"


class CapturedMemory(Memory):
    """That of a plain array, which plain NumPy code can still write to."""

    def __init__(self, value: Value, array: NDArray[Any]) -> None:
        super().__init__(value)
        self._array, self._elements = array, array.tobytes()

    def read(self) -> Value:
        if self._array.tobytes() != self._elements:
            raise fail(
                UnsupportedError, "a plain array was changed after this view of it was traced; copy it"
            )
        return super().read()

    def replace(self, contents: Contents) -> None:
        retrace_if_made([self._array])
        raise fail(UnsupportedError, "captured arrays are never written; pass it as an argument, or copy it")
