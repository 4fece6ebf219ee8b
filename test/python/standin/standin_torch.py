"""Gives PyTorch's CPU build a "cuda" device, in the stand-in driver's memory.

The tensors are PyTorch's own, so Dynamo traces them and fuser's C module reads them as it would real ones.
Each op waits for the current stream and then runs on the CPU, unless it is captured. The device must be given
with its index, and there is no backward pass.
"""

import contextlib
import ctypes
import functools
import time
import types

import numpy as np
import torch
from standin_driver import install as install_driver
from torch.autograd import DeviceType
from torch.utils._pytree import tree_leaves, tree_map_only

from fuser.runtime import dlpack
from fuser.runtime.arrays import memory_at
from fuser.simulator.regions import window_of

aten = torch.ops.aten
_METADATA_OPS = (
    aten.as_strided.default,
    aten.as_strided_.default,
    aten.view.default,
    aten._reshape_alias.default,
)
_EXCHANGE_TABLE_WORDS = 7
_DEVICE_GUARDS = "_ZN3c104impl26device_guard_impl_registryE"
_state = types.SimpleNamespace(stream=0)


def _queue(gpu=0):
    return install_driver().stream(_state.stream, gpu)


class _Memory:
    """As in PyTorch, it is reused only in the order of its stream, and never once a graph has it."""

    def __init__(self, nbytes, gpu):
        self._queue, self.address = _queue(gpu), None
        self._is_in_graph = self._queue.graph is not None
        try:
            self.address = install_driver().allocate(max(nbytes, 1), gpu)
        except MemoryError as error:
            raise torch.OutOfMemoryError(f"CUDA out of memory. {error}") from None

    def __del__(self):
        if self.address and not self._is_in_graph and self._queue.graph is None:
            self._queue.enqueue(functools.partial(install_driver().free, self.address))


def _span(tensor):
    return (
        sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride())) + 1 if tensor.numel() else 0
    )


def _allocate(like, gpu):
    memory = _Memory(_span(like) * like.element_size(), gpu)
    capsule = torch.empty(_span(like), dtype=like.dtype, device="cpu").__dlpack__()
    element = dlpack._tensor_in(capsule).code
    words = memory_at(memory.address, (_span(like),), np.dtype(f"u{like.element_size()}"), memory)
    capsule = dlpack.Export(words, gpu).__dlpack__()
    dlpack._tensor_in(capsule).code = element
    return torch._C._from_dlpack(capsule).as_strided_(like.shape, like.stride())


def _on_host(tensor, is_written=False):
    """A CPU tensor over the simulator's own array."""
    if not tensor.is_cuda:
        return tensor
    if not tensor.numel():
        return torch.empty(tensor.shape, dtype=tensor.dtype)
    region = install_driver().device._allocations[window_of(tensor.data_ptr())]
    start = tensor.data_ptr() - region.address
    span = slice(start, start + _span(tensor) * tensor.element_size())
    region.written[span] |= is_written
    return torch.from_numpy(region.data[span]).view(tensor.dtype).as_strided(tensor.shape, tensor.stride())


def _run(op, *args, **kwargs):
    if op in _METADATA_OPS:
        return op.redispatch(torch.DispatchKeySet(torch.DispatchKey.CPU), *args, **kwargs)
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    device = kwargs.get("device") or next(tensor.device for tensor in tensors if tensor.is_cuda)
    gpu = next((each.index for each in (device, *(x.device for x in tensors)) if each.type == "cuda"), 0)
    mutates = op._schema.is_mutable
    outs = [parameter.name for parameter in op._schema.arguments if parameter.is_out]
    if "device" in kwargs:
        kwargs["device"] = torch.device("cpu")

    # A number in a tensor's place reaches here as a number, which only another overload takes.
    kinds = [str(parameter.type) for parameter in op._schema.arguments]
    has_number = any(kind == "Tensor" and isinstance(each, int | float) for kind, each in zip(kinds, args))

    def compute():
        host_args, host_kwargs = tree_map_only(torch.Tensor, lambda x: _on_host(x, mutates), (args, kwargs))
        host_kwargs |= {name: host_kwargs[name].clone() for name in outs}  # The op may resize these.
        return (op.overloadpacket if has_number else op)(*host_args, **host_kwargs)

    if "empty" in op.__name__:
        return _allocate(compute(), gpu)
    if _queue(gpu).graph is None:
        _queue(gpu).run()
    computed = compute()
    if mutates and all(each.alias_info for each in op._schema.returns):  # Batch norm's results are new.
        written = tuple(kwargs[name] for name in outs) or args[:1]
        for result, value in zip(written, tree_leaves(computed)):
            if isinstance(result, torch.Tensor) and result.shape != value.shape:
                result.data = _allocate(value, gpu)
        results = written if len(written) > 1 else written[0]
    elif device.type == "cuda":
        results = tree_map_only(torch.Tensor, lambda like: _allocate(like, gpu), computed)
    else:
        return computed

    def store(values):
        for result, value in zip(tree_leaves(results), tree_leaves(values)):
            if isinstance(result, torch.Tensor):
                _on_host(result, is_written=True).copy_(value)

    store(computed)
    if _queue(gpu).graph is not None:
        _queue(gpu).enqueue(lambda: store(compute()))
    return results


class Stream:
    def __init__(self):
        self.cuda_stream = install_driver().create_stream()


@contextlib.contextmanager
def stream(chosen):
    outer, _state.stream = _state.stream, chosen.cuda_stream
    try:
        yield
    finally:
        _state.stream = outer


class CUDAGraph:
    def replay(self):
        self.captured.launch(_queue())

    def __del__(self):
        if hasattr(self, "captured"):
            install_driver().finish()
            self.captured.destroy()


@contextlib.contextmanager
def graph(cuda_graph):
    install_driver().finish()
    side = Stream()
    with stream(side), install_driver().capture(side.cuda_stream) as cuda_graph.captured:
        yield


class Event:
    """It reads the host's clock when the stream reaches it."""

    def __init__(self, enable_timing):
        self._seconds = None

    def record(self):
        self._queue = _queue()
        self._queue.enqueue(lambda: setattr(self, "_seconds", time.perf_counter()))

    def synchronize(self):
        self._queue.run()

    def elapsed_time(self, end):
        return 1e3 * (end._seconds - self._seconds)


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.POINTER(ctypes.c_uint64))
def _current_work_stream(device_type, gpu, out):
    out[0] = _state.stream
    return 0


def _exchange_table():
    """PyTorch's own, but for the last entry, which gives the current stream."""
    name, api = b"dlpack_exchange_api", ctypes.pythonapi
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", api)
    )
    new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
        ("PyCapsule_New", api)
    )
    own = pointer(torch.Tensor.__dlpack_c_exchange_api__, name)
    _state.table = np.frombuffer(ctypes.string_at(own, 8 * _EXCHANGE_TABLE_WORDS), np.uint64).copy()
    _state.table[-1] = ctypes.cast(_current_work_stream, ctypes.c_void_p).value
    return new(_state.table.ctypes.data, name, None)


def _add_device_guard():
    """Every op first switches to its tensors' device. The "meta" device's guard does so by doing nothing."""
    cuda, meta = (int(each) for each in (DeviceType.CUDA, DeviceType.Meta))
    guards = (ctypes.c_void_p * (meta + 1)).in_dll(ctypes.CDLL(torch._C.__file__), _DEVICE_GUARDS)
    guards[cuda] = guards[meta]


@functools.cache
def install():
    """For good. Call it before fuser has seen a tensor."""
    assert not torch.version.cuda, "only PyTorch's CPU build can be given a stand-in for CUDA"
    driver = install_driver()
    _add_device_guard()
    torch.Tensor.__dlpack_c_exchange_api__ = _exchange_table()
    vars(torch.cuda).update(
        _lazy_init=lambda: None,
        current_stream=lambda device=None: types.SimpleNamespace(cuda_stream=_state.stream),
        synchronize=lambda device=None: driver.finish(),
        **{each.__name__: each for each in (Stream, stream, CUDAGraph, graph, Event)},
    )
    libraries = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
    libraries[0].fallback(_run, "CUDA")
    # The last is composite on a CPU, but PyTorch has a kernel for it on a GPU.
    for op in aten.copy_.default, aten._to_copy.default, aten._fused_rms_norm.default:
        libraries[1].impl(op, functools.partial(_run, op), "CUDA")
    return libraries
