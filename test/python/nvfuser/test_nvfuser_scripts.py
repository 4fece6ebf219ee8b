"""Whole scripts, as nvFuser's users write them, on each target and rebuilt from their `repr`."""

import pytest
import torch
from nvfuser_checks import defined, rebuilt
from torch.nn import functional

from fuser.nvfuser import DataType


def matrix(fd, rank=2, dtype=DataType.Float):
    return fd.define_tensor([-1] * rank, contiguity=True, dtype=dtype)


def rope(fd):
    x, cos, sin = matrix(fd, 4, DataType.BFloat16), matrix(fd), matrix(fd)
    *outer, width = x.shape()
    half = fd.ops.div(width, 2)
    left = fd.ops.slice(x, [0, 0, 0, 0], [*outer, half])
    right = fd.ops.slice(x, [0, 0, 0, half], x.shape())
    turned = fd.ops.cat([fd.ops.cast(fd.ops.neg(right), DataType.BFloat16), left], dim=-1)
    cos, sin = (fd.ops.broadcast_in_dim(table, x.shape(), [2, 3]) for table in (cos, sin))
    fd.add_output(fd.ops.cast(fd.ops.add(fd.ops.mul(x, cos), fd.ops.mul(turned, sin)), DataType.BFloat16))


def rope_case(n):
    x, cos, sin = torch.randn(2, 3, n, 64).bfloat16(), torch.randn(n, 64), torch.randn(n, 64)
    turned = torch.cat([-x[..., 32:], x[..., :32]], -1)
    return [x, cos, sin], [(x * cos + turned * sin).bfloat16()]


def layer_norm(fd):
    x, weight, bias, epsilon = matrix(fd), matrix(fd, 1), matrix(fd, 1), fd.define_scalar()
    variance, mean = fd.ops.var_mean(x, [1], correction=0, keepdim=True)
    scale = fd.ops.rsqrt(fd.ops.add(variance, epsilon))
    normalized = fd.ops.mul(fd.ops.sub(x, mean), scale)
    for output in fd.ops.add(fd.ops.mul(normalized, weight), bias), mean, scale:
        fd.add_output(output)


def layer_norm_case(n):
    x, weight, bias = torch.randn(n, 96), torch.randn(96), torch.randn(96)
    return [x, weight, bias, 1 / n], torch.native_layer_norm(x, [96], weight, bias, 1 / n)


def layer_norm_backward(fd):
    grad, x, weight = matrix(fd), matrix(fd), matrix(fd, 1)
    mean, scale = (fd.define_tensor([-1, 1], [True, None]) for _ in range(2))
    normalized = fd.ops.mul(fd.ops.sub(x, mean), scale)
    weighted = fd.ops.mul(grad, fd.ops.broadcast_in_dim(weight, x.shape(), [1]))

    def row_mean(terms):
        return fd.ops.mul(fd.ops.sum(terms, [1], True), fd.ops.reciprocal(x.size(1)))

    along = fd.ops.mul(normalized, row_mean(fd.ops.mul(weighted, normalized)))
    fd.add_output(fd.ops.mul(scale, fd.ops.sub(fd.ops.sub(weighted, row_mean(weighted)), along)))
    fd.add_output(fd.ops.sum(fd.ops.mul(grad, normalized), [0]))
    fd.add_output(fd.ops.sum(grad, [0]))


def layer_norm_backward_case(n):
    (x, weight, bias, _), (_, mean, scale) = layer_norm_case(n)
    grad = torch.randn_like(x)
    expected = torch.ops.aten.native_layer_norm_backward(grad, x, [96], mean, scale, weight, bias, [True] * 3)
    return [grad, x, weight, mean, scale], expected


def group_statistics(fd):
    x, groups = matrix(fd, 3), fd.define_scalar(DataType.Int)
    grouped = fd.ops.reshape(x, [x.size(0), groups, -1, x.size(2)])
    for output in fd.ops.var_mean(grouped, [2, 3]):
        fd.add_output(output)


def group_statistics_case(n):
    groups = 2 + n % 3
    x = torch.randn(3, groups * (n + 12), 4)
    return [x, groups], torch.var_mean(x.reshape(3, groups, -1, 4), [2, 3])


def resizes(fd):
    x, (left, right, start, end) = matrix(fd), fd.define_vector(4)
    padded = fd.ops.pad(x, [left, right], 1.5)
    cut = fd.ops.slice(padded, [0, start], [x.size(0), end])
    fd.add_output(fd.ops.cat([cut, x, padded], dim=1))


def resizes_case(n):
    x, (left, right, start, end) = torch.randn(4, n), (n - 8, 12 - n, -n, n + 1)
    padded = functional.pad(x, [left, right], value=1.5)
    return [x, left, right, start, end], [torch.cat([padded[:, start:end], x, padded], 1)]


@pytest.mark.parametrize(
    ("script", "case"),
    [
        (rope, rope_case),
        (layer_norm, layer_norm_case),
        (layer_norm_backward, layer_norm_backward_case),
        (group_statistics, group_statistics_case),
        (resizes, resizes_case),
    ],
)
def test_script_agrees_with_pytorch_at_each_size_from_one_compile(script, case, target):
    fd = defined(script)
    for n in 10, 13, 6:
        inputs, expected = case(n)
        torch.testing.assert_close(fd.execute(inputs, target=target), list(expected))
    assert fd.cache_info().compiles == 1, fd.cache_info().reasons
    torch.testing.assert_close(rebuilt(fd).validate(inputs, target=target), list(expected))
    if script in (rope, layer_norm, resizes):
        assert len(fd.compile(inputs, target=target).kernels) == 1
