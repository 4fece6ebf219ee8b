"""The twelve programs that speed is judged on, in NumPy and in PyTorch.

    workload = WORKLOADS["rope"]
    arguments = workload.arguments(seed=0, scale=1 / 64)
    workload.function(*arguments)                         # NumPy, or the input of fuser.jit
    workload.under(jax.numpy)                             # the same text, for jax.jit
    workload.torch_function(*map(to_torch, arguments))

Importing this needs only NumPy and ml_dtypes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import ml_dtypes
import numpy as np
from numpy import float32
from numpy.random import Generator
from numpy.typing import DTypeLike, NDArray

Tensor = Any
"""An array of whichever library runs the program."""

Arguments = tuple[NDArray[Any], ...]


def rotate_half(x: Tensor) -> Tensor:
    half = x.shape[-1] // 2
    return np.concatenate([-x[..., half:], x[..., :half]], axis=-1)


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return x * cos + rotate_half(x) * sin


def rope_qkv(qkv: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    """Llama 3 8B's packed projection has 32 heads of queries, then 8 of keys and 8 of values."""
    heads = qkv.reshape(*qkv.shape[:2], 48, 128).transpose(0, 2, 1, 3)
    queries = rope(heads[:, :32].astype(float32), cos, sin)
    keys = rope(heads[:, 32:40].astype(float32), cos, sin)
    return queries.astype(qkv.dtype), keys.astype(qkv.dtype)


def rotate_residual(x: Tensor) -> Tensor:
    costly = np.sin(x)
    return rotate_half(costly) + costly


def stencil(x: Tensor) -> Tensor:
    padded = np.pad(x, 1)
    return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] - 4 * x


def swiglu(x: Tensor) -> Tensor:
    gate, up = np.split(x, 2, axis=-1)
    return gate / (1 + np.exp(-gate)) * up


def cat_softmax(a: Tensor, b: Tensor) -> Tensor:
    scores = np.concatenate([a, b], axis=-1)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    mean, variance = x.mean(axis=-1, keepdims=True), x.var(axis=-1, keepdims=True)
    return (x - mean) / np.sqrt(variance + 1e-5) * weight + bias


def slice_column_sum(x: Tensor) -> Tensor:
    return (x[:, 1:-1] * x[:, 2:]).sum(axis=0)


def embeddings(ids: Tensor, *tables: Tensor) -> Tensor:
    return np.concatenate([np.take(table, ids[i], axis=0) for i, table in enumerate(tables)], axis=1)


def transpose(x: Tensor) -> Tensor:
    """Eager NumPy gives a view here. A fair timing makes it contiguous."""
    return x.T


def nchw_to_padded_nhwc(x: Tensor, bias: Tensor) -> Tensor:
    return np.pad(x.transpose(0, 2, 3, 1) + bias, ((0, 0), (1, 1), (1, 1), (0, 0)))


def torch_rotate_half(x: Tensor) -> Tensor:
    import torch

    low, high = x.chunk(2, dim=-1)
    return torch.cat((-high, low), dim=-1)


def torch_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return x * cos + torch_rotate_half(x) * sin


def torch_rope_qkv(qkv: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    queries, keys, _ = qkv.unflatten(-1, (48, 128)).transpose(1, 2).split((32, 8, 8), dim=1)
    queries, keys = torch_rope(queries.float(), cos, sin), torch_rope(keys.float(), cos, sin)
    return queries.to(qkv.dtype).contiguous(), keys.to(qkv.dtype).contiguous()


def torch_rotate_residual(x: Tensor) -> Tensor:
    costly = x.sin()
    return torch_rotate_half(costly) + costly


def torch_stencil(x: Tensor) -> Tensor:
    from torch.nn import functional

    padded = functional.pad(x, (1, 1, 1, 1))
    return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] - 4 * x


def torch_swiglu(x: Tensor) -> Tensor:
    from torch.nn import functional

    gate, up = x.chunk(2, dim=-1)
    return functional.silu(gate) * up


def torch_cat_softmax(a: Tensor, b: Tensor) -> Tensor:
    import torch

    return torch.cat((a, b), dim=-1).softmax(dim=-1)


def torch_layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    from torch.nn import functional

    return functional.layer_norm(x, x.shape[-1:], weight, bias, eps=1e-5)


def torch_slice_column_sum(x: Tensor) -> Tensor:
    return (x[:, 1:-1] * x[:, 2:]).sum(dim=0)


def torch_embeddings(ids: Tensor, *tables: Tensor) -> Tensor:
    import torch

    return torch.cat([torch.nn.functional.embedding(ids[i], table) for i, table in enumerate(tables)], dim=1)


def torch_transpose(x: Tensor) -> Tensor:
    return x.t().contiguous()


def torch_nchw_to_padded_nhwc(x: Tensor, bias: Tensor) -> Tensor:
    from torch.nn import functional

    return functional.pad(x.permute(0, 2, 3, 1) + bias, (0, 0, 1, 1, 1, 1)).contiguous()


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def to_torch(array: NDArray[Any]) -> Tensor:
    """A tensor over the same memory. PyTorch does not know ml_dtypes' bfloat16."""
    import torch

    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def from_torch(tensor: Tensor) -> NDArray[Any]:
    import torch

    is_bfloat16 = tensor.dtype == torch.bfloat16
    array: NDArray[Any] = (tensor.view(torch.int16) if is_bfloat16 else tensor).cpu().numpy()
    return array.view(ml_dtypes.bfloat16) if is_bfloat16 else array


@dataclass(frozen=True)
class Sampler:
    """Draws arguments with about `scale` times the full number of elements."""

    random: Generator
    scale: float

    def normal(self, *shape: int, dtype: DTypeLike = float32) -> NDArray[Any]:
        return self.random.standard_normal(shape, dtype=float32).astype(dtype, copy=False)

    def rows(self, full: int) -> int:
        """The extent of an axis that alone is scaled."""
        return max(1, round(full * self.scale))

    def side(self, full: int) -> int:
        """The extent of one of two axes that are scaled together."""
        return max(2, round(full * math.sqrt(self.scale)))

    def angles(self, positions: int) -> Arguments:
        return self.normal(positions, 128), self.normal(positions, 128)


def _embedding_arguments(draw: Sampler) -> Arguments:
    length = draw.rows(50_000)
    ids = draw.random.integers(0, length, (26, draw.rows(8192)), dtype=np.int64)
    return ids, *(draw.normal(length, 64) for _ in range(26))


def _embedding_bytes(ids: NDArray[Any], *tables: NDArray[Any]) -> int:
    rows: int = sum(len(np.unique(wanted)) * table[0].nbytes for wanted, table in zip(ids, tables))
    return ids.nbytes + rows


def _image_arguments(draw: Sampler) -> Arguments:
    images = draw.rows(32)
    height = max(1, round(draw.rows(32 * 56) / images))  # Below one image, it gets shorter.
    return draw.normal(images, 128, height, 56), draw.normal(128)


@dataclass(frozen=True)
class Workload:
    """`torch_function` is written as PyTorch's users would, and gives contiguous results.

    `bytes_read` gives the bytes of the arguments that the results depend on.
    """

    function: Callable[..., Any]
    torch_function: Callable[..., Any]
    sample: Callable[[Sampler], Arguments]
    bytes_read: Callable[..., int] = lambda *arguments: sum(each.nbytes for each in arguments)

    def arguments(self, seed: int = 0, scale: float = 1.0) -> Arguments:
        return self.sample(Sampler(np.random.default_rng(seed), scale))

    def under(self, namespace: ModuleType) -> Callable[..., Any]:
        """`function`, with `np` standing for another module in it and in all that it calls."""
        scope: dict[str, Any] = globals() | {"np": namespace}
        for name, value in globals().items():
            if isinstance(value, FunctionType) and value.__module__ == __name__:
                scope[name] = FunctionType(value.__code__, scope, name, value.__defaults__)
        rebound: Callable[..., Any] = scope[self.function.__name__]
        return rebound


WORKLOADS = {
    "rope": Workload(
        rope, torch_rope, lambda d: (d.normal(2, 32, d.rows(2048), 128), *d.angles(d.rows(2048)))
    ),
    "rope_qkv_bf16": Workload(
        rope_qkv,
        torch_rope_qkv,
        lambda d: (d.normal(1, d.rows(4096), 6144, dtype=ml_dtypes.bfloat16), *d.angles(d.rows(4096))),
        lambda qkv, cos, sin: qkv.nbytes * 40 // 48 + cos.nbytes + sin.nbytes,
    ),
    "rotate_residual": Workload(
        rotate_residual, torch_rotate_residual, lambda d: (d.normal(d.rows(4096), 4096),)
    ),
    "stencil": Workload(stencil, torch_stencil, lambda d: (d.normal(d.side(4096) - 1, d.side(4096) + 1),)),
    "swiglu": Workload(swiglu, torch_swiglu, lambda d: (d.normal(d.rows(1024), 28672),)),
    "cat_softmax": Workload(
        cat_softmax, torch_cat_softmax, lambda d: (d.normal(d.rows(8192), 1920), d.normal(d.rows(8192), 129))
    ),
    "layer_norm": Workload(
        layer_norm, torch_layer_norm, lambda d: (d.normal(d.rows(4096), 4096), d.normal(4096), d.normal(4096))
    ),
    "slice_column_sum": Workload(
        slice_column_sum, torch_slice_column_sum, lambda d: (d.normal(d.rows(8192), 4096),)
    ),
    "embeddings": Workload(embeddings, torch_embeddings, _embedding_arguments, _embedding_bytes),
    "transpose": Workload(transpose, torch_transpose, lambda d: (d.normal(d.side(4096), d.side(4096)),)),
    "nchw_to_padded_nhwc": Workload(nchw_to_padded_nhwc, torch_nchw_to_padded_nhwc, _image_arguments),
    # One token: this measures the cost of a call, and is the same at every scale.
    "rope_decode": Workload(rope, torch_rope, lambda d: (d.normal(1, 32, 1, 128), *d.angles(1))),
}
