"""Textbook kernels give their known results and counts."""

import numpy as np
import pytest
from cuda_c import Result, kernel, module, run

from fuser.simulator import Counters, Device, Profile

RANDOM = np.random.default_rng(0)
COPY = "const float *x, float *y"


def tiled_transpose(padding):
    return kernel(
        f"{COPY}, int n",
        f"""__shared__ float tile[32][32 + {padding}];
        int left = blockIdx.x * 32, top = blockIdx.y * 32;
        for (int r = threadIdx.y; r < 32; r += 8) tile[r][t] = x[(top + r) * n + left + t];
        __syncthreads();
        for (int r = threadIdx.y; r < 32; r += 8) y[(left + r) * n + top + t] = tile[t][r];""",
    )


@pytest.mark.parametrize(("padding", "conflicts_per_column"), [(0, 31), (1, 0), (2, 1)])
def test_tiled_transpose(padding, conflicts_per_column):
    x = RANDOM.random((128, 128), np.float32)
    _, y, counters = run(tiled_transpose(padding), (4, 4), (32, 8), x, Result(x.shape), np.int32(128))
    np.testing.assert_array_equal(y, x.T)
    assert counters.requested_bytes == counters.sector_bytes == counters.unique_bytes == 2 * x.nbytes
    assert counters.bank_conflicts == conflicts_per_column * x.size // 32


def test_naive_transpose_writes_a_sector_per_element():
    x = RANDOM.random((64, 64), np.float32)
    _, y, counters = run(kernel(COPY, "y[t * 64 + blockIdx.x] = x[i];"), 64, 64, x, Result(x.shape))
    np.testing.assert_array_equal(y, x.T)
    assert counters.sector_bytes == x.nbytes + 32 * x.size
    assert counters.unique_bytes == 2 * x.nbytes


@pytest.mark.parametrize(
    ("index", "per_warp", "distinct"), [("i", 4, 8), ("i + 1", 5, 9), ("2 * i", 8, 16), ("0", 1, 1)]
)
def test_sectors_read(index, per_warp, distinct):
    *_, counters = run(kernel(COPY, f"y[i] = x[{index}];"), 1, 64, np.ones(128, np.float32), Result(64))
    assert counters.requested_bytes == 2 * 64 * 4
    assert counters.sector_bytes == 32 * (2 * per_warp + 8)
    assert counters.unique_bytes == 32 * (distinct + 8)


@pytest.mark.parametrize(
    ("element", "size", "index", "conflicts"),
    [
        ("float", 4, "t", 0),
        ("float", 4, "t / 8", 0),
        ("float", 4, "t * 2", 1),
        ("float", 4, "t * 3", 0),
        ("float", 4, "t / 4 * 32", 7),
        ("char", 1, "t", 0),
        ("short", 2, "t * 64", 31),
        ("double", 8, "t", 0),
        ("double", 8, "t * 2", 2),
        ("double", 8, "t * 16", 30),
        ("float4", 16, "t", 0),
        ("float4", 16, "t * 2", 4),
        ("float4", 16, "t * 9", 0),
        ("float4", 16, "t * 8", 28),
    ],
)
def test_bank_conflicts_of_one_load(element, size, index, conflicts):
    body = f"""__shared__ {element} s[2048];
        for (int j = t; j < 2048; j += 32) s[j] = x[j];
        __syncthreads();
        y[t] = s[{index}];"""
    x = RANDOM.integers(0, 100, (2048, size), np.uint8)
    _, y, counters = run(kernel(f"{element} *x, {element} *y", body), 1, 32, x, Result((32, size), np.uint8))
    np.testing.assert_array_equal(y, x[eval(index.replace("/", "//"), {"t": np.arange(32)})])
    assert counters.bank_conflicts == conflicts


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_100", "sm_120"])
def test_shuffle_reduction(arch):
    body = """extern __shared__ int partial[];
        int sum = 0;
        for (int j = t; j < n; j += blockDim.x) sum += x[blockIdx.x * n + j];
        for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
        if (t % 32 == 0) partial[t / 32] = sum;
        __syncthreads();
        if (t >= 32) return;
        sum = partial[t];
        for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
        if (t == 0) y[blockIdx.x] = sum;"""
    x = RANDOM.integers(-999, 999, (40, 2500), np.int32)
    ptx = kernel("const int *x, int *y, int n", body, arch=arch)
    _, y, counters = run(
        ptx, 40, 1024, x, Result(40, np.int32), np.int32(2500), shared=128, device=Device(arch)
    )
    np.testing.assert_array_equal(y, x.sum(axis=1))
    assert counters.requested_bytes == x.nbytes + y.nbytes
    assert counters.bank_conflicts == 0


def collatz_steps(n):
    return 0 if n == 1 else 1 + collatz_steps(3 * n + 1 if n % 2 else n // 2)


def test_divergent_loop_reconverges():
    body = """int steps = 0;
        for (long long n = i + 1; n != 1; steps++) {
            if (n % 2 == 0) { n /= 2; continue; }
            n = 3 * n + 1;
        }
        y[i] = steps;"""
    y, counters = run(kernel("int *y", body), 3, 96, Result(288, np.int32))
    assert y.tolist() == [collatz_steps(n + 1) for n in range(288)]
    assert counters.sector_bytes == y.nbytes  # Each warp stores once, together.


def test_blocks_may_pass_different_numbers_of_barriers():
    body = """__shared__ int s[48];
        int v = t;
        for (int round = 0; round < blockIdx.x; round++) {
            s[t] = v;
            __syncthreads();
            v = s[(t + 1) % 48];
            __syncthreads();
        }
        y[i] = v;"""
    y, _ = run(kernel("int *y", body), 7, 48, Result((7, 48), np.int32))
    np.testing.assert_array_equal(y, (np.arange(7)[:, None] + np.arange(48)) % 48)


def test_three_dimensional_indices():
    body = """int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
        int at = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + t, lane;
        asm("mov.u32 %0, %%laneid;" : "=r"(lane));
        y[at] = at * 32 + lane;"""
    y, _ = run(kernel("int *y", body), (2, 3, 4), (5, 3, 7), Result(24 * 105, np.int32))
    np.testing.assert_array_equal(y, np.arange(y.size) * 32 + np.arange(y.size) % 105 % 32)


T = np.arange(64)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("__shfl_sync(~0u, t, 3)", T // 32 * 32 + 3),
        ("__shfl_sync(~0u, t, t + 1, 8)", T // 8 * 8 + (T + 1) % 8),
        ("__shfl_up_sync(~0u, t, 2, 16)", np.where(T % 16 < 2, T, T - 2)),
        ("__shfl_down_sync(~0u, t, 3, 8)", np.where(T % 8 > 4, T, T + 3)),
        ("t % 32 < 16 ? __shfl_xor_sync(0xffff, t, 1) : -1", np.where(T % 32 < 16, T ^ 1, -1)),
        ("__ballot_sync(~0u, t % 4 == 0 && t < 40)", np.where(T < 32, 0x11111111, 0x11)),
        ("__any_sync(~0u, t == 40)", T >= 32),
        ("__all_sync(~0u, t < 40)", T < 32),
        ("__reduce_add_sync(~0u, t)", np.where(T < 32, 496, 1520)),
        ("__reduce_max_sync(t % 32 < 8 ? 0xff : ~0xff, t)", T // 32 * 32 + np.where(T % 32 < 8, 7, 31)),
        ("t % 32 < 3 ? __activemask() : 0", np.where(T % 32 < 3, 7, 0)),
        ("__syncthreads_count(t % 8 == 0)", 8),
        ("__syncthreads_or(t == 63)", 1),
        ("__syncthreads_and(t != 63)", 0),
    ],
)
def test_cooperation(expression, expected):
    y, _ = run(kernel("int *y", f"y[i] = {expression};"), 2, 64, Result((2, 64), np.int32))
    np.testing.assert_array_equal(y, np.broadcast_to(expected, y.shape))


def test_atomics():
    body = """__shared__ int counts[8];
        if (t < 8) counts[t] = 0;
        __syncthreads();
        atomicAdd(&counts[x[i] % 8], 1);
        __syncthreads();
        if (t < 8) atomicAdd(&histogram[t], (float)counts[t]);
        tickets[i] = atomicAdd(&words[0], 1);
        atomicMax(&words[1], x[i]);
        if (atomicCAS(&words[2], 0, i + 1) == 0) words[3] = i + 1;"""
    x = RANDOM.integers(0, 1000, 512, np.int32)
    ptx = kernel("int *x, float *histogram, int *words, int *tickets", body)
    _, histogram, words, tickets, _ = run(
        ptx, 4, 128, x, np.zeros(8, np.float32), np.zeros(4, np.int32), Result(512, np.int32)
    )
    np.testing.assert_array_equal(histogram, np.bincount(x % 8))
    assert sorted(tickets) == list(range(512))
    assert words[:2].tolist() == [512, x.max()]
    assert words[2] == words[3] != 0


def test_calls_tables_local_arrays_and_generic_pointers():
    preamble = """__constant__ short squares[4] = {0, 1, 4, 9};
        __device__ float halves[2] = {0.5f, -1.5f};
        struct Pair { double wide; signed char narrow; };
        __device__ __noinline__ Pair read(const int *anywhere, signed char bias) {
            if (*anywhere % 2) return {*anywhere * 2.0, bias};
            return {halves[*anywhere / 2 % 2], (signed char)-bias};
        }"""
    body = """__shared__ int s[64];
        int own[16];
        for (int j = 0; j < 16; j++) own[j] = x[j] + squares[t % 4];
        s[t] = x[t] + 1;
        Pair pair = read(t % 3 == 0 ? &own[x[t] % 16] : t % 3 == 1 ? &s[t] : &x[t], t);
        y[t] = pair.wide + pair.narrow;"""
    x = RANDOM.integers(0, 1000, 64, np.int32)
    _, y, _ = run(kernel("int *x, double *y", body, preamble), 1, 64, x, Result(64, np.float64))
    value = np.choose(T % 3, [x[x % 16] + (T % 4) ** 2, x + 1, x])
    np.testing.assert_array_equal(y, np.where(value % 2, value * 2 + T, 0.5 - 2 * (value // 2 % 2) - T))


def test_a_struct_parameter_can_be_indexed():
    ptx = kernel("Table table, int *y", "y[t] = table.bytes[7 - t];", "struct Table { char bytes[8]; };")
    y, _ = run(ptx, 1, 8, np.uint64(0x0706050403020100), Result(8, np.int32))
    assert y.tolist() == [7, 6, 5, 4, 3, 2, 1, 0]


def test_indexed_branch_and_guards():
    body = """.reg .b32 t, v; .reg .b64 at; .reg .pred p;
        mov.u32 t, %tid.x; ld.param.u64 at, [p0]; mad.wide.u32 at, t, 4, at;
        table: .branchtargets one, two, one, three;
        brx.idx t, table;
        one: mov.b32 v, 10; bra done;
        two: mov.b32 v, 20; bra done;
        three: mov.b32 v, 30;
        done: setp.eq.u32 p, t, 0; @!p add.s32 v, v, t; st.global.b32 [at], v;"""
    y, counters = run(module(body, ".param .u64 p0"), 1, 4, Result(4, np.int32))
    assert y.tolist() == [10, 21, 12, 33]
    assert counters.thread_instructions == 4 * 4 + (3 * 2 + 1) + 4 * 4


def test_a_million_threads_run_in_batches():
    x = RANDOM.random(1_000_003, np.float32)
    ptx = kernel(f"{COPY}, int n", "if (i < n) y[i] = x[i] + x[n - 1 - i];")
    _, y, counters = run(ptx, -(-x.size // 96), 96, x, Result(x.size), np.int32(x.size))
    np.testing.assert_array_equal(y, x + x[::-1])
    assert counters.requested_bytes == 3 * x.nbytes
    assert counters.unique_bytes == 2 * 32 * -(-x.nbytes // 32)


def test_profile_totals_and_table():
    profile = Profile([("first", Counters(1000, 2048, 1024, 0, 50)), ("second", Counters(24, 32, 32, 7, 5))])
    assert (profile.requested_bytes, profile.sector_bytes, profile.unique_bytes) == (1024, 2080, 1056)
    assert (profile.bank_conflicts, profile.thread_instructions) == (7, 55)
    header, *rows = str(profile).splitlines()
    assert header.startswith("kernel (simulated)  requested bytes  sector bytes")
    assert [row.split() for row in rows] == [
        ["first", "1,000", "2,048", "1,024", "0", "50"],
        ["second", "24", "32", "32", "7", "5"],
        ["total", "1,024", "2,080", "1,056", "7", "55"],
    ]
    assert {len(row) for row in rows} == {len(header)}
    assert Profile([]).requested_bytes == 0
