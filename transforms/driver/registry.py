"""How a pass is declared, and what it may demand of its input."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from mlir import ir

from fuser.dialects.context import diagnostic
from fuser.dialects.function import Call, Function, Output
from fuser.dialects.movement_ops import Reshape
from fuser.dialects.reader import read_module
from fuser.dialects.source_ops import Undefined
from fuser.dialects.tensor import Tensor
from fuser.dialects.writer import write_module
from fuser.errors import FuserValueError
from fuser.transforms.machine.target import target_named

Run = TypeVar("Run", bound=Callable[..., Any])


@dataclass(frozen=True)
class Pass:
    """A pass over a module. Its options and their defaults are its function's keyword-only parameters."""

    name: str
    run: Callable[..., None]
    declared: Callable[..., Any]

    @property
    def defaults(self) -> dict[str, Any]:
        return {name.replace("_", "-"): value for name, value in self._defaults().items()}

    @property
    def documentation(self) -> str:
        return inspect.getdoc(self.declared) or ""

    @property
    def summary(self) -> str:
        return " ".join(self.documentation.partition("\n\n")[0].split())

    def _defaults(self) -> dict[str, Any]:
        return dict(self.declared.__kwdefaults__ or {})

    def options(self, text: str) -> dict[str, Any]:
        """Parses `name=value name=value`."""
        options = self._defaults()
        for entry in text.split():
            written, _, value = entry.partition("=")
            name = written.replace("-", "_")
            if name not in options:
                known = ", ".join(self.defaults) or "none"
                raise FuserValueError(f"--{self.name} has no option '{written}'; its options are: {known}")
            if isinstance(options[name], int) and not (value.isascii() and value.isdecimal()):
                raise FuserValueError(f"--{self.name}: {written} must be a number, not '{value}'")
            options[name] = type(options[name])(value)
        if "target" in options:
            target_named(options["target"])
        return options


PASSES: dict[str, Pass] = {}


def module_pass(name: str) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        PASSES[name] = Pass(name, run, run)
        return run

    return register


def function_pass(name: str) -> Callable[[Run], Run]:
    """Declares a pass that maps each public function to a new one, or to itself if it has nothing to do."""

    def register(transform: Run) -> Run:
        def run(module: ir.Operation, **options: Any) -> None:
            old = read_module(module)
            new = [transform(function, **options) for function in old]
            if new != old:
                write_module(module, new)

        PASSES[name] = Pass(name, run, transform)
        return transform

    return register


def choice(name: str, option: str, value: str, *allowed: str) -> str:
    if value not in allowed:
        raise FuserValueError(f"--{name}: {option} is one of {', '.join(allowed)}, not '{value}'")
    return value


def expect_unfused(name: str, function: Function) -> None:
    if function.calls():
        raise diagnostic(f"--{name} must run before --fuse, but this function is fused", function.location)


def expect_concrete(name: str, function: Function) -> None:
    for location in function.first_symbolic():
        raise diagnostic(
            f"--{name} found a symbolic axis; run --concretize first", location or function.location
        )


def expect_fused(name: str, function: Function) -> None:
    expect_concrete(name, function)
    for tensor in function.tensors():
        is_host_op = isinstance(tensor, Call | Output | Undefined) or is_relabelled_output(tensor)
        if not is_host_op and (
            tensor in function.results or (tensor.operands and tensor not in function.views)
        ):
            where = tensor.location or function.location
            raise diagnostic(f"--{name} found {tensor.name} outside a kernel; run --fuse first", where)
    for kernel in kernels_of(function):
        expect_concrete(name, kernel)


def is_relabelled_output(tensor: Tensor) -> bool:
    return isinstance(tensor, Reshape) and isinstance(tensor.source, Output | Reshape)


def kernels_of(function: Function) -> list[Function]:
    """The kernels that compute, in launch order: the members of a horizontal kernel stand in for it."""
    return [kernel for call in function.calls() for kernel in kernels_of(call.kernel) or [call.kernel]]


def map_kernels(function: Function, transform: Callable[[Function], Function]) -> Function:
    """Replaces each kernel that computes. The function itself comes back if none changes."""
    return function.with_kernels(lambda k: map_kernels(k, transform) if k.calls() else transform(k))


def expect_unscheduled(name: str, function: Function) -> None:
    for call in function.calls():
        if "schedule" in call.kernel.attributes:
            later = "--fuse-horizontal" if call.kernel.calls() else "--schedule"
            raise diagnostic(f"--{name} must run before {later}", call.kernel.location)


def expect_scheduled(name: str, function: Function) -> None:
    expect_fused(name, function)
    for kernel in kernels_of(function):
        if "schedule" not in kernel.attributes:
            raise diagnostic(
                f"--{name} found a kernel with no schedule; run --schedule first", kernel.location
            )
