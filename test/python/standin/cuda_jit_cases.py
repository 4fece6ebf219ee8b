"""`fuser.jit` on device arrays, from tracing to the stand-in driver."""

import types

import ml_dtypes
import numpy as np
import pytest
from standin_arrays import DLPackArray, InterfaceArray, from_dlpack
from standin_programs import TABLE, look_up

import fuser
from fuser.errors import DeviceError
from fuser.tools.workloads import rope


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, np.int8])
def test_the_target_and_arch_follow_the_arguments(driver, dtype):
    arguments = np.random.default_rng(0).integers(-5, 5, (3, 9, 64)).astype(dtype)
    on_device = [DLPackArray.upload(each, gpu=1) for each in arguments]
    jitted = fuser.jit(rope)
    result = jitted(*on_device)
    assert (type(result), result.gpu, result.dtype) == (DLPackArray, 1, dtype)
    np.testing.assert_array_equal(result.download(), rope(*arguments))
    assert ".target sm_90" in jitted.compile(*on_device).kernels[0].ptx


@pytest.mark.parametrize(("gpu", "ptx"), [("sm_86", "sm_86"), ("sm_107", "sm_103"), ("sm_200", "sm_121")])
def test_a_gpu_gets_the_newest_ptx_that_it_can_run(driver, gpu, ptx):
    driver.arch = gpu
    (kernel,) = fuser.jit(np.negative).compile(DLPackArray.upload(TABLE)).kernels
    assert f".target {ptx}\n" in kernel.ptx


def test_a_gpu_that_is_too_old_is_refused(driver):
    driver.arch = "sm_75"
    with pytest.raises(DeviceError, match="this GPU is an sm_75, and fuser needs sm_80 or later"):
        fuser.jit(np.negative)(DLPackArray.upload(TABLE))


def test_a_number_comes_back_from_a_device_array(driver):
    total, doubled = fuser.jit(lambda x, k: (x.sum(), 2 * k))(InterfaceArray.upload(TABLE), 1.5)
    assert (total.item(), doubled, type(doubled)) == (TABLE.sum(), 3.0, float)


def test_bfloat16_survives_the_cuda_array_interface(driver):
    values, negative = TABLE.astype(ml_dtypes.bfloat16), fuser.jit(np.negative)
    result = negative(InterfaceArray.upload(values))
    relayed = types.SimpleNamespace(__cuda_array_interface__=result.__cuda_array_interface__)
    np.testing.assert_array_equal(from_dlpack(negative(relayed)).download(), values, strict=True)
    with pytest.raises(fuser.UnsupportedError, match="void16"):
        negative(InterfaceArray.upload(np.zeros(3, "V2")))


def test_arguments_on_two_streams_are_ordered_both_ways(driver):
    a, b = (InterfaceArray.upload(TABLE, stream=driver.create_stream()) for _ in range(2))
    result = fuser.jit(lambda a, b: a + b)(a, b)
    b.overwrite(-TABLE)
    np.testing.assert_array_equal(b.download(), -TABLE)
    np.testing.assert_array_equal(from_dlpack(result).download(), 2 * TABLE)


def test_arguments_on_two_gpus_are_refused(driver):
    with pytest.raises(ValueError, match="different GPUs"):
        fuser.jit(lambda a, b: a + b)(DLPackArray.upload(TABLE), DLPackArray.upload(TABLE, gpu=1))


def test_host_and_captured_arrays_mix_with_device_arrays(driver):
    result = fuser.jit(lambda a, b: a * b + TABLE)(TABLE[::-1], DLPackArray.upload(TABLE))
    np.testing.assert_array_equal(result.download(), TABLE[::-1] * TABLE + TABLE)


def test_an_index_out_of_range_raises_and_the_next_call_works(driver):
    jitted, table = fuser.jit(look_up), DLPackArray.upload(TABLE)
    with pytest.raises(IndexError, match=r"12.*10"):
        jitted(table, DLPackArray.upload([3, 12]))
    np.testing.assert_array_equal(jitted(table, DLPackArray.upload([3, -1])).download(), TABLE[[3, -1]])


def test_unchecked_indices_are_clamped_without_waiting(driver):
    jitted = fuser.jit(look_up, check_indices=False)
    arguments = DLPackArray.upload(TABLE), DLPackArray.upload([3, 12])
    jitted(*arguments)
    driver.calls.clear()
    result = jitted(*arguments)
    assert not [name for name in driver.names() if "Synchronize" in name or "Memcpy" in name]
    np.testing.assert_array_equal(result.download(), TABLE[[3, 9]])


def test_a_library_step_runs_in_pytorch_on_the_gpu(driver, torch):
    x = np.random.default_rng(0).integers(0, 9, (70, 70)).astype(np.float32)
    jitted, on_device = (
        fuser.jit(lambda x: np.sort((x + 1) @ x[::-1].T) * 2),
        torch.from_numpy(x).to("cuda:0"),
    )
    for _ in range(2):
        driver.calls.clear()
        result = jitted(on_device)
        assert not [name for name in driver.names() if "Memcpy" in name]
        np.testing.assert_array_equal(result.cpu().numpy(), np.sort((x + 1) @ x[::-1].T) * 2)


def test_a_library_step_on_host_arrays_runs_on_the_host(driver):
    result = fuser.jit(lambda x: np.sort(-x, 0) + 1, target="cuda")(TABLE)
    np.testing.assert_array_equal(result, np.sort(-TABLE, 0) + 1)


def test_a_library_step_needs_a_library_that_has_it(driver):
    with pytest.raises(fuser.UnsupportedError, match="sort is a library step, which on a GPU needs PyTorch"):
        fuser.jit(lambda x: np.sort(x))(DLPackArray.upload(TABLE))
