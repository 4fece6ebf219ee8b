"""Lowers each kernel of a module, and leaves a launch in its place."""

from __future__ import annotations

import re

from mlir import ir

from fuser.dialects.function import Function
from fuser.dialects.module import Module
from fuser.transforms.analysis.preconditions import expect_scheduled, outside_kernels
from fuser.transforms.lowering.backend import Backend
from fuser.transforms.lowering.kernel import KernelLowering
from fuser.transforms.machine.model import Machine
from fuser.transforms.machine.names import machine_named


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
    module.target = backend.machine.name
    backend.insert_code(module.operation().regions[0].blocks[0], [unit for _, unit in units.values()])


def lowered_for(module: Module) -> Machine | None:
    """None until it is lowered. A module that needs no kernel has no code even then."""
    if module.target is None:
        return None
    if not module.has_code and any(host.kernels() or outside_kernels(host) for host in module.hosts()):
        return None
    return machine_named(module.target)


def _symbol(kernel: str, number: int) -> str:
    """A name that every assembler accepts, and that no library function has."""
    stem = re.sub(r"\W", "_", kernel.rpartition("_")[0], flags=re.ASCII)[:100]
    return f"{stem if stem[:1].isalpha() else 'f' + stem}_kernel{number}"
