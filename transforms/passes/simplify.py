"""`--simplify`: removes what does no work."""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.folding import fold
from fuser.dialects.function import Function
from fuser.dialects.loop_state import without_dead_state
from fuser.dialects.tensor import Tensor
from fuser.dialects.update_ops import Update
from fuser.transforms.analysis.preconditions import expect_unfused


def simplify(function: Function) -> Function:
    """Removes empty tensors, folds movement chains and slices of concats, and drops equal or dead ops.

    A loop loses the entries of its state that never change, or that nothing needs. An update goes if
    the next one replaces the same window, and nothing else sees the rest.

    Arithmetic is left exactly as written, so no rounding is lost.
    """
    expect_unfused("simplify", function)
    viewed = {view.argument for view in function.views}  # If one of these is empty, its view is what goes.
    folded = function.rewritten(lambda _, tensor: tensor if tensor in viewed else fold(tensor))
    return _without_overwritten_updates(without_dead_state(folded))


def _without_overwritten_updates(function: Function) -> Function:
    """In `x[1:] += a; x[1:] *= b`, the first window goes straight to the second, and never into x."""
    overwritten = {
        update.target
        for update in function.tensors()
        if isinstance(update, Update) and _hides(update, update.target)
    }
    overwritten -= set(function.results)
    for user in function.tensors() if overwritten else ():
        overwritten -= {
            operand for operand in user.operands if not _hides(user, operand) and not _reads_window(user)
        }

    def bypass(old: Tensor, tensor: Tensor) -> Tensor:
        earlier = tensor.operands[0] if old.operands and old.operands[0] in overwritten else None
        if not isinstance(earlier, Update):
            return tensor
        return replace(tensor, target=earlier.target) if isinstance(tensor, Update) else earlier.value

    return function.mapped(bypass) if overwritten else function


def _hides(later: Tensor, earlier: Tensor) -> bool:
    if not (isinstance(later, Update) and isinstance(earlier, Update)) or later.value is earlier:
        return False
    return later.window_of(earlier).identity() == earlier.window_of(earlier).identity()


def _reads_window(user: Tensor) -> bool:
    update = user.operands[0]
    return isinstance(update, Update) and user.identity() == update.window_of(update).identity()
