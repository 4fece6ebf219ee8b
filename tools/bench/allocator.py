"""glibc's allocator, warm or with its defaults. It reads its settings once, as a process starts.

By default each large result is mapped afresh, and faulting its pages in can cost more than computing it.
"""

import ctypes
import os
import platform
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from fuser.runtime import pool
from fuser.tools.bench.settings import Settings
from fuser.tools.isolation import in_fresh_processes

Result = TypeVar("Result")

_VARIABLE = "GLIBC_TUNABLES"
_WARM = ":".join(
    f"glibc.malloc.{setting}"
    for setting in ("mmap_max=0", f"trim_threshold={16 << 30}", "arena_max=1", "hugetlb=1")
)


def is_warm() -> bool:
    return os.environ.get(_VARIABLE) == _WARM and platform.libc_ver()[0] == "glibc"


def restart_warm(arguments: Sequence[str]) -> None:
    """Replaces this process with one whose allocator keeps its memory, unless this is that process."""
    if os.environ.get(_VARIABLE) != _WARM:
        command = [sys.executable, "-m", "fuser.tools.bench", *arguments]
        os.execve(sys.executable, command, os.environ | {_VARIABLE: _WARM})


def with_defaults(section: Callable[[Settings], Result], settings: Settings) -> Result:
    """Runs a section in a fresh process that has the allocator's defaults."""
    inherited = os.environ.pop(_VARIABLE, None)
    try:
        return in_fresh_processes(section, [settings])[0]
    finally:
        if inherited is not None:
            os.environ[_VARIABLE] = inherited


def peak_growth(run: Callable[[], object]) -> int:
    """The most resident memory that a run adds, from an empty pool. It needs Linux and glibc."""
    pool.empty()
    ctypes.CDLL(None).malloc_trim(0)  # Or the run could grow unseen, into freed pages.
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from the present size.
    before = _peak_bytes()
    run()
    return _peak_bytes() - before


def _peak_bytes() -> int:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)
