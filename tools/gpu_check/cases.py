"""The programs to check: the workloads, and small ones for what a simulator is least able to prove."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from fuser.runtime.status import IndexChecks
from fuser.tools import workloads
from fuser.tools.workloads import WORKLOADS, Sampler, Tensor

Accuracy = Literal["exact", "ulps", "summed"]

# Ours may be 4 ulp from the truth, and NumPy's vector routines as far on the other side.
_ULPS = 8
# Sums in another order differ by an amount that follows the size of their terms, not of their total.
_SUMMED_TOLERANCE = {2: 2**-7, 4: 1e-4, 8: 1e-12}


@dataclass(frozen=True)
class Case:
    """Eager NumPy's outcome for `function` is the right one, be it a result or an IndexError."""

    function: Callable[..., Any]
    sample: Callable[[Sampler], tuple[Any, ...]]
    accuracy: Accuracy = "exact"
    dynamic: bool = False
    check_indices: IndexChecks = True

    def arguments(self, seed: int, scale: float) -> tuple[Any, ...]:
        return self.sample(Sampler(np.random.default_rng(seed), scale))


def mismatch(actual: NDArray[Any], expected: NDArray[Any], accuracy: Accuracy) -> str | None:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{list(actual.shape)} instead of {expected.dtype}{list(expected.shape)}"
    with np.errstate(all="ignore"):
        right = actual == expected
        if expected.dtype.kind not in "biu":
            right &= np.signbit(actual) == np.signbit(expected)
            right |= np.isnan(actual) & np.isnan(expected)
            if accuracy != "exact":
                right |= _is_close(actual, expected, accuracy)
    if right.all():
        return None
    where = tuple(np.argwhere(~right)[0].tolist())
    return f"{np.count_nonzero(~right)} wrong; at {where}, {actual[where]} instead of {expected[where]}"


def _is_close(actual: NDArray[Any], expected: NDArray[Any], accuracy: Accuracy) -> Any:
    info = ml_dtypes.finfo(expected.dtype)  # type: ignore[no-untyped-call]
    wide: Any = np.float64 if expected.itemsize == 8 else np.float32
    size, error = abs(expected.astype(wide)), abs(actual.astype(wide) - expected.astype(wide))
    finite = np.isfinite(size)
    if accuracy == "ulps":
        return finite & (error <= _ULPS * float(info.eps) * np.maximum(size, float(info.smallest_normal)))
    return finite & (error <= _SUMMED_TOLERANCE[expected.itemsize] * (size + size[finite].mean()))


def _any_floats(draw: Sampler, dtype: DTypeLike) -> NDArray[Any]:
    """Every exponent, the special values, and ordinary numbers."""
    bits = draw.random.integers(0, 256, 1024 * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    special = np.array([0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan], dtype)
    with np.errstate(invalid="ignore"):
        bits = np.where(np.isnan(bits), special[-1], bits)  # Libraries disagree about signalling NaNs.
    return draw.random.permutation(np.concatenate([bits, special.repeat(32), draw.normal(1001, dtype=dtype)]))


def _any_integers(draw: Sampler, dtype: Any) -> NDArray[Any]:
    limits = np.iinfo(dtype)
    values = draw.random.integers(limits.min, limits.max, 2001, dtype, endpoint=True)
    shifted: NDArray[Any] = values >> draw.random.integers(0, limits.bits, 2001, dtype)
    return shifted


def _pair(make: Callable[[Sampler, Any], NDArray[Any]], dtype: Any) -> Callable[[Sampler], tuple[Any, ...]]:
    return lambda draw: (make(draw, dtype), make(draw, dtype))


def arithmetic(a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    """`a * b + a` would change if the assembler fused it into one rounding."""
    return a * b + a, a / b, np.sqrt(abs(a)), np.floor(a), np.where(a < b, a, -b), a.astype(np.float16)


def transcendentals(a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    """The approximate instructions inside these give other bits on a GPU than on the simulator."""
    return np.sin(a), np.cos(a), np.tan(a), np.exp(a), np.log(a), np.tanh(a), np.arctan2(a, b), a**b, a % b


def integers(a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    return a * b - a, a // b, a % b, a >> (b & 7), np.maximum(a, b), a < b, a.astype(np.float32)


def odd_offsets(x: Tensor) -> Tensor:
    return np.concatenate([np.pad(x[1:, 3:-2], ((1, 0), (2, 1))), x[::-1, ::3]], axis=1)


def reductions(x: Tensor) -> tuple[Tensor, ...]:
    return x.sum(), x.sum(axis=0), x.max(axis=1), x.argmax(axis=1), x.var(axis=1)


def softmax(x: Tensor) -> Tensor:
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def look_up(table: Tensor, ids: Tensor) -> Tensor:
    return np.take(table, ids, axis=0)


def _drawn_rope_arguments(draw: Sampler) -> tuple[Any, ...]:
    heads, positions, half = draw.random.integers(2, 40, 3).tolist()
    return draw.normal(heads, positions, 2 * half), *(draw.normal(positions, 2 * half) for _ in range(2))


_INEXACT = ("rotate_residual", "swiglu", "cat_softmax", "layer_norm", "slice_column_sum")
_FLOATS = (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)
_INTEGERS = (np.int8, np.uint16, np.int32, np.int64, np.uint64)

CASES = {
    # PyTorch does not wait to report a bad index either, so the timed programs defer their checks.
    **{
        name: Case(
            each.function, each.sample, "summed" if name in _INEXACT else "exact", check_indices="deferred"
        )
        for name, each in WORKLOADS.items()
    },
    **{f"arithmetic_{each.__name__}": Case(arithmetic, _pair(_any_floats, each)) for each in _FLOATS},
    **{f"maths_{each.__name__}": Case(transcendentals, _pair(_any_floats, each), "ulps") for each in _FLOATS},
    **{f"integers_{each.__name__}": Case(integers, _pair(_any_integers, each)) for each in _INTEGERS},
    "transpose_int8": Case(workloads.transpose, lambda d: ((d.normal(130, 257) * 20).astype(np.int8),)),
    "transpose_float16": Case(workloads.transpose, lambda d: (d.normal(256, 384, dtype=np.float16),)),
    "transpose_float64": Case(workloads.transpose, lambda d: (d.normal(130, 257, dtype=np.float64),)),
    "odd_offsets": Case(odd_offsets, lambda d: (d.normal(37, 1001),)),
    "run_time_sizes": Case(workloads.rope, _drawn_rope_arguments, dynamic=True),
    "reductions": Case(reductions, lambda d: (d.normal(67, 4097),), "summed"),
    "softmax_short_rows": Case(softmax, lambda d: (d.normal(301, 7),), "summed"),
    "softmax_long_rows": Case(softmax, lambda d: (d.normal(3, 73_728),), "summed"),
    "gather": Case(look_up, lambda d: (d.normal(100, 33), d.random.integers(-100, 100, 500))),
    "gather_out_of_range": Case(look_up, lambda d: (d.normal(100, 33), np.arange(500))),
}
