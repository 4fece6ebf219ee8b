"""The CUDA runtime's Python path, through the real cuda-python and the stand-in driver."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import standin_arrays
from runtime import handmade
from standin_arrays import DLPackArray, InterfaceArray, from_dlpack
from standin_programs import X, download, launches, live_memory, make_scale
from standin_streams import LEGACY_STREAM, PER_THREAD_STREAM

from fuser.errors import DeviceError, FuserValueError
from fuser.runtime import driver as driver_api
from fuser.runtime import holding

KINDS = pytest.mark.parametrize("kind", [DLPackArray, InterfaceArray])


@pytest.fixture
def scale(driver):
    return make_scale()


@pytest.mark.parametrize("x", [X, X[::-3], X[1:], X[:0], np.broadcast_to(X[5], 7)])
def test_host_arrays_are_copied_in_and_out(scale, x):
    result = scale(x, 2.0)
    assert type(result) is np.ndarray
    np.testing.assert_array_equal(result, x * 2 + 1)


@KINDS
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[::-3], lambda x: x[1:], lambda x: x[:0]])
def test_device_arrays_are_not_copied(driver, scale, kind, view):
    scale(X, 2.0)
    driver.calls.clear()
    result = scale(kind.upload(X, view), 2.0)
    assert not [name for name in driver.names() if name.startswith("cuMemcpy")]
    assert isinstance(result, DLPackArray) == (kind is DLPackArray)
    np.testing.assert_array_equal(download(result), view(X) * 2 + 1)


@KINDS
def test_a_steady_call_neither_waits_nor_loads(driver, scale, kind):
    x = kind.upload(X)
    scale(x, 2.0)
    driver.calls.clear()
    result = scale(scale(x, 2.0), 3.0)
    assert not [name for name in driver.names() if "Synchronize" in name or "Module" in name]
    assert driver.stream(LEGACY_STREAM, 0).waiting
    np.testing.assert_array_equal(download(result), (X * 2 + 1) * 3 + 1)


def test_the_arguments_stream_is_used(driver, scale):
    stream = driver.create_stream()
    result = scale(InterfaceArray.upload(X, stream=stream), 2.0)
    assert launches(driver) == [(0, stream)]
    assert result.__cuda_array_interface__["stream"] == stream
    np.testing.assert_array_equal(from_dlpack(result, driver.create_stream()).download(), X * 2 + 1)


def test_a_dlpack_producers_stream_is_awaited(driver, scale):
    result = scale(DLPackArray.upload(X, stream=driver.create_stream()), 2.0)
    np.testing.assert_array_equal(result.download(), X * 2 + 1)


@KINDS
def test_the_arguments_gpu_is_used(driver, scale, kind):
    for gpu in (1, 0, 1):
        result = scale(kind.upload(X, gpu=gpu), 2.0)
        assert result.__dlpack_device__() == (2, gpu)
        np.testing.assert_array_equal(download(result), X * 2 + 1)
    assert [gpu for gpu, _ in launches(driver)] == [1, 0, 1]
    assert driver.names().count("cuModuleLoadData") == 2


def test_host_arrays_go_to_the_current_gpu_and_leave_it_current(driver, scale):
    with driver_api.primary_context(1):
        scale(X, 2.0)
        scale(DLPackArray.upload(X), 2.0)
        assert driver.contexts == [1]
    assert [gpu for gpu, _ in launches(driver)] == [1, 0]


@KINDS
def test_a_dropped_argument_lives_until_it_is_read_and_no_longer(driver, scale, kind):
    x, freed = kind.upload(X), threading.Event()
    x.owner.on_free = freed.set
    result = scale(x, 2.0)
    del x
    np.testing.assert_array_equal(download(result), X * 2 + 1)
    driver.finish()
    assert freed.wait(60), "no further call should be needed"


@pytest.fixture
def own_allocator(monkeypatch):
    """Makes DLPackArray like JAX's: its library's stream may still read what it has dropped, and only the
    library's allocator waits for that."""
    compute_stream = standin_arrays.install().create_stream()

    def empty(shape, dtype, device):
        array = DLPackArray.empty(shape, dtype, int(device[-1]), compute_stream)
        array.owner.free_on = compute_stream
        return array

    monkeypatch.setattr(standin_arrays, "empty", empty, raising=False)
    monkeypatch.setattr(standin_arrays, "uint8", np.uint8, raising=False)
    return compute_stream


def test_a_result_outlasts_the_queued_kernels_of_the_library_that_dropped_it(driver, scale, own_allocator):
    result, seen = scale(DLPackArray.upload(X), 2.0), []
    address, compute = result.address, driver.stream(own_allocator, 0)
    result.download()
    compute.enqueue(lambda: seen.append(driver.device.read(address, X.nbytes).view(np.float32)))
    del result
    holding.release_finished()
    driver.stream(LEGACY_STREAM, 0).run()
    assert not seen and address not in live_memory(driver)
    np.testing.assert_array_equal(seen, [X * 2 + 1])


def test_a_result_that_is_dropped_at_once_outlasts_the_kernel_that_writes_it(driver, scale, own_allocator):
    scale(DLPackArray.upload(X), 2.0)
    holding.release_finished()
    driver.stream(own_allocator, 0).run()
    driver.finish()


def test_a_threads_default_stream_is_not_used_from_another(driver, scale):
    def compute():
        return scale(InterfaceArray.upload(X, stream=PER_THREAD_STREAM), 2.0)

    with ThreadPoolExecutor(1) as pool:
        read, dropped = (pool.submit(compute).result() for _ in range(2))
    assert launches(driver) == [(0, PER_THREAD_STREAM)] * 2
    del dropped
    driver.stream(PER_THREAD_STREAM, 0).run()
    np.testing.assert_array_equal(from_dlpack(read, driver.create_stream()).download(), X * 2 + 1)
    driver.finish()


def test_the_pool_keeps_its_memory_at_a_synchronization(driver, scale):
    scale(X, 2.0)
    assert [pool.release_threshold for pool in driver.pools.values() if pool.gpu == 0] == [2**64 - 1]


def test_calls_leak_nothing(driver):
    scale, x = make_scale(kernels=3), DLPackArray.upload(X)
    download(scale(x, 2.0))
    download(scale(x, 2.0))
    memory, events = live_memory(driver), len(driver.events)
    for _ in range(5):
        scale(X, 2.0)
        download(scale(x, 2.0))
    assert live_memory(driver) == memory
    assert len(driver.events) == events


def test_a_dropped_program_is_unloaded_after_its_work(driver):
    result = make_scale()(DLPackArray.upload(X), 2.0)
    module = max(driver.modules)
    gc.collect()
    other = make_scale()
    other(DLPackArray.upload(X), 2.0)
    holding.release_finished()
    assert module in driver.modules
    np.testing.assert_array_equal(result.download(), X * 2 + 1)
    live_memory(driver)
    assert module not in driver.modules


def test_intermediates_are_freed_as_the_call_goes(driver):
    scale = make_scale(kernels=6)
    scale(X, 1.0)
    live_memory(driver)
    driver.device.memory_limit = driver.device.allocated_bytes + 3 * X.nbytes + 100
    np.testing.assert_array_equal(scale(X, 1.0), X + 6)


def test_out_of_memory(driver, scale):
    scale(X, 2.0)
    memory = live_memory(driver)
    driver.device.memory_limit = driver.device.allocated_bytes + X.nbytes + 100
    with pytest.raises(MemoryError, match="OUT_OF_MEMORY"):
        scale(X, 2.0)
    assert live_memory(driver) == memory
    np.testing.assert_array_equal(scale(X[:100], 2.0), X[:100] * 2 + 1)


@pytest.mark.parametrize("make", [np.copy, DLPackArray.upload], ids=["host", "device"])
def test_a_failure_of_any_driver_call_is_reported_and_survived(driver, make):
    make_scale()(make(X), 2.0)
    driver.calls.clear()
    make_scale()(make(X), 2.0)
    clean_up = {"cuMemFreeAsync", "cuCtxPopCurrent", "cuEventQuery", "cuEventDestroy", "cuModuleUnload"}
    names = sorted(set(driver.names()) - clean_up)
    assert "cuLaunchKernel" in names
    for name in names:
        scale, x = make_scale(), make(X)
        live_memory(driver)
        driver.fail(name, "LAUNCH_TIMEOUT")
        with pytest.raises(DeviceError, match=f"{name} failed with CUDA_ERROR_LAUNCH_TIMEOUT"):
            scale(x, 2.0)
        assert not driver.contexts
        np.testing.assert_array_equal(scale(X, 2.0), X * 2 + 1)


def test_a_kernels_fault_is_reported(driver):
    faulty = make_scale(ptx=handmade.PTX_SCALE.replace("[%d6]", "[%d6+4]"))
    with pytest.raises(DeviceError, match="ILLEGAL_ADDRESS"):
        faulty(X, 2.0)
    assert "out-of-bounds write" in str(driver.fault)


def test_code_for_a_later_gpu_is_refused(driver):
    with pytest.raises(DeviceError, match=r"cannot load scale.*sm_90 GPU"):
        make_scale(ptx=handmade.PTX_SCALE.replace("sm_80", "sm_120"))(X, 2.0)


def test_large_shared_memory_is_asked_for_once(driver):
    scale = make_scale(shared_bytes=100_000)
    for _ in range(2):
        np.testing.assert_array_equal(scale(X, 2.0), X * 2 + 1)
    assert driver.names().count("cuFuncSetAttribute") == 1
    with pytest.raises(DeviceError, match="300000 bytes of shared memory"):
        make_scale(shared_bytes=300_000)(X, 2.0)


def test_other_targets_refuse_device_arrays(driver):
    with pytest.raises(FuserValueError, match="arrays on a GPU"):
        handmade.program("sim")(DLPackArray.upload(X), 2.0)


def test_calls_from_many_threads(driver, scale):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda factor: scale(X, float(factor)), range(16)))
    np.testing.assert_array_equal(results, X * np.arange(16)[:, None] + 1)
    assert driver.names().count("cuModuleLoadData") == 1
