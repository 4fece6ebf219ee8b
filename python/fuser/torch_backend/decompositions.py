"""Which of PyTorch's decompositions to apply: those that turn a memory-bound op into ops that we lower."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.fx.experimental.symbolic_shapes import statically_known_true

from fuser.torch_backend.layout import memory_order
from fuser.torch_backend.ops.max_pooling import gradient_by_offsets
from fuser.torch_backend.ops.scalars import taking_scalars_as_eager

aten = torch.ops.aten
_MEAN = 1
"""ATen's number for that reduction of a loss."""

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

    mse_loss mse_loss_backward nll_loss_forward nll_loss2d_forward smooth_l1_loss huber_loss
    binary_cross_entropy_with_logits binary_cross_entropy_backward smooth_l1_loss_backward huber_loss_backward

    stack select_backward slice_backward pixel_shuffle pixel_unshuffle
""".split()  # noqa: SIM905


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table: dict[Any, Callable[..., Any]] = {}
    # Older versions of PyTorch lack some of the ops.
    table |= get_decompositions([op for name in DECOMPOSED if (op := getattr(aten, name, None))])
    batch_norm = aten._native_batch_norm_legit_functional.default
    table[batch_norm] = functools.partial(_keeping_statistics_dtype, table[batch_norm])
    for loss in aten.nll_loss_forward.default, aten.nll_loss2d_forward.default:
        table[loss] = functools.partial(_taking_classes_as_eager, table[loss])
    table = {op: taking_scalars_as_eager(op, decomposition) for op, decomposition in table.items()}
    return table | {
        aten.nll_loss_backward.default: _nll_loss_gradient,
        aten.nll_loss2d_backward.default: _nll_loss_gradient,
        aten.native_dropout.default: _dropout,
        aten.max_pool2d_with_indices_backward.default: functools.partial(gradient_by_offsets, 2),
        aten.max_pool3d_with_indices_backward.default: functools.partial(gradient_by_offsets, 3),
        # Autograd detaches each result that it saves, and the partitioner recomputes nothing past a detach.
        aten.detach.default: aten.alias.default,
    }


def _keeping_statistics_dtype(batch_norm: Callable[..., Any], *args: Any) -> tuple[torch.Tensor, ...]:
    """PyTorch's decomposition leaves half-precision running statistics in float32, unlike its kernel."""
    *results, mean, variance = batch_norm(*args)
    old_mean, old_variance = args[3:5]
    return *results, mean.to(old_mean.dtype), variance.to(old_variance.dtype)


def _taking_classes_as_eager(
    loss: Callable[..., Any], x: torch.Tensor, target: torch.Tensor, *args: Any
) -> Any:
    """PyTorch's decomposition takes targets of any integer dtype, and its kernels do not."""
    return loss(x, target, *args) if target.dtype == torch.int64 else NotImplemented


def _nll_loss_gradient(
    gradient: torch.Tensor,
    x: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None,
    reduction: int,
    ignored: int,
    total_weight: torch.Tensor,
) -> torch.Tensor:
    """Compares each class with the target, which fuses where a scatter would not.

    The forward pass has checked the targets. They are compared as int32, of which vectors hold twice as many.
    """
    axis, target = int(x.dim() > 1), target.long()
    is_counted = target != ignored
    slope = -gradient / total_weight if reduction == _MEAN else -gradient
    if weight is not None:
        slope = slope * weight[torch.where(is_counted, target, 0)]
    slope = torch.where(is_counted, slope, 0)
    narrow = torch.int32 if statically_known_true(x.shape[axis] < 2**31) else torch.int64
    classes = torch.arange(x.shape[axis], dtype=narrow, device=x.device)
    per_sample = [*x.shape[:axis], 1, *x.shape[axis + 1 :]]
    is_target = classes.view(-1, *[1] * (x.dim() - axis - 1)) == target.to(narrow).reshape(per_sample)
    return torch.where(is_target, slope.reshape(per_sample), 0).contiguous()


def _dropout(x: torch.Tensor, p: float, train: bool | None) -> Any:
    """PyTorch draws the mask as eager does, in the order of memory, and the arithmetic fuses.

    On a GPU eager draws inside its own fused kernel, and no other op gives the same numbers.
    """
    if not x.is_cpu or not x.is_floating_point() or train is False or not isinstance(p, float):
        return NotImplemented
    if p == 1:
        return x * 0, torch.zeros_like(x, dtype=torch.bool)
    order = memory_order(torch.empty_like(x))
    blank = torch.empty([x.shape[axis] for axis in order], dtype=torch.bool, device=x.device)
    mask = aten.bernoulli.p(blank, 1 - p).permute([order.index(axis) for axis in range(x.dim())])
    return x * (mask * (x.new_ones(()) / (1 - p))), mask  # Eager rounds the scale to the dtype.
