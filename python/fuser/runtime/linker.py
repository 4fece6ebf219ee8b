"""Loads relocatable CPU code with LLVM's ORC linker, through its C API. This does not need MLIR."""

import ctypes
import functools
import weakref
from collections.abc import Iterable
from ctypes import POINTER, byref, c_char, c_char_p, c_size_t, c_uint64, c_void_p

from fuser import libllvm
from fuser.errors import FuserValueError, UnsupportedError

_OUT = POINTER(c_void_p)
_SIGNATURES: libllvm.Signatures = {
    "LLVMConsumeError": (None, c_void_p),
    "LLVMCreateMemoryBufferWithMemoryRangeCopy": (c_void_p, c_char_p, c_size_t, c_char_p),
    "LLVMOrcCreateLLJIT": (c_void_p, _OUT, c_void_p),
    "LLVMOrcDisposeLLJIT": (c_void_p, c_void_p),
    "LLVMOrcLLJITGetMainJITDylib": (c_void_p, c_void_p),
    "LLVMOrcLLJITGetGlobalPrefix": (c_char, c_void_p),
    "LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess": (c_void_p, _OUT, c_char, c_void_p, c_void_p),
    "LLVMOrcJITDylibAddGenerator": (None, c_void_p, c_void_p),
    "LLVMOrcLLJITAddObjectFile": (c_void_p, c_void_p, c_void_p, c_void_p),
    "LLVMOrcLLJITLookup": (c_void_p, c_void_p, POINTER(c_uint64), c_char_p),
}


@functools.cache
def _llvm() -> ctypes.CDLL:
    # With the GIL kept, no thread can be inside LLVM, holding its locks, when another forks.
    llvm = libllvm.load(_SIGNATURES, keeps_gil=True)
    for architecture in ("X86", "AArch64"):
        for part in ("TargetInfo", "Target", "TargetMC"):
            if initialize := getattr(llvm, f"LLVMInitialize{architecture}{part}", None):
                initialize()
    return llvm


def require_features(features: Iterable[str]) -> None:
    if missing := sorted(set(features) - libllvm.host_features()):
        raise UnsupportedError(
            f"the code was compiled for CPU features that this host lacks: {', '.join(missing)}"
        )


def _check(error: int | None) -> None:
    if error:
        raise FuserValueError(f"cannot load the CPU code: {libllvm.take_error(error)}")


def _dispose(llvm: ctypes.CDLL, session: c_void_p) -> None:
    llvm.LLVMConsumeError(llvm.LLVMOrcDisposeLLJIT(session))


class LinkedObject:
    """An object file in executable memory, which lasts as long as this does. It may call libc and libm."""

    def __init__(self, code: bytes, symbols: Iterable[str]) -> None:
        self.addresses = dict.fromkeys(symbols, 0)
        if not self.addresses:
            return
        llvm = _llvm()
        session, process, address = c_void_p(), c_void_p(), c_uint64()
        _check(llvm.LLVMOrcCreateLLJIT(byref(session), None))
        # At exit a daemon thread may still be running the code.
        weakref.finalize(self, _dispose, llvm, session).atexit = False
        library = llvm.LLVMOrcLLJITGetMainJITDylib(session)
        prefix = llvm.LLVMOrcLLJITGetGlobalPrefix(session)
        _check(llvm.LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(byref(process), prefix, None, None))
        llvm.LLVMOrcJITDylibAddGenerator(library, process)
        buffer = llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy(code, len(code), b"kernels")
        _check(llvm.LLVMOrcLLJITAddObjectFile(session, library, buffer))
        for symbol in self.addresses:
            _check(llvm.LLVMOrcLLJITLookup(session, byref(address), symbol.encode()))
            self.addresses[symbol] = address.value
