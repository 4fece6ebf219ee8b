"""`np.linalg`'s factorizations and solvers, as library steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from fuser.dialects.algebra import Size, minimum
from fuser.errors import FuserLinAlgError, UnsupportedError
from fuser.frontend.numpy.library_calls import (
    call_library,
    implements_in_library,
    is_empty,
    on_nothing,
    probe,
    shape_of,
    traced,
)
from fuser.frontend.numpy.operands import as_int
from fuser.frontend.numpy.recording import builder, fail

_CoreShapes = Callable[[Size, Size], Sequence[Sequence[Size]]]
"""From a matrix's numbers of rows and columns, the shapes of the results for it."""


def _matrices(name: str, a: Any, *, are_square: bool) -> Any:
    x = traced(a)
    if x.ndim < 2:
        raise fail(FuserLinAlgError, f"{name}: the array has {x.ndim} dimensions, and needs at least 2")
    rows, columns = shape_of(x)[-2:]
    if are_square and not builder().decide(rows, "eq", columns):
        m, n = map(builder().example, (rows, columns))
        raise fail(FuserLinAlgError, f"{name}: the last two axes must be square, not {m} x {n}")
    return x.astype(np.float64) if x.dtype.kind in "biu" else x


def _on_each(function: Any, a: Any, cores: _CoreShapes, *, are_square: bool = True, **options: Any) -> Any:
    x = _matrices(function.__name__, a, are_square=are_square)
    like = probe(function, x, **options)
    if is_empty(x):
        return on_nothing(function, x, **options)
    *batch, rows, columns = shape_of(x)
    shapes = ([*batch, *core] for core in cores(rows, columns))
    return call_library(f"linalg.{function.__name__}", [x], like, *shapes, **options)


@implements_in_library(np.linalg.inv)
def _inv(a: Any) -> Any:
    return _on_each(np.linalg.inv, a, lambda m, n: [[n, n]])


@implements_in_library(np.linalg.pinv)
def _pinv(a: Any, rcond: Any = 1e-15, hermitian: Any = False, *, rtol: Any = None) -> Any:
    cutoff = float(rcond if rtol is None else rtol)
    return _on_each(np.linalg.pinv, a, lambda m, n: [[n, m]], are_square=False, rcond=cutoff)


@implements_in_library(np.linalg.det)
def _det(a: Any) -> Any:
    return _on_each(np.linalg.det, a, lambda m, n: [[]])


@implements_in_library(np.linalg.slogdet)
def _slogdet(a: Any) -> Any:
    return _on_each(np.linalg.slogdet, a, lambda m, n: [[], []])


@implements_in_library(np.linalg.cholesky)
def _cholesky(a: Any, *, upper: Any = False) -> Any:
    return _on_each(np.linalg.cholesky, a, lambda m, n: [[n, n]], **({"upper": True} if upper else {}))


@implements_in_library(np.linalg.eigh)
def _eigh(a: Any, UPLO: str = "L") -> Any:
    return _on_each(np.linalg.eigh, a, lambda m, n: [[n], [n, n]], UPLO=UPLO)


@implements_in_library(np.linalg.eigvalsh)
def _eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return _on_each(np.linalg.eigvalsh, a, lambda m, n: [[n]], UPLO=UPLO)


@implements_in_library(np.linalg.qr)
def _qr(a: Any, mode: str = "reduced") -> Any:
    if mode == "raw":
        raise fail(UnsupportedError, "qr: the mode 'raw' is not supported")

    def cores(m: Size, n: Size) -> list[list[Size]]:
        inner = m if mode == "complete" else minimum(m, n)
        return [[inner, n]] if mode == "r" else [[m, inner], [inner, n]]

    return _on_each(np.linalg.qr, a, cores, are_square=False, mode=mode)


@implements_in_library(np.linalg.svd)
def _svd(a: Any, full_matrices: Any = True, compute_uv: Any = True) -> Any:
    def cores(m: Size, n: Size) -> list[list[Size]]:
        k = minimum(m, n)
        left, right = (m, n) if full_matrices else (k, k)
        return [[m, left], [k], [right, n]] if compute_uv else [[k]]

    options = {"full_matrices": bool(full_matrices), "compute_uv": bool(compute_uv)}
    return _on_each(np.linalg.svd, a, cores, are_square=False, **options)


@implements_in_library(np.linalg.svdvals)
def _svdvals(x: Any) -> Any:
    return _svd(x, compute_uv=False)


@implements_in_library(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    matrices, sides = _matrices("solve", a, are_square=True), traced(b)
    like = probe(np.linalg.solve, matrices, sides)
    if is_empty(matrices, sides):
        return on_nothing(np.linalg.solve, matrices, sides)
    columns = sides[:, None] if sides.ndim == 1 else sides
    message = "solve: the matrix has {lhs} rows, and the right side has {rhs}"
    builder().require(shape_of(matrices)[-1], "eq", shape_of(columns)[-2], message)
    # With every axis of the batch, no library can take it for a batch of vectors.
    columns = columns.astype(like.dtype) + np.zeros_like(matrices[..., :1], like.dtype)
    solved = call_library("linalg.solve", [matrices.astype(like.dtype), columns], like, shape_of(columns))
    return solved[..., 0] if sides.ndim == 1 else solved


@implements_in_library(np.linalg.matrix_power)
def _matrix_power(a: Any, n: Any) -> Any:
    _matrices("matrix_power", a, are_square=True)
    exponent = as_int("matrix_power", n)
    squares = [traced(a) if exponent >= 0 else _inv(a)]
    while len(squares) < abs(exponent).bit_length():
        squares.append(squares[-1] @ squares[-1])
    if exponent == 0:
        return np.zeros_like(squares[0]) + np.eye(squares[0].shape[-1], dtype=squares[0].dtype)
    return reduce(np.matmul, (square for bit, square in enumerate(squares) if abs(exponent) >> bit & 1))
