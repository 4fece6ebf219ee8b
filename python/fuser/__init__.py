"""A fusion compiler for memory-bound tensor programs."""

from fuser.errors import FuserError, UnsupportedError

__all__ = ["FuserError", "UnsupportedError"]
