"""Compiles and runs a fusion, with the caches and the call path of `fuser.jit`."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import torch

from fuser.errors import FuserRuntimeError, FuserTypeError, FuserValueError, UnsupportedError
from fuser.frontend.cache import CacheInfo
from fuser.frontend.dynamism import Dynamism
from fuser.frontend.examples import draft_for
from fuser.frontend.source import Draft, Source
from fuser.jit import Compiled, Options
from fuser.nvfuser import building, refusals
from fuser.nvfuser.graph import Fusion, Val
from fuser.nvfuser.interface import Interface
from fuser.nvfuser.printing import source_of
from fuser.program import Program, Target
from fuser.runtime.memo import MISS
from fuser.signature import Call, Parameters, Signature

Device = torch.device | str | int | None
_NO_KEYWORDS: dict[str, Any] = {}


class InvalidCall(FuserValueError, FuserRuntimeError):
    """The sizes of a call break an op's rules. nvFuser raises a RuntimeError for that."""


class _CompiledFusion(Compiled):
    def __init__(self, interface: Interface, target: Target | None) -> None:
        # nvFuser never waits for a GPU.
        options = Options(target, check_indices=True if target == "sim" else "deferred")
        super().__init__(building.NAME, Parameters(), options)
        self._interface = interface

    def _source(self) -> Source:
        return self

    def draft(self, call: Call, dynamism: Dynamism) -> Draft:
        """The definition has already chosen what is dynamic."""
        function = building.build(self._interface, call.leaves)
        return draft_for(call, function, Signature.positional(function.name, call, len(function.returned)))


class FusionExecutorCache:
    """A fusion with the Programs that it has needed."""

    def __init__(self, fusion: Fusion) -> None:
        if not fusion.results:
            raise UnsupportedError("Fusion is empty! It needs an output, from `fd.add_output`")
        self.interface = Interface(fusion)
        self._compiled: dict[Target | None, _CompiledFusion] = {}
        self._is_direct = self.interface.takes_inputs_as_given and self.interface.gives_results_as_they_are

    def fusion(self) -> Fusion:
        return self.interface.fusion

    def execute(
        self, inputs: Sequence[Any], device: Device = None, target: Target | None = None
    ) -> list[torch.Tensor]:
        if self._is_direct and device is None and (compiled := self._compiled.get(target)):
            results = compiled._memo.recall(tuple(_listed(inputs)), _NO_KEYWORDS)
            if results is not MISS:
                return list(results)
        return self.run(self.interface.bind(_listed(inputs)), device, target)

    def run(self, bound: dict[Val, Any], device: Device, target: Target | None) -> list[torch.Tensor]:
        return self.interface.outputs(bound, self._call(self._for(target), bound, device, target))

    def compile(self, inputs: Sequence[Any], device: Device = None, target: Target | None = None) -> Program:
        with torch.random.fork_rng([]):
            bound = self.interface.bind(_listed(inputs))
        program: Program = self._call(self._for(target).compile, bound, device, target)
        return program

    def is_compiled(self, inputs: Sequence[Any], device: Device = None, target: Target | None = None) -> bool:
        compiled = self._for(target)
        with torch.random.fork_rng([]):
            bound = self.interface.bind(_listed(inputs))
        return bool(
            self._call(
                lambda *args: compiled._cache.find(Call(Parameters(), args, {})), bound, device, target
            )
        )

    def cache_info(self) -> CacheInfo:
        each = [compiled.cache_info() for compiled in self._compiled.values()]
        reasons = tuple(reason for info in each for reason in info.reasons)
        return CacheInfo(sum(info.compiles for info in each), len(reasons), reasons)

    def _for(self, target: Target | None) -> _CompiledFusion:
        return self._compiled.get(target) or self._compiled.setdefault(
            target, _CompiledFusion(self.interface, target)
        )

    def _call(
        self, function: Callable[..., Any], bound: dict[Val, Any], device: Device, target: Target | None
    ) -> Any:
        try:
            return function(*self.interface.arguments(bound, _device_of(bound, device, target)))
        except FuserValueError as error:
            raise InvalidCall(*error.args) from None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("get_"):
            reason = refusals.MULTI_DEVICE if "sharding" in name else refusals.INTERNALS
            return refusals.Refused(f"FusionExecutorCache.{name}", reason)
        raise AttributeError(f"a FusionExecutorCache has no attribute {name!r}")


def _listed(inputs: Any) -> Sequence[Any]:
    if not isinstance(inputs, list | tuple):
        raise FuserTypeError(f"the inputs must be a list or a tuple, not a {type(inputs).__name__}")
    return inputs


def _device_of(bound: dict[Val, Any], device: Device, target: Target | None) -> torch.device:
    """That which was asked for, or else that of the tensors. With neither, a GPU is preferred."""
    if device is None:
        devices = [given.device for given in bound.values() if isinstance(given, torch.Tensor)]
        if devices:
            return next((each for each in devices if each.type != "cpu"), devices[0])
        device = "cuda" if target in (None, "cuda") and torch.cuda.is_available() else "cpu"
    chosen = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if chosen.type != "cuda":
        return torch.device(chosen.type)
    return torch.device("cuda", torch.cuda.current_device() if chosen.index is None else chosen.index)


class LRUCache:
    """Gives equal definitions one `FusionExecutorCache`."""

    def __init__(self, max_fusions: int) -> None:
        self._capacity = max_fusions
        self._entries: OrderedDict[str, FusionExecutorCache] = OrderedDict()
        self._lookups = self._hits = 0

    def cache_compile(self, fusion: Fusion) -> FusionExecutorCache:
        source = source_of(fusion)
        self._lookups += 1
        self._hits += source in self._entries
        entry = self._entries[source] = self._entries.get(source) or FusionExecutorCache(fusion)
        self._entries.move_to_end(source)
        if len(self._entries) > self._capacity:
            self._entries.popitem(last=False)
        return entry

    def num_fusions(self) -> int:
        return len(self._entries)

    def stats(self) -> str:
        return (
            f"{len(self._entries)} of {self._capacity} fusions; {self._hits} hits in {self._lookups} lookups"
        )


class LruFusionCache(LRUCache):
    """Decorates a function that returns a `FusionDefinition`, so that equal ones share their Programs."""

    def __init__(self, max_fusions: int = 16384) -> None:
        super().__init__(max_fusions)

    def __call__(self, define: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(define)
        def cached(*args: Any, **kwargs: Any) -> Any:
            definition = define(*args, **kwargs)
            if not hasattr(definition, "fec"):
                definition.fec = self.cache_compile(definition.fusion)
            return definition

        vars(cached).update(stats=self.stats, num_fusions=self.num_fusions)
        return cached
