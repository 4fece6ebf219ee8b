"""Turns programs into functions of the dialect.

`builder`, `elementwise`, `movement` and `reductions` serve every front end and hold no promotion rules.
`numpy` traces NumPy code on top of them.
"""

from contextvars import ContextVar
from typing import Any

RECORDING: ContextVar[Any] = ContextVar("recording", default=None)
"""The `Recording` that this thread is in, or None. A call can ask without importing the tracer."""
