"""Conversions give NumPy's bits."""

import numpy as np
import pytest
from accuracy import FLOATS, HALVES, assert_same_bits, every_value, random_bits, special_values
from agreement import converted
from elementwise_kernels import BFLOAT16

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def around_ties(source, half):
    """Each point midway between two neighbouring halves, and the `source` values on either side of it."""
    values = np.unique(every_value(half).astype(np.float64))
    values = values[np.isfinite(values)]
    overflow = values[-1] + (values[-1] - values[-2]) / 2
    ties = np.append((values[1:] + values[:-1]) / 2, [overflow, -overflow])
    if source.kind == "f":
        ties = ties.astype(source)
        return np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    ties = ties[(ties > np.iinfo(source).min) & (ties < np.iinfo(source).max)].astype(source)
    return np.concatenate([ties, ties + 1, ties - 1])


@pytest.mark.parametrize("result", FLOATS, ids=str)
@pytest.mark.parametrize("half", HALVES, ids=str)
def test_widening_is_exact(run, half, result):
    x = every_value(half)
    assert_same_bits(run("%r = arith.extf %a : $in to $out", x, output=result), x.astype(result))


@pytest.mark.parametrize("half", HALVES, ids=str)
@pytest.mark.parametrize("source", FLOATS, ids=str)
def test_narrowing_rounds_once(run, source, half):
    nans_with_low_payload = (special_values(source)[-2:-1].view(f"u{source.itemsize}") + 1).view(source)
    x = np.concatenate(
        [around_ties(source, half), special_values(source), nans_with_low_payload, random_bits(source, 9999)]
    )
    assert_same_bits(run("%r = arith.truncf %a : $in to $out", x, output=half), converted(x, half))


@pytest.mark.parametrize("result", HALVES + FLOATS, ids=str)
@pytest.mark.parametrize("source", INTEGERS, ids=str)
def test_integer_to_float(run, source, result):
    bits = random_bits(source, 4096)
    limits = np.array([np.iinfo(source).min, np.iinfo(source).max], source)
    shifts = (np.arange(len(bits)) % (8 * source.itemsize)).astype(source)
    n = np.concatenate([bits >> shifts, limits, around_ties(source, BFLOAT16)])
    op = "sitofp" if source.kind == "i" else "uitofp"
    assert_same_bits(run(f"%r = arith.{op} %a : $in to $out", n, output=result), converted(n, result))


def to_integer(run, x, result):
    return run(
        f"%r = arith.{'fptosi' if result.kind == 'i' else 'fptoui'} %a : $in to $out", x, output=result
    )


@pytest.mark.parametrize("result", INTEGERS, ids=str)
@pytest.mark.parametrize("source", HALVES + FLOATS, ids=str)
def test_float_to_integer_truncates_and_wraps(run, source, result):
    rng, width = np.random.default_rng(0), max(8 * result.itemsize, 32)
    x = (np.exp2(rng.uniform(-2, width, 4096)) * rng.choice([-1, 1], 4096)).astype(source)
    highest = 2.0**width if result.kind == "u" and result.itemsize >= 4 else 2.0 ** (width - 1)
    x = x[(x.astype(np.float64) >= -(2.0 ** (width - 1))) & (x.astype(np.float64) < highest)]
    expected = np.array([int(value) % 2**64 for value in x.astype(np.float64)], np.uint64).astype(result)
    np.testing.assert_array_equal(to_integer(run, x, result), expected)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("i1", [0, 0, 0, 0]),
        ("u2", [0, 0, 0, 0]),
        ("i4", [-(2**31)] * 4),
        ("i8", [-(2**63)] * 4),
        ("u4", [2**31, 0, 2**31, 0]),
        ("u8", [2**63, 0, 2**63, 0]),
    ],
)
def test_float_that_fits_no_integer_converts_as_on_x86(run, result, expected):
    x = np.array([np.nan, np.inf, -np.inf, 1e30], np.float32)
    assert to_integer(run, x, np.dtype(result)).tolist() == expected
