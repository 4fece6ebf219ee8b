"""Controls the pool in which the memory of dropped CPU results waits for reuse."""

import contextlib
from collections.abc import Iterator
from typing import Literal

from fuser.runtime import _native

__all__ = ["empty", "guard_pages", "idle_bytes", "set_cap"]


def idle_bytes() -> int:
    """How much memory the pool holds that no array uses."""
    return _native.pool_bytes()


def empty() -> None:
    """Gives all idle memory back to the system. Live arrays are not affected."""
    _native.empty_pool()


def set_cap(nbytes: int) -> int:
    """Limits the idle memory, and gives the old limit. It starts at 1 GiB, or an eighth of RAM if less."""
    return _native.set_pool_cap(nbytes)


@contextlib.contextmanager
def guard_pages(side: Literal["after", "before"] = "after") -> Iterator[None]:
    """For tests: puts every result, intermediate and scratch buffer between two pages that fault.

    The buffer touches the page on `side`, as closely as its 64-byte alignment allows. A write to the gaps
    that remain raises AssertionError. Buffers start filled with 0xA5, so an unwritten element shows.
    """
    _native.set_guard({"after": 1, "before": 2}[side])
    try:
        yield
    finally:
        _native.set_guard(0)
