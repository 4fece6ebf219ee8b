"""Descriptions of input arrays, and the arrays themselves: read-only, and between pages that fault."""

import ctypes
import mmap
from dataclasses import dataclass, fields

import ml_dtypes
import numpy as np

from fuzz.enclosure import is_float

mprotect = ctypes.CDLL(None).mprotect
mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


@dataclass(frozen=True)
class Array:
    dtype: str
    shape: tuple
    fill: str = "small"
    """`small` values add exactly. `normal` ones round. `wild` ones include the dtype's extremes."""
    order: tuple = ()
    """The axes from the outermost in memory to the innermost, if they are not in order."""
    steps: tuple = ()
    """For each axis, what its dense stride is multiplied by."""
    row_gap: int = 0
    """Unused elements after each innermost run."""
    shift: int = 0
    """Bytes between the array and the guard page."""

    def __repr__(self):
        options = (
            f", {f.name}={getattr(self, f.name)!r}"
            for f in fields(self)[2:]
            if getattr(self, f.name) != f.default
        )
        return f"Array({self.dtype!r}, {self.shape}{''.join(options)})"

    def values(self, seed):
        random, dtype, shape = np.random.default_rng(seed), np.dtype(self.dtype), self.shape
        if dtype.kind == "b":
            return np.asarray(random.random(shape) < {"small": 0.5, "normal": 0.98, "wild": 0.02}[self.fill])
        if is_float(dtype):
            limits = ml_dtypes.finfo(dtype)
            special = [
                0.0,
                -0.0,
                1,
                -1,
                np.inf,
                -np.inf,
                np.nan,
                limits.max,
                limits.min,
                limits.smallest_subnormal,
            ]
            plain = (
                random.integers(-24, 25, shape) / 4 if self.fill == "small" else random.normal(0, 2, shape)
            )
        else:
            limits = np.iinfo(dtype)
            special = [0, 1, limits.max, limits.min, limits.max - 1, -1 if limits.min else 2]
            low, high = (max(limits.min, -50), 50) if self.fill == "small" else (limits.min, limits.max)
            plain = random.integers(low, high, shape, dtype)
        plain = np.asarray(plain).astype(dtype)
        if self.fill != "wild":
            return plain
        return np.where(random.random(shape) < 0.15, random.choice(np.array(special, dtype), shape), plain)

    def strides(self):
        strides, span = [0] * len(self.shape), np.dtype(self.dtype).itemsize
        for depth, axis in enumerate(reversed(self.order or range(len(self.shape)))):
            step = self.steps[axis] if self.steps else 1
            strides[axis] = span * step
            span *= max(1, self.shape[axis] * abs(step)) + (0 if depth else self.row_gap)
        return strides

    def build(self, seed, guard):
        """The array touches the faulting page on the side that `guard` names."""
        strides, page = self.strides(), mmap.PAGESIZE
        reaches = [stride * max(extent - 1, 0) for stride, extent in zip(strides, self.shape)]
        span = sum(map(abs, reaches)) + np.dtype(self.dtype).itemsize
        usable = -(-(span + self.shift) // page) * page
        memory = np.frombuffer(mmap.mmap(-1, usable + 2 * page), np.uint8)
        memory[:] = 0x5A
        start = page + (self.shift if guard == "before" else usable - span - self.shift)
        first = start - sum(reach for reach in reaches if reach < 0)
        array = np.ndarray(self.shape, self.dtype, memory, first, strides)
        array[...] = self.values(seed)
        array.flags.writeable = False
        assert mprotect(memory.ctypes.data, memory.size, 0) == 0
        assert mprotect(memory.ctypes.data + page, usable, mmap.PROT_READ) == 0
        return array
