"""`--fuse`: cuts a function into kernels."""

from __future__ import annotations

from fuser.dialects.compute_ops import Reduction
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function
from fuser.dialects.source_ops import Undefined
from fuser.transforms.analysis.preconditions import expect_concrete, expect_unfused
from fuser.transforms.fusion.kernels import fused
from fuser.transforms.fusion.outlining import name_kernels
from fuser.transforms.machine.names import machine_named


def fuse(function: Function, *, target: str = "cpu") -> Function:
    """Cuts the function into private kernels, and a host function that calls them.

    Everything is inlined into its users, except where that would repeat a reduction or a costly tensor.
    Results that share a producer or an input share a kernel, unless their sizes are far apart. A kernel's
    `iterdomain.notes` give the reason for each cut, and `iterdomain.frame_axes` lines its results up.

    Loops stay in the host function. So does an update that is marked `in_place`, with a kernel for its value:
    one of a written argument or of a loop's state, or one of a long chain. A large update whose value reads
    neighbours is inlined if it is in a loop, which then alternates between two buffers. A concat of over 128
    pieces becomes such a chain.

    A scatter becomes a kernel's `deposit` and the host's `settle`. A library step gets a kernel to itself,
    with those views of its operands that are only strides.

    A kernel has one schedule. A producer that loops are written for shares a kernel with its users if they
    have no loops and no reduction, and want only neighbouring elements; otherwise it gets its own.
    """
    expect_unfused("fuse", function)
    expect_concrete("fuse", function)
    for tensor in function.tensors():
        if 0 in tensor.shape and not (isinstance(tensor, Undefined) and tensor in function.results):
            raise diagnostic("--fuse found an empty tensor; run --simplify first", tensor.location)
        if isinstance(tensor, Reduction) and not tensor.is_plain:
            raise diagnostic(f"--fuse found {tensor.name}; run --decompose-reductions first", tensor.location)
    return name_kernels(fused(function, machine_named(target)))
