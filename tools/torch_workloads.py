"""The wider set: thirty memory-bound programs as a PyTorch user writes them, each far larger than a cache.

    workload = TORCH_WORKLOADS["softmax_10"]
    arguments = workload.arguments(scale=1 / 64)
    torch.compile(workload.function, backend="fuser")(*arguments)

Importing this needs PyTorch.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, bfloat16, float16, float32
from torch.nn import functional

# Values repeat, as drawing them all takes far longer than using them. A prime, so that no two rows agree.
_PERIOD = 1_000_003


@dataclass(frozen=True)
class Input:
    """Floats are normally distributed, and integers lie below `bound`."""

    shape: tuple[int, ...]
    dtype: torch.dtype = bfloat16
    bound: int = 256

    def draw(self, generator: torch.Generator) -> Tensor:
        count = math.prod(self.shape)
        period = min(count, _PERIOD)
        if self.dtype.is_floating_point:
            values = torch.randn(period, generator=generator).to(self.dtype)
        else:
            values = torch.randint(self.bound, (period,), generator=generator, dtype=self.dtype)
        whole, rest = divmod(count, period)
        return torch.cat([values] * whole + [values[:rest]]).view(self.shape)


def _all_bytes(*tensors: Tensor) -> int:
    return sum(tensor.nbytes for tensor in tensors)


@dataclass(frozen=True)
class TorchWorkload:
    """`inputs` describes the arguments for a given `batch`: the one extent that a scale multiplies."""

    function: Callable[..., Any]
    batch: int
    inputs: Callable[[int], Sequence[Input]]
    bytes_read: Callable[..., int] = _all_bytes

    def inputs_at(self, scale: float = 1.0) -> Sequence[Input]:
        return self.inputs(max(2, round(self.batch * scale)))

    def arguments(self, scale: float = 1.0, seed: int = 0) -> list[Tensor]:
        generator = torch.Generator().manual_seed(seed)
        return [described.draw(generator) for described in self.inputs_at(scale)]

    def least_bytes(self, arguments: Sequence[Tensor], results: Any) -> int:
        """What any implementation must read and write."""
        return self.bytes_read(*arguments) + _all_bytes(*tensors_of(results))


def tensors_of(results: Any) -> tuple[Tensor, ...]:
    return results if isinstance(results, tuple) else (results,)


def bias_gelu_tanh(x: Tensor, bias: Tensor) -> Tensor:
    return functional.gelu(x + bias, approximate="tanh")


def swiglu(packed: Tensor) -> Tensor:
    gate, value = packed.chunk(2, dim=-1)
    return functional.silu(gate) * value


def adamw(weight: Tensor, gradient: Tensor, mean: Tensor, square: Tensor) -> tuple[Tensor, ...]:
    mean = 0.9 * mean + 0.1 * gradient
    square = 0.999 * square.abs() + 0.001 * gradient * gradient
    return weight * 0.999 - 1e-3 * mean / (square.sqrt() + 1e-8), mean, square


def rope_by_head(tokens: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    heads = tokens.transpose(1, 2)
    low, high = heads.chunk(2, dim=-1)
    return heads * cos + torch.cat([-high, low], dim=-1) * sin


def rope_interleaved(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    even, odd = x[..., 0::2].float(), x[..., 1::2].float()
    pairs = torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=-1)
    return pairs.flatten(-2).to(x.dtype)


def upsample(images: Tensor) -> Tensor:
    return images.repeat_interleave(2, dim=2).repeat_interleave(2, dim=3)


def laplacian(field: Tensor) -> Tensor:
    """Of any rank, with zeros beyond the borders."""
    padded = functional.pad(field, (1, 1) * field.ndim)
    inside = [slice(1, -1)] * field.ndim
    first, *others = (
        padded[(*inside[:axis], side, *inside[axis + 1 :])]
        for axis in range(field.ndim)
        for side in (slice(None, -2), slice(2, None))
    )
    return sum(others, first) - 2 * field.ndim * field


def four_steps(field: Tensor) -> Tensor:
    for _ in range(4):
        field = field + 0.1 * laplacian(field)
    return field


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    inverse = torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)
    return weight * (wide * inverse).to(x.dtype)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    total = x + residual
    return rms_norm(total, weight), total


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias)


def layer_norm_backward(
    gradient: Tensor, x: Tensor, weight: Tensor, mean: Tensor, inverse: Tensor
) -> tuple[Tensor, ...]:
    """The gradients of the input, the weight and the bias."""
    wide, normal = gradient.float(), (x.float() - mean) * inverse
    weighted = wide * weight
    centred = weighted - weighted.mean(-1, keepdim=True)
    of_input = (centred - normal * (weighted * normal).mean(-1, keepdim=True)) * inverse
    return of_input.to(x.dtype), (wide * normal).sum(0).to(x.dtype), wide.sum(0).to(x.dtype)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits.float(), labels)


def group_norm_silu(images: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.silu(functional.group_norm(images, 32, weight, bias))


def batch_norm_nhwc(pixels: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.batch_norm(pixels.permute(0, 3, 1, 2), None, None, weight, bias, training=True).relu()


def quantize_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    step = x.abs().amax(-1, keepdim=True).float() / 127
    return (x.float() / step).round().to(torch.int8), step


def _bytes_gathered(indices: Tensor, table: Tensor) -> int:
    return indices.nbytes + indices.numel() * table[0].nbytes


def _tensor(*shape: int, dtype: torch.dtype = bfloat16) -> Input:
    return Input(shape, dtype)


def _over_rows(
    function: Callable[..., Any], width: int, weights: int = 0, dtype: torch.dtype = bfloat16
) -> TorchWorkload:
    """A function of 2^26 elements in rows of `width`, and of some vectors as long as a row."""
    vectors = [Input((width,), dtype)] * weights
    return TorchWorkload(function, 2**26 // width, lambda n: [Input((n, width), dtype), *vectors])


def _of_one(function: Callable[..., Any], *shape: int, dtype: torch.dtype = bfloat16) -> TorchWorkload:
    return TorchWorkload(function, shape[0], lambda n: [Input((n, *shape[1:]), dtype)])


TORCH_WORKLOADS: dict[str, TorchWorkload] = {
    "bias_gelu_tanh": _over_rows(bias_gelu_tanh, 4096, weights=1),
    "swiglu_bf16": _of_one(swiglu, 4096, 28672),
    "adamw": TorchWorkload(adamw, 2**25, lambda n: [_tensor(n, dtype=float32)] * 4),
    "rope_bf16": TorchWorkload(
        rope_by_head, 4096, lambda n: [_tensor(4, n, 32, 128), _tensor(n, 128), _tensor(n, 128)]
    ),
    "rope_interleaved": TorchWorkload(
        rope_interleaved, 4096, lambda n: [_tensor(4, 32, n, 128), *[_tensor(n, 64, dtype=float32)] * 2]
    ),
    "cache_append": TorchWorkload(
        lambda cache, new: torch.cat([cache, new], dim=2),
        32,
        lambda n: [_tensor(n, 8, 2047, 128), _tensor(n, 8, 1, 128)],
    ),
    "cat_odd": TorchWorkload(
        lambda *pieces: torch.cat(pieces, dim=1),
        32768,
        lambda n: [_tensor(n, width) for width in (1001, 13, 767, 255)],
    ),
    "reflect_pad": _of_one(
        lambda images: functional.pad(images, (3, 3, 3, 3), mode="reflect"), 16, 64, 256, 256, dtype=float16
    ),
    "upsample": _of_one(upsample, 16, 128, 128, 128, dtype=float16),
    "stencil_3d": _of_one(laplacian, 256, 512, 512, dtype=float32),
    "four_steps": _of_one(four_steps, 8192, 8192, dtype=float32),
    "rms_norm_128": _over_rows(rms_norm, 128, weights=1),
    "rms_norm_4096": _over_rows(rms_norm, 4096, weights=1),
    "add_rms_norm": TorchWorkload(
        add_rms_norm, 8192, lambda n: [_tensor(n, 8192), _tensor(n, 8192), _tensor(8192)]
    ),
    "layer_norm_768": _over_rows(layer_norm, 768, weights=2),
    "layer_norm_backward": TorchWorkload(
        layer_norm_backward,
        16384,
        lambda n: [*[_tensor(n, 4096)] * 2, _tensor(4096), *[_tensor(n, 1, dtype=float32)] * 2],
    ),
    "softmax_10": _over_rows(lambda x: x.softmax(-1), 10, dtype=float32),
    "softmax_1024": _over_rows(lambda x: x.softmax(-1), 1024),
    "softmax_131072": _over_rows(lambda x: x.softmax(-1), 131072),
    "softmax_columns": TorchWorkload(
        lambda x: x.softmax(0), 16384, lambda n: [_tensor(4096, n, dtype=float32)]
    ),
    "cross_entropy": TorchWorkload(
        cross_entropy, 4096, lambda n: [_tensor(n, 50257), Input((n,), torch.int64, bound=50257)]
    ),
    "group_norm_silu": TorchWorkload(
        group_norm_silu,
        64,
        lambda n: [_tensor(n, 320, 64, 64, dtype=float16), *[_tensor(320, dtype=float16)] * 2],
    ),
    "batch_norm_nhwc": TorchWorkload(
        batch_norm_nhwc,
        128,
        lambda n: [_tensor(n, 56, 56, 256, dtype=float16), *[_tensor(256, dtype=float32)] * 2],
    ),
    "quantize_rows": _of_one(quantize_rows, 16384, 8192),
    "sum_columns": _of_one(lambda x: x.sum(0), 65536, 4096),
    "argmax_vocabulary": _of_one(lambda x: x.argmax(-1), 1024, 128256, dtype=float32),
    "average_7x7": _of_one(lambda x: x.mean((2, 3)), 1024, 2048, 7, 7),
    "transpose_odd": _of_one(lambda x: x.T.contiguous(), 8191, 8193),
    "transpose_bytes": _of_one(lambda x: x.T.contiguous(), 16384, 16384, dtype=torch.uint8),
    "embedding_bag": TorchWorkload(
        lambda indices, table: functional.embedding(indices, table).sum(1),
        4_000_000,
        lambda n: [
            Input((max(2, n * 32768 // 4_000_000), 20), torch.int64, bound=n),
            _tensor(n, 128, dtype=float32),
        ],
        _bytes_gathered,
    ),
}
