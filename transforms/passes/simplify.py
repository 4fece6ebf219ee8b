"""`--simplify`: removes what does no work."""

from __future__ import annotations

from fuser.dialects.folding import fold
from fuser.dialects.function import Function
from fuser.dialects.loop_state import without_dead_state
from fuser.transforms.analysis.preconditions import expect_unfused


def simplify(function: Function) -> Function:
    """Removes empty tensors, folds movement chains and slices of concats, and drops equal or dead ops.

    A loop loses the entries of its state that never change, or that nothing needs.

    Arithmetic is left exactly as written, so no rounding is lost.
    """
    expect_unfused("simplify", function)
    viewed = {view.argument for view in function.views}  # If one of these is empty, its view is what goes.
    folded = function.rewritten(lambda _, tensor: tensor if tensor in viewed else fold(tensor))
    return without_dead_state(folded)
