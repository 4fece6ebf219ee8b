"""The part of LLVM's C API that code generation needs."""

import ctypes
import functools
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p

from fuser import libllvm

_OUT = POINTER(c_void_p)

_SIGNATURES: libllvm.Signatures = {
    "LLVMAddTargetDependentFunctionAttr": (None, c_void_p, c_char_p, c_char_p),
    "LLVMContextCreate": (c_void_p,),
    "LLVMContextDispose": (None, c_void_p),
    "LLVMCreateMemoryBufferWithMemoryRange": (c_void_p, c_char_p, c_size_t, c_char_p, c_int),
    "LLVMCreatePassBuilderOptions": (c_void_p,),
    "LLVMCreateTargetDataLayout": (c_void_p, c_void_p),
    "LLVMCreateTargetMachine": (c_void_p, c_void_p, c_char_p, c_char_p, c_char_p, c_uint, c_uint, c_uint),
    "LLVMDisposeMemoryBuffer": (None, c_void_p),
    "LLVMDisposePassBuilderOptions": (None, c_void_p),
    "LLVMDisposeTargetData": (None, c_void_p),
    "LLVMDisposeTargetMachine": (None, c_void_p),
    "LLVMGetBufferSize": (c_size_t, c_void_p),
    "LLVMGetBufferStart": (c_void_p, c_void_p),
    "LLVMGetDefaultTargetTriple": (c_void_p,),
    "LLVMGetFirstFunction": (c_void_p, c_void_p),
    "LLVMGetNextFunction": (c_void_p, c_void_p),
    "LLVMGetTargetFromTriple": (c_int, c_char_p, _OUT, _OUT),
    "LLVMParseBitcodeInContext2": (c_int, c_void_p, c_void_p, _OUT),
    "LLVMPrintModuleToString": (c_void_p, c_void_p),
    "LLVMRunPasses": (c_void_p, c_void_p, c_char_p, c_void_p, c_void_p),
    "LLVMSetModuleDataLayout": (None, c_void_p, c_void_p),
    "LLVMSetTarget": (None, c_void_p, c_char_p),
    "LLVMTargetMachineEmitToMemoryBuffer": (c_int, c_void_p, c_void_p, c_int, _OUT, _OUT),
}


@functools.cache
def library() -> ctypes.CDLL:
    return libllvm.load(_SIGNATURES, keeps_gil=False)


def functions(module: int) -> Iterator[int]:
    function = library().LLVMGetFirstFunction(module)
    while function:
        yield function
        function = library().LLVMGetNextFunction(function)
