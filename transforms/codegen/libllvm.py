"""The part of LLVM's C API that code generation needs, from the libLLVM that MLIR itself links."""

import ctypes
import functools
import sys
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

import llvm

_OUT = POINTER(c_void_p)

# name: (result, *arguments). Strings that LLVM allocates stay `c_void_p`, so that they can be freed.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "LLVMAddTargetDependentFunctionAttr": (None, c_void_p, c_char_p, c_char_p),
    "LLVMContextCreate": (c_void_p,),
    "LLVMContextDispose": (None, c_void_p),
    "LLVMCreateMemoryBufferWithMemoryRange": (c_void_p, c_char_p, c_size_t, c_char_p, c_int),
    "LLVMCreatePassBuilderOptions": (c_void_p,),
    "LLVMCreateTargetDataLayout": (c_void_p, c_void_p),
    "LLVMCreateTargetMachine": (c_void_p, c_void_p, c_char_p, c_char_p, c_char_p, c_uint, c_uint, c_uint),
    "LLVMDisposeErrorMessage": (None, c_void_p),
    "LLVMDisposeMemoryBuffer": (None, c_void_p),
    "LLVMDisposeMessage": (None, c_void_p),
    "LLVMDisposePassBuilderOptions": (None, c_void_p),
    "LLVMDisposeTargetData": (None, c_void_p),
    "LLVMDisposeTargetMachine": (None, c_void_p),
    "LLVMGetBufferSize": (c_size_t, c_void_p),
    "LLVMGetBufferStart": (c_void_p, c_void_p),
    "LLVMGetDefaultTargetTriple": (c_void_p,),
    "LLVMGetErrorMessage": (c_void_p, c_void_p),
    "LLVMGetFirstFunction": (c_void_p, c_void_p),
    "LLVMGetHostCPUFeatures": (c_void_p,),
    "LLVMGetHostCPUName": (c_void_p,),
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
    """libLLVM, with the signatures above declared."""
    name = "libLLVM.dylib" if sys.platform == "darwin" else "libLLVM.so"
    loaded = ctypes.CDLL(str(Path(llvm.__file__).parent / "lib" / name))
    for symbol, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, symbol)
        function.restype, function.argtypes = result, arguments
    return loaded


def functions(module: int) -> Iterator[int]:
    function = library().LLVMGetFirstFunction(module)
    while function:
        yield function
        function = library().LLVMGetNextFunction(function)


def take_message(message: int | ctypes.c_void_p) -> str:
    """The text of a string that LLVM allocated, which is freed."""
    text = ctypes.string_at(message).decode()
    library().LLVMDisposeMessage(message)
    return text
