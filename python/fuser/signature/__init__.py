"""How the nested arguments and results of a function map onto the flat ones of a plan."""

from fuser.signature.calls import Call, Parameters
from fuser.signature.flattening import MAX_NESTING, flatten
from fuser.signature.pinned import Pinned
from fuser.signature.signature import Given, Passed, Returned, Signature
from fuser.signature.structure import LEAF, Structure

__all__ = [
    "LEAF",
    "MAX_NESTING",
    "Call",
    "Given",
    "Parameters",
    "Passed",
    "Pinned",
    "Returned",
    "Signature",
    "Structure",
    "flatten",
]
