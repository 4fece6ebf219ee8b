"""Describes a call to the compiler, which concretizes a function for arguments like it."""

from collections.abc import Iterable
from functools import partial
from itertools import compress
from typing import Any

from fuser.dialects.algebra import Fact
from fuser.dialects.function import Function
from fuser.frontend.source import Draft
from fuser.runtime.arrays import ArrayView
from fuser.runtime.dlpack import contiguous_strides
from fuser.signature import Call, Passed, Signature
from fuser.transforms.analysis.argument_facts import ArrayFacts, Facts
from fuser.transforms.driver.compiler import compile_function


def draft_for(call: Call, function: Function, signature: Signature) -> Draft:
    """The function, ready to be compiled for arguments like this call's."""
    passed = [isinstance(entry, Passed) for entry in signature.argument_leaves]
    facts = facts_of(function, compress(call.leaves, passed), compress(call.arrays, passed))
    return Draft(signature, partial(compile_function, function, facts))


def facts_of(function: Function, leaves: Iterable[Any], arrays: Iterable[ArrayView | None]) -> list[Facts]:
    """`leaves` and `arrays` have one entry for each of the function's arguments."""
    return [
        _array_facts(array) if array is not None else int(leaf) if isinstance(argument, Fact) else None
        for argument, leaf, array in zip(function.arguments, leaves, arrays)
    ]


def _array_facts(array: ArrayView) -> ArrayFacts:
    is_row_major = array.strides == tuple(contiguous_strides(array.shape, array.dtype.itemsize))
    return ArrayFacts(array.shape, None if is_row_major else array.strides, array.misalignment)
