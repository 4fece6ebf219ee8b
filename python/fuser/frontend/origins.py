"""Tells the user's code from a library's, by the file that it is in."""

import os
from functools import cache
from pathlib import Path

import numpy as np

_PACKAGE = Path(__file__).parents[1]
_TRACER = (
    *(str(_PACKAGE / name) for name in ("jit.py", "loops.py", "ops.py")),
    *(f"{_PACKAGE / name}{os.sep}" for name in ("frontend", "dialects", "runtime", "signature")),
)
_NUMPY = f"{Path(np.__file__).parent}{os.sep}"
_STANDARD_LIBRARY = (f"{Path(os.__file__).parent}{os.sep}", "<frozen ")


def is_tracer(file: str) -> bool:
    return file.startswith(_TRACER)


@cache
def installed_package(file: str) -> str | None:
    """The name of the installed package that holds the file, if one does."""
    parts = Path(file).parts
    folders = [at for at, part in enumerate(parts[:-1]) if part in ("site-packages", "dist-packages")]
    return parts[folders[-1] + 1] if folders else None


@cache
def is_foundation(file: str) -> bool:
    """Whether it is the tracer's, NumPy's or Python's own."""
    is_standard = file.startswith(_STANDARD_LIBRARY) and installed_package(file) is None
    return is_standard or is_tracer(file) or file.startswith(_NUMPY)


def is_users(file: str, home: str | None) -> bool:
    """`home` is the installed package that the jitted function itself belongs to."""
    return not is_foundation(file) and installed_package(file) in (None, home)
