"""Compiles a module of lowered CPU kernels to one relocatable object.

The module is in `func`, `scf`, `arith`, `math`, `vector` and `llvm`, and has been through
`--expand-arithmetic`. The object then refers to nothing but libm, `memcpy`, `memmove` and `memset`.
"""

import ctypes
import functools
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlir import _mlir_libs, ir

from fuser.libllvm import take_error, take_message
from fuser.transforms.codegen.conversion import diagnostics_as_errors, require_op, run_passes
from fuser.transforms.codegen.llvm_api import functions, library
from fuser.transforms.machine.cpu import Cpu

_DOING = "generate CPU code"

_MLIR_PASSES = (
    "convert-vector-to-llvm,convert-scf-to-cf,convert-to-llvm{allow-pattern-rollback=false},"
    "reconcile-unrealized-casts"
)

# The kernels arrive vectorized and unrolled, so of -O2 only the clean-up passes have anything to do.
_LLVM_PASSES = (
    b"always-inline,globaldce,"
    b"function(sroa,early-cse,instcombine<no-verify-fixpoint;max-iterations=1>,simplifycfg,"
    b"loop-mssa(loop-rotate,licm),simplifycfg,early-cse,simplifycfg)"
)

# With VBMI, LLVM 22 goes round for ever on some shuffles of 64 bytes, such as one that reverses 33 of them.
_AVOIDED_FEATURES = ("avx512vbmi",)

# LLVMCodeGenOptLevel, LLVMRelocMode, LLVMCodeModel and LLVMCodeGenFileType in llvm-c/TargetMachine.h.
_OPTIMIZE_DEFAULT, _POSITION_INDEPENDENT, _SMALL_CODE_MODEL = 2, 2, 3
_ASSEMBLY_FILE, _OBJECT_FILE = 0, 1

# architecture: (LLVM's back end, the processor that has no optional features)
_BACK_ENDS = {"x86_64": ("X86", b"x86-64"), "aarch64": ("AArch64", b"generic")}


def emit_object(kernels: ir.Operation, cpu: Cpu) -> bytes:
    """A position-independent object that defines the public functions of the `builtin.module`."""
    return _emit(kernels, cpu, _OBJECT_FILE)


def emit_asm(kernels: ir.Operation, cpu: Cpu) -> str:
    """The assembly text of `emit_object`'s result."""
    return _emit(kernels, cpu, _ASSEMBLY_FILE).decode()


def emit_llvm(kernels: ir.Operation, cpu: Cpu) -> str:
    """The optimized LLVM IR that `emit_object` selects instructions for."""
    with _optimized(kernels, cpu) as module:
        return take_message(library().LLVMPrintModuleToString(module))


class _TargetMachine:
    """An LLVM target machine. One serves one thread, and keeps its subtarget tables between modules."""

    def __init__(self, cpu: Cpu) -> None:
        api = library()
        back_end, plain_processor = _BACK_ENDS[cpu.architecture]
        for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter"):
            getattr(api, f"LLVMInitialize{back_end}{part}")()
        system = take_message(api.LLVMGetDefaultTargetTriple()).partition("-")[2]
        self.triple = f"{cpu.architecture}-{system}".encode()
        target, message = ctypes.c_void_p(), ctypes.c_void_p()
        failed = api.LLVMGetTargetFromTriple(self.triple, target, message)
        assert not failed, take_message(message)
        # Naming the real processor here would imply features that a virtual machine may have turned off.
        switches = (f"{'-' if feature in _AVOIDED_FEATURES else '+'}{feature}" for feature in cpu.features)
        features = ",".join(sorted(switches)).encode()  # Those to turn off come last, and so prevail.
        self.handle = api.LLVMCreateTargetMachine(
            target,
            self.triple,
            plain_processor,
            features,
            _OPTIMIZE_DEFAULT,
            _POSITION_INDEPENDENT,
            _SMALL_CODE_MODEL,
        )
        weakref.finalize(self, api.LLVMDisposeTargetMachine, self.handle).atexit = False


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.target_machine = functools.cache(_TargetMachine)


_this_thread = _PerThread()


def _emit(kernels: ir.Operation, cpu: Cpu, file_type: int) -> bytes:
    api, machine = library(), _this_thread.target_machine(cpu)
    message, buffer = ctypes.c_void_p(), ctypes.c_void_p()
    with _optimized(kernels, cpu) as module:
        failed = api.LLVMTargetMachineEmitToMemoryBuffer(machine.handle, module, file_type, message, buffer)
    assert not failed, take_message(message)
    try:
        return ctypes.string_at(api.LLVMGetBufferStart(buffer), api.LLVMGetBufferSize(buffer))
    finally:
        api.LLVMDisposeMemoryBuffer(buffer)


@contextmanager
def _optimized(kernels: ir.Operation, cpu: Cpu) -> Iterator[int]:
    """Yields an LLVMModuleRef, which lives as long as the block."""
    api = library()
    context = api.LLVMContextCreate()
    try:
        module = _translate(kernels.operation, context)
        _optimize(module, cpu)
        yield module
    finally:
        api.LLVMContextDispose(context)  # It owns the module.


def _translate(kernels: ir.Operation, llvm_context: int) -> int:
    require_op(kernels, "builtin.module", _DOING)
    copy = kernels.clone(ip=False).operation
    run_passes(copy, _MLIR_PASSES, _DOING)
    pointer = _capsule_pointer(copy._CAPIPtr, b"mlir.ir.Operation._CAPIPtr")
    with diagnostics_as_errors(copy.context, _DOING):
        module: int = _mlir_c_api().mlirTranslateModuleToLLVMIR(pointer, llvm_context)
    assert module, "translation failed without a diagnostic"
    return module


def _optimize(module: int, cpu: Cpu) -> None:
    api, machine = library(), _this_thread.target_machine(cpu)
    api.LLVMSetTarget(module, machine.triple)
    layout = api.LLVMCreateTargetDataLayout(machine.handle)
    api.LLVMSetModuleDataLayout(module, layout)
    api.LLVMDisposeTargetData(layout)

    tuning = b"generic" if cpu.processor == "armv8-a" else cpu.processor.encode()
    for function in functions(module):
        api.LLVMAddTargetDependentFunctionAttr(function, b"tune-cpu", tuning)

    options = api.LLVMCreatePassBuilderOptions()
    error = api.LLVMRunPasses(module, _LLVM_PASSES, machine.handle, options)
    api.LLVMDisposePassBuilderOptions(options)
    assert not error, take_error(error)


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.cache
def _mlir_c_api() -> ctypes.CDLL:
    """MLIR's C API. Unlike the Python bindings it hands over an LLVM module without printing and parsing."""
    name = "libMLIRPythonCAPI.dylib" if sys.platform == "darwin" else "libMLIRPythonCAPI.so"
    # PyDLL keeps the GIL, without which a Python diagnostic handler aborts the process.
    api = ctypes.PyDLL(str(Path(_mlir_libs.__file__).parent / name))
    api.mlirTranslateModuleToLLVMIR.restype = ctypes.c_void_p
    api.mlirTranslateModuleToLLVMIR.argtypes = (ctypes.c_void_p, ctypes.c_void_p)
    return api
