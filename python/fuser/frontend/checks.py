"""Checks of data, which only a kernel can make."""

from fuser.dialects.gather_ops import Gather
from fuser.errors import DATA_ERRORS, FuserError
from fuser.frontend.builder import BOOL, INT64, Value
from fuser.frontend.primitives import where


def checked(x: Value, is_valid: Value, error: type[FuserError], message: str) -> Value:
    """`x`, but a call raises if it uses an element for which `is_valid`, which broadcasts to it, is false.

    It is an index check, so `check_indices` says whether and when it is made.
    """
    builder = x.builder
    if not builder.check_indices:
        return x
    (kind,) = (name for name, known in DATA_ERRORS.items() if known is error)
    # With one entry the table's address would not depend on the index, and the lookup would be dropped.
    table = builder.constant([True, True], BOOL)
    index = where(is_valid, builder.constant(0, INT64), builder.constant(table.size, INT64))
    passed = table.derive(
        Gather, (index.tensor,), (-1,), tuple(range(index.rank)), False, f"{kind}: {message}"
    )
    return where(passed, x, x.like(0))
