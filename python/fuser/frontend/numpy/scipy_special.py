"""The functions of `scipy.special` that are not ufuncs. Its ufuncs are known by name, from `special`."""

from __future__ import annotations

from typing import Any

import numpy as np

from fuser.frontend import special as special
from fuser.frontend.builder import FLOAT64
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.operands import as_value, promote
from fuser.frontend.numpy.registry import Undispatched, implements
from fuser.frontend.primitives import cast


@implements(Undispatched("scipy", "softmax"))
def _softmax(x: Any, axis: Any = None) -> Any:
    scores = as_array(x)
    weights = np.exp(scores - scores.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


@implements(Undispatched("scipy", "log_softmax"))
def _log_softmax(x: Any, axis: Any = None) -> Any:
    scores = as_array(x)
    top = scores.max(axis, keepdims=True)
    shifted = scores - np.where(np.isfinite(top), top, 0)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


@implements(Undispatched("scipy", "logsumexp"))
def _logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: Any = False, return_sign: Any = False
) -> Any:
    promoted = promote("logsumexp", [a] if b is None else [a, b])
    floats = (np.atleast_1d(as_array(x if x.kind == "f" else cast(x, FLOAT64))) for x in promoted)
    exponents: Any
    exponents, *scales = np.broadcast_arrays(*floats)
    if scales:
        exponents = np.where(scales[0] == 0, -np.inf, exponents)

    def total(terms: Any) -> Any:
        return (terms * scales[0] if scales else terms).sum(axis, keepdims=True)

    # The largest terms are kept apart from the rest, so that log(1 + tiny) keeps its digits.
    top = exponents.max(axis, keepdims=True, initial=None if exponents.size else -np.inf)
    is_top = exponents == top
    leading, rest = total(is_top.astype(top.dtype)), total(np.where(is_top, 0, np.exp(exponents - top)))
    apart, together = np.log(abs(leading)) + np.log1p(rest / leading), np.log(abs(leading + rest))
    result = top + np.where(abs(rest) < abs(leading), apart, together)
    sign = np.where(top == -np.inf, 0, np.sign(leading + rest))
    if scales:
        infinities_cancel = (top == np.inf) & (abs(leading) != total(np.where(is_top, np.sign(scales[0]), 0)))
        sign = np.where(infinities_cancel, np.nan, sign)
        result = np.where(np.isnan(sign) if return_sign else ~(sign >= 0), np.nan, result)
    results = tuple(as_value(part if keepdims else part.squeeze(axis)) for part in (result, sign))
    return results if return_sign else results[0]
