"""Every op of the dialect, in the module where MLIR's bindings look for a dialect of this name.

Until they find one, the bindings try the import again for each op and type that they meet, which would take
more time than the passes do.
"""

from fuser.dialects import (
    axis_ops,
    compute_ops,
    gather_ops,
    library_ops,
    requirement,
    resize_ops,
    scan_ops,
    scatter_ops,
    schedule_ops,
    source_ops,
    tally_ops,
    update_ops,
    view_ops,
)

__all__ = [
    "axis_ops",
    "compute_ops",
    "gather_ops",
    "library_ops",
    "requirement",
    "resize_ops",
    "scan_ops",
    "scatter_ops",
    "schedule_ops",
    "source_ops",
    "tally_ops",
    "update_ops",
    "view_ops",
]
