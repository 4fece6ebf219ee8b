"""Compiles IR with a pipeline of a test's own, and compares what comes out."""

import fuser
from fuser.transforms.driver.compiler import compile_module


def program_from(text, flags, like):
    """The Program that these passes make of IR from any stage. It is called as the Program `like` is."""
    return fuser.Program(compile_module(text, tuple(flags)), like._signature, like.target)


def code_of(program):
    return program._artifact.object_code or [kernel.ptx for kernel in program.kernels]
