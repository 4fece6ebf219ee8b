"""Times calls in turns, so that a slow spell on the machine falls on all of them."""

import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

Run = Callable[[], object]

_PAUSE_SECONDS = 0.01
_MOST_PAUSES = 50
_TURN_SECONDS = 0.015
_SAMPLE_SECONDS = 0.0005
# Waking threads and refilling caches are lost in a call as long as this, so it needs no rehearsal.
_LONG_SECONDS = 0.03
# A slow contender averages out the machine's spells by itself, so it sits out the later rounds.
_FEWEST_SAMPLES, _ENOUGH_SECONDS = 3, 0.6


@dataclass(frozen=True)
class Timing:
    """The median and the quartiles of some samples, in seconds."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Timing":
        if len(samples) == 1:
            return cls(samples[0], samples[0], samples[0])
        low, median, high = statistics.quantiles(samples, method="inclusive")
        return cls(median, low, high)

    def __truediv__(self, other: "Timing") -> float:
        return self.median / other.median

    def __str__(self) -> str:
        unit, size = ("s", 1.0) if self.median >= 1 else ("ms", 1e-3) if self.median >= 1e-3 else ("us", 1e-6)
        spread = f" ±{(self.high - self.low) / 2 / self.median:.0%}" if self.high > self.low else ""
        return f"{self.median / size:.3g} {unit}{spread}"


def fastest(timings: Mapping[str, Timing]) -> Timing:
    return min(timings.values(), key=lambda timing: timing.median)


def seconds_per_call(run: Run, calls: int = 1) -> float:
    """Each result is dropped before the next call, so allocating and freeing are both counted."""
    started = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - started) / calls


def interleave(runs: Mapping[str, Run], rounds: int) -> dict[str, Timing]:
    """The steady-state time of each run. All must have been called once already."""
    estimates = {name: _estimate(run) for name, run in runs.items()}
    samples: dict[str, list[float]] = {name: [] for name in runs}
    order = list(runs)
    for _ in range(rounds):
        for name in order:
            if len(samples[name]) < _FEWEST_SAMPLES or sum(samples[name]) < _ENOUGH_SECONDS:
                samples[name] += _turn(runs[name], estimates[name])
        order = order[1:] + order[:1]
    return {name: Timing.of(seconds) for name, seconds in samples.items()}


def _estimate(run: Run) -> float:
    seconds = seconds_per_call(run)
    return seconds if seconds > _LONG_SECONDS else min(seconds_per_call(run) for _ in range(3))


def _wait_for_idle_threads() -> None:
    """Those of OpenMP and BLAS spin after each op, on the cores that the next contender needs."""
    for _ in range(_MOST_PAUSES):
        used = time.process_time()
        time.sleep(_PAUSE_SECONDS)
        if time.process_time() - used < _PAUSE_SECONDS / 4:
            return


def _turn(run: Run, estimate: float) -> list[float]:
    _wait_for_idle_threads()
    calls = math.ceil(_SAMPLE_SECONDS / estimate)
    if estimate < _LONG_SECONDS:
        seconds_per_call(run, calls)
    return [seconds_per_call(run, calls) for _ in range(math.ceil(_TURN_SECONDS / (calls * estimate)))]
