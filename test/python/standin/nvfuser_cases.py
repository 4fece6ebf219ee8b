"""nvFuser's scripts on CUDA tensors."""

import pytest


def test_a_fusion_takes_host_scalars_by_value_and_writes_its_input(driver, torch):
    from fuser.nvfuser import DataType, FusionDefinition

    x, scale = torch.randn(3, 40).to("cuda:0"), torch.tensor(0.5)
    before = x.cpu()
    with FusionDefinition() as fd:
        tensor = fd.from_pytorch(x)
        scaled = fd.ops.mul(tensor, fd.from_pytorch(scale))
        fd.add_output(scaled, tensor)
        fd.add_output(fd.ops.stride_order(fd.ops.pad(scaled, [fd.define_scalar(DataType.Int), 0]), [0, 1]))
    (padded,) = fd.execute([x, scale, 2])
    assert not [name for name in driver.names() if "Memcpy" in name]
    assert padded.is_cuda and padded.stride() == (1, 3) and x.cpu().equal(before / 2)
    assert padded.cpu().equal(torch.nn.functional.pad(before / 2, [2, 0]))
    fd.validate([x, scale, 5], device=0)
    with pytest.raises(RuntimeError, match="input 0 is on cuda:0, but the fusion runs on cuda:1"):
        fd.execute([x, scale, 2], device=1)


def test_a_fusion_with_no_tensor_runs_on_the_device_that_is_asked_for(torch):
    from fuser.nvfuser import FusionDefinition

    with FusionDefinition() as fd:
        fd.add_output(fd.ops.iota(4))
    (counted,) = fd.execute([], device="cuda:0")
    assert counted.is_cuda and counted.cpu().tolist() == [0, 1, 2, 3]
