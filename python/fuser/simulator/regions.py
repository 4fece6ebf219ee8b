"""The address space, and the pieces of memory in it.

Every variable and allocation starts a window of its own, far larger than itself, so that an access that
overruns one never lands in another. Variables have the low windows, since a shared address has 32 bits.
"""

from typing import NamedTuple

import numpy as np

VARIABLE_WINDOW = 1 << 22
ALLOCATION_WINDOW = 1 << 36
MOST_VARIABLES = (1 << 32) // VARIABLE_WINDOW - 1
WIDEST_ACCESS = 32


def window_of(address: int) -> int:
    return address - address % (VARIABLE_WINDOW if address < ALLOCATION_WINDOW else ALLOCATION_WINDOW)


class Variable(NamedTuple):
    """`size` is None for dynamic shared memory."""

    name: str
    space: str
    address: int
    size: int | None
    alignment: int
    contents: bytes = b""


class Region:
    """An allocation or a variable, and which of its bytes have been written.

    A shared variable has a copy for each block of a batch, and a local one for each thread, `stride` apart.
    """

    def __init__(
        self, name: str, space: str, address: int, size: int, alignment: int, copies: int = 1
    ) -> None:
        self.name = name
        self.space = space
        self.address = address
        self.size = size
        self.alignment = alignment
        self.stride = -(-size // WIDEST_ACCESS) * WIDEST_ACCESS
        self.data = np.zeros(self.stride * copies, np.uint8)
        self.written = np.zeros(self.stride * copies, bool)
        self.fully_written = False
        self.last_writer: str | None = None

    @classmethod
    def holding(cls, variable: Variable, contents: bytes) -> "Region":
        """The variable, initialized to `contents` and then zeros."""
        region = cls(variable.name, variable.space, variable.address, variable.size or 0, variable.alignment)
        region.data[: len(contents)] = np.frombuffer(contents, np.uint8)
        region.written[:] = region.fully_written = True
        return region

    def note_if_fully_written(self) -> None:
        """Lets later loads skip their check. Only for regions with one copy."""
        self.fully_written = self.fully_written or bool(self.written[: self.size].all())

    def __str__(self) -> str:
        return f"{self.name} ({self.size} bytes of {self.space} memory)"
