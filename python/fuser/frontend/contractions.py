"""Sums of products over named axes: matrix products, and all that `einsum` can say.

They are made of broadcasts, multiplications and sums, so they fuse with their neighbours. That suits those
which are bound by memory. The others are library steps.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from fuser.dialects.algebra import Size, minimum, product
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.view_ops import Permute
from fuser.errors import FuserValueError
from fuser.frontend import elementwise, movement, reductions
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import Builder, Value
from fuser.frontend.library import library_step
from fuser.frontend.primitives import cast

MOST_UNROLLED_TERMS = 16
"""A sum this short is written out term by term, which makes it elementwise work."""
SHORT_SIDE = 4
"""A run-time extent this short is specialized: it counts channels or coordinates, and seldom changes."""
THIN_SIDE = 16
"""Up to this shortest side, our kernels take at most about twice as long as BLAS on one core."""
SMALL_PRODUCT = 1 << 18
"""Multiplications: so few take some tens of microseconds, however they are done."""

Label = Hashable


class Factor(NamedTuple):
    """A value with a label for each axis."""

    value: Value
    labels: tuple[Label, ...]

    @property
    def extents(self) -> dict[Label, Size]:
        return dict(zip(self.labels, self.value.shape))

    def along(self, labels: Sequence[Label]) -> Value:
        """Its axes in this order, with an extent of 1 for each label that it lacks."""
        order = [self.labels.index(label) for label in labels if label in self.labels]
        lacking = [axis for axis, label in enumerate(labels) if label not in self.labels]
        return movement.expand_dims(movement.permute(self.value, order), lacking)

    def at(self, positions: dict[Label, int]) -> Factor:
        """One position of some axes, with those axes dropped."""
        spans = {self.labels.index(label): (at, 1, 1) for label, at in positions.items()}
        kept = tuple(label for label in self.labels if label not in positions)
        return Factor(movement.squeeze(movement.window(self.value, spans), list(spans)), kept)


def contract(name: str, factors: Sequence[Factor], result: Sequence[Label]) -> Value:
    """The product of the factors, summed over each label that `result` lacks. `name` is the op to blame.

    The factors have one dtype. Axes with one label must have one extent, or 1 if they are in different
    factors. Halves are multiplied and added in float32, and rounded once.
    """
    dtype = factors[0].value.dtype
    pending = _conformed(name, [_without_repeats(name, factor) for factor in factors])
    pending = [Factor(reductions.widened(value), labels) for value, labels in pending]

    def needed_beyond(*numbers: int) -> list[Label]:
        others = (factor.labels for number, factor in enumerate(pending) if number not in numbers)
        own = {label for number in numbers for label in pending[number].labels}
        return [label for label in dict.fromkeys(itertools.chain(result, *others)) if label in own]

    def elements_left(pair: tuple[int, int]) -> int:
        extents = pending[pair[0]].extents | pending[pair[1]].extents
        return math.prod(pending[0].value.builder.example(extents[label]) for label in needed_beyond(*pair))

    pending = [_sum_to(factor, needed_beyond(number)) for number, factor in enumerate(pending)]
    while len(pending) > 1:
        first, second = min(itertools.combinations(range(len(pending)), 2), key=elements_left)
        kept = needed_beyond(first, second)
        pending[first] = _contract_pair(pending[first], pending.pop(second), kept)
    return cast(pending[0].along(result), dtype)


def _without_repeats(name: str, factor: Factor) -> Factor:
    """Takes the diagonal wherever two axes have one label."""
    value, labels = factor
    for first, second in itertools.combinations(range(value.rank), 2):
        if labels[first] == labels[second]:
            message = f"{name}: axes with the label {labels[first]!r} have the sizes {{lhs}} and {{rhs}}"
            value.builder.require(value.shape[first], "eq", value.shape[second], message)
            others = (label for axis, label in enumerate(labels) if axis not in (first, second))
            diagonal = movement.diagonal(value, first, second)
            return _without_repeats(name, Factor(diagonal, (*others, labels[first])))
    return factor


def _conformed(name: str, factors: Sequence[Factor]) -> list[Factor]:
    """The factors without their axes of extent 1, and with one spelling of each label's extent."""
    builder = factors[0].value.builder
    squeezed = [
        factor.at({label: 0 for label, n in factor.extents.items() if builder.decide(n, "eq", 1)})
        for factor in factors
    ]
    extents: dict[Label, Size] = {}
    for label, extent in (item for factor in squeezed for item in factor.extents.items()):
        if not builder.decide(extents.setdefault(label, extent), "eq", extent):
            shapes = " ".join(str(factor.value.example_shape) for factor in factors)
            message = f"{name}: operands could not be broadcast together with shapes {shapes}"
            raise builder.error(FuserValueError, message)
        if isinstance(extent, int) or builder.decide(extent, "le", SHORT_SIDE):
            extents[label] = builder.specialize(extent)
    return [
        Factor(movement.window(value, {axis: (0, 1, extents[at]) for axis, at in enumerate(labels)}), labels)
        for value, labels in squeezed
    ]


def _sum_to(factor: Factor, kept: Collection[Label]) -> Factor:
    summed = {label: extent for label, extent in factor.extents.items() if label not in kept}
    labels = tuple(label for label in factor.labels if label in kept)
    if summed and _are_few(summed, MOST_UNROLLED_TERMS):
        return Factor(_total(factor.at(positions).value for positions in _positions(summed)), labels)
    axes = [factor.labels.index(label) for label in summed]
    return Factor(reductions.reduce(factor.value, "sum", axes), labels)


def _contract_pair(a: Factor, b: Factor, kept: Sequence[Label]) -> Factor:
    builder, extents = a.value.builder, a.extents | b.extents
    summed = {label: extent for label, extent in extents.items() if label not in kept}
    rows = product(extent for label, extent in a.extents.items() if label not in b.labels)
    columns = product(extent for label, extent in b.extents.items() if label not in a.labels)
    if not _is_bound_by_memory(builder, rows, product(summed.values()), columns, product(extents.values())):
        return _by_library(a, b, list(summed))
    if _are_few(summed, MOST_UNROLLED_TERMS):
        terms = (
            elementwise.multiply(a.at(at).along(kept), b.at(at).along(kept)) for at in _positions(summed)
        )
        return Factor(_total(terms), tuple(kept))
    smaller, larger = sorted(map(_untransposed, (a, b)), key=lambda f: builder.example(f.value.size))
    own = {label: extent for label, extent in smaller.extents.items() if label not in larger.labels}
    along_rows = larger.labels[-1] in summed
    if not own or not _are_few(own, THIN_SIDE if along_rows else SHORT_SIDE):
        return _summed_product(larger, smaller, kept)
    # One sum for each column of a thin factor: they share a kernel, and each load of the larger factor.
    if along_rows and smaller.labels[-1] in own:
        smaller = _stored(smaller, [*own, *(label for label in larger.labels if label in smaller.labels)])
    others = [label for label in kept if label not in own]
    sums = [_summed_product(larger, smaller.at(at), others).along([*others, None]) for at in _positions(own)]
    shape = [*sums[0].shape[:-1], *own.values()]
    return Factor(movement.reshape(movement.concatenate(sums, len(others)), shape), (*others, *own))


def _summed_product(larger: Factor, smaller: Factor, kept: Collection[Label]) -> Factor:
    """A long sum is cut into chunks as if it were row-major, so the larger factor sets the order."""
    order = tuple(dict.fromkeys([*larger.labels, *smaller.labels]))
    return _sum_to(Factor(elementwise.multiply(larger.along(order), smaller.along(order)), order), kept)


def _stored(factor: Factor, labels: Sequence[Label]) -> Factor:
    reason = "the thin factor of a product is transposed once, so that both are read along rows"
    value = factor.along(labels)
    stage = Stage(value.tensor, "global", reason=reason, location=value.builder.locate())
    return Factor(Value(value.builder, stage, value.dtype), tuple(labels))


def _is_bound_by_memory(
    builder: Builder, rows: Size, inner: Size, columns: Size, multiplications: Size
) -> bool:
    """Whether products of rows x inner matrices and inner x columns ones are for our kernels.

    Each element that they move takes part in about as many multiplications as their shortest side is long.
    """
    shortest = minimum(minimum(rows, inner), columns)
    if builder.decide(shortest, "le", THIN_SIDE) or builder.decide(multiplications, "eq", 0):
        return True
    return builder.decide(multiplications, "le", SMALL_PRODUCT)


def _by_library(a: Factor, b: Factor, summed: list[Label]) -> Factor:
    """As a batch of matrix products."""
    extents = a.extents | b.extents
    batch = [label for label in a.labels if label in b.labels and label not in summed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]

    def shape(*sides: list[Label]) -> list[Size]:
        return [
            *(extents[label] for label in batch),
            *(product(map(extents.__getitem__, side)) for side in sides),
        ]

    left = movement.reshape(a.along([*batch, *rows, *summed]), shape(rows, summed))
    right = movement.reshape(b.along([*batch, *summed, *columns]), shape(summed, columns))
    products = library_step("matmul", [left, right], shape(rows, columns), [left.dtype] * 3)
    labels = (*batch, *rows, *columns)
    return Factor(movement.reshape(products, [extents[label] for label in labels]), labels)


def _untransposed(factor: Factor) -> Factor:
    value, labels = factor
    if not isinstance(value.tensor, Permute):
        return factor
    inverse = [value.tensor.order.index(axis) for axis in range(value.rank)]
    source = Value(value.builder, value.tensor.source, value.dtype)
    return _untransposed(Factor(source, tuple(labels[axis] for axis in inverse)))


def _are_few(extents: dict[Label, Size], most: int) -> bool:
    count = product(extents.values())
    return isinstance(count, int) and 0 < count <= most


def _positions(summed: dict[Label, Size]) -> Iterator[dict[Label, int]]:
    ranges = [range(extent) for extent in summed.values() if isinstance(extent, int)]
    return (dict(zip(summed, positions, strict=True)) for positions in itertools.product(*ranges))


def _total(terms: Iterator[Value]) -> Value:
    """It starts from zero as any sum does, which makes a total of -0.0 positive."""
    first = next(terms)
    return reduce(elementwise.add, terms, elementwise.add(broadcast_to(first.like(0), first.shape), first))
