"""What a pass may demand of its input. Each check names the pass that should have run first."""

from __future__ import annotations

from fuser.dialects.context import diagnostic
from fuser.dialects.function import Call, Function, Output
from fuser.dialects.source_ops import Undefined
from fuser.dialects.tensor import Tensor
from fuser.dialects.update_ops import Overwrite
from fuser.dialects.view_ops import Reshape


def expect_unfused(name: str, function: Function) -> None:
    if function.calls():
        raise diagnostic(f"--{name} must run before --fuse, but this function is fused", function.location)


def expect_concrete(name: str, function: Function) -> None:
    for location in function.first_symbolic:
        raise diagnostic(
            f"--{name} found a symbolic axis; run --concretize first", location or function.location
        )


def expect_fused(name: str, function: Function) -> None:
    expect_concrete(name, function)
    for tensor in outside_kernels(function):
        where = tensor.location or function.location
        raise diagnostic(f"--{name} found {tensor.name} outside a kernel; run --fuse first", where)
    for kernel in function.kernels():
        expect_concrete(name, kernel)


def outside_kernels(function: Function) -> list[Tensor]:
    """The function's ops that the host cannot carry out."""
    return [
        tensor
        for tensor in function.tensors()
        if not (isinstance(tensor, Call | Output | Undefined) or _is_relabelled_output(tensor))
        and not tensor.stored_operands
        and (tensor in function.returned or (tensor.operands and tensor not in function.views))
    ]


def _is_relabelled_output(tensor: Tensor) -> bool:
    return isinstance(tensor, Reshape) and isinstance(tensor.source, Output | Reshape)


def expect_unscheduled(name: str, function: Function) -> None:
    for call in function.calls():
        if "schedule" in call.kernel.attributes:
            later = "--fuse-horizontal" if call.kernel.calls() else "--schedule"
            raise diagnostic(f"--{name} must run before {later}", call.kernel.location)


def expect_bufferized(name: str, function: Function) -> None:
    expect_fused(name, function)
    for update in (tensor for tensor in function.tensors() if isinstance(tensor, Overwrite)):
        if not (isinstance(update.value, Output) and _is_stored(update.value, update.target, update)):
            message = f"--{name} found an update that no kernel stores; run --bufferize first"
            raise diagnostic(message, update.location or function.location)


def _is_stored(output: Output, target: Tensor, update: Overwrite) -> bool:
    call, kernel = output.call, output.call.kernel
    parameters = (
        kernel.parameter(position) for position, passed in enumerate(call.inputs) if passed is target
    )
    if isinstance(member := kernel.results[output.number], Output):
        return any(_is_stored(member, parameter, update) for parameter in parameters)
    return any(update.store(each, output.number) in kernel.stores for each in parameters)


def expect_scheduled(name: str, function: Function) -> None:
    expect_bufferized(name, function)
    for kernel in function.kernels():
        if "schedule" not in kernel.attributes:
            raise diagnostic(
                f"--{name} found a kernel with no schedule; run --schedule first", kernel.location
            )
