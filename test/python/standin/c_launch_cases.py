"""Calls on PyTorch's tensors and CuPy's arrays, which after the first stay in C."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from standin_programs import TABLE, X, download, launches, live_memory, look_up, make_scale
from standin_streams import LEGACY_STREAM

import fuser
from fuser.errors import DeviceError
from fuser.runtime import driver as driver_api
from fuser.runtime.memo import MISS
from fuser.tools.workloads import WORKLOADS, rope

LIBRARIES = pytest.mark.parametrize("library", ["torch", "cupy"], indirect=True)


def in_c(function, *args):
    result = function._memo.recall(args, {})
    assert result is not MISS
    return result


@LIBRARIES
def test_rope_agrees_with_numpy(driver, library):
    jitted = fuser.jit(rope, target="cuda")
    jitted(*map(library.upload, WORKLOADS["rope"].arguments(seed=0, scale=1 / 512)))
    arguments = WORKLOADS["rope"].arguments(seed=1, scale=1 / 512)
    on_device = [library.upload(each) for each in arguments]
    driver.calls.clear()
    result = in_c(jitted, *on_device)
    assert type(result) is type(on_device[0])
    assert launches(driver) == [(0, library.stream)]
    assert not [name for name in driver.names() if name.startswith(("cuMem", "cuEvent", "cuStreamSync"))]
    np.testing.assert_array_equal(download(result), rope(*arguments))


@LIBRARIES
def test_new_sizes_and_floats_with_intermediates_and_constants(driver, library):
    scale = make_scale(kernels=2)
    scale(library.upload(X), 2.0)
    for size, factor in (7, 3.0), (0, 1.0), (299, -0.5):
        result = in_c(scale, library.upload(X[:size]), factor)
        np.testing.assert_array_equal(download(result), (X[:size] * factor + 1) * factor + 1)
    with pytest.raises(ValueError, match="the extent 13 must not be 13"):
        scale(library.upload(X[:13]), 2.0)


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
def test_a_reversed_cupy_view(driver, cupy, dtype):
    values, negative = TABLE.astype(dtype), fuser.jit(np.negative)
    x = cupy.ndarray.upload(values, lambda x: x[::-1, ::-2])
    for result in negative(x), in_c(negative, x):
        np.testing.assert_array_equal(result.download(), -values[::-1, ::-2])


def test_each_gpu_and_the_host_have_their_own_calls(driver, torch):
    add, x = fuser.jit(lambda a, b: a + b), torch.tensor(X)
    tensors = [x, x.to("cuda:0"), x.to("cuda:1")]
    with driver_api.primary_context(0):
        for call in add, lambda *args: in_c(add, *args):
            for tensor in tensors:
                result = call(tensor, tensor)
                assert result.device == tensor.device and torch.equal(result.cpu(), 2 * x)
        assert driver.contexts == [0]
    assert launches(driver) == [(0, LEGACY_STREAM), (1, LEGACY_STREAM)] * 2
    with pytest.raises(fuser.FuserError, match="different GPUs"):
        add(*tensors[1:])
    for _ in range(2):
        assert torch.equal(add(*tensors[:2]).cpu(), 2 * x)


@LIBRARIES
@pytest.mark.parametrize(
    ("function", "after"),
    [
        ("cuLaunchKernel", 1),
        ("cuCtxGetCurrent", 0),
        ("cuCtxPushCurrent", 0),
        ("cuThreadExchangeStreamCaptureMode", 0),
    ],
)
def test_a_failure_is_reported_and_survived(driver, library, function, after):
    scale, x = make_scale(kernels=2), library.upload(X)
    scale(x, 2.0)
    memory = live_memory(driver)
    driver.fail(function, "LAUNCH_OUT_OF_RESOURCES", after)
    with pytest.raises(
        DeviceError, match=f"{function} failed with CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"
    ) as caught:
        in_c(scale, x, 2.0)
    assert ("cannot launch scale with grid (3, 1, 1)" in str(caught.value)) == (function == "cuLaunchKernel")
    assert live_memory(driver) == memory
    np.testing.assert_array_equal(download(in_c(scale, x, 2.0)), X * 4 + 3)


@LIBRARIES
def test_out_of_memory(driver, library):
    scale, large = make_scale(), library.upload(np.tile(X, 7))
    for call in scale, lambda *args: in_c(scale, *args):
        live_memory(driver)
        driver.device.memory_limit = driver.device.allocated_bytes + 3 * X.nbytes
        with pytest.raises(
            MemoryError, match=r"cannot allocate float32\[2100\] on the GPU: .*ut of memory"
        ) as caught:
            call(large, 2.0)
        assert isinstance(caught.value, fuser.FuserError)
        np.testing.assert_array_equal(download(scale(library.upload(X), 2.0)), X * 2 + 1)


@LIBRARIES
def test_calls_keep_no_references(driver, library):
    scale, x = make_scale(kernels=2), library.upload(X)
    scale(x, 2.0)
    memory, references = live_memory(driver), sys.getrefcount(x)
    for _ in range(3):
        in_c(scale, x, 2.0)
    assert (live_memory(driver), sys.getrefcount(x)) == (memory, references)


@LIBRARIES
def test_an_index_is_checked_before_the_call_returns(driver, library):
    jitted, table = fuser.jit(look_up), library.upload(TABLE)
    jitted(table, library.upload([0, 0]))
    for _ in range(2):
        with pytest.raises(IndexError, match=r"index 12 .* size 10"):
            in_c(jitted, table, library.upload([3, 12]))
        np.testing.assert_array_equal(download(in_c(jitted, table, library.upload([3, -1]))), TABLE[[3, -1]])


def test_each_thread_gets_its_own_index_error(driver, cupy):
    jitted, table = fuser.jit(look_up), cupy.ndarray.upload(TABLE)

    def outcome(ids):
        try:
            return jitted(table, ids).shape
        except IndexError as error:
            return int(str(error).partition("index ")[2].split()[0])

    calls = [cupy.ndarray.upload([index]) for index in range(5, 15)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(outcome, calls)) == [(1, 4)] * 5 + list(range(10, 15))


@pytest.mark.parametrize("library", ["torch", "cupy", "interface"], indirect=True)
def test_a_deferred_check_does_not_wait_and_raises_once(driver, library):
    jitted, table = fuser.jit(look_up, check_indices="deferred"), library.upload(TABLE)
    good, bad = library.upload([3, -1]), library.upload([3, 12])
    jitted(table, good)
    driver.calls.clear()
    clamped = jitted(table, bad)
    assert not [name for name in driver.names() if "Synchronize" in name or "Memcpy" in name]
    np.testing.assert_array_equal(download(clamped), TABLE[[3, 9]])
    with pytest.raises(IndexError, match=r"an earlier call .* index 12 .* size 10"):
        jitted(table, good)
    for _ in range(2):
        np.testing.assert_array_equal(download(jitted(table, good)), TABLE[[3, -1]])


def diffuse(u, other, steps):
    for step in range(steps):
        u[1:-1] = 0.5 * (u[2:] + u[:-2]) + other[step]
    return fuser.loop(steps, lambda i, pair: (pair[1] + pair[0][::-1], pair[0]), (u, other))


@LIBRARIES
def test_writes_and_counted_loops_only_queue_launches(driver, library):
    jitted, u, other = fuser.jit(diffuse), X[:40].copy(), X[40:80].copy()
    jitted(library.upload(u), library.upload(other), 11)
    on_device = library.upload(u), library.upload(other)
    driver.calls.clear()
    results = in_c(jitted, *on_device, 11)
    assert len(launches(driver)) > 11
    assert not [name for name in driver.names() if name.startswith(("cuMem", "cuEvent", "cuStreamSync"))]
    np.testing.assert_array_equal([*map(download, (*results, on_device[0]))], [*diffuse(u, other, 11), u])


@LIBRARIES
def test_a_while_loop_waits_for_each_condition(driver, library):
    halve = fuser.jit(lambda x: fuser.while_loop(lambda x: x.max() > 1, lambda x: x / 2, x))
    x = library.upload(np.array([3, 8], np.float32))
    np.testing.assert_array_equal(download(halve(x)), [0.375, 1])
    driver.calls.clear()
    result = in_c(halve, x)
    assert driver.names().count("cuStreamSynchronize") == 4
    np.testing.assert_array_equal(download(result), [0.375, 1])
