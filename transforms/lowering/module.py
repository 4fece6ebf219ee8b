"""Lowers each kernel of a module, and leaves a launch in its place."""

from __future__ import annotations

import re

from mlir import ir

from fuser.dialects.attributes import to_attribute
from fuser.dialects.function import Function
from fuser.dialects.module import Module
from fuser.transforms.analysis.preconditions import expect_scheduled
from fuser.transforms.lowering.backend import Backend
from fuser.transforms.lowering.kernel import KernelLowering
from fuser.transforms.machine.model import Machine
from fuser.transforms.machine.names import machine_named

_TARGET = "iterdomain.target"


def lower_module(module: Module, name: str, backend: Backend) -> None:
    """`name` is that of the pass."""
    units: dict[str, tuple[str, ir.Operation]] = {}
    checks = 0
    has_several = sum(len(function.calls()) for function in module.functions()) > 1

    def lower(kernel: Function) -> Function:
        nonlocal checks
        lowering = KernelLowering(kernel, backend, checks)
        # Kernels with the same text share their code. Printing is slow, so a lone one is spared it.
        text = (
            lowering.abi.op.get_asm(print_generic_op_form=True, use_local_scope=True) if has_several else ""
        )
        if text not in units:
            units[text] = _symbol(kernel.name, len(units)), lowering.abi.op
            lowering.abi.rename(units[text][0])
        stub = lowering.stub(units[text][0])
        checks += len(stub.launch.checks) if stub.launch else 0
        return stub

    hosts = []
    for function in module.functions():
        expect_scheduled(name, function)
        checks = 0
        hosts.append(function.with_kernels(lower))
    module.update(hosts)
    op = module.operation()
    op.attributes[_TARGET] = to_attribute(backend.machine.name)
    backend.insert_code(op.regions[0].blocks[0], [unit for _, unit in units.values()])


def lowered_for(module: ir.Operation) -> Machine | None:
    attribute = module.attributes.get(_TARGET)
    return machine_named(attribute.value) if isinstance(attribute, ir.StringAttr) else None


def _symbol(kernel: str, number: int) -> str:
    """A name that every assembler accepts, and that no library function has."""
    stem = re.sub(r"\W", "_", kernel.rpartition("_")[0], flags=re.ASCII)[:100]
    return f"{stem if stem[:1].isalpha() else 'f' + stem}_kernel{number}"
