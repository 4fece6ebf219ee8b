"""Library steps, for any front end."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from fuser.dialects.algebra import Size
from fuser.dialects.library_ops import Library
from fuser.frontend.builder import DType, Value
from fuser.runtime.dtypes import PART_DTYPES


def library_step(
    function: str, inputs: Sequence[Value], shape: Sequence[Size], dtypes: Sequence[DType], **options: Any
) -> Value:
    """`dtypes` are those of the inputs and the result. A complex one has a last axis for its parts."""
    fields = function, json.dumps(options), tuple(dtype.name for dtype in dtypes)
    tensors = tuple(value.tensor for value in inputs)
    return inputs[0].builder.emit(
        PART_DTYPES.get(dtypes[-1], dtypes[-1]), Library, tensors, tuple(shape), *fields
    )
