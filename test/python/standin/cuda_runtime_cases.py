"""The CUDA runtime, through the real cuda-python and the stand-in driver. `scale(x, k)` is `x * k + 1`."""

import dataclasses
import gc
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from runtime import handmade
from standin_arrays import BareArray, DLPackArray, InterfaceArray, from_dlpack
from standin_driver import LEGACY_STREAM

from fuser.errors import DeviceError, FuserValueError
from fuser.program import Program
from fuser.runtime import driver as driver_api
from fuser.runtime.plan import Compute

X = np.arange(300, dtype=np.float32)
KINDS = pytest.mark.parametrize("kind", [DLPackArray, InterfaceArray])


def make_scale(kernels=1, ptx=handmade.PTX_SCALE, shared_bytes=0):
    artifact = handmade.artifact("cuda", ("scale",) * kernels)
    plan = artifact.plan
    plan = dataclasses.replace(
        plan,
        steps=(*plan.steps, Compute("constant", (shared_bytes,))),
        launches=tuple(dataclasses.replace(each, scratch_bytes=len(plan.steps)) for each in plan.launches),
        index_checks=(),
    )
    code = tuple(dataclasses.replace(kernel, ptx=ptx) for kernel in artifact.kernels)
    return Program(dataclasses.replace(artifact, plan=plan, kernels=code), handmade.SIGNATURE, "cuda")


@pytest.fixture
def scale(driver):
    return make_scale()


def download(result):
    return (result if isinstance(result, BareArray) else from_dlpack(result)).download()


def launches(driver):
    return [(call.gpu, call.stream) for call in driver.calls if call.name == "cuLaunchKernel"]


def live_memory(driver):
    gc.collect()
    driver.finish()
    return set(driver.owners)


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
    assert not {"cuMemAlloc", "cuMemFree"} & set(driver.names())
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


def test_the_default_arch_is_the_gpus(driver):
    assert driver_api.default_arch() == "sm_90"


def test_a_call_can_be_captured_and_replayed(driver):
    scale, stream = make_scale(kernels=2), driver.create_stream()
    x = InterfaceArray.upload(X, stream=stream)
    scale(x, 2.0)
    with driver.capture(stream) as graph:
        result = scale(x, 2.0)
    for values in (X + 5, -X):
        x.overwrite(values)
        for work in graph:
            driver.stream(stream, 0).enqueue(work)
        np.testing.assert_array_equal(download(result), values * 4 + 3)


@KINDS
def test_a_dropped_argument_lives_until_it_is_read_and_no_longer(driver, scale, kind):
    x = kind.upload(X)
    address = x.address
    result = scale(x, 2.0)
    del x
    np.testing.assert_array_equal(download(result), X * 2 + 1)
    driver.finish()
    scale(kind.upload(X), 2.0)
    assert address not in live_memory(driver)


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
    make_scale()(X, 2.0)
    assert module not in driver.modules
    np.testing.assert_array_equal(result.download(), X * 2 + 1)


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
    clean_up = {"cuMemFreeAsync", "cuCtxPopCurrent", "cuEventQuery", "cuEventDestroy"}
    clean_up |= {"cuCtxSynchronize", "cuModuleUnload", "cuMemFree"}
    names = sorted(set(driver.names()) - clean_up)
    assert "cuLaunchKernel" in names
    for name in names:
        scale, x = make_scale(), make(X)
        driver.finish()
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


def test_cupy_gives_the_stream_and_the_memory(driver, scale, monkeypatch):
    stream = driver.create_stream()
    cupy = types.ModuleType("cupy")

    class Array(DLPackArray):
        data = property(lambda self: types.SimpleNamespace(ptr=self.address))

        def __array_namespace__(self):
            return cupy

    cupy.from_dlpack = from_dlpack
    cupy.empty = lambda shape, dtype: Array.empty(shape, dtype, driver.contexts[-1], stream)
    cupy.cuda = types.SimpleNamespace(get_current_stream=lambda device: types.SimpleNamespace(ptr=stream))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    assert_uses_the_librarys_stream(driver, scale, Array, stream)


def test_torch_gives_the_stream_and_the_memory(driver, scale, monkeypatch):
    """PyTorch's CPU build cannot make a CUDA tensor, so a mock plays its part."""
    stream = driver.create_stream()

    class Tensor(BareArray):
        requires_grad = is_nested = is_cpu = False
        is_cuda, layout = True, "strided"

        def is_neg(self):
            return False

        def get_device(self):
            return self.gpu

        def data_ptr(self):
            return self.address

        def stride(self):
            return [stride // self.dtype.itemsize for stride in self.strides]

    torch = types.SimpleNamespace(Tensor=Tensor, strided="strided", float32=np.float32, int64=np.int64)
    torch.empty = lambda shape, dtype, device: Tensor.empty(shape, dtype, int(device[-1]), stream)
    torch.cuda = types.SimpleNamespace(current_stream=lambda gpu: types.SimpleNamespace(cuda_stream=stream))
    monkeypatch.setitem(sys.modules, "torch", torch)
    assert_uses_the_librarys_stream(driver, scale, Tensor, stream)


def assert_uses_the_librarys_stream(driver, scale, kind, stream):
    kept = []  # These libraries reuse freed memory only in stream order, which BareArray does not.
    empty = kind.empty
    kind.empty = lambda *arguments: kept.append(empty(*arguments)) or kept[-1]
    result = scale(kind.upload(X, stream=stream), 2.0)
    assert type(result) is kind
    assert launches(driver) == [(0, stream)]
    assert "cuMemAllocAsync" not in driver.names()
    np.testing.assert_array_equal(result.download(), X * 2 + 1)
