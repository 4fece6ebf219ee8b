"""`--import-upstream`: turns `tensor` and `linalg` ops into ours."""

from __future__ import annotations

from fuser.dialects.module import Module
from fuser.dialects.reader import read_module, refuse_code
from fuser.transforms.importing.reader import UpstreamReader


def import_upstream(module: Module) -> None:
    """Rewrites `tensor` and `linalg` ops on tensors, and the scalar code around them, as `iterdomain` ops.

    Sizes that upstream requires to be equal, and each `cf.assert` on sizes, become an `iterdomain.require`.
    Private functions are inlined, and ops of our own dialect stay. [Upstream IR](upstream.md) lists what is
    accepted; anything else is an error at its line.
    """
    op = module.operation()
    refuse_code(op)
    module.update(read_module(op, UpstreamReader))
