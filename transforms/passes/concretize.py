"""`--concretize`: decides the few facts about sizes that change a program's structure."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from fuser.dialects.algebra import (
    Fact,
    Quotient,
    Size,
    Substitution,
    Symbol,
    choose,
    example,
    least,
    leaves,
    nested_atoms,
    product,
    split_multiples,
)
from fuser.dialects.algebra.indices import Shape, dense_strides
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function
from fuser.dialects.loop_ops import Nesting
from fuser.dialects.requirement import Requirement, assumption, error_at
from fuser.dialects.resize_ops import Slice
from fuser.dialects.source_ops import FULL_ALIGNMENT, Argument, Strided, layout_of
from fuser.dialects.tensor import Tensor, topological
from fuser.dialects.view_ops import Permute, Reshape
from fuser.errors import FuserValueError
from fuser.transforms.analysis.argument_facts import ArrayFacts, format_facts, parse_facts
from fuser.transforms.analysis.assumptions import Assumptions
from fuser.transforms.analysis.guessed_sizes import guessed_facts
from fuser.transforms.analysis.preconditions import expect_unfused

ROUND_MULTIPLE = 32
"""Rows of a multiple of this, halved or not, start on a vector boundary in every dtype that matters."""
ROUND_FROM = 64
"""Shorter rows are not worth a compilation of their own."""
SHORT_ROW, FIXED_FROM = 16, 1 << 20
"""Elements of a row, and of an array so large that each call would lose milliseconds to such rows."""


def concretize(function: Function, *, args: str = "", guess: int = 0) -> Function:
    """Given an example of the arguments, decides each symbolic axis, and guards what it assumed.

    Every extent becomes 0, 1, or a run-time value of at least 2. Extents that must agree become one symbol,
    and reshapes become splits and merges. Each argument gets a `view` with its stride order and alignment,
    and a long row is known to be a multiple of 32 or not. A row of at most 16, in an array of 2^20 elements
    or more, keeps its length. Every op's rules on sizes are checked and guarded.

    `args` has an entry per argument, separated by commas: a shape (`4x8`), perhaps with strides in bytes and
    the address modulo 16 (`4x8/4x16+8`); an `index` value (`-3`); or `_` if the type says all. Without it,
    `guess` is the example for each `?` extent that no rule fixes, and 2 is that for each `index` argument.
    """
    expect_unfused("concretize", function)
    if function.views or function.definitions:
        raise diagnostic("--concretize has already run on this function", function.location)
    if guess and not args:
        args = format_facts(guessed_facts(function, guess))
    assumptions = Assumptions(_examples(function, args), Nesting(function.tensors()).counts)
    views = _bind_arguments(function, assumptions)
    lessons = None
    while lessons != assumptions.lessons:
        lessons = assumptions.lessons
        for requirement in (*function.requirements, *_written_shapes(function)):
            assumptions.require(requirement)
        new: dict[Tensor, Tensor] = {view.argument: _concrete_view(view, assumptions) for view in views}
        for tensor in function.tensors():
            if tensor not in new:
                new[tensor] = _concrete(tensor, new, assumptions)
            if isinstance(tensor, Permute):
                _fix_short_transposed_row(new[tensor].shape, views, assumptions)
        for result in function.results:
            _classify_row(new[result].shape[-1:], assumptions)
    concrete = function.with_tensors(new, assumptions.resolve)
    factors = (axis.extent for loops in concrete.loops.values() for axis in loops.axes)
    symbols = leaves(*factors).union(*(_symbols_in(tensor) for tensor in new.values()))
    used = sorted((s for s in symbols if isinstance(s, Symbol)), key=lambda symbol: symbol.number)
    concrete = replace(
        concrete,
        requirements=assumptions.guards,
        definitions={symbol: assumptions.definition(symbol) for symbol in used},
        views=[tensor for tensor in new.values() if isinstance(tensor, Strided)],
        undecided=[],
    )
    return _renumbered(concrete)


def _renumbered(function: Function) -> Function:
    """Closes the gaps that symbols left when they turned out to be others, as reading the IR would."""
    symbols = {s: Symbol(number, s.name, s.least, s.example) for number, s in enumerate(function.definitions)}
    if all(old is symbol for old, symbol in symbols.items()):
        return function
    rename = Substitution(lambda atom: symbols.get(atom) if isinstance(atom, Symbol) else None)
    new: dict[Tensor, Tensor] = {}
    for tensor in topological([*function.views, *function.results]):
        new[tensor] = tensor.updated(new.__getitem__, rename)
    return replace(
        function.with_tensors(new, rename),
        definitions={symbols[old]: value for old, value in function.definitions.items()},
        views=[view for view in map(new.get, function.views) if isinstance(view, Strided)],
    )


def _written_shapes(function: Function) -> Iterator[Requirement]:
    for position, result in function.written.items():
        for axis, (extent, wanted) in enumerate(zip(result.shape, function.parameter(position).shape)):
            message = f"axis {axis} of argument {position} has extent {{rhs}}, and cannot hold {{lhs}}"
            yield Requirement(extent, "eq", wanted, message, location=result.location)


def _symbols_in(tensor: Tensor) -> frozenset[Symbol]:
    return frozenset(leaf for leaf in tensor.unknowns if isinstance(leaf, Symbol))


def _examples(function: Function, args: str) -> dict[Fact, int]:
    facts = parse_facts(args) or [None] * len(function.arguments)

    def refuse(message: str) -> Exception:
        return error_at(FuserValueError, f"concretize: {message}", function.location)

    if len(facts) != len(function.arguments):
        raise refuse(f"@{function.name} takes {len(function.arguments)} arguments, not {len(facts)}")
    examples: dict[Fact, int] = {}
    for position, (argument, given) in enumerate(zip(function.arguments, facts)):
        declared = argument.shape if isinstance(argument, Argument) else (argument,)
        static = tuple(n for n in declared if isinstance(n, int))
        if given is None and static != declared:
            raise refuse(f"argument {position} is dynamic; give an example in args=")
        given = given or ArrayFacts(static)
        shape = given.shape
        fits = len(shape) == len(declared) and len(given.strides or shape) == len(shape)
        if not fits or any(isinstance(n, int) and n != m for n, m in zip(declared, shape)):
            wanted = ", ".join(str(n) if isinstance(n, int) else "?" for n in declared)
            raise refuse(f"argument {position} has shape {list(shape)}, but its type says [{wanted}]")
        examples |= {n: m for n, m in zip(declared, shape) if isinstance(n, Fact)}
        if isinstance(argument, Argument):
            if min(shape, default=0) < 0:
                raise refuse(f"argument {position} has a negative extent")
            strides = given.strides or dense_strides(shape, argument.itemsize)
            examples |= {Fact("stride", position, axis): example(n) for axis, n in enumerate(strides)}
            examples[Fact("misalignment", position, 0)] = given.misalignment
    return examples


def _bind_arguments(function: Function, assumptions: Assumptions) -> list[Strided]:
    views = []
    for argument in function.arguments:
        if isinstance(argument, Fact):
            assumptions.bind(argument, assumptions.symbol(argument, None))
        elif not argument.scalar:
            for extent in argument.shape:
                if isinstance(extent, Fact):
                    value = assumptions.value(extent)
                    assumptions.bind(extent, assumptions.symbol(extent, 2) if value > 1 else value)
            _fix_short_rows(argument, assumptions)
            views.append(_view(argument, assumptions))
    return views


def _fix_short_rows(argument: Argument, assumptions: Assumptions) -> None:
    """Only a static axis can be unrolled, and vectors along a short one would be mostly empty."""
    if assumptions.value(product(argument.shape)) < FIXED_FROM:
        return
    strides = {
        axis: abs(assumptions.value(Fact("stride", argument.position, axis))) for axis in range(argument.rank)
    }
    length = 1
    for axis in sorted(filter(strides.__getitem__, strides), key=strides.__getitem__):
        extent = argument.shape[axis]
        length *= assumptions.value(extent)
        if length > SHORT_ROW:
            break
        subject = f"the length of a short row of argument {argument.position}"
        assumptions.require(assumption(extent, "eq", assumptions.value(extent), subject))


def _fix_short_transposed_row(shape: Shape, views: list[Strided], assumptions: Assumptions) -> None:
    """If it is an axis of an argument, as when planes become pixels. A slice's width may well change."""
    if assumptions.value(product(shape)) < FIXED_FROM or assumptions.value(shape[-1]) > SHORT_ROW:
        return
    extent = assumptions.resolve(shape[-1])
    if any(extent in map(assumptions.resolve, view.extents) for view in views):
        subject = "the length of a short row of a transpose"
        assumptions.require(assumption(extent, "eq", assumptions.value(extent), subject))


def _view(argument: Argument, assumptions: Assumptions) -> Strided:
    """The argument's layout. Where its shape is dynamic, so are the strides that do not follow from it."""
    position, itemsize = argument.position, argument.itemsize
    shape = tuple(map(assumptions.resolve, argument.shape))
    if 0 in shape:
        return Strided(argument, shape, dense_strides(shape, itemsize))
    facts = {axis: Fact("stride", position, axis) for axis, extent in enumerate(shape) if extent != 1}
    moving = [axis for axis, fact in facts.items() if assumptions.value(fact)]
    moving.sort(key=lambda axis: abs(assumptions.value(facts[axis])))
    strides: list[Size] = [0] * argument.rank
    packed: Size = itemsize
    for axis in moving:
        fact, value = facts[axis], assumptions.value(facts[axis])
        sign = 1 if value > 0 else -1
        if not leaves(*argument.shape):
            packed = abs(value)
        elif abs(value) != assumptions.value(packed):
            assumptions.require(assumption(fact * sign, "ne", packed, f"{fact}"))
            unit = next(unit for unit in (FULL_ALIGNMENT, itemsize, 1) if value % unit == 0)
            packed = unit * assumptions.symbol(fact * sign // unit, 1)
        strides[axis] = sign * packed
        packed *= shape[axis]
    _classify_row(tuple(shape[axis] for axis in moving[:1]), assumptions)
    address = Fact("misalignment", position, 0)
    alignment = next(unit for unit in (FULL_ALIGNMENT, itemsize, 1) if assumptions.value(address) % unit == 0)
    if alignment != FULL_ALIGNMENT:
        assumptions.require(assumption(address, "ne", 0, f"the address of argument {position} modulo 16"))
    return Strided(argument, shape, tuple(strides), alignment, location=argument.location)


def _classify_row(innermost: Shape, assumptions: Assumptions) -> None:
    for extent in map(assumptions.resolve, innermost):
        if isinstance(extent, Symbol):
            unevenness = choose("ge", extent, ROUND_FROM, extent % ROUND_MULTIPLE, 1)
            if assumptions.value(unevenness) == 0:
                assumptions.factor(extent, ROUND_MULTIPLE, ROUND_FROM // ROUND_MULTIPLE)
            else:
                assumptions.require(
                    assumption(unevenness, "ne", 0, f"a row's length modulo {ROUND_MULTIPLE}")
                )


def _concrete_view(view: Strided, assumptions: Assumptions) -> Tensor:
    subject = f"an extent of argument {view.argument.position}"
    extents = tuple(assumptions.extent(extent, subject) for extent in view.extents)
    view = replace(view, extents=extents, strides=tuple(map(assumptions.resolve, view.strides)))
    says_nothing = view.shape == view.argument.shape and layout_of(view) == layout_of(view.argument)
    return view.argument if says_nothing else view


def _concrete(tensor: Tensor, new: dict[Tensor, Tensor], assumptions: Assumptions) -> Tensor:
    if not tensor.unknowns and not any(leaves(*operand.shape) for operand in tensor.operands):
        return tensor.updated(new.__getitem__)
    for rule in tensor.rules():
        assumptions.require(rule)
    if isinstance(tensor, Reshape):
        _name_split_factors(tensor, assumptions)
    if isinstance(tensor, Reshape | Slice):
        _name_exact_quotients(tensor.extents, assumptions)
    shape = tuple(assumptions.extent(n, f"an extent of {tensor.name}") for n in tensor.shape)
    return tensor.concretized(shape, new.__getitem__, assumptions.resolve)


def _name_split_factors(reshape: Reshape, assumptions: Assumptions) -> None:
    """Assumes that an axis always splits as in the example: (n, c, h) to (n, g, -1) makes c = g * k."""
    for order in (slice(None), slice(None, None, -1)):
        old, new = reshape.source.shape[order], reshape.extents[order]
        for axis, count in itertools.product(range(len(old)), range(1, len(new))):
            extent, before = assumptions.resolve(old[axis]), assumptions.resolve(product(old[:axis]))
            if not isinstance(extent, Symbol) or before == 0:
                continue
            factor, rest = split_multiples(assumptions.resolve(product(new[:count])), before)
            plain = rest == 0 and all(isinstance(a, Symbol) and a is not extent for a in nested_atoms(factor))
            if plain and assumptions.value(factor) > 1 and assumptions.value(extent % factor) == 0:
                assumptions.factor(extent, factor)


def _name_exact_quotients(extents: Shape, assumptions: Assumptions) -> None:
    """Rewrites n as d * (n // d) where the example divides exactly, so that splits and halves add up."""
    for atom in nested_atoms(*extents):
        if isinstance(atom, Quotient):
            dividend, divisor = assumptions.resolve(atom.dividend), assumptions.resolve(atom.divisor)
            exact = divisor != 1 and least(dividend) > 0 and assumptions.value(dividend % divisor) == 0
            if exact and isinstance(dividend, Symbol) and dividend not in leaves(divisor):
                assumptions.factor(dividend, divisor)
