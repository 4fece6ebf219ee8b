"""How the simulator reports what went wrong."""

from fuser.errors import FuserError


class SimulationError(FuserError, RuntimeError):
    """The PTX is malformed, or running it broke one of the hardware's rules."""


class Fault(Exception):
    """A broken rule, raised by code that does not know the kernel or the line.

    `position` is the culprit's place among the threads that were executing the instruction.
    """

    def __init__(self, message: str, position: int = 0) -> None:
        super().__init__(message)
        self.position = position


def quote_line(source: str, line: int) -> str:
    text = " ".join(source.split("\n")[line - 1].split())
    return f"PTX line {line} `{text[:120]}`"
