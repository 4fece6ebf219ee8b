"""Whether a window of a tensor can be overwritten while its new elements are still being computed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from fuser.dialects.algebra import Role, bounds, least, variable
from fuser.dialects.algebra.indices import Index, unwrapper
from fuser.dialects.tensor import Tensor, Use
from fuser.dialects.update_ops import Update
from fuser.transforms.analysis.demands import Demands, Wanted

MAX_FOLLOWED_INDICES = 64
"""A tensor that is wanted at more is taken to be wanted everywhere."""


def reads_what_it_overwrites(
    update: Update,
    roots: Iterable[Use],
    written: Index | None,
    order: Mapping[Tensor, int],
    is_computed_before: Callable[[Tensor], bool] = lambda _: False,
) -> bool:
    """Whether the `roots` of one point need an element of the window that another point writes.

    `written` is the element of the target that the point itself writes, if it has one to itself.
    """
    read = indices_read(roots, order, lambda tensor: tensor is update.target or is_computed_before(tensor))
    return any(index != written and not _is_outside(index, update) for index in read.get(update.target, ()))


def indices_read(
    roots: Iterable[Use], order: Mapping[Tensor, int], is_leaf: Callable[[Tensor], bool] = lambda _: False
) -> dict[Tensor, list[Index]]:
    """What the roots of one point may need of each tensor, as far back as memory or a leaf."""
    demands, unwrap = Demands(), unwrapper()

    def visit(tensor: Tensor, wanted: Wanted) -> Iterable[Use]:
        if tensor.in_memory or is_leaf(tensor):
            return ()
        if tensor.needs_tile:  # A tile holds more than one point's elements.
            return [Use(tensor.operands[0], _anywhere(tensor.operands[0], order), ())]
        return demands.inline(
            tensor, wanted if len(wanted) <= MAX_FOLLOWED_INDICES else {_anywhere(tensor, order): ()}
        )

    for root in roots:
        demands.want(root)
    demands.pull(order, visit)
    return {tensor: [tuple(map(unwrap, index)) for index in own] for tensor, own in demands.wanted.items()}


def _anywhere(tensor: Tensor, order: Mapping[Tensor, int]) -> Index:
    return tuple(variable(Role.ROW, extent, order[tensor], axis) for axis, extent in enumerate(tensor.shape))


def _is_outside(index: Index, update: Update) -> bool:
    for at, start, step, count in zip(index, update.starts, update.steps, update.value.shape):
        lowest, highest = bounds(at - start)
        between_steps = least((at - start) % step) > 0
        if between_steps or least(-highest) > 0 or least(lowest - (count - 1) * step) > 0:
            return True
    return False
