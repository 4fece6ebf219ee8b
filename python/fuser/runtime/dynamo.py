"""Makes `torch.compile` break its graph at a compiled function, rather than trace fuser's own Python.

`torch.compiler.disable` alone would import PyTorch, and would slow every call.
"""

import functools
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_entry_points: list[CodeType] = []


def entry_point(function: _Function) -> _Function:
    """Marks a `__call__`, at no cost to its calls."""
    vars(function).update(_torchdynamo_disable=True, _torchdynamo_disable_msg="it runs fuser's own kernels")
    _entry_points.append(function.__code__)
    return function


def skip_entry_points(torch: Any) -> None:
    """Until this is called, Dynamo compiles each as a frame of its own, which is harmless but wasteful."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    for code in _entry_points:
        frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))


def untraced(function: _Function) -> _Function:
    """`torch.compiler.disable`, once there is a Dynamo to disable."""
    disabled: list[Callable[..., Any]] = []

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        dynamo: Any = sys.modules.get("torch._dynamo")
        if not disabled and hasattr(dynamo, "disable"):
            disabled.append(dynamo.disable(function))
        return (disabled[0] if disabled else function)(*args, **kwargs)

    return cast(_Function, call)
