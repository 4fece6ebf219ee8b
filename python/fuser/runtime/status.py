"""How a GPU's kernels report an index that is out of range: three words of memory that the host can read."""

import dataclasses
import threading
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from fuser.errors import FuserError
from fuser.runtime.artifact import Artifact
from fuser.runtime.evaluation import index_error
from fuser.runtime.plan import Launch, Parameter, Plan

IndexChecks = bool | Literal["deferred"]

_CHECK, _INDEX, _EXTENT = range(3)
_UNWRITTEN_EXTENT = -1


class Status(NamedTuple):
    """native/cuda.c reads the first two fields."""

    address: int
    host_address: int
    words: np.ndarray[Any, np.dtype[np.int64]]

    @property
    def is_flagged(self) -> bool:
        return bool(self.words[_CHECK])

    def take_error(self, index_checks: Sequence[str]) -> FuserError | None:
        """Clears the report and gives it, unless a kernel is still writing it.

        The index 0 is out of range only for an empty axis, so it too can mean that a word has not arrived.
        """
        check, index, extent = self.words.tolist()
        if not check or extent == _UNWRITTEN_EXTENT or (index == 0 and extent > 0):
            return None
        self.clear()
        return index_error(index_checks, check, index, extent)

    def clear(self) -> None:
        self.words[_INDEX], self.words[_EXTENT] = 0, _UNWRITTEN_EXTENT
        self.words[_CHECK] = 0  # Last, since a kernel may claim the words as soon as it is zero.


class StatusPool:
    """`map_memory` gives the device's address for some new bytes, and the host's view of them."""

    def __init__(self, map_memory: Callable[[int], tuple[int, np.ndarray[Any, Any]]]) -> None:
        self._map_memory = map_memory
        self.spare: list[Status] = []

    def take(self) -> Status:
        try:
            return self.spare.pop()
        except IndexError:
            address, memory = self._map_memory(3 * 8)
        status = Status(address, memory.ctypes.data, memory.view(np.int64))
        status.clear()
        return status

    def give_back(self, status: Status) -> None:
        status.clear()
        self.spare.append(status)


class DeferredChecks:
    """The statuses that calls of one function have not waited for. Each later call looks at them all."""

    def __init__(self) -> None:
        self.watched: dict[int, tuple[Status, Sequence[str]]] = {}

    def raise_pending(self, wait: Callable[[], None]) -> None:
        """`wait` lets the guilty call's kernels end, so that they do not report a second time."""
        for status, index_checks in self.watched.copy().values():
            if status.is_flagged:
                wait()
                if error := status.take_error(index_checks):
                    what = "clamped an index" if isinstance(error, IndexError) else "was given bad data"
                    raise type(error)(f"an earlier call {what}: {error}")


class Checks:
    """The index checks of one plan on one device."""

    def __init__(self, plan: Plan, pool: StatusPool, deferred: DeferredChecks) -> None:
        sources = {parameter.source for launch in plan.launches for parameter in launch.parameters}
        self.are_deferred = "deferred_status" in sources
        self.are_awaited = "status" in sources and not self.are_deferred
        self.pool = pool
        self.deferred = deferred
        self._messages = plan.index_checks
        self._deferred_status: Status | None = None
        self._lock = threading.Lock()

    def settle(self, status: Status) -> None:
        """Gives back the status of a call whose kernels have ended, and raises what they reported."""
        error = status.take_error(self._messages)
        self.pool.give_back(status)
        if error:
            raise error

    def deferred_status(self) -> Status:
        """The one that all calls share that do not wait."""
        with self._lock:
            if self._deferred_status is None:
                status = self._deferred_status = self.pool.take()
                self.deferred.watched[status.host_address] = status, self._messages
        return self._deferred_status

    def close(self) -> None:
        """For when no kernel of the plan can run any more."""
        if status := self._deferred_status:
            del self.deferred.watched[status.host_address]
            self.pool.give_back(status)


def with_deferred_checks(artifact: Artifact) -> Artifact:
    """The same kernels, in calls that do not wait for their index checks."""

    def deferring(launch: Launch) -> Launch:
        parameters = (Parameter("deferred_status") if p.source == "status" else p for p in launch.parameters)
        return dataclasses.replace(launch, parameters=tuple(parameters))

    plan = dataclasses.replace(artifact.plan, launches=tuple(map(deferring, artifact.plan.launches)))
    return dataclasses.replace(artifact, plan=plan)
