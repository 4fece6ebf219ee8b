"""Runs CUDA C on the simulator. NVRTC compiles it, so none of this PTX comes from our own compiler."""

import functools

import numpy as np
import pytest

from fuser.simulator import Device

nvrtc = pytest.importorskip("cuda.bindings.nvrtc")


@functools.cache
def compile_cuda(source, arch="sm_80"):
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"test.cu", 0, [], [])
    options = [f"--gpu-architecture={arch.replace('sm', 'compute')}".encode()]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == 0, log.decode()
    ptx = bytearray(nvrtc.nvrtcGetPTXSize(program)[1])
    nvrtc.nvrtcGetPTX(program, ptx)
    nvrtc.nvrtcDestroyProgram(program)
    return ptx.rstrip(b"\0").decode()


def kernel(parameters, body, preamble="", arch="sm_80"):
    """The PTX of a kernel `k`, in which `t` is the thread's number in its block and `i` in the grid."""
    return compile_cuda(
        f"""{preamble}
        extern "C" __global__ void k({parameters}) {{
            int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
            {body}
        }}""",
        arch,
    )


class Result:
    """An argument that stands for memory that the kernel must write."""

    def __init__(self, shape, dtype=np.float32):
        self.array = np.empty(shape, dtype)


def run(ptx, grid, block, *arguments, shared=0, device=None, count=True):
    """Launches `k`. Gives the contents of each array and Result afterwards, and then the counters."""
    device = device or Device()
    function = device.load(ptx).function("k")
    parameters = b""
    buffers = []
    for argument in arguments:
        if not isinstance(argument, np.generic):
            array = argument.array if isinstance(argument, Result) else np.ascontiguousarray(argument)
            address = device.allocate(array.nbytes)
            if not isinstance(argument, Result):
                device.write(address, array.view(np.uint8))
            buffers.append((address, array))
            argument = np.uint64(address)
        parameters += bytes(-len(parameters) % argument.nbytes) + argument.tobytes()
    counters = device.launch(function, np.atleast_1d(grid), np.atleast_1d(block), shared, parameters, count)
    contents = [device.read(at, like.nbytes).view(like.dtype).reshape(like.shape) for at, like in buffers]
    return *contents, counters


def module(body, parameters=".param .u64 p", header=".version 8.7\n.target sm_80"):
    return f"{header}\n.address_size 64\n.visible .entry k({parameters})\n{{\n{body}\nret;\n}}\n"


def apply_instruction(text, result_dtype, *operands):
    """Applies one instruction to arrays. In `text`, d is the result and a, b, c are the operands."""
    result_dtype = np.dtype(result_dtype)
    arrays = dict(zip("abc", operands), d=np.empty(0, result_dtype))
    lines = [".reg .b32 t; .reg .b64 at; .reg .pred p, q; mov.u32 t, %ctaid.x;"]
    for name, array in arrays.items():
        bits = 8 * array.itemsize
        lines += [f".reg .b{bits} {name}; ld.param.u64 at, [p{name}]; mad.wide.u32 at, t, {bits // 8}, at;"]
        lines += [
            f"{text}; st.global.b{bits} [at], d;" if name == "d" else f"ld.global.b{bits} {name}, [at];"
        ]
    ptx = module("\n".join(lines), ", ".join(f".param .u64 p{name}" for name in arrays))
    count = len(operands[0])
    return run(ptx, count, 1, *operands, Result(count, result_dtype), count=False)[-2]
