"""The limit: a copy that moves as many bytes as a program must, half of them read and half written."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuser.jit import jit
from fuser.runtime.cpu import thread_count
from fuser.tools.bench.contenders import WrongResultError
from fuser.tools.bench.timing import Run

_PAGE_BYTES = 4096


@contextmanager
def copies(moved_bytes: int) -> Iterator[dict[str, Run]]:
    """Ways to copy between aligned, resident buffers. The fastest is the limit.

    None wins everywhere: the C library's `memcpy` turns to streaming stores only above a size of its own
    choosing, and waking Python's threads costs more than a small copy does.
    """
    count, threads = max(1, moved_bytes // 8), thread_count()
    source, destination = _page_aligned(count), _page_aligned(count)
    source[:] = np.arange(count, dtype=np.uint32)
    own, *others = zip(np.array_split(destination, threads), np.array_split(source, threads))
    compiled = jit(lambda x: x.copy())
    with ThreadPoolExecutor(threads) as workers:

        def threaded() -> None:
            pending = [workers.submit(np.copyto, *share) for share in others]
            np.copyto(*own)
            for future in pending:
                future.result()

        threaded()
        if not (np.array_equal(destination, source) and np.array_equal(compiled(source), source)):
            raise WrongResultError("a copy differs from its source")
        yield {"memcpy on each thread": threaded, "compiled copy": partial(compiled, source)}


def _page_aligned(count: int) -> NDArray[Any]:
    memory = np.empty(4 * count + _PAGE_BYTES, np.uint8)
    start = -memory.ctypes.data % _PAGE_BYTES
    return memory[start : start + 4 * count].view(np.uint32)
