"""What a call must know of PyTorch's own state: its threads, and whatever is watching its ops."""

import ctypes
import functools
from pathlib import Path
from typing import Any

from fuser.errors import UnsupportedError
from fuser.runtime import dynamo

# Unlike omp_get_max_threads, this first gives a new thread the limit that `torch.set_num_threads` chose.
_THREAD_LIMIT = "_ZN2at15get_num_threadsEv"
_IS_KEY_INCLUDED = "_ZN3c104impl28tls_is_dispatch_key_includedENS_11DispatchKeyE"
_OBSERVING_KEYS = ("Tracer", "Python", "PreDispatch")
_PF_FORKNOEXEC = 0x40


@functools.cache
def speaks_natively(torch: Any) -> bool:
    """Introduces PyTorch to the C module. False for versions that lack DLPack's C exchange table."""
    from fuser.runtime import _native

    exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    types = (torch.Tensor, torch.nn.Parameter)
    is_capsule = type(exchange).__name__ == "PyCapsule"
    return connect(torch) and is_capsule and _native.register_tensors(types, exchange, torch.is_grad_enabled)


def connect(torch: Any) -> bool:
    """Lets the C module share PyTorch's threads and notice its tracers. False if it cannot do the latter."""
    from fuser.runtime import _native

    libraries = ctypes.CDLL(torch._C.__file__)

    def address(name: str) -> int:
        return ctypes.cast(getattr(libraries, name, 0), ctypes.c_void_p).value or 0

    # PyTorch's OpenMP threads spin for milliseconds after each of its ops, on the cores that ours need. In a
    # forked child they are gone, and OpenMP would wait for them forever.
    parallel = 0 if _is_forked_child() else address("GOMP_parallel")
    _native.set_openmp(parallel, address(_THREAD_LIMIT), address("omp_get_thread_num"))
    if not address(_IS_KEY_INCLUDED):
        return False
    keys = tuple(int(torch._C._parse_dispatch_key(name)) for name in _OBSERVING_KEYS)
    dynamo.skip_entry_points(torch)
    _native.set_observers(address(_IS_KEY_INCLUDED), keys, vars(torch.autograd.forward_ad))
    return True


def _is_forked_child() -> bool:
    """Asks Linux, since the fork may have come before fuser was imported. Elsewhere, it may be one."""
    status = Path("/proc/self/stat")
    if not status.exists():
        return True
    flags = status.read_bytes().rpartition(b")")[2].split()[6]
    return bool(int(flags) & _PF_FORKNOEXEC)


def refuse_if_observed(tensor: Any, torch: Any) -> None:
    """Raises where PyTorch would record a kernel's result as a constant, or drop a derivative."""
    if torch._C._is_tracing():
        raise _unseen("torch.jit.trace")
    mode = torch._C._TorchDispatchModeKey.PROXY
    if torch._C._get_dispatch_mode(mode) or torch._ops._get_dispatch_mode_pre_dispatch(mode):
        raise _unseen("make_fx or torch.export")
    forward_ad = torch.autograd.forward_ad
    if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
        raise UnsupportedError(
            "a tensor has a tangent of forward-mode AD, which fuser's kernels do not compute; "
            "use PyTorch's own ops here, or pass x.detach()"
        )


def _unseen(tracer: str) -> UnsupportedError:
    return UnsupportedError(
        f"{tracer} cannot record fuser's kernels, and would take their results for constants; "
        'write this step in PyTorch, and use torch.compile(fn, backend="fuser")'
    )
