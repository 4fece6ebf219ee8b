"""Which of PyTorch's decompositions to apply: those that turn a memory-bound op into ops that we lower."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions

from fuser.torch_backend.ops.scalars import taking_scalars_as_eager

DECOMPOSED = """
    celu elu gelu glu hardshrink hardsigmoid hardswish hardtanh leaky_relu log_sigmoid_forward mish silu
    softplus softshrink threshold _prelu_kernel

    elu_backward gelu_backward glu_backward hardsigmoid_backward hardswish_backward hardtanh_backward
    leaky_relu_backward log_sigmoid_backward mish_backward sigmoid_backward silu_backward softplus_backward
    tanh_backward threshold_backward native_dropout_backward

    addcdiv addcmul frac isneginf isposinf lerp logaddexp logit nan_to_num sgn xlogy tril triu

    _softmax _safe_softmax _log_softmax _softmax_backward_data _log_softmax_backward_data logsumexp
    linalg_vector_norm std std_mean

    native_layer_norm native_layer_norm_backward native_group_norm native_group_norm_backward
    _native_batch_norm_legit _native_batch_norm_legit_functional _native_batch_norm_legit_no_training
    native_batch_norm_backward _fused_rms_norm _fused_rms_norm_backward

    mse_loss mse_loss_backward nll_loss_forward smooth_l1_loss huber_loss binary_cross_entropy_with_logits

    stack select_backward slice_backward pixel_shuffle pixel_unshuffle
""".split()  # noqa: SIM905


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table: dict[Any, Callable[..., Any]] = {}
    # Older versions of PyTorch lack some of the ops.
    table |= get_decompositions([op for name in DECOMPOSED if (op := getattr(torch.ops.aten, name, None))])
    batch_norm = torch.ops.aten._native_batch_norm_legit_functional.default
    table[batch_norm] = functools.partial(_keeping_statistics_dtype, table[batch_norm])
    return {op: taking_scalars_as_eager(op, decomposition) for op, decomposition in table.items()}


def _keeping_statistics_dtype(batch_norm: Callable[..., Any], *args: Any) -> tuple[torch.Tensor, ...]:
    """PyTorch's decomposition leaves half-precision running statistics in float32, unlike its kernel."""
    *results, mean, variance = batch_norm(*args)
    old_mean, old_variance = args[3:5]
    return *results, mean.to(old_mean.dtype), variance.to(old_variance.dtype)
