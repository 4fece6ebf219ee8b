import concurrent.futures
import functools

import numpy as np
import pytest
from elementwise_kernels import BFLOAT16, cpu_module, parse, run_on_cpu
from mlir import ir

from fuser.errors import FuserValueError, IRError
from fuser.transforms.codegen import cpu
from fuser.transforms.machine.cpu import Cpu
from fuser.transforms.maths.expansion import expand_kernels

MULTIPLY_ADD = "%p = arith.mulf %a, %b : $in\n%r = arith.addf %p, %c : $in"
AVX2 = Cpu.named("x86-64-v3")


def expanded(body, processor, dtype=np.float32):
    module = cpu_module(body, [dtype] * 3, dtype, 16)
    expand_kernels(module.operation, processor)
    return module


def test_the_host_is_described():
    host = Cpu.named("native")
    assert host is Cpu.named("native")
    assert {"sse2", "neon"} & set(host.features)
    assert 0 < host.l2_bytes <= host.l3_bytes


def test_an_unknown_cpu_is_refused():
    with pytest.raises(FuserValueError, match=r"unknown CPU 'pentium'.*x86-64-v3"):
        Cpu.named("pentium")


@pytest.mark.parametrize(
    ("name", "vector_bytes", "instruction", "absent"),
    [
        ("x86-64", 16, "mulps", "ymm"),
        ("x86-64-v3", 32, "ymm", "zmm"),
        ("x86-64-v4", 64, "zmm", "ymm"),
        ("armv8-a", 16, ".4s", "fmla"),
    ],
)
def test_registers_are_as_wide_as_the_processor_allows(name, vector_bytes, instruction, absent):
    processor = Cpu.named(name)
    assembly = cpu.emit_asm(expanded(MULTIPLY_ADD, processor).operation, processor)
    assert processor.vector_bytes == vector_bytes
    assert instruction in assembly
    assert absent not in assembly
    assert "fmadd" not in assembly


@pytest.mark.parametrize("name", ["x86-64-v3", "x86-64-v4", "armv8-a"])
@pytest.mark.parametrize("dtype", [np.dtype(np.float16), BFLOAT16], ids=str)
def test_half_arithmetic_calls_nothing(name, dtype):
    processor = Cpu.named(name)
    body = "%p = arith.mulf %a, %b : $in\n%m = arith.maximumf %p, %c : $in\n%r = math.exp %m : $in"
    words = cpu.emit_asm(expanded(body, processor, dtype).operation, processor).split()
    assert not {"callq", "bl"} & set(words)


def test_emitting_is_repeatable_and_leaves_the_input_alone():
    module = expanded("%r = math.sin %a : $in", AVX2)
    before = str(module)
    assert cpu.emit_object(module.operation, AVX2) == cpu.emit_object(module.operation, AVX2)
    assert "define void @kernel" in cpu.emit_llvm(module.operation, AVX2)
    assert str(module) == before


def test_a_nested_module_compiles():
    outer = parse("module { module @kernels { func.func @first() { return } } }")
    assert "first:" in cpu.emit_asm(outer.body.operations[0], AVX2)


def test_threads_compile_at_once():
    text = str(expanded("%r = math.exp %a : $in", AVX2))

    def compile_alone(_):
        return cpu.emit_object(ir.Module.parse(text, ir.Context()).operation, AVX2)

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(compile_alone, range(6)))) == 1


def test_denormals_are_kept():
    tiny = np.full(16, 1e-42, np.float32)
    got = run_on_cpu(MULTIPLY_ADD, tiny, np.full_like(tiny, 3), tiny)
    np.testing.assert_array_equal(got, tiny * 3 + tiny)


def test_ir_that_is_not_lowered_is_refused_with_its_place():
    module = parse("func.func @f(%x: tensor<4xf32>) {\n return\n}")
    with pytest.raises(IRError, match=r":1:1: error: cannot generate CPU code"):
        cpu.emit_object(module.operation, AVX2)
    with pytest.raises(IRError, match=r"expected a builtin\.module, but got func\.func"):
        cpu.emit_object(module.body.operations[0], AVX2)


def test_a_very_long_kernel_is_right():
    factors = np.linspace(0.99, 1.01, 1200, dtype=np.float32)
    lines = ["%v0 = math.absf %a : $in"]
    for i, factor in enumerate(factors):
        lines.append(f"%k{i} = arith.constant dense<{factor:.9e}> : $in")
        lines.append(f"%v{i + 1} = arith.mulf %v{i}, %k{i} : $in")
    body = "\n".join([*lines, f"%r = arith.maximumf %v{len(factors)}, %a : $in"])
    x = np.linspace(-5, 5, 64, dtype=np.float32)
    expected = np.maximum(functools.reduce(np.multiply, factors, np.abs(x)), x)
    np.testing.assert_array_equal(run_on_cpu(body, x), expected)
