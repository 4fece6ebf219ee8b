"""Each kind of fault is caught, and the same kernel without the fault is not."""

import re

import numpy as np
import pytest
from cuda_c import Result, kernel, module, run

from fuser import FuserError
from fuser.simulator import Device, SimulationError

SHARED = "__shared__ volatile int s[64], u[64];"
LOCAL = "volatile int own[8];"

# A body with a hole, what fills it in the sound and in the faulty kernel, and the expected error.
FAULTS = {
    "read past the end": ("y[i] = x[$];", "i", "i + 1", "out-of-bounds read of 4 bytes at offset 512"),
    "read before the start": ("y[i] = x[$];", "i", "i - 1", "out-of-bounds read of 4 bytes at offset -4"),
    "write past the end": ("y[$] = 1;", "i", "i + 1", "out-of-bounds write"),
    "null pointer": ("y[i] = *$;", "x", "(int *)(long long)x[0]", "nothing is allocated at 0x0"),
    "shared overrun": (
        f"{SHARED} u[t] = 0; s[$] = 1; y[i] = u[t];",
        "t",
        "t + 1",
        "out-of-bounds write.*256 bytes of shared",
    ),
    "dynamic shared overrun": (
        "extern __shared__ volatile int d[]; d[$] = 1; y[i] = 0;",
        "t",
        "t + 1",
        "out-of-bounds write.*dynamic shared",
    ),
    "local overrun": (f"{LOCAL} own[t % $] = 1; y[i] = 0;", "8", "9", "out-of-bounds write.*local"),
    "misaligned word": ("y[i] = *(int *)((char *)x + t + $);", "3 * t", "t", "misaligned read of 4 bytes"),
    "misaligned vector": (
        "int4 v = *(int4 *)(x + $); y[i] = v.x + v.y + v.z + v.w;",
        "4",
        "2",
        "misaligned read of 16 bytes at offset 8",
    ),
    "unwritten global": ("y[i] = $[i] + 1;", "x", "y", "read of unwritten memory.*global"),
    "unwritten byte": (
        "((volatile $ *)(y + i))[0] = 1; y[i] = ((volatile int *)y)[i] + 1;",
        "int",
        "short",
        "unwritten memory at offset 2",
    ),
    "unwritten shared": (f"{SHARED} if (i < $) s[t] = 1; y[i] = s[t];", "128", "127", "unwritten.*shared"),
    "unwritten local": (f"{LOCAL} own[t % 8] = 1; y[i] = own[$ % 8];", "t", "i / 2", "unwritten.*local"),
    "read after write": (
        f"{SHARED} s[t] = t; $ y[i] = s[63 - t];",
        "__syncthreads();",
        "",
        "race in shared memory: this read conflicts with the write by thread 63",
    ),
    "write after read": (
        f"{SHARED} s[t] = t; __syncthreads(); int v = s[63 - t]; $ s[t] = v; y[i] = v;",
        "__syncthreads();",
        "",
        "race in shared memory: this write conflicts with the read by thread 63",
    ),
    "write after many reads": (
        f"{SHARED} s[t] = t; __syncthreads(); y[i] = s[0]; $ if (t == 63) s[0] = 1;",
        "__syncthreads();",
        "",
        "race in shared memory.*read by other threads",
    ),
    "two writes at once": (f"{SHARED} s[0] = $; y[i] = 0;", "7", "t", "race in shared memory: this write"),
    "two writes in turn": (
        f"{SHARED} s[t] = 1; $ s[63 - t] = 2; y[i] = 0;",
        "__syncthreads();",
        "",
        "race in shared memory: this write conflicts with the write",
    ),
    "race within a warp": (
        f"{SHARED} s[t] = t; $ y[i] = s[t ^ 1];",
        "__syncwarp();",
        "",
        "race in shared memory",
    ),
    "warp barrier across warps": (
        f"{SHARED} s[t] = t; __syncwarp(); y[i] = s[t ^ $];",
        "1",
        "32",
        "race in shared memory",
    ),
    "race between widths": (
        f"{SHARED} s[t] = t; y[i] = ((volatile char *)s)[(4 * t + $) % 256];",
        "3",
        "4",
        "race in shared memory",
    ),
    "race while other blocks synchronize": (
        f"{SHARED} s[t] = t; if (blockIdx.x < $) __syncthreads(); y[i] = s[63 - t];",
        "2",
        "1",
        r"block \(1, 0, 0\).*race in shared memory",
    ),
    "blocks write one place": ("y[i] = 0; x[$] = 1;", "i", "t", "race between blocks: this write"),
    "block reads another's write": (
        "x[i] = i; __syncthreads(); y[i] = x[i ^ $];",
        "32",
        "64",
        "race between blocks: this read conflicts with the write by block 1",
    ),
    "block overwrites another's read": (
        "y[i] = x[i ^ $]; __syncthreads(); x[i] = i;",
        "32",
        "64",
        "race between blocks: this write conflicts with the read by block 1",
    ),
    "global race within a block": (
        "x[i] = i; $ y[i] = x[i ^ 32];",
        "__syncthreads();",
        "",
        "race in global memory",
    ),
    "atomic against a read": ("atomicAdd(x, 1); y[i] = ((volatile int *)x)[$];", "1", "0", "race.*atomic"),
    "stale cache": ("x[i] = 1; __syncthreads(); y[i] = $(x + (i ^ 1));", "*", "__ldg", "non-coherent read"),
    "barrier under divergence": (
        "if (t < $) __syncthreads(); y[i] = 0;",
        "64",
        "40",
        "barrier under divergence: 40 of the block's 64",
    ),
    "barrier after an early exit": (
        "y[i] = 0; if (t >= $) return; __syncthreads(); x[i] = 1;",
        "64",
        "32",
        "barrier under divergence",
    ),
    "barrier in a divergent loop": (
        "for (int j = 0; j < $; j++) __syncthreads(); y[i] = 0;",
        "blockIdx.x + 1",
        "t + 1",
        "barrier under divergence",
    ),
    "shuffle under divergence": (
        "int v = t; if (t < 16) v = __shfl_xor_sync($, v, 1); y[i] = v;",
        "0xffff",
        "~0u",
        "lanes 0xffff0000 are named",
    ),
    "endless loop": ("while (((volatile int *)x)[i] != $); y[i] = 0;", "i", "0", "loop that never ends"),
    "trap": ("if (x[i] == $) __trap(); y[i] = 0;", "-1", "5", r"thread \(5, 0, 0\).*trapped"),
}


def launch(body):
    x, y = np.arange(128, dtype=np.int32), Result(128, np.int32)
    return run(kernel("int *x, int *y", body), 2, 64, x, y, shared=256, device=Device(step_limit=10_000))


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_caught_and_located(name):
    body, sound, faulty, message = FAULTS[name]
    launch(body.replace("$", sound))
    with pytest.raises(SimulationError, match=message) as caught:
        launch(body.replace("$", faulty))
    assert re.match(r"kernel k, block \(\d, 0, 0\), thread \(\d+, 0, 0\), PTX line \d+ `", str(caught.value))


def test_the_error_names_the_very_thread_and_line():
    body = "y[i] = i % 2 ? x[i == 77 ? 1000 : i] : 0;"
    with pytest.raises(FuserError, match=r"block \(1, 0, 0\), thread \(13, 0, 0\)") as caught:
        launch(body)
    line = int(re.search(r"PTX line (\d+)", str(caught.value))[1])
    assert "ld.global" in kernel("int *x, int *y", body).split("\n")[line - 1]


def test_result_never_written():
    with pytest.raises(SimulationError, match=r"4 bytes .* never written, the first at offset 40; kernel k"):
        launch("if (i != 10) y[i] = 1;")


@pytest.mark.parametrize("body", ["if (i == 0) y[0] = x[0];", "if (i == 0) x[0] = 2;"])
def test_race_between_blocks_that_are_simulated_far_apart(body):
    ptx = kernel("int *x, int *y", f"{body} if (i == 299999) x[0] = 1;")
    with pytest.raises(SimulationError, match=r"race between blocks.*by block 0"):
        run(ptx, 300, 1000, np.zeros(1, np.int32), np.zeros(1, np.int32))


def test_a_vector_access_needs_the_variable_to_be_aligned():
    body = ".shared .align $ .b8 s[64]; .reg .b32 v; mov.b32 v, 0; st.shared.v4.b32 [s], {v, v, v, v};"
    run(module(body.replace("$", "16"), ""), 1, 1)
    with pytest.raises(SimulationError, match="aligned only to 4"):
        run(module(body.replace("$", "4"), ""), 1, 1)


def test_an_address_of_the_wrong_space():
    with pytest.raises(SimulationError, match="read of shared memory at an address in the allocation"):
        run(module(".reg .b64 a; ld.param.u64 a, [p]; ld.shared.b64 a, [a];"), 1, 1, np.zeros(1))


@pytest.mark.parametrize(
    ("grid", "block", "message"),
    [
        ((1, 65536), 1, "the grid"),
        (2**31, 1, "the grid"),
        (0, 1, "the grid"),
        (1, 1025, "the block"),
        (1, (1, 1, 65), "the block"),
        (1, (32, 33), "more than 1024 threads"),
    ],
)
def test_launch_shape_limits(grid, block, message):
    with pytest.raises(SimulationError, match=f"cannot launch kernel k.*{message}"):
        run(module("", ""), grid, block)


@pytest.mark.parametrize(("directive", "bad"), [(".maxntid 64, 1, 1", 65), (".reqntid 64", 32)])
def test_the_kernels_own_bounds(directive, bad):
    ptx = module("", "").replace("k()", f"k() {directive}")
    run(ptx, 1, 64)
    with pytest.raises(SimulationError, match="cannot launch"):
        run(ptx, 1, bad)


@pytest.mark.parametrize(("arch", "kib"), [("sm_80", 163), ("sm_86", 99), ("sm_90", 227), ("sm_120", 99)])
def test_shared_memory_limit(arch, kib):
    ptx = module(".shared .b8 s[1024]; st.shared.b8 [s], 0;", "")
    run(ptx, 1, 1, shared=(kib - 1) * 1024, device=Device(arch))
    with pytest.raises(SimulationError, match=f"{arch} allows {kib * 1024}"):
        run(ptx, 1, 1, shared=(kib - 1) * 1024 + 1, device=Device(arch))


def test_static_shared_memory_limit():
    Device().load(module(".shared .b8 s[49152]; st.shared.b8 [s], 0;"))
    with pytest.raises(SimulationError, match="49153 bytes of static shared memory"):
        Device().load(module(".shared .b8 s[49153]; st.shared.b8 [s], 0;"))


@pytest.mark.parametrize(("version", "most"), [("8.0", 4096), ("8.1", 32764)])
def test_parameter_limit(version, most):
    header = f".version {version}\n.target sm_80"
    Device().load(module("", f".param .b8 p[{most}]", header))
    with pytest.raises(SimulationError, match=f"bytes of parameters, and the limit is {most}"):
        Device().load(module("", f".param .b8 p[{most + 1}]", header))


def test_parameters_must_match():
    with pytest.raises(SimulationError, match="takes 8 bytes of parameters, not 4"):
        run(module(""), 1, 1, np.int32(0))


def test_ptx_for_a_later_device_is_refused():
    with pytest.raises(SimulationError, match="sm_90 does not run on sm_80"):
        Device().load(module("", header=".version 8.7\n.target sm_90"))


def test_memory_limit_and_use_after_free():
    device = Device(memory_limit=1000)
    address = device.allocate(600)
    assert address % 256 == 0
    with pytest.raises(MemoryError, match="400 are free"):
        device.allocate(600)
    with pytest.raises(SimulationError, match="out-of-bounds copy"):
        device.write(address + 1, np.zeros(600, np.uint8))
    device.free(address)
    device.allocate(600)
    with pytest.raises(SimulationError, match="nothing is allocated"):
        run(kernel("int *y", "y[i] = 0;"), 1, 1, np.uint64(address), device=device)
    with pytest.raises(SimulationError, match="cannot free"):
        device.free(address)
