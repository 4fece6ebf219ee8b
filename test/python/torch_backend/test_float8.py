"""float8 is cast and moved as in eager, bit for bit, and is otherwise left to PyTorch."""

import pytest
import torch
import torch.nn.functional as F

from fuser.torch_backend import reporting

FLOAT8 = torch.float8_e4m3fn, torch.float8_e5m2
each_float8 = pytest.mark.parametrize("dtype", FLOAT8, ids=str)


def bits(x):
    """Eager's own kernels disagree on the bits of a NaN that is wider than a byte."""
    if x.is_floating_point() and x.itemsize > 1:
        x = torch.where(x.isnan(), torch.nan, x)
    return x.view({1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[x.itemsize])


def agree(function, *args, target="cpu"):
    with reporting() as report:
        actual = torch.compile(function, backend="fuser", fullgraph=True, options={"target": target})(*args)
    for number, (got, expected) in enumerate(zip(actual, function(*args), strict=True)):
        assert (got.dtype, got.stride()) == (expected.dtype, expected.stride()), number
        assert torch.equal(bits(got), bits(expected)), number
    return report


def every(dtype):
    integer = torch.int8 if dtype.itemsize == 1 else torch.int16
    return torch.arange(1 << 8 * dtype.itemsize).to(integer).view(dtype)


def test_every_float8_widens(target):
    wider = (*FLOAT8, torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.bool)

    def function(*xs):
        return [x.to(dtype) for x in xs for dtype in wider if dtype != x.dtype]

    assert agree(function, *map(every, FLOAT8), target=target).fused_fraction == 1


def test_every_half_and_the_floats_beside_each_tie_round(target):
    ties = every(torch.bfloat16).float()
    singles = torch.cat([ties.view(torch.int32) + step for step in (-1, 1)]).view(torch.float32)
    doubles = torch.cat([ties.double() * (1 + step) for step in (-1e-12, 1e-12)])  # Eager rounds these twice.
    sources = every(torch.float16), every(torch.bfloat16), singles, doubles

    def function(*xs):
        return [x.to(dtype) for x in xs for dtype in FLOAT8]

    assert agree(function, *sources, target=target).fused_fraction == 1


@each_float8
def test_integers(dtype):
    def function(shorts, flags, x):
        return shorts.to(dtype), flags.to(dtype), x.to(torch.int32), x.to(torch.uint8)

    finite = every(dtype)[every(dtype).float().isfinite()]
    assert agree(function, every(torch.int16), every(torch.int8) > 0, finite).fused_fraction == 1


def test_quantizing_rows_is_one_kernel(target):
    def function(x):
        scale = x.abs().amax(-1, keepdim=True).float() / 448
        quantized = (x / scale).to(torch.float8_e4m3fn)
        return quantized, quantized.float() * scale

    report = agree(function, torch.randn(5, 96, dtype=torch.bfloat16), target=target)
    (fused,) = report.graphs[0].regions
    assert report.fused_fraction == 1 and len(fused.programs[0].kernels) == 1


@each_float8
def test_movement(dtype, target):
    def function(x, rows, mask):
        joined = torch.cat([x.t(), x[:, 1::2]], dim=1)
        return (
            F.pad(joined, (1, 2), value=0.3).roll(3, 1),
            x[rows].repeat(1, 2),
            torch.where(mask, x, torch.full_like(x, -7.3)),
            torch.slice_scatter(x, torch.zeros_like(x[:2]), 0, 4, 6),
            x.t().clone(),
            x.t().float(),
        )

    arguments = every(dtype).view(16, 16), torch.tensor([15, 0, 7]), torch.rand(16, 16) < 0.5
    assert agree(function, *arguments, target=target).fused_fraction == 1


def test_a_float8_cache_is_written():
    def function(cache, keys):
        cache[:, 3:5] = keys * 2

    cache, keys = torch.zeros(4, 8, dtype=FLOAT8[0]), torch.randn(4, 2)
    expected = cache.clone()
    function(expected, keys)
    torch.compile(function, backend="fuser", fullgraph=True)(cache, keys)
    assert torch.equal(bits(cache), bits(expected))


def test_gradients_pass_through_casts():
    def function(x):
        return (x * 3).to(FLOAT8[1]).float() * x

    x = torch.randn(40, requires_grad=True)
    gradients = [
        torch.autograd.grad(f(x).sum(), x) for f in (function, torch.compile(function, backend="fuser"))
    ]
    torch.testing.assert_close(*gradients)


@each_float8
def test_arithmetic_is_left_to_pytorch(dtype):
    report = agree(lambda x: (x == x.flip(0), x.float() + 1), every(dtype).view(16, 16))
    assert ("eq", "fuser only casts and moves float8") in report.graphs[0].left
    with pytest.raises(RuntimeError, match="not implemented for 'Float8"):
        torch.compile(lambda x: x + x, backend="fuser")(every(dtype))


def test_a_fill_that_does_not_fit_raises():
    with pytest.raises(RuntimeError, match="without overflow"):
        torch.compile(lambda x: torch.full_like(x, torch.inf), backend="fuser")(every(FLOAT8[0]))
