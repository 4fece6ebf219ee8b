"""What one run of the benchmark covers, and the arguments that its sections share."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fuser.tools.workloads import WORKLOADS, Arguments, Sampler

PEERS = ("numpy", "torch", "torch.compile", "jax.jit", "numba")
ONE_TOKEN = "rope_decode"


@dataclass(frozen=True)
class Settings:
    programs: tuple[str, ...] = tuple(WORKLOADS)
    peers: tuple[str, ...] = PEERS
    scale: float = 1.0
    quick: bool = False
    wider_programs: tuple[str, ...] | None = None
    """None for all of them, as listing their names imports PyTorch."""

    @property
    def large_programs(self) -> tuple[str, ...]:
        return tuple(name for name in self.programs if name != ONE_TOKEN)

    @property
    def array_peers(self) -> tuple[str, ...]:
        """Those that run the twelve programs. Numba runs only the simulations."""
        return tuple(peer for peer in self.peers if peer != "numba")

    @property
    def rounds(self) -> int:
        return 3 if self.quick else 7


@functools.cache
def arguments_of(name: str, scale: float) -> Arguments:
    return WORKLOADS[name].arguments(scale=scale)


def repetitive_arguments(name: str, scale: float) -> Arguments:
    """Arguments whose floats repeat, as drawing a billion takes far longer than using them."""
    return WORKLOADS[name].sample(_RepeatingSampler(np.random.default_rng(0), scale))


class _RepeatingSampler(Sampler):
    def normal(self, *shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        return np.resize(super().normal(min(math.prod(shape), 65_537), dtype=dtype), shape)
