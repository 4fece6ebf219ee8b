"""Moves part of a function into a kernel of its own."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fuser.dialects.algebra import Atom, Fact, Size, Symbol, in_order, leaves
from fuser.dialects.function import Call, Function, Output
from fuser.dialects.schedule_ops import Loops
from fuser.dialects.source_ops import Argument, Strided, declared_shape, layout_of
from fuser.dialects.tensor import Tensor, topological


def outline(
    results: Sequence[Tensor],
    outside: Callable[[Tensor], Tensor | None],
    loops: Mapping[Tensor, Loops],
    attributes: dict[str, Any],
) -> Call:
    """A call to a new kernel that computes `results`.

    `outside` gives the caller's value for a tensor that the kernel is to take as an argument. Every symbol
    that the kernel mentions becomes an argument too, wherever it came from.
    """
    location = results[0].location
    kernel = Function("", [], [], attributes={"kernel": True, **attributes}, location=location)
    inputs: list[Any] = []
    new: dict[Tensor, Tensor] = {}
    for tensor in topological(results, lambda tensor: outside(tensor) is not None):
        passed = outside(tensor)
        if passed is None:
            new[tensor] = tensor.updated(new.__getitem__)
        else:
            new[tensor] = _parameter(kernel, passed)
            inputs.append(passed)
        if tensor in loops:
            kernel.loops[new[tensor]] = loops[tensor].moved_to(new[tensor])
    kernel.results = [new[result] for result in results]
    factors = (axis.extent for own in kernel.loops.values() for axis in own.axes)
    inputs += _take_symbols(kernel, leaves(*factors).union(*(tensor.unknowns for tensor in new.values())))
    return Call(kernel, tuple(inputs), location=location)


def _take_symbols(kernel: Function, sizes: Iterable[Atom]) -> list[Symbol]:
    """Makes an argument of each symbol that is none yet, and gives those."""
    symbols = [s for s in in_order(sizes) if isinstance(s, Symbol) and s not in kernel.definitions]
    for symbol in symbols:
        kernel.definitions[symbol] = argument = Fact("integer", len(kernel.arguments), 0)
        kernel.arguments.append(argument)
    return symbols


def also_taking(call: Call, tensors: Sequence[Tensor], sizes: Sequence[Size]) -> Call:
    """A call to a copy of the kernel that takes these too."""
    old = call.kernel
    kernel = replace(old, arguments=[*old.arguments], views=[*old.views], definitions={**old.definitions})
    more = [tensor for tensor in tensors if tensor not in call.operands]
    symbols = leaves(*sizes).union(*[_parameter(kernel, tensor).unknowns for tensor in more])
    return replace(call, kernel=kernel, inputs=(*call.inputs, *more, *_take_symbols(kernel, symbols)))


def reading_copy(call: Call, original: Tensor, copy: Tensor) -> Call:
    """The call with a fresh copy, which has a layout of its own, in place of one of its inputs."""
    kernel = call.kernel
    for position in (position for position, passed in enumerate(call.inputs) if passed is original):
        if isinstance(view := kernel.parameter(position), Strided):
            dense = Strided(view.argument, view.shape, *layout_of(copy))
            kernel = kernel.mapped(lambda old, tensor: dense if old is view else tensor)  # noqa: B023
            kernel = replace(kernel, views=[dense if each is view else each for each in kernel.views])
    return replace(call.updated(lambda passed: copy if passed is original else passed), kernel=kernel)


def copy_of(tensor: Tensor, note: str) -> Output:
    """Of a tensor that is in memory, by a kernel of its own."""
    axes = tuple(-1 if extent == 1 else axis for axis, extent in enumerate(tensor.shape))
    return outline([tensor], lambda given: given, {}, {"frame_axes": axes, "notes": (note,)}).outputs()[0]


def _parameter(kernel: Function, passed: Tensor) -> Tensor:
    position = len(kernel.arguments)
    scalar = isinstance(passed, Argument) and passed.scalar
    argument = Argument(position, declared_shape(position, passed.shape), passed.dtype, scalar)
    kernel.arguments.append(argument)
    if argument.shape == passed.shape and layout_of(argument) == layout_of(passed):
        return argument
    kernel.views.append(Strided(argument, passed.shape, *layout_of(passed)))
    return kernel.views[-1]


def inline(call: Call) -> list[Tensor]:
    """A kernel's results as tensors of its caller."""
    new: dict[Tensor, Tensor] = {}
    for tensor in call.kernel.tensors():
        argument = tensor.argument if isinstance(tensor, Strided) else tensor
        passed = call.inputs[argument.position] if isinstance(argument, Argument) else None
        new[tensor] = passed if isinstance(passed, Tensor) else tensor.updated(new.__getitem__)
    return [new[result] for result in call.kernel.results]


def name_kernels(function: Function) -> Function:
    """Numbers the kernels in launch order."""
    numbers = itertools.count()
    return function.with_callees(lambda k: name_kernels(replace(k, name=f"{function.name}_{next(numbers)}")))
