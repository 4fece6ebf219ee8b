"""The stand-in for `x[mask]`, whose length depends on the data.

It keeps every element, along with the mask. Elementwise work is done on all of them, and the mask is applied
by the reduction or the assignment that ends it.
"""

from __future__ import annotations

from typing import Any, NoReturn

from fuser.dialects.tensor import Tensor, topological
from fuser.errors import UnsupportedError
from fuser.frontend import movement
from fuser.frontend.builder import Value
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.numbers import TracedNumber
from fuser.frontend.numpy.operands import as_value, is_weak
from fuser.frontend.numpy.recording import fail, retrace_if_knowable, user_location
from fuser.frontend.numpy.traced import TracedArray


class Selection(TracedArray):
    """The positions on one `axis` of the array `whole` at which `mask`, flattened, is true."""

    def __init__(self, whole: Any, axis: int, mask: Value) -> None:
        super().__init__(as_value(whole))
        self.whole, self.axis, self.mask = whole, axis, mask
        self._location = user_location()

    @property
    def value(self) -> NoReturn:
        self.refuse(f"this use of what a mask selects (at {self._location})")

    @property
    def _parts(self) -> tuple[Value, ...]:
        return self.whole.value, self.mask

    def refuse(self, use: str) -> NoReturn:
        retrace_if_knowable([self.mask])
        message = (
            f"index: {use} needs a shape that depends on the data; compute on x[mask] elementwise, "
            "and then reduce it or assign it through the same mask, or else use np.where"
        )
        raise fail(UnsupportedError, message)

    @property
    def chosen(self) -> Any:
        """The mask, in a shape that broadcasts to that of `whole`."""
        return as_array(movement.reshape(self.mask, [self.mask.size, *[1] * (self.ndim - 1 - self.axis)]))

    def require_mask(self, mask: Value) -> None:
        """`x[x > 0] + y[x > 0]` computes its mask twice, so masks are compared by how they were computed."""
        first_like: dict[Tensor, Tensor] = {}
        by_identity: dict[tuple[Any, ...], Tensor] = {}
        for tensor in topological([self.mask.tensor, mask.tensor]) if mask is not self.mask else ():
            updated = tensor.updated(first_like.__getitem__)
            first_like[tensor] = by_identity.setdefault(updated.identity(), updated)
        if first_like.get(mask.tensor) is not first_like.get(self.mask.tensor):
            self.refuse("a meeting of two different masks")

    def beside(self, operand: Any) -> Any:
        """What takes the operand's place when it is broadcast with `whole`, and not with the selection."""
        behind = self.ndim - self.axis
        if isinstance(operand, Selection):
            self.require_mask(operand.mask)
            if operand.ndim - operand.axis != behind:
                self.refuse("broadcasting one selection across another")
            return operand.whole
        if operand is not None and not is_weak(operand):
            shape = as_value(operand).shape
            if len(shape) >= behind and not self.mask.builder.decide(shape[-behind], "eq", 1):
                self.refuse("broadcasting what a mask selects with an array of fixed length")
        return operand

    def broadcast_as(self, whole: Any) -> Selection:
        """The selection of an array that `whole` was broadcast into."""
        return Selection(whole, whole.ndim - self.ndim + self.axis, self.mask)

    def copy(self, order: str = "C") -> Selection:
        return Selection(self.whole.copy(), self.axis, self.mask)

    def __repr__(self) -> str:
        return f"<traced {self.dtype} selected by a mask>"


class Count(TracedNumber):
    """A Python int that counts selected elements. It can meet floats in arrays, but Python cannot know it."""

    def __init__(self, selection: Selection, times: Any = 1) -> None:
        self._mask, self._count = selection.mask, selection.chosen.sum() * times

    @property
    def value(self) -> Value:
        return as_value(self._count)

    def plain(self) -> NoReturn:
        retrace_if_knowable([self._mask])
        message = "index: the number of elements that a mask selects is not known while compiling"
        raise fail(UnsupportedError, f"{message}; use np.count_nonzero(mask)")

    __index__ = __bool__ = plain

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return int
