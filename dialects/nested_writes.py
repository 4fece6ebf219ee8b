"""A write to a window that is then put back, as one write to the whole tensor.

PyTorch traces `cache[layer][:, position] = token` that way. Left so, it would copy the whole layer.
"""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.algebra import Size
from fuser.dialects.algebra.indices import Shape
from fuser.dialects.resize_ops import Slice
from fuser.dialects.scatter_ops import Scatter
from fuser.dialects.source_ops import Iota
from fuser.dialects.tensor import Tensor
from fuser.dialects.update_ops import Update
from fuser.dialects.view_ops import Broadcast, Reshape


def without_unit_reshape(tensor: Tensor) -> Tensor:
    """The source, if the tensor only adds or drops axes of extent 1."""
    if isinstance(tensor, Reshape) and _long_extents(tensor.shape) == _long_extents(tensor.source.shape):
        return tensor.source
    return tensor


def joined_write(outer: Update, inner: Update | Scatter) -> Tensor | None:
    """`inner` writes to the outer one's window, and gives its value. Axes of extent 1 may differ."""
    long_axes = ([axis for axis, n in enumerate(each.shape) if n != 1] for each in (outer.value, inner))
    inner_axes = dict(zip(*long_axes))
    if isinstance(inner, Update):
        return _joined_update(outer, inner, inner_axes)
    return _joined_scatter(outer, inner, inner_axes)


def _long_extents(shape: Shape) -> list[Size]:
    return [extent for extent in shape if extent != 1]


def _reshaped(tensor: Tensor, shape: Shape) -> Tensor:
    return tensor if tensor.shape == shape else Reshape(tensor, shape, location=tensor.location)


def _joined_update(outer: Update, inner: Update, inner_axes: dict[int, int]) -> Update | None:
    if any(inner.value.shape[axis] != 1 for axis, n in enumerate(inner.shape) if n == 1):
        return None  # It may be empty.
    spans = {axis: (inner.starts[a], inner.steps[a], inner.value.shape[a]) for axis, a in inner_axes.items()}
    starts, steps, shape = zip(*(spans.get(axis, (0, 1, 1)) for axis in range(outer.rank)))
    return replace(
        outer,
        value=_reshaped(inner.value, shape),
        starts=outer.target_index(starts),
        steps=tuple(1 if n == 1 else a * b for a, b, n in zip(outer.steps, steps, shape)),
    )


def _joined_scatter(outer: Update, inner: Scatter, inner_axes: dict[int, int]) -> Scatter | None:
    """Each axis that the window narrows is looked up too, in the positions that the window has."""
    window, shape = outer.window_of(outer.target), inner.value.shape
    looked_up = dict(zip(inner.looked_up, inner.indices))
    whole = [a for axis, a in inner_axes.items() if window.keeps(axis)]
    if not looked_up.keys() <= set(whole) or list(inner.index_axes) != sorted(inner.index_axes):
        return None

    target_axes: list[int] = []
    positions: list[tuple[Tensor, tuple[int, ...]]] = []
    for axis, extent in enumerate(outer.shape):
        follows = inner.target_axes[inner_axes[axis]] if axis in inner_axes else None
        if follows == -1:
            positions.append((looked_up[inner_axes[axis]], inner.index_axes))
        elif follows is None or not window.keeps(axis):
            span = (window.starts[axis],), (window.steps[axis],), (window.extents[axis],)
            taken = Slice(Iota(extent, location=outer.location), *span, location=outer.location)
            positions.append((taken, () if follows is None else (follows,)))
            follows = -1
        target_axes.append(follows)

    index_axes = tuple(sorted({axis for _, spanned in positions for axis in spanned}))

    def spread(indices: Tensor, spanned: tuple[int, ...]) -> Tensor:
        lined_up = _reshaped(indices, tuple(shape[axis] if axis in spanned else 1 for axis in index_axes))
        full = tuple(shape[axis] for axis in index_axes)
        return lined_up if lined_up.shape == full else Broadcast(lined_up, full, location=outer.location)

    indices = tuple(spread(*each) for each in positions)
    return replace(
        inner, target=outer.target, indices=indices, target_axes=tuple(target_axes), index_axes=index_axes
    )
