"""The back end of `torch.compile(model, backend="fuser")`.

AOTAutograd gives it graphs of ATen ops. `claims` picks the memory-bound ones, `partition` groups them, and
`rewrite` puts a call in place of each group. `fused` compiles those through `ops` and the shared builder.
"""

from fuser.torch_backend.entry import backend
from fuser.torch_backend.report import GraphReport, Report, reporting

__all__ = ["GraphReport", "Report", "backend", "reporting"]
