"""From a lowered module to PTX or machine code, and to the artifact that the runtime takes."""

from __future__ import annotations

from mlir import ir

from fuser.dialects.context import diagnostic, location_of
from fuser.dialects.function import Function
from fuser.dialects.reader import read_module
from fuser.runtime.artifact import Artifact, Kernel
from fuser.transforms.driver.launch_plan import launch_plan
from fuser.transforms.machine.target import Target, target_named


def lowered_target(module: ir.Operation) -> Target:
    attribute = module.attributes.get("iterdomain.target")
    if not isinstance(attribute, ir.StringAttr):
        raise diagnostic(
            "there is no code to emit; run --lower-to-cpu or --lower-to-gpu", location_of(module.location)
        )
    return target_named(attribute.value)


def _units(module: ir.Operation) -> list[ir.Operation]:
    return [
        op.operation for op in module.regions[0].blocks[0].operations if op.operation.name.endswith(".module")
    ]


def emit_text(module: ir.Operation, form: str) -> str:
    """`form` is "llvm", "ptx" or "asm". A GPU's assembly is its PTX, one module per distinct kernel."""
    target = lowered_target(module)
    if target.cpu is None:
        from fuser.transforms.codegen import ptx

        return "".join(
            (ptx.emit_llvm if form == "llvm" else ptx.emit_ptx)(unit, target.name) for unit in _units(module)
        )
    if form == "ptx":
        raise diagnostic("this module was lowered for a CPU, so it has no PTX", location_of(module.location))
    from fuser.transforms.codegen import cpu

    return "".join(
        (cpu.emit_llvm if form == "llvm" else cpu.emit_asm)(unit, target.cpu) for unit in _units(module)
    )


def emit_artifact(module: ir.Operation, traced_ir: str, pipeline: tuple[str, ...]) -> Artifact:
    target, units = lowered_target(module), _units(module)
    (host,) = read_module(module, lowered=True)
    texts: dict[str, str] = {}
    object_code = None
    if target.cpu is None:
        from fuser.transforms.codegen.ptx import emit_ptx

        texts = {
            unit.attributes["sym_name"].value.removesuffix("_code"): emit_ptx(unit, target.name)
            for unit in units
        }
    elif units:
        from fuser.transforms.codegen.cpu import emit_object

        object_code = emit_object(units[0], target.cpu)
    plan = launch_plan(host)
    schedules = (call.kernel.attributes["schedule"] for call in host.calls())
    return Artifact(
        plan=plan,
        kernels=tuple(
            Kernel(at.kernel, name, texts.get(at.kernel)) for at, name in zip(plan.launches, schedules)
        ),
        arch=target.name if target.is_gpu else None,
        object_code=object_code,
        cpu_features=target.cpu.features if target.cpu else (),
        traced_ir=traced_ir,
        pipeline=pipeline,
        explanation=_explain(host, target),
    )


def _explain(host: Function, target: Target) -> str:
    calls = host.calls()
    lines = [f"{host.name}: {len(calls)} kernel{'s' * (len(calls) != 1)} for {target.name}"]
    lines += ["Bytes are for the sizes of the call that it was compiled for."] if host.definitions else []
    for call in calls:
        launch, attributes = call.kernel.launch, call.kernel.attributes
        assert launch is not None
        lines.append(f"{launch.code}: {attributes['schedule']} schedule")
        lines += (f"  {note}" for note in attributes.get("notes", ()))
    return "\n".join(lines)
