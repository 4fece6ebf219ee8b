"""The CPU's worker pool, buffer pool and call path. The source is in `native/`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

class PreparedCall:
    """A launch plan with every size worked out.

    A launch is (kernel address, blocks, scratch bytes, work, kind of each slot, value of each slot, buffers
    to allocate first, buffers to release afterwards). A result is (buffer, dtype, DLPack code, shape).
    `executable` is kept alive; its `raise_index_error` and `raise_out_of_memory` report failures.
    """

    def __new__(
        cls,
        executable: object,
        buffer_bytes: Sequence[int],
        launches: list[tuple[Any, ...]],
        results: list[tuple[int, np.dtype[Any], int, tuple[int, ...]]],
        gives_tensors: bool,
        /,
    ) -> PreparedCall: ...
    def run(self, words: Sequence[int], /) -> tuple[Any, ...]:
        """Takes the address or the bits of each of the plan's arguments."""

class Memo:
    """Holds the latest `capacity` calls."""

    def __new__(cls, capacity: int, /) -> Memo: ...
    def recall(self, args: tuple[Any, ...], kwargs: dict[str, Any], /) -> Any:
        """Runs the call if its facts are known, else gives NotImplemented."""

    def remember(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        call: PreparedCall,
        words: Sequence[int],
        uses: list[tuple[object, int, int]],
        nest: Callable[[tuple[Any, ...]], Any] | None,
        /,
    ) -> None:
        """Adds a call, unless it has a leaf that C cannot compare.

        `uses` has (leaf, what it gives, to which argument) for each leaf of `(args, kwargs)`. `nest` makes
        the function's result from the plan's; None takes the first.
        """

def set_threads(threads: int, /) -> None: ...
def set_openmp(parallel: int, max_threads: int, thread_number: int, /) -> None:
    """Takes the addresses of GOMP_parallel (or 0), at::get_num_threads and omp_get_thread_num."""

def set_observers(is_key_included: int, keys: tuple[int, ...], forward_ad: dict[str, Any], /) -> None:
    """Takes PyTorch's test for a dispatch key, three keys to watch, and the variables of `forward_ad`."""

def register_tensors(types: tuple[type, ...], exchange: object, is_grad_enabled: object, /) -> bool:
    """Teaches the call path PyTorch's tensors. False if DLPack's exchange table is of another version."""

def empty_pool() -> None: ...
def pool_bytes() -> int: ...
def set_pool_cap(nbytes: int, /) -> int: ...
def set_guard(side: int, /) -> None: ...
