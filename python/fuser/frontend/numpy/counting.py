"""`bincount` and histograms."""

from __future__ import annotations

from typing import Any

import numpy as np

from fuser.errors import FuserValueError, UnsupportedError
from fuser.frontend import movement, scatters
from fuser.frontend.builder import FLOAT64, INT64, Value
from fuser.frontend.checks import checked
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.operands import as_size, as_value, asking_numpy, check_cast, has_traced, promote
from fuser.frontend.numpy.recording import builder, fail
from fuser.frontend.numpy.registry import implements
from fuser.frontend.ordering import count_before
from fuser.frontend.primitives import cast


@implements(np.bincount)
def _bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Value:
    numbers, length = as_value(x), as_size("bincount", minlength)
    if numbers.rank != 1:
        raise fail(FuserValueError, f"bincount: the array must have one dimension, not {numbers.rank}")
    check_cast("bincount", numbers.dtype, INT64, "same_kind")
    builder().require(length, "ge", 0, "bincount: minlength is negative, {lhs}")
    too_short = "bincount: the result's length would depend on the data; pass a minlength above every element"
    if builder().decide(length, "eq", 0):
        raise fail(UnsupportedError, too_short)
    wide = as_array(cast(numbers, INT64))
    never_wrapped = as_value(np.where(wide < 0, np.iinfo(np.int64).min, wide))
    positions = scatters.positions_within(never_wrapped, length, f"ValueError: {too_short}, and none below 0")
    each = _weights("bincount", weights, numbers)
    if weights is not None:  # NumPy ignores them, and their dtype, if there are none.
        each = cast(each, FLOAT64 if builder().decide(numbers.size, "gt", 0) else INT64)
    return scatters.tally([length], [positions], each)


def _weights(name: str, weights: Any, samples: Value) -> Value:
    if weights is None:
        return builder().constant(1, INT64)
    each = as_value(weights)
    if each.rank != samples.rank or not all(
        map(builder().decide, each.shape, ["eq"] * each.rank, samples.shape)
    ):
        shapes = f"{each.example_shape}, and the samples {samples.example_shape}"
        raise fail(FuserValueError, f"{name}: the weights have the shape {shapes}")
    return each


@implements(np.histogram)
def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any]:
    samples = _as_numbers(a)
    edges = _edges("histogram", samples, bins, range)
    locate = _searched_bins if np.ndim(bins) else _even_bins
    each = _weights("histogram", weights, samples.value)
    counts = as_array(scatters.tally([edges.value.size - 1], [locate(samples, edges)], each))
    return counts / np.diff(edges).astype(np.float64) / counts.sum() if density else counts, edges


@implements(np.histogram_bin_edges)
def _histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    return _edges("histogram_bin_edges", _as_numbers(a), bins, range)


@implements(np.histogram2d)
def _histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any, Any]:
    name = "histogram2d"
    coordinates = [as_array(value) for value in promote(name, [as_value(x), as_value(y)])]
    if [own.ndim for own in coordinates] != [1, 1] or coordinates[0].size != coordinates[1].size:
        raise fail(FuserValueError, f"{name}: x and y must be vectors of one length")
    is_pair = isinstance(bins, list | tuple | np.ndarray) and len(bins) == 2
    divisions = zip(coordinates, bins if is_pair else (bins, bins), (None, None) if range is None else range)
    across, up = (_edges(name, *division, dtype_of_ends=True) for division in divisions)
    positions = list(map(_searched_bins, coordinates, (across, up)))
    each = _weights(name, weights, coordinates[0].value)
    shape = [across.value.size - 1, up.value.size - 1]
    counts = as_array(scatters.tally(shape, positions, cast(each, FLOAT64)))
    return counts / np.diff(across)[:, None] / np.diff(up) / counts.sum() if density else counts, across, up


def _as_numbers(a: Any) -> Any:
    samples = as_array(a)
    return samples.astype(np.uint8) if samples.dtype == bool else samples


def _edges(name: str, samples: Any, bins: Any, ends: Any, dtype_of_ends: bool = False) -> Any:
    """Even ones have the dtype that the ends and the samples promote to, or else just the ends'."""
    if isinstance(bins, str):
        raise fail(
            UnsupportedError, f"{name}: with bins={bins!r} the result's length would depend on the data"
        )
    if not has_traced([bins, ends]) and (ends is not None or np.ndim(bins)):
        with asking_numpy(name):
            return as_array(
                np.histogram_bin_edges(np.zeros(0, float if dtype_of_ends else samples.dtype), bins, ends)
            )
    if np.ndim(bins):
        edges = as_array(bins)
        if edges.ndim != 1:
            raise fail(FuserValueError, f"{name}: the bins must have one dimension, not {edges.ndim}")
        return _checked(
            edges, ~(edges[:-1] > edges[1:]).any(), f"{name}: the bins must increase monotonically"
        )
    builder().require(
        as_size(name, bins), "gt", 0, f"{name}: the number of bins must be positive, not {{lhs}}"
    )
    if ends is None:
        ends = (samples.min(), samples.max()) if samples.size else (0, 1)
    dtype = np.result_type(*ends) if dtype_of_ends else np.result_type(*ends, samples)
    dtype = np.result_type(dtype, float) if dtype.kind in "iu" else dtype
    first, last = (as_array(end if end.kind == "f" else cast(end, FLOAT64)) for end in promote(name, ends))
    margin = np.where(first == last, first.dtype.type(0.5), 0)
    edges = np.linspace(first - margin, last + margin, bins + 1, dtype=dtype)
    is_valid = np.isfinite(first) & np.isfinite(last) & (edges[:-1] < edges[1:]).all()
    return _checked(
        edges, is_valid, f"{name}: the range must be finite, in order, and wide enough for the bins"
    )


def _checked(edges: Any, is_valid: Any, message: str) -> Any:
    return as_array(checked(edges.value, is_valid.value, FuserValueError, message))


def _searched_bins(samples: Any, edges: Any) -> Value:
    """The bin of each sample, or one that is out of range. The last bin has both of its edges."""
    table, keys = promote("histogram", [edges.value, samples.value])
    edges_passed = as_array(count_before(table, keys, or_equal=True))
    return as_value(edges_passed - 1 - (samples == edges[-1]) * (edges_passed == edges.size))


def _even_bins(samples: Any, edges: Any) -> Value:
    """As `_searched_bins`. Scaling finds the bin to within one, and its edges settle that."""
    count, first, last = edges.size - 1, edges[0], edges[-1]
    samples = samples.astype(edges.dtype)
    is_inside = (samples >= first) & (samples <= last)
    wide = np.result_type(edges.dtype, np.float32)
    scaled = np.where(is_inside, (samples.astype(wide) - first) / (last.astype(wide) - first) * count, 0)
    guess = np.minimum(scaled.astype(np.int64), count - 1)
    low, high = (
        as_array(movement.take(own.value, {0: guess.value}, 0, clamp=True)) for own in (edges[:-1], edges[1:])
    )
    return as_value(
        np.where(is_inside, np.minimum(guess - (samples < low) + (samples >= high), count - 1), -1)
    )
