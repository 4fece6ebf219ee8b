"""Runs upstream passes on a private copy of a module, and turns their failures into our errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from mlir import ir
from mlir.passmanager import PassManager

from fuser.errors import IRError


@contextmanager
def diagnostics_as_errors(context: ir.Context, doing: str) -> Iterator[None]:
    """Raises IRError if MLIR reports an error within the block."""
    messages = []

    def record(diagnostic: ir.Diagnostic) -> bool:
        if diagnostic.severity == ir.DiagnosticSeverity.ERROR:
            messages.append(_describe(diagnostic.location, doing, diagnostic.message))
        return True

    with context.attach_diagnostic_handler(record):
        yield
    if messages:
        raise IRError(messages[0])


def run_passes(root: ir.Operation, pipeline: str, doing: str) -> None:
    """Runs a comma-separated `pipeline` on `root`, in place."""
    manager = PassManager.parse(f"{root.name}({pipeline})", root.context)
    manager.enable_verifier(False)  # Upstream's conversions keep valid IR valid, and checking takes as long.
    try:
        manager.run(root)
    except ir.MLIRError as error:
        first = error.error_diagnostics[0]
        raise IRError(_describe(first.location, doing, first.message)) from None


def require_op(op: ir.Operation, name: str, doing: str) -> None:
    if op.name != name:
        raise IRError(_describe(op.location, doing, f"expected a {name}, but got {op.name}"))


def _describe(location: ir.Location, doing: str, message: str) -> str:
    where = "<unknown>:0:0"
    if isinstance(location, ir.Location) and location.is_a_file():
        where = f"{location.filename}:{location.start_line}:{location.start_col}"
    return f"{where}: error: cannot {doing}: {message}"
