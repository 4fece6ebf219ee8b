"""`--decompose-reductions`: leaves only plain reductions that can fill the machine."""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.compute_ops import Reduce, Reduction
from fuser.dialects.function import Function
from fuser.dialects.requirement import Requirement
from fuser.dialects.scan_ops import Scan
from fuser.dialects.scatter_ops import Scatter
from fuser.dialects.tensor import Tensor, topological
from fuser.transforms.analysis.preconditions import expect_concrete, expect_unfused
from fuser.transforms.fusion.chunked_reductions import decompose_for
from fuser.transforms.fusion.decomposition import apply, decompose
from fuser.transforms.fusion.parallel_walks import decompose_scan, decompose_scatter
from fuser.transforms.fusion.searches import long_searches, search_in_pieces
from fuser.transforms.fusion.second_passes import SecondPass, rows_of, second_passes
from fuser.transforms.fusion.tallies import Plans, plan_tallies
from fuser.transforms.machine.model import Machine
from fuser.transforms.machine.names import machine_named


def decompose_reductions(function: Function, *, target: str = "cpu") -> Function:
    """Rewrites `welford`, `argmax` and `argmin` as two plain passes over a row, which stays on chip between.
    The search of a long row takes the extreme of each piece, and passes again over only the best piece.

    When there are too few rows to fill the machine, it also splits the reduced axis into chunks of a fixed
    length. One kernel reduces each chunk and a second combines them in order, so the result does not depend
    on the number of threads. Rows too long to stay on chip between two passes are cut too, so that they are
    read once: each chunk sums its exponentials or squares about its own maximum or mean, and the second
    kernel corrects them.

    A reduction down long columns becomes a `tally` and a small reduction of that, if a kernel that runs along
    the rows passes over the same elements and can keep the tally as it goes.

    Few long scans are cut likewise: each chunk is scanned on top of the totals of those before it. A scatter
    that crowds a small target goes into private copies of it, which are then joined. On a GPU a scatter
    becomes `unordered`; one that sets elements first finds the last writer of each.
    """
    expect_unfused("decompose-reductions", function)
    expect_concrete("decompose-reductions", function)
    if not any(isinstance(tensor, Reduction | Scan | Scatter) for tensor in function.tensors()):
        return function
    machine = machine_named(target)
    guards: list[Requirement] = []
    plans = plan_tallies(function, machine, guards, lambda plans: _decomposed(function, machine, plans, []))
    decomposed = _decomposed(function, machine, plans, guards)
    return replace(decomposed, requirements=[*function.requirements, *dict.fromkeys(guards)])


def _decomposed(function: Function, machine: Machine, plans: Plans, guards: list[Requirement]) -> Function:
    scheduled = {(t.source, t.axes) for t in function.loops if isinstance(t, Reduction)}
    seconds = second_passes(function)
    revisited = set(seconds.values())
    searches = long_searches(function, machine, guards)

    def rewrite(old: Tensor, tensor: Tensor) -> Tensor:
        if isinstance(tensor, Reduction) and (old.looped_over, old.reduced_axes) in scheduled:
            result = decompose(tensor, None)
        elif isinstance(tensor, Reduce) and old in searches:
            result = search_in_pieces(tensor, searches[old])
        elif isinstance(tensor, Reduce) and old in plans:
            wide = decompose_for(machine, plans[old].of_tally(tensor), guards)
            result = wide if wide.dtype == tensor.dtype else apply("arith.truncf", wide, to=tensor.dtype)
        elif isinstance(tensor, Reduction) and isinstance(old, Reduction):
            second = SecondPass.of(tensor) if old in seconds else None
            result = decompose_for(
                machine, tensor, guards, old in seconds or rows_of(old) in revisited, second
            )
        elif isinstance(tensor, Scan) and old not in function.loops:
            result = decompose_scan(tensor, machine, guards)
        elif isinstance(tensor, Scatter):
            result = decompose_scatter(tensor, machine, guards)
        else:
            return tensor
        for new in topological([result], tensor.operands.__contains__):
            new.location = new.location or tensor.location
        return result

    return function.rewritten(rewrite)
