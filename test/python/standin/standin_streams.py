"""The stand-in driver's streams and graphs."""

import collections
import itertools

from cuda.bindings.driver import CUresult

LEGACY_STREAM, PER_THREAD_STREAM = 1, 2


class Refusal(Exception):
    """Makes the current driver call give `CUDA_ERROR_<name>`."""

    def __init__(self, name):
        self.code = getattr(CUresult, f"CUDA_ERROR_{name}")


class Graph:
    """Work that was captured in the global mode. `failure` is what invalidated the capture."""

    _numbers = itertools.count(1)

    def __init__(self):
        self.number = next(self._numbers)
        self.work = []
        self.destructors = []
        self.failure = None

    def invalidate(self, error):
        self.failure = self.failure or error
        raise Refusal(error)

    def launch(self, stream):
        for work in self.work:
            stream.enqueue(work)

    def destroy(self):
        while self.destructors:
            self.destructors.pop()()


class Stream:
    """Work on a stream waits for what is already queued on its `peers`. Only the legacy stream has any, and
    is the peer of those: the blocking streams, which include each thread's default one."""

    def __init__(self, gpu, legacy=None):
        self.gpu = gpu
        self.graph = None
        self.waiting = collections.deque()
        self.queued = 0
        self.peers = [legacy] if legacy else []
        if legacy:
            legacy.peers.append(self)

    def enqueue(self, work):
        if self.graph is not None:
            self.graph.work.append(work)
            return
        self.waiting.append((work, [(peer, peer.queued) for peer in self.peers]))
        self.queued += 1

    def mark(self):
        """A place in the queue that is reached only after the peers' present work, too."""
        if any(peer.waiting for peer in self.peers) and self.graph is None:
            self.enqueue(lambda: None)
        return self.queued

    def has_reached(self, mark):
        return self.queued - len(self.waiting) >= mark

    def run(self, mark=None):
        mark = self.mark() if mark is None else mark
        while not self.has_reached(mark):
            work, earlier = self.waiting[0]
            for peer, reached in earlier:
                peer.run(reached)
            try:
                work()
            finally:
                self.waiting.popleft()
