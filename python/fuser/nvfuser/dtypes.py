"""nvFuser's element types, and its rules for promoting them."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from functools import reduce
from typing import TypeAlias

import ml_dtypes
import numpy as np
import torch

from fuser.errors import FuserRuntimeError, UnsupportedError

Number: TypeAlias = bool | int | float | complex


class Kind(enum.IntEnum):
    BOOL = 0
    INTEGER = 1
    FLOAT = 2
    COMPLEX = 3


class DataType(enum.Enum):
    """The element types, under nvFuser's names. Those of one kind are listed from narrow to wide."""

    Bool = Kind.BOOL, "bool"
    Int32 = Kind.INTEGER, "int32"
    Int = Kind.INTEGER, "int64"
    Index = Kind.INTEGER, "long"
    UInt64 = Kind.INTEGER, "uint64"
    Float4_e2m1fn = Kind.FLOAT, "float4_e2m1fn"
    Float4_e2m1fn_x2 = Kind.FLOAT, "float4_e2m1fn_x2"
    Float8_e4m3fn = Kind.FLOAT, "float8_e4m3fn"
    Float8_e5m2 = Kind.FLOAT, "float8_e5m2"
    Float8_e8m0fnu = Kind.FLOAT, "float8_e8m0fnu"
    Half = Kind.FLOAT, "float16"
    BFloat16 = Kind.FLOAT, "bfloat16"
    Float = Kind.FLOAT, "float32"
    Double = Kind.FLOAT, "float64"
    ComplexFloat = Kind.COMPLEX, "complex64"
    ComplexDouble = Kind.COMPLEX, "complex128"
    Null = Kind.BOOL, ""

    def __init__(self, kind: Kind, torch_name: str) -> None:
        self.kind = kind
        self._torch_name = torch_name

    def __repr__(self) -> str:
        return f"DataType.{self.name}"

    @property
    def in_torch(self) -> torch.dtype:
        dtype: torch.dtype = getattr(torch, self._torch_name)
        return dtype

    @property
    def in_kernels(self) -> np.dtype[np.generic]:
        """What the builder calls an element, or each part of a complex one."""
        return _STORED_AS.get(self) or np.dtype(self.part._torch_name)

    @property
    def part(self) -> DataType:
        """The type of the real part."""
        return _PARTS.get(self, self)

    @property
    def is_narrow(self) -> bool:
        """Whether it is a float that is computed with as a Float."""
        return self.kind == Kind.FLOAT and self not in (DataType.Float, DataType.Double)

    @property
    def is_float8(self) -> bool:
        return self.name.startswith("Float8")

    @property
    def widened(self) -> DataType:
        return DataType.Float if self.is_narrow else self

    @property
    def as_complex(self) -> DataType:
        return DataType.ComplexDouble if self.part == DataType.Double else DataType.ComplexFloat


_PARTS = {DataType.ComplexFloat: DataType.Float, DataType.ComplexDouble: DataType.Double}
_STORED_AS: dict[DataType, np.dtype[np.generic]] = {
    DataType.Index: np.dtype("int64"),
    DataType.BFloat16: np.dtype(ml_dtypes.bfloat16),
    DataType.Float8_e4m3fn: np.dtype(ml_dtypes.float8_e4m3fn),
    DataType.Float8_e5m2: np.dtype(ml_dtypes.float8_e5m2),
    DataType.Float8_e8m0fnu: np.dtype("uint8"),  # No other DataType is an unsigned byte.
}
_BY_WIDTH = list(DataType)

PYTHON_TYPES: dict[type, DataType] = {
    bool: DataType.Bool,
    int: DataType.Int,
    float: DataType.Double,
    complex: DataType.ComplexDouble,
}
"""In the order of their kinds."""


def usable(dtype: DataType) -> DataType:
    """The dtype, if a value can have it."""
    if dtype.name.startswith("Float4"):
        raise UnsupportedError(f"4-bit types such as {dtype} are not supported")
    if dtype == DataType.Null:
        raise FuserRuntimeError("a value cannot be of DataType.Null")
    return dtype


def as_kind(number: Number, kind: Kind) -> Number:
    """The Python number of that kind which a cast would give."""
    converted: Number = list(PYTHON_TYPES)[kind](
        number.real if kind in (Kind.INTEGER, Kind.FLOAT) else number
    )
    return converted


def promote(*tiers: Iterable[DataType]) -> DataType:
    """The common type of operands, in tiers of which a later one matters only if its kind is higher."""
    joint = [reduce(_join, dtypes) for dtypes in map(list, tiers) if dtypes]
    return reduce(lambda lower, higher: _outranking(higher, lower), reversed(joint))


def _join(a: DataType, b: DataType) -> DataType:
    narrower, wider = sorted((a, b), key=_BY_WIDTH.index)
    if narrower != wider and narrower.is_narrow and wider.is_narrow:
        return wider if narrower.is_float8 and not wider.is_float8 else DataType.Float
    return DataType.ComplexDouble if wider.kind == Kind.COMPLEX and narrower == DataType.Double else wider


def _outranking(higher: DataType, lower: DataType) -> DataType:
    if lower.kind <= higher.kind:
        return higher
    return higher.as_complex if higher.kind == Kind.FLOAT else lower
