"""What an array and its views would share, had they any elements."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from fuser.dialects.requirement import Location
from fuser.errors import UnsupportedError
from fuser.frontend.numpy.recording import fail, refuse, retrace_if_made, user_location

NEVER_WRITTEN = "arguments and captured arrays are never written; use `x = x + y`, or write to x.copy()"


class Memory:
    """That of an array that the function computed. `version` counts the writes to it."""

    def __init__(self) -> None:
        self.version = 0
        self._last_write: Location | None = None

    def note_write(self) -> None:
        self.version += 1
        self._last_write = user_location()

    def check_read(self, version: int) -> None:
        """Raises unless a view whose value dates from `version` is still right."""
        if version != self.version:
            message = f"an array was changed through another view of it at {self._last_write}, and then read"
            raise fail(UnsupportedError, f"{message}; copy one of them")


class ArgumentMemory(Memory):
    def note_write(self) -> None:
        raise refuse(fail(UnsupportedError, NEVER_WRITTEN))


class CapturedMemory(Memory):
    """That of a plain array, which plain NumPy code can still write to."""

    def __init__(self, array: NDArray[Any]) -> None:
        super().__init__()
        self._array, self._elements = array, array.tobytes()

    def note_write(self) -> None:
        retrace_if_made([self._array])
        raise fail(UnsupportedError, NEVER_WRITTEN)

    def check_read(self, version: int) -> None:
        if self._array.tobytes() != self._elements:
            raise fail(
                UnsupportedError, "a plain array was changed after this view of it was traced; copy it"
            )
