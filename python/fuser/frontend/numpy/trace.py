"""Runs a function on stand-ins for one call's arguments, and gives what it did as a `Function`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Set
from contextvars import copy_context
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from fuser.dialects.algebra import Expr
from fuser.dialects.function import Function
from fuser.errors import FuserTypeError
from fuser.frontend import RECORDING
from fuser.frontend.builder import FLOAT64, Builder, Value
from fuser.frontend.dynamism import Dynamism, Slot, is_integer
from fuser.frontend.examples import facts_of
from fuser.frontend.numpy.captured import Capturer
from fuser.frontend.numpy.numbers import TracedFloat, TracedInt, TracedNumber
from fuser.frontend.numpy.operands import as_value
from fuser.frontend.numpy.recording import Recording, Retrace, fail
from fuser.frontend.numpy.traced import Traced, TracedArray
from fuser.frontend.primitives import cast
from fuser.runtime.arrays import ArrayView
from fuser.runtime.artifact import Artifact
from fuser.runtime.dtypes import supported_dtype
from fuser.signature import Call, Parameters, Passed, Pinned, Returned, Signature, flatten
from fuser.transforms.driver.compiler import compile_function

_PLAIN_RESULTS = (type(None), int, float, complex, str, bytes, np.generic, np.dtype, type, slice)


@dataclass(frozen=True)
class Tracer:
    function: Callable[..., Any]
    name: str
    parameters: Parameters
    check_indices: bool

    def compile(self, call: Call, dynamism: Dynamism, machine: str) -> tuple[Artifact, Signature]:
        function, signature = self.trace(call, dynamism.slots(call))
        passed = [isinstance(entry, Passed) for entry in signature.argument_leaves]
        facts = facts_of(function, compress(call.leaves, passed), compress(call.arrays, passed))
        return compile_function(function, facts, machine), signature

    def trace(self, call: Call, dynamic: Set[Slot]) -> tuple[Function, Signature]:
        """The `dynamic` slots are run-time values, unless the function turns out to need them as numbers."""
        function, leaves = self.function, call.leaves
        may_capture = True
        while True:
            recording = Recording(self.name, self.check_indices)
            failure: Exception | None = None
            try:
                # In a context of its own, the recording ends however the run does.
                traced = copy_context().run(self._run, recording, function, leaves, call, dynamic)
            except Retrace:
                pass
            except Exception as error:
                failure = error
            if recording.needed:
                passed = [n for n, array in enumerate(call.arrays) if array or (n, None) in dynamic]
                dynamic = dynamic - {(passed[position], axis) for position, axis in recording.needed}
                continue
            if recording.indexes_constant and may_capture:
                may_capture, capture = False, Capturer()
                function = capture(function)
                leaves = [leaf if array else capture(leaf) for leaf, array in zip(leaves, call.arrays)]
                if capture.found_arrays:
                    continue
            if failure is not None:
                raise failure
            return traced

    def _run(
        self,
        recording: Recording,
        function: Callable[..., Any],
        leaves: list[Any],
        call: Call,
        dynamic: Set[Slot],
    ) -> tuple[Function, Signature]:
        RECORDING.set(recording)
        builder = recording.builder
        stand_ins = [
            _stand_in(builder, number, *pair, dynamic) for number, pair in enumerate(zip(leaves, call.arrays))
        ]
        arguments = tuple(
            Passed.like(leaf, array) if isinstance(stand_in, Traced) else Pinned(leaf)
            for stand_in, leaf, array in zip(stand_ins, call.leaves, call.arrays)
        )
        args, kwargs = call.structure.unflatten(stand_ins)
        returned, structure = flatten(function(*args, **kwargs))
        values: list[Value] = []
        results = tuple(self._result(leaf, values) for leaf in returned)
        signature = Signature(self.name, self.parameters, call.structure, arguments, structure, results)
        return builder.finish(values), signature

    def _result(self, leaf: Any, values: list[Value]) -> Returned | Pinned:
        if isinstance(leaf, Traced | np.ndarray):
            values.append(as_value(leaf))
            if isinstance(leaf, TracedNumber):
                return Returned("python_scalar")
            return Returned("array" if isinstance(leaf, np.ndarray) else "numpy_scalar")
        if not isinstance(leaf, _PLAIN_RESULTS):
            allowed = "arrays, numbers, strings and None, in tuples, lists and dicts"
            raise fail(
                FuserTypeError, f"{self.name} returned a {type(leaf).__name__}; it may return {allowed}"
            )
        return Pinned(leaf)


def _stand_in(builder: Builder, number: int, leaf: Any, array: ArrayView | None, dynamic: Set[Slot]) -> Any:
    """What the function gets for one leaf of the call."""
    if array is not None:
        axes = [axis for axis in range(len(array.shape)) if (number, axis) in dynamic]
        return TracedArray(builder.array_argument(array.dtype, array.shape, axes), writable=False)
    if (number, None) not in dynamic:
        if not isinstance(leaf, Hashable | slice):
            # It may change between calls without anything noticing.
            message = (
                f"a {type(leaf).__name__} cannot be an argument: it is not an array, a number or hashable"
            )
            raise fail(FuserTypeError, message)
        return leaf
    if not is_integer(leaf):
        if isinstance(leaf, np.generic):
            return TracedArray(builder.scalar_argument(supported_dtype(leaf.dtype)), is_scalar=True)
        return TracedFloat(builder.scalar_argument(FLOAT64))
    size = builder.integer_argument(int(leaf))
    assert isinstance(size, Expr)
    if not isinstance(leaf, np.generic):
        return TracedInt(size)
    scalar = TracedArray(cast(builder.size_value(size), supported_dtype(leaf.dtype)), is_scalar=True)
    scalar.integer = size
    return scalar
