"""Writing at positions that are data. `--fuse` parts a scatter into a deposit and a settle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from fuser.dialects.algebra.indices import Index, Predicate, Prover, Shape
from fuser.dialects.compute_ops import COMBINING_KINDS, combining_op, exactly_neutral
from fuser.dialects.declaration import AttributeKind, Spelling, declare, spell
from fuser.dialects.requirement import Requirement
from fuser.dialects.source_ops import Constant
from fuser.dialects.tensor import Tensor, Use, is_float
from fuser.dialects.update_ops import Overwrite

_ATTRIBUTES: dict[str, AttributeKind] = {
    "target_axes": "integers",
    "index_axes": "integers",
    "kind": "string",
    "unsigned": "flag",
    "unordered": "flag",
    "apart": "flag",
}


@dataclass(eq=False, repr=False)
class _Routed(Tensor):
    """Values, and what says where each goes."""

    value: Tensor
    indices: tuple[Tensor, ...]
    target_axes: tuple[int, ...]
    index_axes: tuple[int, ...]
    kind: str
    unsigned: bool
    unordered: bool
    apart: bool = field(default=False, kw_only=True)

    @property
    def looked_up(self) -> list[int]:
        """The target's axis for each index tensor."""
        return [axis for axis, follows in enumerate(self.target_axes) if follows == -1]

    @property
    def colliding_axes(self) -> tuple[int, ...]:
        """Those of the value along which two elements may go to one place."""
        axes = range(int(self.apart), self.value.rank)
        return tuple(axis for axis in axes if axis not in self.target_axes)

    def combiner(self) -> tuple[str, Constant]:
        own = self.kind, self.value.dtype, self.unsigned
        return combining_op(*own), exactly_neutral(*own)

    def check_routing(self) -> None:
        kinds = ("set", *COMBINING_KINDS[is_float(self.value.dtype)])
        self.check(self.kind in kinds, f"kind '{self.kind}' is not one of {', '.join(kinds)}")
        self.check(self.kind == "set" or self.is_atomic or not self.unordered, "no atomic op is of this kind")
        count = len(self.looked_up)
        self.check(count == len(self.indices) > 0, f"got {len(self.indices)} index tensors for {count} axes")
        self.check_axes([axis for axis in self.target_axes if axis != -1], self.value.rank)
        self.check_axes(self.index_axes, self.value.rank)
        for indices in self.indices:
            self.check(indices.dtype == "i64", f"indices must be i64, not {indices.dtype}")
            self.check(indices.rank == len(self.index_axes), f"index_axes must name {indices.rank} axes")

    @property
    def is_atomic(self) -> bool:
        """Whether one atomic op can combine an element."""
        return self.kind not in ("set", "prod") and self.value.itemsize >= 4

    def rules(self) -> Iterator[Requirement]:
        for indices in self.indices:
            yield from self._spanning(indices.shape, self.index_axes)

    def _spanning(self, shape: Shape, axes: tuple[int, ...]) -> Iterator[Requirement]:
        for extent, axis in zip(shape, axes):
            if axis != -1 and extent != self.value.shape[axis]:
                message = f"operands disagree about axis {axis}: {{lhs}} and {{rhs}}"
                yield self.rule(extent, "eq", self.value.shape[axis], message)

    def _attributes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _ATTRIBUTES}


@declare(
    "scatter",
    {"target": "tensor", "value": "tensor", "indices...": "tensor"},
    {"result": "tensor"},
    _ATTRIBUTES,
)
@dataclass(eq=False, repr=False)
class Scatter(_Routed):
    """The target, after each element of the value has been sent to a position that `i64` tensors give.

    The axes are a gather's: `index_axes` are the value's axes that the index tensors span, and for each axis
    of the target, `target_axes` gives the value's axis that it follows, or -1 if the next index tensor
    supplies it. An element whose position is negative, or past the end, is skipped.

    The kind `set` replaces what is there, and the plain kinds of `reduce` combine with it. Elements arrive in
    row-major order, so the last one wins. If they are `unordered` they arrive all at once: those that combine
    do so atomically, and no two that are `set` may meet. `apart` promises that elements which differ on the
    value's first axis never meet, so those may arrive side by side.

        %counted = "iterdomain.scatter"(%bins, %ones, %ids)
            {target_axes = [-1], index_axes = [0], kind = "sum"}
            : (tensor<8xi64>, tensor<50xi64>, tensor<50xi64>) -> tensor<8xi64>
    """

    target: Tensor

    def infer(self) -> tuple[Shape, str]:
        target, count = self.target, len(self.target_axes)
        self.check(count == target.rank, f"got {count} target axes for rank {target.rank}")
        self.check(self.value.dtype == target.dtype, f"cannot put {self.value.dtype} into {target.dtype}")
        self.check_routing()
        return target.shape, target.dtype

    def rules(self) -> Iterator[Requirement]:
        yield from super().rules()
        yield from self._spanning(self.target.shape, self.target_axes)

    @property
    def in_memory(self) -> bool:
        return True

    def parted(self) -> Settle:
        deposit = Deposit(self.value, self.indices, **self._attributes(), location=self.location)
        return Settle(self.target, deposit, location=self.location)

    @classmethod
    def read(cls, target: Tensor, value: Tensor, *indices: Tensor, **attributes: Any) -> Scatter:
        return cls(value, indices, **attributes, target=target)

    def spelling(self) -> Spelling:
        return Spelling("iterdomain.scatter", (self.target, self.value, *self.indices), self._attributes())


@declare("deposit", {"value": "tensor", "indices...": "tensor"}, {"result": "tensor"}, _ATTRIBUTES)
@dataclass(eq=False, repr=False)
class Deposit(_Routed):
    """A kernel's part of a `scatter`, and its only result. The kernel's `store` names the target.

    %sent = "iterdomain.deposit"(%ones, %ids) {target_axes = [-1], index_axes = [0], kind = "sum"}
        : (tensor<50xi64>, tensor<50xi64>) -> tensor<50xi64>
    """

    def infer(self) -> tuple[Shape, str]:
        self.check_routing()
        return self.value.shape, self.value.dtype

    def uses(self, index: Index, predicate: Predicate, prover: Prover) -> Iterator[Use]:
        yield Use(self.value, index, predicate)
        at = tuple(index[axis] for axis in self.index_axes)
        yield from (Use(indices, at, predicate).hoistable(prover) for indices in self.indices)

    @property
    def fixes_frame(self) -> bool:
        return True

    @property
    def ordered_axes(self) -> tuple[int, ...]:
        return () if self.unordered else self.colliding_axes

    def scatter_into(self, target: Tensor) -> Scatter:
        """The op that it is part of, which verifies that the target suits it."""
        return Scatter(self.value, self.indices, **self._attributes(), target=target, location=self.location)

    @classmethod
    def read(cls, value: Tensor, *indices: Tensor, **attributes: Any) -> Deposit:
        return cls(value, indices, **attributes)

    def spelling(self) -> Spelling:
        return Spelling("iterdomain.deposit", (self.value, *self.indices), self._attributes())


@declare("settle", {"target": "tensor", "deposit": "tensor"}, {"result": "tensor"})
@dataclass(eq=False, repr=False)
class Settle(Overwrite):
    """The host's part of a `scatter`: the target, once a kernel has made its `deposit` there.

    %counted = "iterdomain.settle"(%bins, %sent) : (tensor<8xi64>, tensor<50xi64>) -> tensor<8xi64>
    """

    def infer(self) -> tuple[Shape, str]:
        self.check(self.value.dtype == self.target.dtype, f"cannot put {self.value.dtype} into the target")
        return super().infer()

    @classmethod
    def read(cls, target: Tensor, deposit: Tensor) -> Settle:
        return cls(target, deposit)

    def spelling(self) -> Spelling:
        return spell("settle", self.target, self.value)
