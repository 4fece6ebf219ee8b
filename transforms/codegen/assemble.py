"""Assembles PTX with NVIDIA's nvJitLink, which needs no GPU, to learn what a kernel costs."""

import re
from dataclasses import dataclass

from fuser.errors import DeviceError, FuserValueError


@dataclass(frozen=True)
class Resources:
    """What one thread needs. With several entries in the module, each figure is the largest."""

    registers: int
    spill_bytes: int


def assemble(ptx: str, arch: str) -> Resources:
    """Raises FuserValueError with the assembler's log if it rejects `ptx`."""
    log = _assembler_log(ptx, arch)

    def largest(pattern: str) -> int:
        return max(int(figure) for figure in re.findall(pattern, log))

    if "registers" not in log:
        raise FuserValueError("the PTX defines no kernel")
    return Resources(
        registers=largest(r"[Uu]sed (\d+) registers"),
        spill_bytes=largest(r"(\d+) bytes spill stores") + largest(r"(\d+) bytes spill loads"),
    )


def _assembler_log(ptx: str, arch: str) -> str:
    from cuda.bindings import nvjitlink
    from cuda.pathfinder import DynamicLibNotFoundError

    # A cached result comes with no log.
    options = [f"-arch={arch}", "-verbose", "-no-cache"]
    try:
        linker = nvjitlink.create(len(options), options)
    except DynamicLibNotFoundError as error:
        raise DeviceError("assembling PTX needs the nvidia-nvjitlink package") from error
    except nvjitlink.nvJitLinkError as error:
        raise FuserValueError(f"nvJitLink cannot assemble for {arch!r}: {error}") from None
    try:
        source = ptx.encode()
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, source, len(source), "kernel.ptx")
        nvjitlink.complete(linker)
        log = bytearray(nvjitlink.get_info_log_size(linker))
        nvjitlink.get_info_log(linker, log)
    except nvjitlink.nvJitLinkError:
        log = bytearray(nvjitlink.get_error_log_size(linker))
        nvjitlink.get_error_log(linker, log)
        raise FuserValueError(f"the PTX does not assemble for {arch}:\n{_text(log)}") from None
    finally:
        nvjitlink.destroy(linker)
    return _text(log)


def _text(log: bytearray) -> str:
    return log.decode(errors="replace").rstrip("\0\n")
