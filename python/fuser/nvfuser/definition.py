"""`FusionDefinition`: records a fusion inside a `with` block, and runs it afterwards."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import torch

from fuser.errors import FuserTypeError, UnsupportedError
from fuser.frontend.cache import CacheInfo
from fuser.nvfuser import refusals, validation
from fuser.nvfuser import rules as rules  # It fills `ops`.
from fuser.nvfuser.dtypes import DataType, usable
from fuser.nvfuser.execution import Device, FusionExecutorCache
from fuser.nvfuser.graph import Fusion, Output, TensorView, Val, ops
from fuser.nvfuser.layout import compute_tensor_descriptor, declaration
from fuser.nvfuser.printing import script_of, source_of
from fuser.nvfuser.pytorch_utils import torch_dtype_to_nvfuser_dtype
from fuser.nvfuser.recording import (
    CURRENT,
    blaming,
    check,
    check_extents,
    constant,
    converted,
    current,
    user_location,
)
from fuser.program import Program, Target


class FusionDefinition:
    """A fusion in nvFuser's terms. Its inputs are its tensors and its scalars with no value, in order."""

    ops = ops
    sched = refusals.Refused("fd.sched", refusals.SCHEDULING)
    manual_execute = refusals.Refused("manual_execute", refusals.SCHEDULING)
    manual_validate = refusals.Refused("manual_validate", refusals.SCHEDULING)
    fec: FusionExecutorCache
    """It exists from the first execution on, unless a script has set it from an `LRUCache`."""

    _fusion: Fusion | None = None
    _last_script: str | None = None

    def __enter__(self) -> Self:
        vars(self).pop("fec", None)
        self._fusion = Fusion()
        self._outer = CURRENT.get()
        CURRENT.set(self._fusion)
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: Any) -> None:
        CURRENT.set(self._outer)
        if kind is not None:
            print(f"{kind.__name__} while a fusion was being defined: {error}", file=sys.stderr)

    @property
    def fusion(self) -> Fusion:
        if "fec" in vars(self):
            return self.fec.fusion()
        if self._fusion is None and hasattr(self, "definition"):  # Older scripts define it in a subclass.
            with self:
                self.definition()
        if self._fusion is None:
            raise UnsupportedError("Fusion does not exist! Define it inside `with FusionDefinition() as fd:`")
        return self._fusion

    def __repr__(self) -> str:
        is_defined = "fec" in vars(self) or self._fusion is not None
        return source_of(self.fusion if is_defined else Fusion())

    def _open(self) -> Fusion:
        check(current() is self._fusion, "another fusion is being defined")
        return current()

    def _input(self, val: Val) -> None:
        fusion = self._open()
        fusion.arguments.append(val)
        fusion.locations[val] = user_location()

    def define_tensor(self, *args: Any, **kwargs: Any) -> TensorView:
        """An input, from a `shape` and its `contiguity`, or from `sizes` and `strides`.

        In a shape, -1 is an extent that each call chooses. A call may have other strides than were
        declared, and is compiled for those that it has.
        """
        second = args[1] if len(args) > 1 and isinstance(args[1], list | tuple) else []
        has_strides = kwargs.keys() & {"sizes", "strides", "static_sizes"} or any(
            type(n) is int for n in second
        )
        with blaming("define_tensor"):
            return (self._define_by_strides if has_strides else self._define_by_shape)(*args, **kwargs)

    def _define_by_shape(
        self,
        shape: Sequence[int],
        contiguity: Sequence[bool | None] | bool = False,
        dtype: DataType = DataType.Float,
        is_cpu: bool = False,
        stride_order: Sequence[int] = (),
    ) -> TensorView:
        shape, stride_order = (converted("list[int]", each) for each in (shape, stride_order))
        declared, repeats = declaration(shape, contiguity, stride_order, bool(is_cpu))
        tensor = TensorView(self._open(), usable(converted("DataType", dtype)), repeats)
        self._input(tensor)
        tensor.fusion.declarations[tensor] = declared
        return tensor

    def _define_by_strides(
        self,
        sizes: Sequence[int],
        strides: Sequence[int],
        dtype: DataType = DataType.Float,
        static_sizes: bool = False,
        is_cpu: bool = False,
    ) -> TensorView:
        sizes, strides = (converted("list[int]", each) for each in (sizes, strides))
        check(min(sizes, default=0) >= 0, f"a size is negative in {sizes}")
        contiguity, stride_order = compute_tensor_descriptor(sizes, strides)
        shape = [size if static_sizes or size == 1 else -1 for size in sizes]
        return self._define_by_shape(shape, contiguity, dtype, is_cpu, stride_order)

    def from_pytorch(self, tensor: torch.Tensor, static_sizes: bool = False) -> TensorView:
        """An input like this tensor, which may be on the CPU or on a GPU."""
        with blaming("from_pytorch"):
            if not isinstance(tensor, torch.Tensor):
                raise FuserTypeError(f"expected a torch.Tensor, not {type(tensor).__name__}")
            if hasattr(tensor, "device_mesh"):
                raise UnsupportedError(refusals.MULTI_DEVICE)
            dtype, is_cpu = torch_dtype_to_nvfuser_dtype(tensor.dtype), tensor.is_cpu and not tensor.ndim
            return self._define_by_strides(tensor.shape, tensor.stride(), dtype, static_sizes, is_cpu)

    def define_scalar(self, value: Any = None, dtype: DataType | None = None) -> Val:
        """A constant, or with no value an input."""
        if isinstance(value, DataType):
            value, dtype = None, value
        with blaming("define_scalar"):
            dtype = None if dtype == DataType.Null else converted("DataType | None", dtype)
            if value is not None:
                return constant(value, dtype)
            scalar = Val(self._open(), dtype or DataType.Double)
            self._input(scalar)
            return scalar

    def define_vector(
        self, size: int | Sequence[Any] = 0, dtype: DataType = DataType.Int, *, values: Any = None
    ) -> list[Val]:
        """So many integer inputs. Older scripts give the vector's `values` instead."""
        with blaming("define_vector"):
            if values is None and not isinstance(size, list | tuple):
                return [self.define_scalar(None, dtype) for _ in range(converted("int", size))]
            scalars: list[Val] = converted("list[Scalar]", size if values is None else values)
            check_extents([scalar.number for scalar in scalars])
            return scalars

    def add_output(
        self, output: TensorView, alias_input: TensorView | None = None, *, stride_order: Sequence[int] = ()
    ) -> None:
        """Appends a result. With an `alias_input`, writes it into that input instead."""
        with blaming("add_output"):
            fusion = self._open()
            value, target = converted("TensorView", output), converted("TensorView | None", alias_input)
            if target is not None:
                check(target in fusion.declarations, f"{target!r} is not an input")
                is_alike = (value.dtype().in_torch, value.ndim) == (target.dtype().in_torch, target.ndim)
                check(is_alike, f"{value!r} cannot be written into {target!r}")
                rivals = [other for other, home in fusion.results if home is target and other is not value]
                check(not rivals, f"{target!r} is written twice")
            fusion.results.append(
                Output(ops.stride_order(value, stride_order) if stride_order else value, target)
            )

    def _executor(self) -> FusionExecutorCache:
        if "fec" not in vars(self):
            for method, reason in (
                ("schedule", refusals.SCHEDULING),
                ("multidevice_schedule", refusals.MULTI_DEVICE),
            ):
                if hasattr(self, method):
                    raise UnsupportedError(f"{type(self).__name__}.{method}: {reason}")
            self.fec = FusionExecutorCache(self.fusion)
        return self.fec

    def execute(
        self,
        inputs: Sequence[Any],
        *,
        device: Device = None,
        target: Target | None = None,
        save_repro_inputs: bool = False,
        _enable_options: Sequence[str] = (),
        _disable_options: Sequence[str] = (),
    ) -> list[torch.Tensor]:
        """Runs the fusion where its tensors are, or with `target="sim"` on the simulator.

        nvFuser's options choose among its own schedulers, and have no effect here.
        """
        if save_repro_inputs:
            self._last_script = self.repro_script_for(inputs)
        return self._executor().execute(inputs, device, target)

    def validate(
        self,
        inputs: Sequence[Any],
        reference_outputs: Sequence[torch.Tensor] | None = None,
        device: Device = None,
        *,
        target: Target | None = None,
        save_repro_inputs: bool = False,
        _enable_options: Sequence[str] = (),
        _disable_options: Sequence[str] = (),
    ) -> list[torch.Tensor]:
        """As `execute`, and raises unless the outputs match the references, or else PyTorch's op by op."""
        if save_repro_inputs:
            self._last_script = self.repro_script_for(inputs)
        executor = self._executor()
        bound = executor.interface.bind(inputs)
        run = partial(executor.run, bound, device, target)
        return validation.validate(executor.interface, bound, run, reference_outputs)

    def compile(
        self, inputs: Sequence[Any], *, device: Device = None, target: Target | None = None
    ) -> Program:
        """The Program that serves these inputs, for its `kernels` and `explain()`. It runs nothing."""
        return self._executor().compile(inputs, device, target)

    def cache_info(self) -> CacheInfo:
        """How many Programs were compiled, how many are kept, and why each was needed."""
        return self._executor().cache_info()

    def repro_script_for(self, inputs: Sequence[Any] | None = None) -> str:
        return script_of(self.fusion, inputs)

    def last_repro_script(self) -> str:
        if self._last_script is None:
            raise AssertionError(
                "last_repro_script needs an earlier `execute(inputs, save_repro_inputs=True)`"
            )
        return self._last_script
