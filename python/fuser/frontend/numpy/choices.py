"""Functions that choose, for each element, among several cases."""

from __future__ import annotations

from typing import Any

import numpy as np

from fuser.errors import FuserTypeError, FuserValueError
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import BOOL, Value
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.interception import intercepted
from fuser.frontend.numpy.operands import as_value, is_sequence, promote
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements
from fuser.frontend.primitives import cast, where


@implements(np.select, gives="array")
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Value:
    conditions = [as_value(condition) for condition in condlist]
    *choices, result = promote("select", [*choicelist, default])
    if len(conditions) != len(choices) or not choices:
        message = f"select: needs one choice for each of one or more conditions, not {len(choices)}"
        raise fail(FuserValueError, f"{message} for {len(conditions)}")
    for number, (condition, choice) in reversed(list(enumerate(zip(conditions, choices)))):
        if condition.dtype != BOOL:
            raise fail(FuserTypeError, f"select: condition {number} is {condition.dtype}, not bool")
        result = where(condition, choice, result)
    return result


@implements(np.piecewise, gives="array")
def _piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **keywords: Any) -> Any:
    points = as_array(x)
    is_one = not is_sequence(condlist) or (points.ndim and as_value(condlist[0]).rank == 0)
    conditions = [as_array(cast(as_value(each), BOOL)) for each in ([condlist] if is_one else condlist)]
    count = len(conditions)
    if len(funclist) not in (count, count + 1):
        message = f"piecewise: {count} conditions need {count} or {count + 1} functions, not {len(funclist)}"
        raise fail(FuserValueError, message)
    otherwise = as_array(broadcast_to(points.value.builder.constant(True, BOOL), conditions[0].value.shape))
    for condition in conditions:
        otherwise = otherwise & ~condition
    result = np.zeros_like(points)
    for condition, piece in zip([*conditions, otherwise], funclist):
        result[condition] = (
            intercepted(piece)(points[condition], *args, **keywords) if callable(piece) else piece
        )
    return result
