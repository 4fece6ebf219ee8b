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
        pipeline = f"{_TO_NVVM},gpu-module-to-binary{{format={output_format}}}"
        run_passes(container.operation, pipeline, _DOING)
        (binary,) = container.body.operations
        return bytes(gpu.ObjectAttr(binary.attributes["objects"][0]).object)
