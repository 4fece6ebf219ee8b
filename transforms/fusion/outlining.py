"""Moves part of a function into a kernel of its own."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fuser.dialects.algebra import Fact, Symbol, in_order, leaves
from fuser.dialects.function import Call, Function, sizes_in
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
    for symbol in in_order(leaves(*factors).union(*map(sizes_in, new.values()))):
        if isinstance(symbol, Symbol):
            argument = Fact("integer", len(inputs), 0)
            kernel.definitions[symbol] = argument
            kernel.arguments.append(argument)
            inputs.append(symbol)
    return Call(kernel, tuple(inputs), location=location)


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
    return function.with_kernels(lambda k: name_kernels(replace(k, name=f"{function.name}_{next(numbers)}")))
