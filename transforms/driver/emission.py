"""From a lowered module to PTX or machine code, and to the artifact that the runtime takes."""

from __future__ import annotations

from dataclasses import replace

from mlir import ir

from fuser.dialects.context import diagnostic, location_of
from fuser.dialects.function import Call, Function
from fuser.dialects.module import Module
from fuser.dialects.reader import code_units
from fuser.runtime.artifact import Artifact, Kernel
from fuser.runtime.plan import Action, Compute, Plan
from fuser.transforms.driver.launch_plan import launch_plan
from fuser.transforms.lowering.module import lowered_for
from fuser.transforms.machine.cpu import Cpu
from fuser.transforms.machine.model import Machine


def _machine(module: Module) -> Machine:
    machine = lowered_for(module)
    if machine is None:
        raise diagnostic("there is no code to emit; run --lower-to-cpu or --lower-to-gpu", module.location)
    return machine


def emit_text(module: ir.Operation, form: str) -> str:
    """`form` is "llvm", "ptx" or "asm". A GPU's assembly is its PTX, one module per distinct kernel."""
    machine, units = _machine(Module(module)), code_units(module)
    if not isinstance(machine, Cpu):
        from fuser.transforms.codegen import ptx

        return "".join(
            (ptx.emit_llvm if form == "llvm" else ptx.emit_ptx)(unit, machine.name) for unit in units
        )
    if form == "ptx":
        raise diagnostic("this module was lowered for a CPU, so it has no PTX", location_of(module.location))
    from fuser.transforms.codegen import cpu

    return "".join((cpu.emit_llvm if form == "llvm" else cpu.emit_asm)(unit, machine) for unit in units)


def emit_artifact(module: Module, traced_ir: str, pipeline: tuple[str, ...]) -> Artifact:
    machine, units = _machine(module), code_units(module.operation())
    (host,) = module.hosts()
    plan, calls = launch_plan(host)
    schedules = (
        "library" if call.kernel.library_step else call.kernel.attributes["schedule"] for call in calls
    )
    kernels = tuple(Kernel(launch.kernel, name, None) for launch, name in zip(plan.launches, schedules))
    artifact = Artifact(
        plan=plan,
        kernels=kernels,
        arch=None,
        object_code=None,
        cpu_features=(),
        traced_ir=traced_ir,
        pipeline=pipeline,
        explanation=_explain(host, machine, plan, calls),
    )
    if isinstance(machine, Cpu):
        from fuser.transforms.codegen.cpu import emit_object

        object_code = emit_object(units[0], machine) if units else None
        return replace(artifact, object_code=object_code, cpu_features=machine.features)
    from fuser.transforms.codegen.ptx import emit_ptx

    texts = {
        unit.attributes["sym_name"].value.removesuffix("_code"): emit_ptx(unit, machine.name)
        for unit in units
    }
    return replace(
        artifact, kernels=tuple(replace(k, ptx=texts.get(k.name)) for k in kernels), arch=machine.name
    )


def _explain(host: Function, machine: Machine, plan: Plan, calls: list[Call]) -> str:
    steps = sum(launch.library_step is not None for launch in plan.launches)
    kernels = f"{len(calls) - steps} kernel{'s' * (len(calls) - steps != 1)} for {machine.name}"
    lines = [f"{host.name}: {kernels}" + f", and {steps} library step{'s' * (steps > 1)}" * (steps > 0)]
    lines += ["Bytes are for the sizes of the call that it was compiled for."] if host.definitions else []
    depth = 0
    for action in plan.actions:
        lines += ("  " * depth + line for line in _describe(action, plan, calls))
        depth += (action.op in ("for", "while")) - (action.op == "end")
    return "\n".join(lines)


def _describe(action: Action, plan: Plan, calls: list[Call]) -> list[str]:
    match action.op:
        case "launch" if step := plan.launches[action.operands[0]].library_step:
            return [f"{step.function}: library step{step.place}"]
        case "launch":
            kernel = calls[action.operands[0]].kernel
            title = f"{plan.launches[action.operands[0]].kernel}: {kernel.attributes['schedule']} schedule"
            return [title, *(f"  {note}" for note in kernel.notes)]
        case "for":
            count = plan.steps[action.operands[1]]
            if isinstance(count, Compute) and count.op == "constant":
                return [f"loop, {count.operands[0]:,} times:"]
            return ["loop, as often as the call's sizes say:"]
        case "while":
            return ["loop, while its condition holds:"]
        case "swap":
            return ["two buffers change places"]
    return []
