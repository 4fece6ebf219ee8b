import re

import numpy as np
import pytest
from elementwise_kernels import BFLOAT16, gpu_module, parse

from fuser.errors import FuserValueError, IRError
from fuser.transforms.codegen import ptx
from fuser.transforms.codegen.assemble import assemble
from fuser.transforms.machine.gpu import GPUS, Gpu
from fuser.transforms.maths.expansion import expand_kernels

ARITHMETIC = """%p = arith.mulf %a, %b : $in
                %s = arith.addf %p, %c : $in
                %q = arith.divf %s, %a : $in
                %r = math.sqrt %q : $in"""


def expanded(body, dtype=np.float32):
    module = gpu_module(body, [dtype] * 3, dtype)
    expand_kernels(module.operation, Gpu.named("sm_80"))
    module.operation.verify()
    return module.body.operations[0].clone(ip=False)  # An op does not keep its module alive.


@pytest.mark.parametrize("arch", GPUS)
def test_every_architecture_assembles(arch):
    text = ptx.emit_ptx(expanded(ARITHMETIC, BFLOAT16), arch)
    assert f".target {arch}\n" in text
    assert float(re.search(r"\.version (\S+)", text)[1]) >= 8.1
    assert ".maxntid 128, 1, 1" in text
    resources = assemble(text, arch)
    assert resources.registers > 0
    assert resources.spill_bytes == 0


@pytest.mark.parametrize(("dtype", "suffix"), [(np.float32, "f32"), (np.float64, "f64")])
def test_arithmetic_rounds_every_step_and_keeps_denormals(dtype, suffix):
    text = ptx.emit_ptx(expanded(ARITHMETIC, dtype), "sm_80")
    for op in ("mul", "add", "div", "sqrt"):
        assert f"{op}.rn.{suffix}" in text
    assert not re.search(r"fma|approx|ftz", text)


def test_emitting_is_repeatable_and_leaves_the_input_alone():
    module = expanded("%r = math.exp %a : $in")
    before = str(module)
    text = ptx.emit_ptx(module, "sm_90")
    assert ".loc" not in text
    assert ".func" not in text
    assert "ptx_kernel void @kernel" in ptx.emit_llvm(module, "sm_90")
    assert str(module) == before
    reparsed = parse(before)
    assert ptx.emit_ptx(reparsed.body.operations[0], "sm_90") == text


def test_a_routine_is_called_only_when_it_is_very_common():
    def has_calls(sites):
        steps = "".join(f"%v{i + 1} = math.atan %v{i} : $in\n" for i in range(sites))
        body = f"%v0 = arith.negf %a : $in\n{steps}%r = arith.negf %v{sites} : $in"
        text = ptx.emit_ptx(expanded(body), "sm_80")
        assemble(text, "sm_80")
        return "call.uni" in text

    assert not has_calls(64)
    assert has_calls(300)


def test_spills_are_reported():
    count = 200
    loads = "".join(f"ld.volatile.global.f32 %f{i}, [%p+{4 * i}];\n" for i in range(count))
    stores = "".join(f"st.volatile.global.f32 [%p+{4 * i}], %f{count - 1 - i};\n" for i in range(count))
    text = f""".version 8.1\n.target sm_80\n.address_size 64
        .visible .entry reverse(.param .u64 data) .maxnreg 32 {{
          .reg .f32 %f<{count}>; .reg .b64 %p;
          ld.param.u64 %p, [data];
          {loads}{stores}ret;
        }}"""
    resources = assemble(text, "sm_80")
    assert resources.registers <= 32
    assert resources.spill_bytes >= 4 * (count - 32)


def test_bad_input_is_refused():
    module = expanded(ARITHMETIC)
    with pytest.raises(FuserValueError, match=r"unknown GPU architecture 'sm_35'.*sm_80"):
        ptx.emit_ptx(module, "sm_35")
    with pytest.raises(IRError, match=r"expected a gpu\.module"):
        ptx.emit_ptx(parse("").operation, "sm_80")
    with pytest.raises(FuserValueError, match="does not assemble"):
        assemble(ptx.emit_ptx(module, "sm_80").replace("mul.rn", "mul.up"), "sm_80")
