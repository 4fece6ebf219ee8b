"""The passes by name, and their options."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fuser.dialects.context import diagnostic
from fuser.dialects.module import Module
from fuser.errors import FuserValueError
from fuser.transforms.machine.names import is_same_machine, machine_named
from fuser.transforms.passes.bufferize import bufferize
from fuser.transforms.passes.cheapen_arithmetic import cheapen_arithmetic
from fuser.transforms.passes.concretize import concretize
from fuser.transforms.passes.decompose_reductions import decompose_reductions
from fuser.transforms.passes.expand_arithmetic import expand_arithmetic
from fuser.transforms.passes.fuse import fuse
from fuser.transforms.passes.fuse_horizontal import fuse_horizontal
from fuser.transforms.passes.import_upstream import import_upstream
from fuser.transforms.passes.lower_to_cpu import lower_to_cpu
from fuser.transforms.passes.lower_to_gpu import lower_to_gpu
from fuser.transforms.passes.print_conflicts import print_conflicts
from fuser.transforms.passes.propagate_schedule import propagate_schedule
from fuser.transforms.passes.recompute import recompute
from fuser.transforms.passes.schedule import schedule
from fuser.transforms.passes.simplify import simplify
from fuser.transforms.passes.sink_loops import sink_loops
from fuser.transforms.passes.unroll_loops import unroll_loops
from fuser.transforms.schedulers.parameters import is_parameter


@dataclass(frozen=True)
class Pass:
    """A function whose keyword-only parameters are its options.

    It takes the `Module`, or else takes each public `Function` and gives a new one, or the same one if it has
    nothing to do. Its `target` is the module's, and only if that has none, its own default.
    """

    transform: Callable[..., Any]

    @property
    def name(self) -> str:
        return self.transform.__name__.removesuffix("_").replace("_", "-")

    @property
    def defaults(self) -> dict[str, Any]:
        return {
            name.replace("_", "-"): value for name, value in (self.transform.__kwdefaults__ or {}).items()
        }

    @property
    def documentation(self) -> str:
        return inspect.getdoc(self.transform) or ""

    @property
    def summary(self) -> str:
        return " ".join(self.documentation.partition("\n\n")[0].split())

    @cached_property
    def _types(self) -> dict[str, Any]:
        return typing.get_type_hints(self.transform)

    def run(self, module: Module, options: dict[str, Any]) -> None:
        if "target" in self.defaults and (target := self._settle_target(module, options.get("target"))):
            options = {**options, "target": target}
        if Module in self._types.values():
            self.transform(module, **options)
        else:
            module.update([self.transform(function, **options) for function in module.functions()])

    def _settle_target(self, module: Module, given: str | None) -> str | None:
        """The first target that a pass is given goes into the IR. A pass's default does not."""
        recorded = module.target
        if given and recorded is None:
            module.target = machine_named(given).name
        elif given and recorded is not None and not is_same_machine(given, recorded):
            source = "lowered" if module.has_code else "the module's iterdomain.target says"
            message = f"--{self.name} needs target={recorded}, as {source}, not {given}"
            raise diagnostic(message, module.location)
        return module.target

    def options(self, text: str) -> dict[str, Any]:
        """Parses `name=value name=value`."""
        takes_any = self.transform.__code__.co_flags & inspect.CO_VARKEYWORDS
        options: dict[str, Any] = {}
        for written, _, value in (entry.partition("=") for entry in text.split()):
            name = written.replace("-", "_")
            if name.replace("_", "-") in self.defaults:
                options[name] = self._value(written, value, self._types[name])
            elif takes_any and is_parameter(written):
                options[written] = value
            else:
                known = ", ".join(self.defaults) or "none"
                raise FuserValueError(f"--{self.name} has no option '{written}'; its options are: {known}")
        if options.get("target"):
            machine_named(options["target"])
        return options

    def _value(self, option: str, value: str, declared: Any) -> str | int:
        if declared is int and not (value.isascii() and value.isdecimal()):
            raise FuserValueError(f"--{self.name}: {option} must be a number, not '{value}'")
        if (allowed := typing.get_args(declared)) and value not in allowed:
            raise FuserValueError(f"--{self.name}: {option} is one of {', '.join(allowed)}, not '{value}'")
        return int(value) if declared is int else value


_TRANSFORMS: list[Callable[..., Any]] = [
    import_upstream,
    concretize,
    simplify,
    cheapen_arithmetic,
    unroll_loops,
    decompose_reductions,
    fuse,
    print_conflicts,
    recompute,
    bufferize,
    sink_loops,
    fuse_horizontal,
    schedule,
    propagate_schedule,
    lower_to_cpu,
    lower_to_gpu,
    expand_arithmetic,
]
PASSES = {each.name: each for each in map(Pass, _TRANSFORMS)}
