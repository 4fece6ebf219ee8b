"""Scaled dot-product attention, as products and a softmax. The scores are held in memory."""

from __future__ import annotations

import math
from typing import Any

from fuser.nvfuser.dtypes import DataType
from fuser.nvfuser.graph import TensorView, Val, ops
from fuser.nvfuser.recording import Scalar, check, composite


def _wide(x: TensorView) -> Any:
    return ops.cast(x, x.dtype().widened)


def _transposed(x: TensorView) -> Any:
    return ops.permute(x, [*range(x.ndim - 2), -1, -2])


def _factor(query: TensorView, scale: Val | None) -> Any:
    return scale or ops.rsqrt(ops.cast(query.size(-1), DataType.Double))


def _scores(query: TensorView, key: TensorView, is_causal: Val | None, scale: Val | None) -> Any:
    check(query.ndim == key.ndim >= 2, f"the query and the key have the ranks {query.ndim} and {key.ndim}")
    scores = ops.mul(ops.matmul(_wide(query), _transposed(_wide(key))), _factor(query, scale))
    if is_causal is None:
        return scores
    is_ahead = ops.gt(ops.iota(key.size(-2)), ops.broadcast(ops.iota(query.size(-2)), [False, True]))
    return ops.where(ops.logical_and(is_causal, is_ahead), -math.inf, scores)


def _dropped(x: TensorView, dropout_p: Val | None, seed: TensorView, offset: TensorView) -> Any:
    if dropout_p is None or dropout_p.number == 0:
        return x
    key = ops.select(seed, 0, 0) if seed.ndim else seed
    is_kept = ops.ge(ops.uniform(0.0, 1.0, x.shape(), rng_seed=key, rng_offset=offset), dropout_p)
    return ops.where(is_kept, ops.div(x, ops.sub(1.0, dropout_p)), 0)


@composite
def _sdpfa_fwd(
    query: TensorView,
    key: TensorView,
    value: TensorView,
    dropout_p: Scalar | None = None,
    is_causal: Scalar | None = None,
    scale: Scalar | None = None,
    *,
    bias: TensorView | None = None,
    mask: TensorView | None = None,
) -> Any:
    """The output, the logarithm of each row's sum, and the seed and offset of the dropout."""
    scores = _scores(query, key, is_causal, scale)
    scores = ops.add(scores, bias) if bias else scores
    scores = ops.where(mask, scores, -math.inf) if mask else scores
    largest = ops.max(scores, -1, True)
    weights = ops.exp(ops.sub(scores, ops.where(ops.isneginf(largest), 0, largest)))
    total = ops.sum(weights, -1, True)
    seed = ops.cast(ops.uniform(0.0, 2.0**53, [2], dtype=DataType.Double), DataType.UInt64)
    offset = ops.full([], 0, DataType.UInt64)
    shares = ops.div(weights, ops.where(ops.eq(total, 0), 1, total))  # A row that is all masked gives zeros.
    output = ops.matmul(_dropped(shares, dropout_p, seed, offset), _wide(value))
    log_sumexp = ops.squeeze(ops.add(largest, ops.log(total)), [-1])
    return ops.cast(output, query.dtype()), log_sumexp, seed, offset


@composite
def _sdpfa_bwd(
    grad_output: TensorView,
    query: TensorView,
    key: TensorView,
    value: TensorView,
    output: TensorView,
    log_sumexp: TensorView,
    dropout_p: Scalar | None,
    is_causal: Scalar | None,
    philox_seed: TensorView,
    philox_offset: TensorView,
    scale: Scalar | None = None,
) -> Any:
    """The gradients of the query, the key and the value."""
    grad = _wide(grad_output)
    row_sums = ops.broadcast(log_sumexp, [False] * log_sumexp.ndim + [True])
    shares = ops.exp(ops.sub(_scores(query, key, is_causal, scale), row_sums))
    dropout = dropout_p, philox_seed, philox_offset
    grad_shares = _dropped(ops.matmul(grad, _transposed(_wide(value))), *dropout)
    centred = ops.sub(grad_shares, ops.sum(ops.mul(grad, output), -1, True))
    grad_scores = ops.mul(ops.mul(shares, centred), _factor(query, scale))
    gradients = (
        ops.matmul(grad_scores, _wide(key)),
        ops.matmul(_transposed(grad_scores), _wide(query)),
        ops.matmul(_transposed(_dropped(shares, *dropout)), grad),
    )
    return tuple(ops.cast(gradient, query.dtype()) for gradient in gradients)
