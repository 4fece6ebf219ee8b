"""The helpers that nvFuser's scripts take from its module of this name."""

from __future__ import annotations

import functools
import gc
from collections.abc import Callable
from typing import Any

import torch

from fuser.errors import UnsupportedError
from fuser.nvfuser.dtypes import PYTHON_TYPES, DataType, Number

__all__ = ["python_scalar_to_nvfuser_dtype", "retry_on_oom_or_skip_test", "torch_dtype_to_nvfuser_dtype"]

_BY_TORCH_NAME = {f"torch.{dtype.value[1]}": dtype for dtype in DataType}


def torch_dtype_to_nvfuser_dtype(dtype: torch.dtype | type) -> DataType:
    """It also takes Python's types of number."""
    found = PYTHON_TYPES.get(dtype) if isinstance(dtype, type) else _BY_TORCH_NAME.get(str(dtype))
    if found is None:
        raise UnsupportedError(f"nvFuser's interface has no DataType for {dtype}")
    return found


def python_scalar_to_nvfuser_dtype(a: Number) -> DataType:
    return torch_dtype_to_nvfuser_dtype(type(a))


def retry_on_oom_or_skip_test(test: Callable[..., Any]) -> Callable[..., Any]:
    """Runs a test that ran out of GPU memory once more with PyTorch's cache emptied, and then skips it."""

    @functools.wraps(test)
    def retried(*args: Any, **kwargs: Any) -> Any:
        for _ in range(2):
            try:
                return test(*args, **kwargs)
            except torch.OutOfMemoryError:
                pass
            gc.collect()
            torch.cuda.empty_cache()
        from unittest import SkipTest

        raise SkipTest("the GPU has too little memory")

    return retried
