"""Compiles and runs regions, with the caches and the call path of `fuser.jit`."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from fuser.dialects.function import Function
from fuser.dialects.requirement import Location
from fuser.frontend import movement
from fuser.frontend.builder import FLOAT64, Builder, DType, Value
from fuser.frontend.cache import MAX_PROGRAMS
from fuser.frontend.dynamism import Dynamism
from fuser.frontend.examples import facts_of
from fuser.frontend.source import Draft, Source
from fuser.jit import Compiled, Options
from fuser.program import Program
from fuser.runtime import dynamo, writing
from fuser.signature import Call, Parameters, Signature
from fuser.torch_backend.channels_last import is_channels_last, with_channels_last
from fuser.torch_backend.ops.float8 import cast
from fuser.torch_backend.ops.table import Result, RuntimeFloat, lowering_of
from fuser.torch_backend.region import Batch, Earlier, Input, Region, ScalarInput, Step, TensorInput
from fuser.transforms.driver.compiler import compile_function, compile_side_by_side

_NAMED_OPS = 4
_shared = weakref.WeakValueDictionary[tuple[Region | Batch, Options, bool], "FusedRegion"]()


class FusedRegion(Compiled):
    """Takes a region's inputs and gives a tuple of its outputs, each with its axes in memory order.

    It compiles when it is called, since only real tensors have an alignment. `programs` are the results.
    A training step fills much of the memory, so on a CPU the buffers of a region that `trains` are not kept
    in the pool, where PyTorch could not use them.
    """

    def __init__(self, region: Region | Batch, options: Options, trains: bool = False) -> None:
        names = [name.strip("_") for name in dict.fromkeys(region.ops)]
        self.__name__ = "_".join(["fused", *names[:_NAMED_OPS]])
        super().__init__(self.__name__, Parameters(), options)
        self.region, self._trains = region, trains
        self.programs: list[Program] = []

    @classmethod
    def shared(cls, region: Region | Batch, options: Options, trains: bool) -> FusedRegion:
        """The one callable for all equal regions, in this graph and in any other that is alive."""
        key = region, options, trains
        return _shared.get(key) or _shared.setdefault(key, cls(*key))

    def like(self, region: Region) -> FusedRegion:
        return self.shared(region, self._options, self._trains)

    def _compile(self, call: Call, draft: Draft) -> Program:
        program = super()._compile(call, draft)
        self.programs = [*self.programs, program][-MAX_PROGRAMS:]
        return program

    def _build(self, call: Call, draft: Draft) -> Program:
        program = super()._build(call, draft)
        program._note_write = None  # AOTAutograd bumps those version counters that eager would.
        program._uses_pool = not self._trains
        return program

    def _source(self) -> Source:
        return self

    def draft(self, call: Call, dynamism: Dynamism) -> Draft:
        """PyTorch has already chosen what is dynamic."""
        functions: dict[Region, Function] = {}
        members = []
        for region, span in self._spans():
            if region not in functions:
                tracer = _Tracer(region, self._name, bool(self._options.check_indices))
                functions[region] = tracer.function(call.leaves[span], is_on_gpu=call.device is not None)
            function = functions[region]
            members.append((function, facts_of(function, call.leaves[span], call.arrays[span])))
        name = members[0][0].name
        signature = Signature.positional(name, call, sum(len(each.outputs) for each in self.region.members))
        if len(members) == 1:
            return Draft(signature, partial(compile_function, *members[0]))
        return Draft(signature, partial(compile_side_by_side, name, members))

    def _spans(self) -> Iterator[tuple[Region, slice]]:
        """Each member, with the arguments that are its own."""
        first = 0
        for region in self.region.members:
            yield region, slice(first, first + len(region.inputs))
            first += len(region.inputs)

    @dynamo.untraced
    def _call_anew(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """An input that shares its memory, with another or with itself, is written by way of a copy."""
        written = [span.start + number for region, span in self._spans() for number, _ in region.written]
        arrays = Call(self._parameters, args, kwargs).arrays if written else []
        unwritable = [n for n in written if (array := arrays[n]) and writing.why_unwritable(args[n], array)]
        copied = [*unwritable, *(n for n, _ in writing.overlaps(arrays, written) if n not in unwritable)]
        copies = {number: args[number].clone() for number in copied}
        results = super()._call_anew(tuple(copies.get(*pair) for pair in enumerate(args)), kwargs)
        for number, copy in copies.items():
            args[number].data.copy_(copy)
        return results


class _Tracer:
    """Replays a region on the builder, for one call."""

    def __init__(self, region: Region, name: str, check_indices: bool) -> None:
        self._region = region
        self._location: Location | None = None
        self._builder = Builder(name, lambda: self._location, check_indices=check_indices)
        self._values: list[Any] = []

    def function(self, given: Sequence[Any], is_on_gpu: bool) -> Function:
        region, builder, values = self._region, self._builder, self._values
        values += map(self._argument, region.inputs, given)
        for step in region.steps:
            values.append(self._lower(step, is_on_gpu))
        results = [movement.permute(values[output.value.number], output.order) for output in region.outputs]
        written = {number: _shaped(values[value.number], values[number]) for number, value in region.written}
        channels_last = {value.tensor for value, leaf in zip(values, given) if is_channels_last(leaf)}
        return with_channels_last(builder.finish(results, written), channels_last)

    def _argument(self, declared: Input, given: Any) -> Any:
        builder = self._builder
        if isinstance(declared, TensorInput):
            dynamic = [axis for axis, extent in enumerate(declared.shape) if extent is None]
            return builder.array_argument(declared.dtype, tuple(given.shape), dynamic)
        if isinstance(declared, ScalarInput):
            return builder.scalar_argument(declared.dtype)
        if declared == "int":
            return builder.integer_argument(given)
        return RuntimeFloat(builder, builder.scalar_argument(FLOAT64).tensor, FLOAT64)

    def _operand(self, operand: Any) -> Any:
        if isinstance(operand, tuple):
            return tuple(map(self._operand, operand))
        return self._values[operand.number] if isinstance(operand, Earlier) else operand.value

    def _lower(self, step: Step, is_on_gpu: bool) -> Any:
        self._location = step.location
        args = self._operand(step.args)
        if step.op is operator.getitem:
            return operator.getitem(*args)
        kwargs = {name: self._operand(value) for name, value in step.kwargs}
        lowering = lowering_of(step.op)
        assert lowering is not None
        built = lowering.build(Result(self._builder, step.dtypes, is_on_gpu), *args, **kwargs)
        if isinstance(built, Value):
            return _as_tensor(built, step.dtypes[0])
        return list(map(_as_tensor, built, step.dtypes))


def _shaped(value: Value, home: Value) -> Value:
    return value if value.rank == home.rank else movement.reshape(value, home.shape)


def _as_tensor(value: Value, dtype: DType) -> Value:
    """A plain `Value`, even where the op passed a `RuntimeFloat` through."""
    return cast(Value(value.builder, value.tensor, value.dtype), dtype)
