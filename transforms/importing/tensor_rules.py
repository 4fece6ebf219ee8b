"""Rules for the ops of the `tensor` dialect."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from fuser.dialects.algebra import Size, product
from fuser.dialects.algebra.indices import Shape
from fuser.dialects.resize_ops import Concat, Pad, Slice
from fuser.dialects.source_ops import Constant, Undefined
from fuser.dialects.tensor import Tensor
from fuser.dialects.update_ops import Update
from fuser.transforms.importing.elements import (
    Meaning,
    after_checks,
    apply,
    as_data,
    compared,
    positions,
    reshaped,
    select,
    stretched,
)
from fuser.transforms.importing.lookups import looked_up
from fuser.transforms.importing.site import Body, Site
from fuser.transforms.importing.sizes import size_at

_WINDOW = "static_offsets", "static_sizes", "static_strides"


def _declared_shape(site: Site, first: int) -> Shape:
    """The result type's, with the operands from `first` on for each `?`."""
    dynamic = iter(site.operands[first:])
    return site.extents([next(dynamic) if extent is None else extent for extent in site.declared])


def _empty(site: Site) -> Tensor:
    return Undefined(_declared_shape(site, 0), site.dtype)


def _splat(site: Site) -> Tensor:
    return stretched(as_data(site.operands[0]), _declared_shape(site, 1))


def _body_over(site: Site, shape: Shape) -> Body:
    return site.importer.read_body(site.op, [positions(shape, axis) for axis in range(len(shape))], shape)


def _generate(site: Site) -> Tensor:
    shape = _declared_shape(site, 0)
    (element,), checks = _body_over(site, shape)
    return stretched(after_checks(element, checks), shape)


def _from_elements(site: Site) -> Tensor:
    shape, elements = _declared_shape(site, 0), list(map(as_data, site.operands))
    if len(elements) < 2:
        return reshaped(elements[0], shape) if elements else Undefined(shape, site.dtype)
    return reshaped(Concat(tuple(reshaped(element, [1]) for element in elements), 0), shape)


def _extract(site: Site) -> Tensor:
    table, *indices = site.operands
    return looked_up(table, indices, site.importer.loops, may_stray=site.importer.condition is not None)


def _pad(site: Site) -> Tensor:
    source = site.operands[0]
    low, high = (site.sizes(widths, "a width") for widths in site.mixed(1, "static_low", "static_high"))
    widths = tuple(zip(low, high))
    padded = Pad(source, Constant.of(0, source.dtype), widths)
    (fill,), checks = _body_over(site, padded.shape)
    if checks:
        raise site.refusal("its region may assert only on sizes")
    if fill.rank == 0:
        return Pad(source, fill, widths)
    is_inside = Pad(stretched(Constant.of(True), source.shape), Constant.of(False), widths)
    return select(is_inside, padded, fill)


def _concat(site: Site) -> Tensor:
    axis = site.op.attributes["dim"].value
    joined = Concat(tuple(site.operands), axis)
    for rule in joined.rules():  # These hold even if only its shape is used.
        site.importer.require(rule.lhs, rule.predicate, rule.rhs, rule.message)
    return joined


def _groups(site: Site) -> list[list[int]]:
    return [[axis.value for axis in group] for group in site.op.attributes["reassociation"]]


def _collapse_shape(site: Site) -> Tensor:
    source = site.operands[0]
    return reshaped(source, [product(source.shape[axis] for axis in group) for group in _groups(site)])


def _expand_shape(site: Site) -> Tensor:
    source, shape = site.operands[0], site.extents(site.mixed(1, "static_output_shape")[0])
    for axis, group in enumerate(_groups(site)):
        message = f"axis {axis} has extent {{lhs}}, but is split into extents that multiply to {{rhs}}"
        site.require(source.shape[axis], "eq", product(shape[part] for part in group), message)
    return reshaped(source, shape)


def _reshape(site: Site) -> Tensor:
    source, shape = site.operands
    extents: list[Meaning] = []
    for axis in range(len(site.declared)):
        size, requirements = size_at(shape, (axis,)) or (shape, [])
        for rule in requirements:
            site.importer.require(rule.lhs, rule.predicate, rule.rhs, rule.message)
        extents.append(size)
    wanted = site.extents(extents)
    site.require(source.size, "eq", product(wanted), "cannot fit {lhs} elements into {rhs}")
    return reshaped(source, wanted)


def _without_dropped_axes(site: Site, shape: Shape, declared: Sequence[int | None]) -> list[Size]:
    """A window's shape at the lower rank of `declared`, which leaves out sizes that are written as 1."""
    kept: list[Size] = []
    for extent, written in zip(shape, site.op.attributes["static_sizes"]):
        if len(kept) < len(declared) and (written != 1 or declared[len(kept)] == 1):
            kept.append(extent)
    return kept


def _as_view(offsets: list[Meaning], strides: list[Meaning]) -> tuple[Shape, tuple[int, ...]] | None:
    """The starts and steps of a slice, whose starts cannot be data and whose steps are constants."""
    starts = tuple(offset for offset in offsets if not isinstance(offset, Tensor))
    steps = tuple(stride for stride in strides if isinstance(stride, int) and stride != 0)
    return (starts, steps) if len(starts) == len(steps) == len(offsets) else None


def _check_window(
    site: Site, whole: Tensor, offsets: list[Meaning], shape: Shape, strides: list[Meaning]
) -> None:
    for axis, (offset, count, stride) in enumerate(zip(offsets, shape, strides)):
        last = apply("arith.addi", offset, apply("arith.muli", count - 1, stride))
        are_inside = (compared("ult", end, whole.shape[axis]) for end in (offset, last))
        fits = apply("arith.ori", compared("eq", count, 0), apply("arith.andi", *are_inside))
        site.importer.assume(fits, f"{site.op.name}: the window is out of bounds on axis {axis}")


def _extract_slice(site: Site) -> Tensor:
    source = site.operands[0]
    offsets, sizes, strides = site.mixed(1, *_WINDOW)
    shape = site.extents(sizes)
    window: Tensor
    if view := _as_view(offsets, strides):
        window = Slice(source, *view, shape)
    else:
        _check_window(site, source, offsets, shape, strides)
        indices = [
            apply("arith.addi", offset, apply("arith.muli", positions(shape, axis), stride))
            for axis, (offset, stride) in enumerate(zip(offsets, strides))
        ]
        window = stretched(looked_up(source, indices, shape, may_stray=True), shape)
    return reshaped(window, _without_dropped_axes(site, shape, site.declared))


def _insert_slice(site: Site) -> Tensor:
    value, target = site.operands[:2]
    offsets, sizes, strides = site.mixed(2, *_WINDOW)
    shape, declared = site.extents(sizes), site.importer.type_of(site.op.operands[0])[0] or ()
    value = site.conformed(value, _without_dropped_axes(site, shape, declared), "the source")
    return _inserted(site, reshaped(value, shape), target, offsets, strides)


def _insert(site: Site) -> Tensor:
    element, target, *indices = site.operands
    return _inserted(site, reshaped(as_data(element), [1] * target.rank), target, indices, [1] * target.rank)


def _inserted(
    site: Site, value: Tensor, target: Tensor, offsets: list[Meaning], strides: list[Meaning]
) -> Tensor:
    view = _as_view(offsets, strides)
    if view and all(step > 0 for step in view[1]):
        return Update(target, value, *view)
    _check_window(site, target, offsets, value.shape, strides)
    indices, conditions = [], []
    for axis, (offset, stride) in enumerate(zip(offsets, strides)):
        site.importer.assume(compared("ne", stride, 0), f"{site.op.name}: the stride of axis {axis} is 0")
        index = apply("arith.subi", positions(target.shape, axis), offset)
        if stride != 1:
            conditions.append(compared("eq", apply("arith.remsi", index, stride), 0))
            index = apply("arith.divsi", index, stride)
        conditions.append(compared("ult", index, value.shape[axis]))
        indices.append(index)
    is_inside = reduce(lambda a, b: apply("arith.andi", a, b), conditions)
    return select(is_inside, looked_up(value, indices, target.shape, may_stray=True), target)


TENSOR_RULES: dict[str, Callable[[Site], object]] = {
    "tensor.collapse_shape": _collapse_shape,
    "tensor.concat": _concat,
    "tensor.empty": _empty,
    "tensor.expand_shape": _expand_shape,
    "tensor.extract": _extract,
    "tensor.extract_slice": _extract_slice,
    "tensor.from_elements": _from_elements,
    "tensor.generate": _generate,
    "tensor.insert": _insert,
    "tensor.insert_slice": _insert_slice,
    "tensor.pad": _pad,
    "tensor.reshape": _reshape,
    "tensor.splat": _splat,
}
