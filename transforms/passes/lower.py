"""`--lower-to-cpu` and `--lower-to-gpu`: one index generator, two kinds of function around it."""

from __future__ import annotations

import re

from mlir import ir

from fuser.dialects.attributes import to_attribute
from fuser.dialects.function import Function
from fuser.dialects.reader import read_module
from fuser.dialects.writer import write_module
from fuser.errors import FuserValueError
from fuser.transforms.driver.registry import expect_scheduled, module_pass
from fuser.transforms.lowering.kernel import KernelLowering
from fuser.transforms.machine.target import Target, target_named

CPU_MODULE = "cpu.kernels"


@module_pass("lower-to-cpu")
def lower_to_cpu(module: ir.Operation, *, target: str = "cpu") -> None:
    """Turns each kernel into a function of `scf`, `vector`, `arith` and `llvm` ops over a range of blocks.

    Loops are split at resize boundaries, so the interior runs unmasked in full vectors. Large results are
    written with streaming stores. The functions go into a nested module, and an `iterdomain.launch` takes the
    place of each kernel's body. Kernels that come out identical share their code.
    """
    _lower(module, "lower-to-cpu", target_named(target), is_gpu=False)


@module_pass("lower-to-gpu")
def lower_to_gpu(module: ir.Operation, *, target: str = "sm_80") -> None:
    """Turns each kernel into a `gpu.module`, with barriers between filling and reading shared memory.

    Indices are 32 bits wide where the sizes allow, and division by a run-time size is a multiplication. An
    `iterdomain.launch` takes the place of each kernel's body. Kernels that come out identical share their
    code.
    """
    _lower(module, "lower-to-gpu", target_named(target), is_gpu=True)


def _lower(module: ir.Operation, name: str, target: Target, is_gpu: bool) -> None:
    if target.is_gpu != is_gpu:
        raise FuserValueError(f"--{name} cannot compile for {target.name}")
    units: dict[str, tuple[str, ir.Operation]] = {}
    checks = 0

    def lower(kernel: Function) -> Function:
        nonlocal checks
        lowering = KernelLowering(kernel, target, checks)
        text = lowering.abi.op.get_asm(print_generic_op_form=True, use_local_scope=True)
        if text not in units:
            units[text] = _symbol(kernel.name, len(units)), lowering.abi.op
            lowering.abi.rename(units[text][0])
        stub = lowering.stub(units[text][0])
        checks += len(stub.launch.checks) if stub.launch else 0
        return stub

    hosts = []
    for function in read_module(module):
        expect_scheduled(name, function)
        checks = 0
        hosts.append(function.with_kernels(lower))
    write_module(module, hosts)
    module.attributes["iterdomain.target"] = to_attribute(target.name)
    body = module.regions[0].blocks[0]
    if units and not is_gpu:
        attributes = {"sym_name": to_attribute(CPU_MODULE)}
        nested = ir.Operation.create(
            "builtin.module", attributes=attributes, regions=1, ip=ir.InsertionPoint(body)
        )
        body = nested.regions[0].blocks.append()
    for _, op in units.values():
        ir.InsertionPoint(body).insert(op)


def _symbol(kernel: str, number: int) -> str:
    """A name that every assembler accepts, and that no library function has."""
    stem = re.sub(r"\W", "_", kernel.rpartition("_")[0], flags=re.ASCII)[:100]
    return f"{stem if stem[:1].isalpha() else 'f' + stem}_kernel{number}"
