"""`jit` and `from_mlir`: callables that compile a Program whenever none that they have fits a call.

`import fuser` loads none of the compiler. `jit` loads the tracer, and the first call that misses the disk
cache loads MLIR and the passes.
"""

from __future__ import annotations

import copy
import functools
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

from fuser.errors import FuserTypeError, FuserValueError
from fuser.frontend import RECORDING
from fuser.frontend.cache import CacheInfo, ProgramCache
from fuser.frontend.methods import BoundJitted, Method, without_first_argument
from fuser.frontend.source import Draft, ReadsMore, Source
from fuser.program import Program, Target
from fuser.runtime import dynamo
from fuser.runtime.memo import MISS, Memo
from fuser.runtime.status import DeferredChecks, IndexChecks, with_deferred_checks
from fuser.signature import Call, Parameters
from fuser.signature.objects import is_open

if TYPE_CHECKING:
    from fuser.frontend.numpy.trace import Tracer

_logger = logging.getLogger("fuser")

_MAX_UNPICKLED = 64
_unpickled: dict[str, Jitted] = {}

_compiling = threading.RLock()
"""Keeps threads from compiling one Program many times over. A forked child gets its own."""
os.register_at_fork(after_in_child=lambda: globals().update(_compiling=threading.RLock()))


@dataclass(frozen=True)
class Options:
    target: Target | None = None
    arch: str | None = None
    dynamic: bool | None = None
    check_indices: IndexChecks = True

    def __post_init__(self) -> None:
        if self.target not in (None, "cpu", "cuda", "sim"):
            raise FuserValueError(f'target must be "cpu", "cuda", "sim" or None, not {self.target!r}')
        if self.dynamic not in (None, True, False):
            raise FuserValueError(f"dynamic must be True, False or None, not {self.dynamic!r}")
        if isinstance(self.check_indices, str) and self.check_indices != "deferred":
            raise FuserValueError(
                f'check_indices must be True, False or "deferred", not {self.check_indices!r}'
            )
        if not isinstance(self.arch, str | None) or self.arch in ("", "cpu"):
            raise FuserValueError(f'arch must be a name such as "sm_90" or "x86-64-v3", not {self.arch!r}')
        if self.arch and self.target and self.arch.startswith("sm_") == (self.target == "cpu"):
            raise FuserValueError(f'arch "{self.arch}" does not go with target "{self.target}"')

    def machine(self, call: Call) -> tuple[Target, str]:
        """The target that runs this call, and what the compiler calls the machine."""
        target: Target = self.target or ("cpu" if call.device is None else "cuda")
        if target != "cuda" and call.device is not None:
            raise FuserValueError(f'target "{target}" cannot take arrays that are on a GPU')
        # With no target, an architecture applies only to calls on its kind of device.
        if self.arch and self.arch.startswith("sm_") != (target == "cpu"):
            return target, self.arch
        if target != "cuda":
            return target, "cpu" if target == "cpu" else "sm_80"
        from fuser.runtime.driver import default_arch
        from fuser.transforms.machine.gpu import GPUS

        return target, default_arch(list(GPUS), call.device)


class _OptionKeywords(TypedDict, total=False):
    target: Target | None
    arch: str | None
    dynamic: bool | None
    check_indices: IndexChecks


class Compiled:
    """A function that runs as fused kernels. It may be called from any thread."""

    def __init__(self, name: str, parameters: Parameters, options: Options) -> None:
        self._name = name
        self._parameters = parameters
        self._options = options
        self._memo = Memo()
        self._deferred = DeferredChecks()
        self._cache = ProgramCache(options.dynamic)

    @dynamo.entry_point
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        recall = self._memo.recall  # CPython specializes this load, but not a method call on an attribute.
        result = recall(args, kwargs)
        return self._call_anew(args, kwargs) if result is MISS else result

    @dynamo.untraced
    def compile(self, /, *args: Any, **kwargs: Any) -> Program:
        """The Program that serves these arguments, compiled if need be. It runs nothing."""
        return self._program(args, kwargs)[0]

    def cache_info(self) -> CacheInfo:
        """How many Programs were compiled, how many are kept, and why each recent one was needed."""
        return self._cache.info()

    def cache_clear(self) -> None:
        """Forgets every Program, so that the next call reads captured values afresh."""
        with _compiling:
            self._cache = ProgramCache(self._options.dynamic)
            self._memo.clear()

    def __repr__(self) -> str:
        chosen = (f" {k}={v!r}" for k, v in vars(self._options).items() if v != getattr(Options, k))
        return f"<fuser.jit {self._name}{''.join(chosen)}; compiles: {self.cache_info().compiles}>"

    def _source(self) -> Source:
        raise NotImplementedError

    @dynamo.untraced
    def _call_anew(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        program, call = self._program(args, kwargs)
        return program._run(call, self._memo, self._cache.family(call))

    def _program(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Program, Call]:
        """No lock is held while the function is traced, since it may wait for a thread that compiles."""
        while True:
            cache = self._cache
            call = Call(self._parameters, args, kwargs, cache.readings)
            if program := cache.find(call):
                return program, call
            self._options.machine(call)  # A call that no target can take is refused before it is traced.
            try:
                draft = self._source().draft(call, cache.dynamism(call))
            except ReadsMore as more:
                with _compiling:
                    cache.learn(more.readings)
                continue
            with _compiling:  # Another thread may have compiled it, or cleared the cache, meanwhile.
                if cache is self._cache:
                    return cache.find(call) or self._compile(call, draft), call

    def _compile(self, call: Call, draft: Draft) -> Program:
        """Nothing is recorded until the Program is whole, so a failure or Ctrl-C leaves no trace."""
        started = time.perf_counter()
        program = self._build(call, draft)
        if refusal := program._refusal(call):
            raise refusal
        reason = self._cache.add(call, program)
        _, machine = self._options.machine(call)
        _logger.info(
            "compiled %s for %s in %.3f s: %s", self._name, machine, time.perf_counter() - started, reason
        )
        return program

    def _build(self, call: Call, draft: Draft) -> Program:
        target, machine = self._options.machine(call)
        artifact = draft.compile(machine)
        if self._options.check_indices == "deferred" and target != "cpu":
            artifact = with_deferred_checks(artifact)
        return Program(artifact, draft.signature, target, self._deferred)


class Jitted(Compiled):
    """What `jit` makes of a Python function."""

    def __init__(self, function: Callable[..., Any], options: Options, identity: str | None = None) -> None:
        if not callable(function):
            raise FuserTypeError(f"jit needs a function, not a {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        name = getattr(function, "__name__", type(function).__name__)
        super().__init__(name, Parameters.of(function), options)
        self._function = function
        self._source()  # Importing the tracer now keeps that out of the first call.
        self._identity = identity or os.urandom(16).hex()

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else Method(self, instance)

    def __fuser_inline__(self) -> Callable[..., Any]:
        """What another jitted function calls in place of this one, whose ops then become part of it."""
        return self._function

    def cache_clear(self) -> None:
        super().cache_clear()
        self._identity = os.urandom(16).hex()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._identity, self._picklable, self._options)

    def __copy__(self) -> Jitted:
        return Jitted(self._function, self._options)

    def __deepcopy__(self, memo: dict[int, Any]) -> Jitted:
        return Jitted(copy.deepcopy(self._function, memo), self._options)

    @functools.cached_property
    def _picklable(self) -> Callable[..., Any]:
        """The function, under a name that leads to it.

        pickle sends a function as its name, which after `@jit` leads to this object instead. A twin named
        `f._picklable` suits pickle, and cloudpickle still sends it by value where it would the original.
        """
        function = self._function
        if not isinstance(function, FunctionType):
            return function
        named: Any = sys.modules.get(function.__module__)
        for part in function.__qualname__.split("."):
            named = getattr(named, part, None)
        if named is not self:
            return function
        twin = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
        twin.__defaults__, twin.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
        functools.update_wrapper(twin, function).__qualname__ += "._picklable"
        del twin.__wrapped__  # type: ignore[attr-defined]
        return twin

    def _source(self) -> Tracer:
        from fuser.frontend.numpy.trace import Tracer

        return Tracer(self._function, self._name, self._parameters, bool(self._options.check_indices))

    def _snapshot(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Program:
        """A Program for the arguments after the first, with all that it reads from the first built in."""
        from fuser.frontend.examples import draft_for

        _, call = self._program(args, kwargs)
        held = call.structure.children[0].children[0].leaf_count()
        dynamic = {slot for slot in self._cache.dynamism(call).slots(call) if slot[0] >= held}
        draft = draft_for(call, *self._source().trace(call, dynamic))
        return self._build(call, draft._replace(signature=without_first_argument(draft.signature, held)))

    @dynamo.untraced
    def _call_anew(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if RECORDING.get() is not None:  # Called from a trace, by code that has no hooks.
            return self._source().inline(args, kwargs)
        return super()._call_anew(args, kwargs)


def _unpickle(identity: str, function: Callable[..., Any], options: Options) -> Jitted:
    """A worker that is sent an importable function with every task keeps one copy, and so its Programs.

    Any other callable arrives with state of its own, which the Programs of an earlier copy did not read.
    """
    jitted = _unpickled.pop(identity, None)
    if jitted is None or jitted._function is not function or jitted._identity != identity:
        jitted = Jitted(function, options, identity)
    _unpickled[identity] = jitted
    for stale in list(_unpickled)[:-_MAX_UNPICKLED]:
        _unpickled.pop(stale, None)
    return jitted


def _jitted(function: Callable[..., Any], options: Options) -> Jitted | BoundJitted:
    """The object that a method is bound to is an argument, and so is one that is itself called."""
    if isinstance(function, MethodType):
        return BoundJitted(Jitted(function.__func__, options), function.__self__, function)
    if callable(function) and is_open(function) and not isinstance(function, Jitted | functools.partial):
        return BoundJitted(Jitted(type(function).__call__, options), function, function)
    return Jitted(function, options)


class FromText(Compiled):
    """What `from_mlir` makes of textual IR."""

    def __init__(self, text: str, options: Options) -> None:
        from fuser.frontend.textual import TextSource

        self._text = TextSource(text, bool(options.check_indices))
        super().__init__(self._text.name, Parameters(), options)

    def __reduce__(self) -> tuple[Any, ...]:
        return FromText, (self._text.text, self._options)

    def _source(self) -> Source:
        return self._text


@overload
def jit(fn: Callable[..., Any], **options: Unpack[_OptionKeywords]) -> Jitted: ...
@overload
def jit(**options: Unpack[_OptionKeywords]) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(
    fn: Callable[..., Any] | None = None,
    *,
    target: Target | None = None,
    arch: str | None = None,
    dynamic: bool | None = None,
    check_indices: IndexChecks = True,
) -> Any:
    """Compiles a NumPy function into fused kernels. Use it as `@jit`, `@jit(...)` or `jit(fn, ...)`.

    Args:
        target: "cpu", "cuda", or "sim" to run the PTX on the simulator. None follows the arguments' device.
        arch: A GPU architecture such as "sm_90", or a CPU baseline such as "x86-64-v3". None is this machine.
        dynamic: Whether sizes and ints are run-time values. With None they become so once seen to change.
        check_indices: Whether a gather index that is out of range raises IndexError, or is clamped.
            With "deferred" a GPU does both, so as not to wait: a later call of the function raises.
    """
    options = Options(target, arch, dynamic, check_indices)
    return functools.partial(_jitted, options=options) if fn is None else _jitted(fn, options)


def from_mlir(text: str, **options: Unpack[_OptionKeywords]) -> Compiled:
    """A callable like those of `jit`, from a module with one public function.

    The options are those of `jit`, except that the text's own `?` extents decide what is dynamic.
    """
    return FromText(text, Options(**options))
