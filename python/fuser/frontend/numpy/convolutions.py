"""`np.convolve` and `np.correlate`: a product of sliding windows and the shorter operand."""

from __future__ import annotations

from typing import Any

import numpy as np

from fuser.errors import FuserValueError
from fuser.frontend import movement
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import BOOL, Value
from fuser.frontend.contractions import MOST_UNROLLED_TERMS, Factor, contract
from fuser.frontend.numpy.operands import as_value, promote
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements
from fuser.frontend.numpy.shapes import at_least
from fuser.frontend.primitives import where

_MODES = {0: "valid", 1: "same", 2: "full"}


@implements(np.convolve)
def _convolve(a: Any, v: Any, mode: Any = "full") -> Value:
    signal, taps, _ = _longer_and_shorter("convolve", at_least(1, a), at_least(1, v))
    return _correlation("convolve", signal, movement.flip(taps, [0]), mode)


@implements(np.correlate)
def _correlate(a: Any, v: Any, mode: Any = "valid") -> Value:
    signal, taps, swapped = _longer_and_shorter("correlate", as_value(a), as_value(v))
    return movement.flip(_correlation("correlate", signal, taps, mode), [0] if swapped else [])


def _longer_and_shorter(name: str, a: Value, v: Value) -> tuple[Value, Value, bool]:
    for x in a, v:
        if x.rank != 1:
            raise fail(FuserValueError, f"{name}: needs vectors, not an array of rank {x.rank}")
        x.builder.require(x.size, "gt", 0, f"{name}: an operand cannot be empty")
    a, v = promote(name, [a, v])
    return (v, a, True) if a.builder.decide(a.size, "lt", v.size) else (a, v, False)


def _correlation(name: str, signal: Value, taps: Value, mode: Any) -> Value:
    is_short = taps.builder.decide(taps.size, "le", MOST_UNROLLED_TERMS)
    width = taps.builder.specialize(taps.size) if is_short else taps.size
    margins = {"valid": (0, 0), "same": (width // 2, (width - 1) // 2), "full": (width - 1, width - 1)}
    margin = margins.get(_MODES.get(mode, mode))
    if margin is None:
        raise fail(FuserValueError, f"{name}: the mode must be 'valid', 'same' or 'full', not {mode!r}")

    def windows(x: Value) -> Value:
        return movement.sliding_windows(movement.pad(x, [margin], x.like(0)), 0, width)

    weights = Factor(taps, ("tap",))
    if taps.kind == "f" and margin != (0, 0):
        # A tap that hangs over an end gives no term. An infinite one times the padding would give NaN.
        inside = windows(broadcast_to(signal.builder.constant(True, BOOL), signal.shape))
        weights = Factor(where(inside, taps, taps.like(0)), ("start", "tap"))
    return contract(name, [Factor(windows(signal), ("start", "tap")), weights], ["start"])
