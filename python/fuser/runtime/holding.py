"""Keeps objects alive for as long as queued kernels, or the replays of a graph, may use their memory.

A thread lets go of them, so that nothing is held only because no further call came. Functions that
take a stream need its context to be current, apart from `past_next_call`.
"""

import atexit
import collections
import ctypes
import functools
import threading
from typing import Any, NamedTuple

from fuser.runtime import driver, streams
from fuser.runtime.arrays import LEGACY_STREAM

# Kernels end within milliseconds, and their arguments are soon wanted again. Graphs last for minutes.
_STREAM_POLL_SECONDS = 0.001
_GRAPH_POLL_SECONDS = 1.0
_SEMAPHORE_BYTES = 64

_libc = ctypes.CDLL(None)
_libc.malloc.restype = ctypes.c_void_p


class _Queued(NamedTuple):
    ordinal: int
    stream: int
    event: Any
    objects: object


class _Graph:
    """CUDA calls a function once a graph, its copies and its launches are all gone.

    That happens on a thread of the driver's, perhaps as Python exits, so the function is libc's `sem_post`.
    """

    def __init__(self, graph: int) -> None:
        api = driver.api()
        self.objects: list[object] = []
        self._semaphore = ctypes.c_void_p(_libc.malloc(_SEMAPHORE_BYTES))
        _libc.sem_init(self._semaphore, 0, 0)
        post = api.CUhostFn(ctypes.cast(_libc.sem_post, ctypes.c_void_p).value)
        unsynchronized = api.CUuserObject_flags.CU_USER_OBJECT_NO_DESTRUCTOR_SYNC.value
        token = driver.call("cuUserObjectCreate", self._semaphore.value, post, 1, unsynchronized)
        move = api.CUuserObjectRetain_flags.CU_GRAPH_USER_OBJECT_MOVE.value
        driver.call("cuGraphRetainUserObject", graph, token, 1, move)

    def has_ended(self) -> bool:
        """Must not be asked again once it is true."""
        if _libc.sem_trywait(self._semaphore) != 0:
            return False
        _libc.free(self._semaphore)
        return True


# Finalizers call into this module from anywhere, so adding takes no lock. Only `release_finished` removes.
_queued: dict[int, _Queued] = {}
_graphs: dict[int, _Graph] = {}
_postponed: dict[tuple[int, int], collections.deque[object]] = {}
_releasing = threading.RLock()


def until_done(objects: object, ordinal: int, stream: int) -> None:
    """Holds them until the work now queued on `stream` is done. That stream is not being captured."""
    event = streams.record_event(stream)
    _queued[int(event)] = _Queued(ordinal, stream, event, objects)
    _releaser().wake()


def with_graph(objects: object, capture: streams.Capture) -> None:
    """Holds them until the graph that is being captured can no longer run."""
    if capture.number not in _graphs:
        _graphs[capture.number] = _Graph(capture.graph)
        _releaser().wake()
    _graphs[capture.number].objects.append(objects)


def past_next_call(objects: object, ordinal: int, stream: int) -> None:
    """As `until_done`, for a stream that cannot be used now: it may be captured, or destroyed."""
    _postponed.setdefault((ordinal, streams.lasting(stream)), collections.deque()).append(objects)


def note_call(ordinal: int, stream: int) -> None:
    """Says that `stream` still exists."""
    for known in {streams.lasting(stream), LEGACY_STREAM}:
        waiting = _postponed.get((ordinal, known))
        if waiting and streams.capture_of(known) is None:
            # They stay where they are until the event is recorded, in case that fails.
            with _releasing:
                held = list(waiting.copy())
                until_done(held, ordinal, known)
                for _ in held:
                    waiting.popleft()


def release_finished() -> None:
    with _releasing:
        busy_streams = set()
        for key, queued in _queued.copy().items():
            place = queued.ordinal, queued.stream
            if place in busy_streams or driver.clean_up(queued.ordinal, _is_pending, queued.event):
                busy_streams.add(place)
            else:
                del _queued[key]
        for number, graph in _graphs.copy().items():
            if graph.has_ended():
                del _graphs[number]


def _is_pending(event: Any) -> bool:
    """Destroys the event if it is not. After a fault nothing more will run, so then none is."""
    api = driver.api()
    if api.cuEventQuery(event)[0] == api.CUresult.CUDA_ERROR_NOT_READY:
        return True
    api.cuEventDestroy(event)
    return False


class _Releaser(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="fuser-releaser", daemon=True)
        self._has_work = threading.Event()
        self._must_end = threading.Event()
        self.start()
        atexit.register(self._end)

    def wake(self) -> None:
        self._has_work.set()

    def run(self) -> None:
        while not self._must_end.wait(_STREAM_POLL_SECONDS):
            release_finished()
            self._has_work.clear()
            if not _queued and not self._must_end.is_set():
                self._has_work.wait(_GRAPH_POLL_SECONDS if _graphs else None)

    def _end(self) -> None:
        """The driver shuts down with the process, and must not be called meanwhile."""
        self._must_end.set()
        self.wake()
        self.join()


_releaser = functools.cache(_Releaser)
