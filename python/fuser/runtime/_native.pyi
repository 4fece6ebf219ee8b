"""The call path, and the CPU's worker pool and buffer pool. The source is in `native/`."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

class Plan:
    """A launch plan, as `native_plan.encode_plan` gives it."""

    def __new__(
        cls,
        registers: bytes,
        steps: Sequence[int],
        buffers: list[tuple[int, tuple[int, ...]]],
        launches: list[Any],
        results: Sequence[int],
        instructions: Sequence[int],
        cells: Sequence[int],
        /,
    ) -> Plan: ...

Code: TypeAlias = tuple[Plan, object, Sequence[int], Sequence[int]]
"""A plan, what keeps its code loaded and words its errors, and the address of each kernel and constant."""

class Runner:
    def run(self, sizes: Sequence[int], arguments: Sequence[int], /) -> tuple[Any, ...]: ...

class CpuRunner(Runner):
    """Takes each result's dtype and DLPack code. It calls `raise_index_error` and `raise_out_of_memory`."""

    def __new__(
        cls,
        code: Code,
        dtypes: tuple[np.dtype[Any], ...],
        codes: Sequence[int],
        gives_tensors: bool,
        uses_pool: bool,
        /,
    ) -> CpuRunner: ...

Allocator: TypeAlias = tuple[Any, tuple[Any, ...], tuple[str, ...], Any, Callable[[], Any] | None]
"""A library's `empty`, each buffer's dtype for it, and the names of its keywords. Then PyTorch's device and
None, or None and what gives CuPy's current stream."""

class CudaRunner(Runner):
    """The owner of `code` is a `LoadedCode`.

    `place` is the context, the GPU's ordinal, the three extents of each launch's block, and the streams used.
    `checks` is `DeferredChecks.watched`; the spare statuses, if calls wait; and the deferred one's address.
    """

    def __new__(
        cls,
        code: Code,
        place: tuple[int, int, Sequence[int], set[int]],
        allocator: Allocator,
        checks: tuple[dict[int, Any], list[Any] | None, int],
        /,
    ) -> CudaRunner: ...

class Route:
    """`nest` makes the function's result from the plan's and the call's arguments; None takes the first.

    `written` has the leaves that the Program changes, `twins` the first leaf that each must be the same view
    as, and `note_write`, if any, is told of each changed leaf that is not NumPy's.
    """

    def __new__(
        cls,
        plan: Plan,
        runner: Runner | None,
        bindings: list[tuple[int, int, int, int]],
        nest: Callable[..., Any] | None,
        writes: tuple[Sequence[int], Sequence[int], Callable[[Any], None] | None],
        /,
    ) -> Route: ...

class Memo:
    """Holds the latest `capacity` calls, and as many kinds of call."""

    def __new__(cls, capacity: int, /) -> Memo: ...
    def recall(self, args: tuple[Any, ...], kwargs: dict[str, Any], /) -> Any:
        """Runs the call if a known route accepts it, else gives NotImplemented."""

    def remember(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        forms: dict[int, Any],
        leaves: list[Any],
        routes: list[Route],
        chosen: Route,
        sizes: Sequence[int],
        /,
    ) -> None:
        """Adds a call and its kind, unless C cannot compare the `leaves`, or finds others."""

def set_threads(threads: int, /) -> None: ...
def set_openmp(parallel: int, max_threads: int, thread_number: int, /) -> None:
    """Takes the addresses of GOMP_parallel (or 0), at::get_num_threads and omp_get_thread_num."""

def set_observers(is_key_included: int, keys: tuple[int, ...], forward_ad: dict[str, Any], /) -> None:
    """Takes PyTorch's test for a dispatch key, three keys to watch, and the variables of `forward_ad`."""

def register_tensors(types: tuple[type, ...], exchange: object, is_grad_enabled: object, /) -> bool:
    """Teaches the call path PyTorch's tensors. False if DLPack's exchange table is of another version."""

def register_cupy(array_type: type, /) -> None: ...
def set_driver(entry_points: Sequence[int], /) -> None: ...
def empty_pool() -> None: ...
def pool_bytes() -> int: ...
def set_pool_cap(nbytes: int, /) -> int: ...
def set_guard(side: int, /) -> None: ...
