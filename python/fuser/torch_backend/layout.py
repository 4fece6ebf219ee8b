"""Gives our C-contiguous results the strides that PyTorch expects of them.

A result of shape (2, 3, 4) with strides (12, 1, 3) has the order (0, 2, 1). Its kernel writes the shape
(2, 4, 3), and `restride` relabels the axes.
"""

from collections.abc import Sequence

import torch


def example_of(size: int | torch.SymInt) -> int:
    """Unlike `int(size)`, this does not make PyTorch specialize the graph."""
    return size if isinstance(size, int) else int(size.node.hint)


def memory_order(tensor: torch.Tensor) -> tuple[int, ...]:
    """The axes from outermost to innermost. One of extent 1 goes where its stride comes out right."""
    strides, shape = ([example_of(size) for size in sizes] for sizes in (tensor.stride(), tensor.shape))
    return tuple(sorted(range(tensor.dim()), key=lambda axis: (-strides[axis], shape[axis] <= 1)))


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether the elements fill their storage from its start, with no gaps and no overlap."""
    packed = 1
    for axis in reversed(memory_order(tensor)):
        extent = example_of(tensor.shape[axis])
        if extent > 1 and example_of(tensor.stride(axis)) != packed:
            return example_of(tensor.numel()) == 0
        packed *= extent
    return example_of(tensor.storage_offset()) == 0


def restride(result: torch.Tensor, places: Sequence[int]) -> torch.Tensor:
    """`result.permute(places)`, but in place: autograd forbids writing to a view that a graph returns."""
    shape, strides = result.shape, result.stride()
    return result.as_strided_([shape[place] for place in places], [strides[place] for place in places])
