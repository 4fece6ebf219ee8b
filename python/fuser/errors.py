"""The errors that fuser raises. Each is also the built-in that NumPy would raise."""

from numpy.exceptions import AxisError
from numpy.linalg import LinAlgError


class FuserError(Exception):
    """Base of every error that fuser raises."""


class UnsupportedError(FuserError, NotImplementedError, TypeError):
    """The program is valid, but fuser does not compile it."""


class FuserValueError(FuserError, ValueError):
    """A shape or a value breaks an op's rules."""


class TracedValueError(UnsupportedError, FuserValueError):
    """Python needs the elements of a traced array. For `if` on several, NumPy raises a ValueError too."""


class FuserIndexError(FuserError, IndexError):
    """An index is out of range."""


class FuserAxisError(FuserValueError, FuserIndexError, AxisError):
    """An axis number is out of range."""


class FuserLinAlgError(FuserValueError, LinAlgError):
    """An array is no stack of matrices of the kind that is needed."""


class FuserTypeError(FuserError, TypeError):
    """An argument has the wrong type."""


class FuserOverflowError(FuserError, OverflowError):
    """A Python integer does not fit the dtype that it is used with."""


class FuserZeroDivisionError(FuserError, ZeroDivisionError):
    """Weights sum to zero."""


class FuserRuntimeError(FuserError, RuntimeError):
    """An argument is invalid, in one of the few ways for which NumPy raises a RuntimeError."""


class FuserMemoryError(FuserError, MemoryError):
    """A buffer could not be allocated."""


class IRError(FuserValueError):
    """Textual IR is malformed, or unfit for the pass that was given it.

    The message starts with `file:line:column: error:`.
    """


class DeviceError(FuserError, RuntimeError):
    """There is no GPU, or its driver reported a failure."""


GUARD_ERRORS = {"value": FuserValueError, "index": FuserIndexError, "overflow": FuserOverflowError}
"""What a failed guard raises, by its name in the IR and in a launch plan."""

DATA_ERRORS = {
    "ValueError": FuserValueError,
    "TypeError": FuserTypeError,
    "RuntimeError": FuserRuntimeError,
    "ZeroDivisionError": FuserZeroDivisionError,
}
"""What a kernel's check raises in place of an `IndexError`, by the name that its message starts with."""
