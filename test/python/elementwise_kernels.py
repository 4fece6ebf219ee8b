"""Builds and runs lowered kernels that apply a few lines of MLIR to every element of some arrays."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path
from string import Template

import ml_dtypes
import numpy as np
from mlir import ir

from fuser.simulator import Device
from fuser.transforms.codegen import cpu, ptx
from fuser.transforms.machine.cpu import Cpu
from fuser.transforms.machine.gpu import Gpu
from fuser.transforms.maths.expansion import expand_kernels

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
OLDEST_CPU = "x86-64" if Cpu.named("native").architecture == "x86_64" else "armv8-a"


@functools.cache
def context():
    made = ir.Context()
    made.enable_multithreading(False)
    return made


def parse(text):
    return ir.Module.parse(text, context())


def element_type(dtype):
    dtype = np.dtype(dtype)
    return "bf16" if dtype == BFLOAT16 else f"{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"


def _load_compute_store(body, inputs, output, lanes, pointer):
    def shaped(element):
        return element if lanes == 1 else f"vector<{lanes}x{element}>"

    def address(name, dtype):
        types = f"({pointer}, i64) -> {pointer}, {element_type(dtype)}"
        return f"%{name}_at = llvm.getelementptr %{name}_base[%i] : {types}"

    source, result = shaped(element_type(inputs[0])), shaped(element_type(output))
    lines = []
    for name, dtype in zip("abc", inputs):
        lines.append(address(name, dtype))
        lines.append(
            f"%{name} = llvm.load %{name}_at {{alignment = {dtype.itemsize}}} : {pointer} -> {source}"
        )
    lines.append(Template(body).substitute({"in": source}, out=result, mask=shaped("i1"), wide=shaped("f32")))
    lines.append(address("r", output))
    lines.append(f"llvm.store %r, %r_at {{alignment = {output.itemsize}}} : {result}, {pointer}")
    return "\n".join(lines)


def _pointers(inputs, pointer):
    return ", ".join(f"%{name}_base: {pointer}" for name in (*"abc"[: len(inputs)], "r"))


def cpu_module(body, inputs, output, lanes):
    """`body` computes %r from %a, %b and %c. Its types are $in, $out, $mask (i1) and $wide (f32)."""
    inputs, output = [np.dtype(dtype) for dtype in inputs], np.dtype(output)
    return parse(f"""
        func.func @kernel({_pointers(inputs, "!llvm.ptr")}, %count: i64) {{
          %zero = arith.constant 0 : i64
          %step = arith.constant {lanes} : i64
          scf.for %i = %zero to %count step %step : i64 {{
            {_load_compute_store(body, inputs, output, lanes, "!llvm.ptr")}
          }}
          return
        }}""")


def gpu_module(body, inputs, output, lanes=1):
    """As `cpu_module`, with one step for each thread. The `gpu.module` is the result's only op."""
    inputs, output = [np.dtype(dtype) for dtype in inputs], np.dtype(output)
    return parse(f"""
        gpu.module @kernel {{
          gpu.func @kernel({_pointers(inputs, "!llvm.ptr<1>")}) kernel
              attributes {{known_block_size = array<i32: 128, 1, 1>}} {{
            %thread = gpu.thread_id x
            %block = gpu.block_id x
            %threads = arith.constant 128 : index
            %first = arith.muli %block, %threads : index
            %position = arith.addi %first, %thread : index
            %lanes = arith.constant {lanes} : index
            %element = arith.muli %position, %lanes : index
            %i = arith.index_cast %element : index to i64
            {_load_compute_store(body, inputs, output, lanes, "!llvm.ptr<1>")}
            gpu.return
          }}
        }}""")


def link(object_code):
    """Loads an object. Linking fails if it needs anything but libm and libc, such as compiler-rt."""
    with tempfile.TemporaryDirectory() as folder:
        source, shared = Path(folder, "kernel.o"), Path(folder, "kernel.so")
        source.write_bytes(object_code)
        subprocess.run(
            ["cc", "-shared", "-nostdlib", "-Wl,-z,defs", source, "-lm", "-lc", "-o", shared], check=True
        )
        return ctypes.CDLL(str(shared))


def _padded(arrays, output, multiple):
    count = -(-len(arrays[0]) // multiple) * multiple
    return [np.resize(array, count) for array in arrays], np.zeros(count, output)


def run_on_cpu(body, *arrays, output=None, lanes=16, cpu_name="native"):
    output, processor = output or arrays[0].dtype, Cpu.named(cpu_name)
    module = cpu_module(body, [array.dtype for array in arrays], output, lanes)
    expand_kernels(module.operation, processor)
    module.operation.verify()
    inputs, result = _padded(arrays, output, lanes)
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (*inputs, result)]
    link(cpu.emit_object(module.operation, processor)).kernel(*pointers, ctypes.c_int64(len(result)))
    return result[: len(arrays[0])]


def run_on_simulator(body, *arrays, output=None, lanes=1, arch="sm_80"):
    output = output or arrays[0].dtype
    module = gpu_module(body, [array.dtype for array in arrays], output, lanes)
    expand_kernels(module.operation, Gpu.named("sm_80"))
    module.operation.verify()
    inputs, result = _padded(arrays, output, 128 * lanes)
    device = Device(arch)
    addresses = [device.allocate(array.nbytes) for array in (*inputs, result)]
    for address, array in zip(addresses, inputs):
        device.write(address, array.view(np.uint8))
    kernel = device.load(ptx.emit_ptx(module.body.operations[0], arch)).function("kernel")
    device.launch(kernel, [len(result) // (128 * lanes)], [128], 0, np.array(addresses, np.uint64).tobytes())
    return device.read(addresses[-1], result.nbytes).view(output)[: len(arrays[0])]
