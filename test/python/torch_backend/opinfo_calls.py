"""Finds the calls of an ATen overload that PyTorch's OpInfo samples lead to, forwards or backwards."""

import functools
import random
import warnings

import numpy as np
import torch
import torch._inductor.inductor_prims
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten, prims = torch.ops.aten, torch.ops.prims

_WAYS = ("", "_backward")
# The OpInfo that reaches an overload or a packet, where its name does not follow from the op's.
OPINFO_NAMES = {
    "_embedding_bag": "embedding_bag",
    "_embedding_bag_backward": "embedding_bag",
    "_embedding_bag_dense_backward": "embedding_bag",
    "_embedding_bag_forward_only": "embedding_bag",
    "_embedding_bag_per_sample_weights_backward": "embedding_bag",
    "_log_softmax": "log_softmax",
    "_log_softmax_backward_data": "log_softmax",
    "_native_batch_norm_legit_functional": "_native_batch_norm_legit",
    "_native_batch_norm_legit_no_training": "_native_batch_norm_legit",
    "_prelu_kernel": "prelu",
    "_safe_softmax": "torch.ops.aten._safe_softmax.default",
    "_softmax": "softmax",
    "_to_copy": "to",
    "_unsafe_index": "__getitem__",
    "_unsafe_index_put": "index_put",
    "_unsafe_view": "view",
    "alias": "clone",
    "as_strided": "view",
    "broadcast_in_dim": "expand",
    "convert_element_type": "to",
    "copy": "add",
    "embedding_dense_backward": "embedding",
    "fma": "addcmul",
    "index": "__getitem__",
    "lift_fresh_copy": "clone",
    "linalg_vector_norm": "linalg.vector_norm",
    "log_sigmoid_backward": "logsigmoid",
    "log_sigmoid_forward": "logsigmoid",
    "native_batch_norm_backward": "native_batch_norm",
    "native_group_norm": "group_norm",
    "native_group_norm_backward": "group_norm",
    "native_dropout": "native_dropout_backward",
    "nll_loss_forward": "nll_loss",
    "nll_loss2d_forward": "nll_loss",
    "nll_loss2d_backward": "nll_loss",
    "pow.Scalar": "pow",
    **{
        f"{mode}_pad{rank}d{way}": "pad"
        for mode in ("reflection", "replication")
        for rank in (1, 2, 3)
        for way in _WAYS
    },
    **{f"max_pool{rank}d_with_indices{way}": f"max_pool{rank}d" for rank in (2, 3) for way in _WAYS},
    **{f"_adaptive_avg_pool{rank}d{way}": f"adaptive_avg_pool{rank}d" for rank in (2, 3) for way in _WAYS},
}


def _with_scalar(op, position):
    """From a call with a tensor of one element to the overload that takes a number there."""

    def adapt(*args, **kwargs):
        operand = args[position]
        if isinstance(operand, torch.Tensor) and operand.numel():
            operand = operand.flatten()[0].item()
        others = [*args[:position], *args[position + 1 : 2]]
        if isinstance(operand, torch.Tensor) or not isinstance(others[0], torch.Tensor):
            return None
        return (*args[:position], operand, *args[position + 1 :], *kwargs.values()), {}

    return op, adapt


def _same(op):
    return op, lambda *args, **kwargs: (args, kwargs)


def _of_input(op):
    return op, lambda x, *args, **kwargs: ((x,), {})


def _unless_masked(x, indices):
    masked = any(index is not None and index.dtype == torch.bool for index in indices)
    return None if masked else ((x, indices), {})


def _expand_as_broadcast(x, shape):
    shape = x.expand(shape).shape
    return (x, list(shape), list(range(len(shape) - x.dim(), len(shape)))), {}


def _view_as_strided(x, shape):
    viewed = x.view(shape)
    return ((x, list(viewed.shape), list(viewed.stride())), {}) if x.is_contiguous() else None


def _as_dense_backward(gradient, indices, offsets, owners, *others):
    owners = torch.bucketize(torch.arange(len(indices)), offsets, right=True).to(indices.dtype) - 1
    sizes, winners, count, by_frequency, mode, _sparse, *rest = others
    return (gradient, indices, owners, sizes, winners, count, by_frequency, mode, *rest), {}


_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor")

# Overloads that only arise inside PyTorch. Each takes its arguments from the calls of a relative.
RELATIVES = {
    **{
        getattr(aten, name).Scalar: _with_scalar(getattr(aten, name).Tensor, 1)
        for name in ("add", "mul", "div", "rsub", "fmod", "remainder", *_COMPARISONS, *_BITWISE)
    },
    aten.pow.Scalar: _with_scalar(aten.pow.Tensor_Tensor, 0),
    aten.pow.Tensor_Scalar: _with_scalar(aten.pow.Tensor_Tensor, 1),
    aten.xlogy.Scalar_Self: _with_scalar(aten.xlogy.Tensor, 0),
    aten.xlogy.Scalar_Other: _with_scalar(aten.xlogy.Tensor, 1),
    aten.clamp_min.default: _with_scalar(aten.clamp_min.Tensor, 1),
    aten.clamp_max.default: _with_scalar(aten.clamp_max.Tensor, 1),
    aten.clamp.default: (aten.clamp.Tensor, lambda x, *bounds: ((x, -1, 2), {})),
    aten.fill.Tensor: (aten.fill.Scalar, lambda x, number: ((x, torch.tensor(number)), {})),
    aten._unsafe_view.default: _same(aten.view.default),
    aten.as_strided.default: (aten.view.default, _view_as_strided),
    aten._unsafe_index.Tensor: (aten.index.Tensor, _unless_masked),
    aten._unsafe_index_put.default: _same(aten.index_put.default),
    aten.scatter.value: (aten.scatter.src, lambda *args: ((*args[:3], 1), {})),
    aten.scatter.reduce: (aten.scatter.src, lambda *args: (args, {"reduce": "add"})),
    aten.scatter.value_reduce: (aten.scatter.src, lambda *args: ((*args[:3], 2), {"reduce": "multiply"})),
    aten.index_fill.int_Tensor: (
        aten.index_fill.int_Scalar,
        lambda *args: ((*args[:3], torch.tensor(args[3], dtype=args[0].dtype)), {}),
    ),
    aten._embedding_bag.default: _same(aten._embedding_bag_forward_only.default),
    aten._embedding_bag_dense_backward.default: (aten._embedding_bag_backward.default, _as_dense_backward),
    aten.native_dropout.default: (aten.native_dropout_backward.default, lambda x, *_: ((x, 0.3, True), {})),
    prims.fma.default: (aten.addcmul.default, lambda *args, **_: (args, {})),
    aten.alias.default: _of_input(aten.clone.default),
    aten.lift_fresh_copy.default: _of_input(aten.clone.default),
    aten.copy.default: (aten.add.Tensor, lambda a, b, **_: ((torch.add(a, b), torch.as_tensor(b)), {})),
    prims.scalar_tensor.default: (
        aten.scalar_tensor.default,
        lambda x, dtype, **_: ((x,), {"dtype": dtype, "device": torch.device("cpu")}),
    ),
    prims.broadcast_in_dim.default: (aten.expand.default, _expand_as_broadcast),
    prims.convert_element_type.default: (aten._to_copy.default, lambda x, **_: ((x, torch.int16), {})),
    aten._native_batch_norm_legit_functional.default: _same(aten._native_batch_norm_legit.default),
    aten._native_batch_norm_legit_no_training.default: (
        aten._native_batch_norm_legit.default,
        lambda *args: ((*args[:5], *args[6:]), {}),
    ),
}


class _Capture(TorchDispatchMode):
    def __init__(self, op):
        super().__init__()
        self.op, self.calls = op, []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        result = op(*args, **kwargs)
        if op is self.op:
            self.calls.append(tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs)))
        return result


@functools.cache
def _opinfos():
    by_name = {}
    for info in op_db:
        by_name.setdefault(info.name.removeprefix("nn.functional."), []).append(info)
    return by_name


def opinfos_for(op):
    overload = op.__name__
    packet = overload.partition(".")[0]
    name = OPINFO_NAMES.get(overload) or OPINFO_NAMES.get(packet) or packet
    return _opinfos().get(name) or _opinfos()[name.removesuffix("_backward")]


def _samples(info, dtype, requires_grad):
    """As `info.sample_inputs`, which also searches the stack for a unittest, and takes 0.1 s to do so."""
    torch.manual_seed(0)
    random.seed(0)
    np.random.seed(0)
    return info.sample_inputs_func(info, "cpu", dtype, requires_grad)


def calls_of(op, dtype):
    """The (args, kwargs) of every call of `op` that a sample of this dtype makes."""
    source, adapt = RELATIVES.get(op) or _same(op)
    capture = _Capture(source)
    for info in opinfos_for(op):
        differentiate = "backward" in op.__name__ and "backward" not in info.name
        if dtype not in (info.supported_backward_dtypes("cpu") if differentiate else info.dtypes):
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for sample in _samples(info, dtype, differentiate):
                with capture:
                    results = tree_leaves(info(sample.input, *sample.args, **sample.kwargs))
                    for result in results[: int(differentiate and results[0].requires_grad)]:
                        result.backward(torch.randn_like(result))
    calls = [adapt(*args, **kwargs) for args, kwargs in capture.calls]
    return [call for call in calls if call and (source is op or is_implemented(op, *call))]


def is_implemented(op, args, kwargs):
    """An overload may lack a dtype that its relative has, or that it has on another device."""
    try:
        op(*args, **kwargs)
    except NotImplementedError:
        return False
    return True
