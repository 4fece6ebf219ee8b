"""Describes a call to the compiler, which concretizes a function for arguments like it."""

from collections.abc import Iterable
from typing import Any

from fuser.dialects.algebra import Fact
from fuser.dialects.function import Function
from fuser.runtime.arrays import ArrayView
from fuser.runtime.dlpack import contiguous_strides
from fuser.transforms.analysis.argument_facts import ArrayFacts, Facts


def facts_of(function: Function, leaves: Iterable[Any], arrays: Iterable[ArrayView | None]) -> list[Facts]:
    """`leaves` and `arrays` have one entry for each of the function's arguments."""
    return [
        _array_facts(array) if array is not None else int(leaf) if isinstance(argument, Fact) else None
        for argument, leaf, array in zip(function.arguments, leaves, arrays)
    ]


def _array_facts(array: ArrayView) -> ArrayFacts:
    is_row_major = array.strides == tuple(contiguous_strides(array.shape, array.dtype.itemsize))
    return ArrayFacts(array.shape, None if is_row_major else array.strides, array.misalignment)
