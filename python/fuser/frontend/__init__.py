"""Turns programs into functions of the dialect.

`builder`, `elementwise`, `movement` and `reductions` serve every front end and hold no promotion rules.
`numpy` traces NumPy code on top of them.
"""

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fuser.frontend.numpy.recording import Recording

RECORDING: "ContextVar[Recording | None]" = ContextVar("recording", default=None)
"""The trace that this thread is in. It lives here so that a call can ask without importing the tracer."""
