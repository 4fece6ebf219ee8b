"""Compiles one lowered `gpu.module` to PTX. This needs neither a GPU nor the CUDA toolkit."""

import ctypes

from mlir import ir
from mlir.dialects import gpu

from fuser.libllvm import take_message
from fuser.transforms.codegen.conversion import require_op, run_passes
from fuser.transforms.codegen.llvm_api import library
from fuser.transforms.machine.gpu import Gpu

_DOING = "generate PTX"

# Left to convert-gpu-to-nvvm, each `func.func` would gain a public C wrapper, and the few `math` ops that
# libdevice lacks would not be lowered.
_TO_NVVM = (
    "convert-func-to-llvm,gpu.module(convert-scf-to-cf,convert-gpu-to-nvvm,convert-math-to-llvm,"
    "convert-nvvm-to-llvm,reconcile-unrealized-casts)"
)


def emit_ptx(gpu_module: ir.Operation, arch: str) -> str:
    """A whole PTX module, with the parts of libdevice that it needs."""
    return _serialize(gpu_module.operation, arch, "isa").decode().rstrip("\0")


def emit_llvm(gpu_module: ir.Operation, arch: str) -> str:
    """The optimized LLVM IR that `emit_ptx` selects instructions for."""
    bitcode = _serialize(gpu_module.operation, arch, "llvm")
    api = library()
    context = api.LLVMContextCreate()
    buffer = api.LLVMCreateMemoryBufferWithMemoryRange(bitcode, len(bitcode), b"kernel", 0)
    try:
        module = ctypes.c_void_p()
        failed = api.LLVMParseBitcodeInContext2(context, buffer, module)
        assert not failed, "LLVM could not read its own bitcode"
        return take_message(api.LLVMPrintModuleToString(module))
    finally:
        api.LLVMDisposeMemoryBuffer(buffer)
        api.LLVMContextDispose(context)


def _serialize(gpu_module: ir.Operation, arch: str, output_format: str) -> bytes:
    version = Gpu.named(arch).ptx_version
    require_op(gpu_module, "gpu.module", _DOING)
    with gpu_module.context, gpu_module.location:
        container = ir.Module.create()
        copy = gpu_module.clone(ip=ir.InsertionPoint(container.body))
        target = f'#nvvm.target<chip = "{arch}", features = "+ptx{version}">'
        copy.attributes["targets"] = ir.ArrayAttr.get([ir.Attribute.parse(target)])
        _convert_to_nvvm(container, copy)
        run_passes(container.operation, f"gpu-module-to-binary{{format={output_format}}}", _DOING)
        (binary,) = container.body.operations
        return bytes(gpu.ObjectAttr(binary.attributes["objects"][0]).object)


def _convert_to_nvvm(container: ir.Module, gpu_module: ir.Operation) -> None:
    """Upstream's conversion drops `llvm.byval` from a kernel's arguments, so that is put back."""

    def annotated() -> dict[str, ir.OpAttributeMap]:
        attributes = (op.attributes for op in gpu_module.regions[0].blocks[0])
        return {each["sym_name"].value: each for each in attributes if "arg_attrs" in each}

    kept = {name: each["arg_attrs"] for name, each in annotated().items()}
    run_passes(container.operation, _TO_NVVM, _DOING)
    for name, attributes in annotated().items():
        if any("llvm.byval" in argument for argument in kept.get(name, ())):
            attributes["arg_attrs"] = kept[name]
