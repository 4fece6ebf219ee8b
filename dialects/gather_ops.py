"""Reading a table at positions that are data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from fuser.dialects.algebra import Atom, Size, in_order, leaves, minimum
from fuser.dialects.algebra.indices import Index, Predicate, Prover, Shape
from fuser.dialects.declaration import Spelling, declare
from fuser.dialects.requirement import Requirement
from fuser.dialects.tensor import Tensor, Use, common_shape


@declare(
    "gather",
    {"table": "tensor", "indices...": "tensor"},
    {"result": "tensor"},
    {"table_axes": "integers", "index_axes": "integers", "clamp": "flag", "failure": "optional string"},
)
@dataclass(eq=False, repr=False)
class Gather(Tensor):
    """Reads a table at positions given by `i64` tensors, which all have one shape.

    `index_axes` are the result axes that the index tensors span. For each axis of the table, `table_axes`
    gives the result axis that it follows, or -1 if the next index tensor supplies it. A negative index counts
    from the end. One that is out of range is an error, or with `clamp` takes the nearest end.

    A front end checks data by looking up an index that is out of range where the data is bad. `failure` is
    then what to raise, in the form `ValueError: message`.

        %rows = "iterdomain.gather"(%table, %ids) {table_axes = [-1, 1], index_axes = [0]}
            : (tensor<50x8xf32>, tensor<3xi64>) -> tensor<3x8xf32>
    """

    table: Tensor
    indices: tuple[Tensor, ...]
    table_axes: tuple[int, ...]
    index_axes: tuple[int, ...]
    clamp: bool = False
    failure: str | None = None

    @property
    def looked_up(self) -> list[int]:
        """The table's axis for each index tensor."""
        return [axis for axis, follows in enumerate(self.table_axes) if follows == -1]

    def infer(self) -> tuple[Shape, str]:
        rank = self.table.rank
        self.check(len(self.table_axes) == rank, f"got {len(self.table_axes)} table axes for rank {rank}")
        count = len(self.looked_up)
        self.check(count == len(self.indices) > 0, f"got {len(self.indices)} index tensors for {count} axes")
        for indices in self.indices:
            self.check(indices.dtype == "i64", f"indices must be i64, not {indices.dtype}")
            self.check(indices.rank == len(self.index_axes), f"index_axes must name {indices.rank} axes")
        extents = {axis: n for axis, n in zip(self.table_axes, self.table.shape) if axis != -1}
        extents.update(zip(self.index_axes, common_shape(self.indices)))
        self.check_axes([axis for axis in self.table_axes if axis != -1], len(extents))
        self.check_axes(self.index_axes, len(extents))
        return tuple(extents[axis] for axis in range(len(extents))), self.table.dtype

    def rules(self) -> Iterator[Requirement]:
        spans = [(self.table.shape, self.table_axes), *((i.shape, self.index_axes) for i in self.indices)]
        for shape, axes in spans:
            for extent, axis in zip(shape, axes):
                if axis != -1 and extent != self.shape[axis]:
                    message = f"operands disagree about axis {axis}: {{lhs}} and {{rhs}}"
                    yield self.rule(extent, "eq", self.shape[axis], message, "index")
        for axis in self.looked_up:
            message = f"cannot take from axis {axis} of the table, which has size {{lhs}}"
            yield self.rule(self.table.shape[axis], "ge", minimum(self.size, 1), message, "index")

    def uses(self, index: Index, predicate: Predicate, prover: Prover) -> Iterator[Use]:
        at = tuple(index[axis] for axis in self.index_axes)
        extents = (self.table.shape[axis] for axis in self.looked_up)
        lookups = (Lookup(self, number, extent, at) for number, extent in enumerate(extents))
        in_table = tuple(next(lookups) if axis < 0 else index[axis] for axis in self.table_axes)
        yield Use(self.table, in_table, predicate)
        yield from (Use(indices, at, predicate).hoistable(prover) for indices in self.indices)

    @property
    def nests_indices(self) -> bool:
        return True

    @property
    def looks_up(self) -> bool:
        return True

    @property
    def checks_indices(self) -> bool:
        return not self.clamp

    @classmethod
    def read(
        cls,
        table: Tensor,
        *indices: Tensor,
        table_axes: tuple[int, ...],
        index_axes: tuple[int, ...],
        clamp: bool,
        failure: str | None,
    ) -> Gather:
        return cls(table, indices, table_axes, index_axes, clamp, failure)

    def spelling(self) -> Spelling:
        attributes = {"table_axes": self.table_axes, "index_axes": self.index_axes, "clamp": self.clamp}
        return Spelling(
            "iterdomain.gather", (self.table, *self.indices), attributes | {"failure": self.failure}
        )


class Lookup(Atom):
    """An element of one of a gather's index tensors, made safe for a table axis of this `extent`."""

    gather: Gather
    number: int
    extent: Size
    index: Index

    def _ordered_by(self) -> tuple[Any, ...]:
        return None, self.number, self.extent, *self.index

    def _find_leaves(self) -> None:
        self.leaves = leaves(*self.index) | {self}
        self.varying = True

    @property
    def parts(self) -> tuple[Size, ...]:
        return self.extent, *self.index

    @property
    def indices(self) -> Tensor:
        return self.gather.indices[self.number]

    def rebuild(self, visit: Callable[[Size], Size]) -> Size:
        return Lookup(self.gather, self.number, visit(self.extent), tuple(map(visit, self.index)))

    def _bounds(self) -> tuple[Size, Size]:
        return 0, self.extent - 1

    def _spelled(self) -> str:
        return f"lookup{list(self.index)}"


def lookups_in(*sizes: Size) -> list[Lookup]:
    return in_order(leaf for leaf in leaves(*sizes) if isinstance(leaf, Lookup))
