"""Joins fused functions that have nothing to do with each other, so that their kernels can share launches.

An optimizer's step is one small function for each shape of parameter, and hundreds of uses of those. Each is
fused once. The joint function then calls the same kernels for every use.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, count

from fuser.dialects.algebra import Atom, Fact, Substitution
from fuser.dialects.function import Function
from fuser.dialects.source_ops import Argument, Strided
from fuser.dialects.tensor import Tensor, topological


def side_by_side(name: str, hosts: Sequence[Function]) -> Function:
    """Takes the arguments of each in turn, and gives the results of each. Their sizes must be static."""
    firsts = accumulate((len(host.arguments) for host in hosts), initial=0)
    parts = list(map(_with_arguments_from, hosts, firsts))
    written = {position: result for part in parts for position, result in part.written.items()}
    starts = accumulate((len(part.returned) for part in parts), initial=0)
    unsigned = (
        start + number
        for part, start in zip(parts, starts)
        for number in part.attributes.get("unsigned_results", ())
    )
    joint = Function(
        name,
        [argument for part in parts for argument in part.arguments],
        [*(result for part in parts for result in part.returned), *written.values()],
        [requirement for part in parts for requirement in part.requirements],
        views=[view for part in parts for view in part.views],
        attributes={"unsigned_results": tuple(unsigned), "written": tuple(written)},
        location=hosts[0].location,
    )
    numbers = count()
    return joint.with_callees(lambda kernel: replace(kernel, name=f"{name}_{next(numbers)}"))


def _with_arguments_from(host: Function, first: int) -> Function:
    assert not host.definitions, "a symbol has one meaning throughout a module"

    def moved(atom: Atom) -> Fact | None:
        return Fact(atom.kind, first + atom.argument, atom.axis) if isinstance(atom, Fact) else None

    new: dict[Tensor, Tensor] = {}
    arguments: list[Argument | Fact] = []
    for argument in host.arguments:
        assert isinstance(argument, Argument)
        new[argument] = placed = replace(argument, position=first + argument.position)
        arguments.append(placed)
    for tensor in topological([*host.views, *host.results]):
        if tensor not in new:
            new[tensor] = tensor.updated(new.__getitem__)
    return Function(
        host.name,
        arguments,
        [new[result] for result in host.results],
        [requirement.with_sizes(Substitution(moved)) for requirement in host.requirements],
        views=[view for view in map(new.get, host.views) if isinstance(view, Strided)],
        attributes={**host.attributes, "written": tuple(first + position for position in host.written)},
    )
