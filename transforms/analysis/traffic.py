"""What a kernel moves to and from memory."""

from __future__ import annotations

from fuser.dialects.algebra import Size, choose, common_factor, example, maximum, minimum, total
from fuser.dialects.function import Function
from fuser.dialects.source_ops import layout_of
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.machine.model import Machine


def bypasses_cache(launch: Function, machine: Machine) -> Size:
    """1 if a launch's results are to be written past the cache, else 0. It may be known only at run time."""
    if machine.streaming_bytes is None or launch.overwrites:
        return 0
    return choose("ge", total(result.nbytes for result in launch.results), machine.streaming_bytes, 1, 0)


def describe_traffic(space: KernelSpace) -> str:
    written = sum(example(tally.nbytes) for tally in space.frame.tallies.values())
    read: dict[Tensor, int] = {}
    for access in space.accesses:
        if access.kind == "store":
            written += example(access.tensor.nbytes)
        elif access.kind == "load":
            whole = example(access.tensor.nbytes)
            read[access.tensor] = min(whole, read.get(access.tensor, 0) + access.weight)
    return f"reads {sum(read.values()):,} bytes and writes {written:,}"


def can_overread(tensor: Tensor, width: int) -> bool:
    """Whether every aligned run of `width` bytes with one of the input's elements has nothing else."""
    strides, alignment = layout_of(tensor)
    itemsize = tensor.itemsize
    spans = [
        stride * extent if stride == itemsize else stride for stride, extent in zip(strides, tensor.shape)
    ]
    return alignment >= width and itemsize in strides and all(common_factor(n) % width == 0 for n in spans)


def fills_vectors(tensor: Tensor, width: int) -> bool:
    """Whether every aligned run of `width` bytes with one of the input's elements lies inside its span."""
    is_whole = layout_of(tensor)[1] >= width and all(
        common_factor(end) % width == 0 for end in span_of(tensor)
    )
    return is_whole or can_overread(tensor, width)


def span_of(tensor: Tensor) -> tuple[Size, Size]:
    """In bytes from an input's first element: where its lowest one starts, and where its highest ends."""
    reaches = [stride * (extent - 1) for stride, extent in zip(layout_of(tensor)[0], tensor.shape)]
    return total(minimum(reach, 0) for reach in reaches), total(
        maximum(reach, 0) for reach in reaches
    ) + tensor.itemsize
