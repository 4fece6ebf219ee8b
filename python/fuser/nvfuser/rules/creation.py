"""Tensors that are made from scalars: constant, counting and random ones."""

from __future__ import annotations

import cmath
import math
from typing import Any

import numpy as np
import torch

from fuser.dialects.algebra import Size, product
from fuser.frontend import movement, random_bits
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import Value
from fuser.frontend.elementwise import add, multiply
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.operands import as_value
from fuser.frontend.primitives import cast
from fuser.nvfuser.dtypes import DataType, Kind
from fuser.nvfuser.graph import As, Rule, Seed, TensorView, Typed, Val, ops
from fuser.nvfuser.recording import Scalar, check, composite, constant, current, op, shape_of, sizes_of


@op
def _full(shape: list[Scalar], fill_value: Scalar, dtype: DataType) -> Rule:
    results = [Typed(dtype, [extent.number == 1 for extent in shape])]
    return Rule(
        [As(fill_value, dtype), shape_of(shape)], results, broadcast_to, torch.broadcast_to, by_parts=True
    )


@op
def _iota(
    length: Scalar, start: Scalar | None = None, step: Scalar | None = None, dtype: DataType = DataType.Int
) -> Rule:
    check(length.dtype().kind == Kind.INTEGER, f"the length must be an integer, not {length.dtype()}")
    check(dtype.kind in (Kind.INTEGER, Kind.FLOAT), f"cannot count in {dtype}")
    for name, scalar in ("start", start), ("step", step):
        if scalar is not None:
            check(
                scalar.dtype().kind <= dtype.kind,
                f"the {name} is of {scalar.dtype()}, but the result of {dtype}",
            )
            check(scalar.number is None or cmath.isfinite(scalar.number), f"the {name} is {scalar.number}")
    check(step is None or step.number != 0, "the step must not be zero")
    wide = dtype.widened

    def build(count: Size, first: Value, stride: Value) -> Value:
        return add(first, multiply(cast(movement.iota(first.builder, count), first.dtype), stride))

    return Rule(
        [*sizes_of([length]), As(start or constant(0), wide), As(step or constant(1), wide)],
        [Typed(dtype, [False])],
        build,
        lambda count, first, stride: first + torch.arange(count).to(first.dtype) * stride,
    )


def _fractions(words: Any, dtype: Any, bits: int) -> Any:
    """From 0 to below 1, in steps that a float of so many bits holds exactly. Real or traced arrays."""
    return (words >> (64 - bits)).astype(np.int32 if bits < 32 else np.int64).astype(dtype) * 2.0**-bits


def _uniform(words: Any, bits: int, low: Any, high: Any) -> Any:
    return low + _fractions(words[0], low.dtype, bits) * (high - low)


def _normal(words: Any, bits: int, mean: Any, std: Any) -> Any:
    """Box and Muller's transform."""
    radial, angular = (_fractions(words[n], mean.dtype, np.finfo(mean.dtype).nmant + 1) for n in range(2))
    return mean + std * np.sqrt(-2 * np.log(1 - radial)) * np.cos(2 * math.pi * angular)


def _random(
    distribution: Any,
    first: Val,
    second: Val,
    shape: list[Val],
    seed: Val | None,
    offset: Val | None,
    dtype: DataType,
) -> Rule:
    """A seed and an offset give the key of a stream, so near ones share no numbers."""
    check(dtype.kind == Kind.FLOAT, f"random numbers must be floats, not {dtype}")
    check((seed is None) == (offset is None), "rng_seed and rng_offset must be given together")
    for part in seed, offset:
        check(not isinstance(part, TensorView) or not part.ndim, f"{part!r} cannot seed a generator")
    draws = 2 if distribution is _normal else 1
    bits = 1 - round(math.log2(torch.finfo(dtype.in_torch).eps))

    def build(a: Value, b: Value, extents: list[Size], seed: Value, offset: Value) -> Value:
        key = random_bits.drawn(add(cast(random_bits.drawn(seed, 1), offset.dtype), offset), 1)
        words = movement.reshape(random_bits.drawn(key, draws * product(extents)), [draws, *extents])
        return as_value(distribution(as_array(words), bits, as_array(a), as_array(b)))

    def reference(a: Any, b: Any, extents: list[int], seed: Any, offset: Any) -> Any:
        if a.is_meta:
            return a.expand(extents)
        key = random_bits.in_numpy(int(random_bits.in_numpy(int(seed), 1)[0]) + int(offset), 1)
        words = random_bits.in_numpy(int(key[0]), draws * math.prod(extents)).reshape(draws, *extents)
        return torch.as_tensor(distribution(words, bits, a.numpy(), b.numpy()))

    stream = [
        As(seed or Seed(current(), DataType.Int), DataType.Int),
        As(offset or constant(0), DataType.Int),
    ]
    operands = [As(first, dtype.widened), As(second, dtype.widened), shape_of(shape), *stream]
    return Rule(operands, [Typed(dtype, [False] * len(shape))], build, reference)


@op
def uniform(
    minval: Scalar,
    maxval: Scalar,
    shape: list[Scalar],
    dtype: DataType = DataType.Float,
    *,
    rng_seed: Val | None = None,
    rng_offset: Val | None = None,
) -> Rule:
    return _random(_uniform, minval, maxval, shape, rng_seed, rng_offset, dtype)


@op
def normal(
    mean: Scalar,
    std: Scalar,
    shape: list[Scalar],
    dtype: DataType = DataType.Float,
    *,
    rng_seed: Val | None = None,
    rng_offset: Val | None = None,
) -> Rule:
    return _random(_normal, mean, std, shape, rng_seed, rng_offset, dtype)


@composite
def _rand_like(arg: TensorView) -> Any:
    return ops.uniform(0.0, 1.0, arg.shape(), dtype=arg.dtype())


@composite
def _randn_like(arg: TensorView) -> Any:
    return ops.normal(0.0, 1.0, arg.shape(), dtype=arg.dtype())
