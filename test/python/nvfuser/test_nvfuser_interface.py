"""Inputs, outputs, printing, validation and errors."""

import re
from pathlib import Path

import pytest
import torch
from nvfuser_checks import defined, rebuilt

import fuser
from fuser import nvfuser
from fuser.nvfuser import DataType, FusionDefinition, compute_tensor_descriptor
from fuser.nvfuser.execution import FusionExecutorCache

ROOT = Path(__file__).parents[3]


def test_the_manual_runs_and_names_what_is_public():
    page = (ROOT / "docs/nvfuser.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert {*nvfuser.__all__, *vars(nvfuser.ops)} <= set(re.findall(r"`(\w+)", page))


def test_outputs_that_alias_inputs(target):
    def script(fd, x, y):
        doubled = fd.ops.mul(x, 2)
        fd.add_output(doubled, x)
        return fd.ops.permute(x, [1, 0]), doubled, fd.ops.reshape(y, [2, 3]), y

    x, y = torch.randn(3, 8)[:, ::2], torch.randn(6)
    before = x.clone()
    transposed, doubled, reshaped, same = rebuilt(defined(script, [x, y])).validate([x, y], target=target)
    assert doubled is x and x.equal(before * 2) and transposed.equal(before.T)
    assert same is y and reshaped.data_ptr() == y.data_ptr() and reshaped.shape == (2, 3)


def test_inputs_that_are_written_with_each_other():
    def script(fd, a, b):
        fd.add_output(a, b)
        fd.add_output(fd.ops.permute(b, [1, 0]), a)
        yield a

    x, y = torch.randn(4, 4, dtype=torch.complex64), torch.randn(4, 4, dtype=torch.complex64)
    old_x, old_y = x.clone(), y.clone()
    (returned,) = defined(script, [x, y]).validate([x, y])
    assert x.equal(old_y.T) and y.equal(old_x) and returned.equal(old_x)


def test_an_output_is_a_view_of_another_unless_the_strides_forbid_it():
    def script(fd, a):
        negated = fd.ops.neg(a)
        transposed = fd.ops.permute(fd.ops.reshape(negated, [4, 3]), [1, 0])
        return transposed, negated, fd.ops.reshape(transposed, [12])

    x = torch.randn(2, 6)
    fd = defined(script, [x])
    transposed, negated, flat = fd.validate([x], [-x.reshape(4, 3).T, -x, -x.reshape(4, 3).T.flatten()])
    assert transposed.data_ptr() == negated.data_ptr() != flat.data_ptr()
    assert "permute" in fd.compile([x]).ir()


def test_a_fusion_of_only_views_launches_nothing_but_checks_its_sizes():
    x = torch.randn(3, 4)
    fd = defined(lambda fd, a, n: [fd.ops.reshape(a, [n, 2])], [x, 6])
    assert fd.execute([x, 6])[0].equal(x.reshape(6, 2)) and not fd.compile([x, 6]).kernels
    with pytest.raises(RuntimeError, match="cannot fit 12 elements into 10"):
        fd.execute([x, 5])


def test_stride_order_and_segment_set():
    x = torch.randn(2, 3, 4).requires_grad_()

    def kernels(between):
        def script(fd, a):
            yield fd.ops.stride_order(fd.ops.relu(getattr(fd.ops, between)(fd.ops.neg(a))), [0, 2, 1])

        fd = defined(script, [x])
        (y,) = fd.execute([x])
        assert y.equal((-x).relu()) and y.stride() == (1, 8, 2)
        return len(fd.compile([x]).kernels)

    assert (kernels("set"), kernels("segment_set")) == (1, 2)


def test_sizes_that_come_from_floats_need_no_new_compile():
    def script(fd, x, share):
        kept = fd.ops.cast(fd.ops.mul(fd.ops.exp(x).size(0), share), DataType.Int)
        yield fd.ops.slice(x, [0], [kept])

    x = torch.randn(20)
    fd = defined(script, [x, 0.5])
    assert [len(fd.execute([x[:n], share])[0]) for n, share in ((20, 0.5), (20, 0.33), (10, 0.5))] == [
        10,
        6,
        5,
    ]
    assert fd.cache_info().compiles == 1


def test_a_repeated_call_is_served_from_c(monkeypatch):
    x = torch.randn(8)
    fd = defined(lambda fd, a, s: [fd.ops.mul(a, s)], [x, 1.0])
    fd.execute([x, 2.0])
    monkeypatch.delattr(FusionExecutorCache, "run")
    assert fd.execute([x[:5], 3.0])[0].equal(x[:5] * 3)


def test_no_tensor_inputs_and_a_script_that_reproduces():
    fd = defined(
        lambda fd, fill, flag: [fd.ops.where(flag, fd.ops.full([2], fill, DataType.Float), -0.1)], [1.0, True]
    )
    assert fd.execute([2, True])[0].tolist() == [2, 2]
    fd.execute([float("inf"), False], save_repro_inputs=True)
    names = {}
    exec(fd.last_repro_script(), names)
    assert names["fd"].execute(names["inputs"])[0].equal(torch.full([2], -0.1))


def test_repr_is_nvfusers():
    def script(fd):
        x = fd.define_tensor(sizes=[4, 1, 5], strides=[1, 20, 4])
        fd.ops.exp(x)
        scaled = fd.ops.mul(fd.ops.add(x, fd.define_scalar(0.1 + 0.2, DataType.Float)), 3.0)
        yield fd.ops.sum(scaled, -1)

    assert repr(defined(script)).splitlines() == [
        "def nvfuser_fusion(fd : FusionDefinition) -> None :",
        "    tv0 = fd.define_tensor(shape=[-1, 1, -1], contiguity=[None, True, True], dtype=DataType.Float, "
        "is_cpu=False, stride_order=[0, 2, 1])",
        "    c0 = fd.define_scalar(0.30000000000000004, dtype=DataType.Float)",
        "    tv2 = fd.ops.add(tv0, c0)",
        "    tv3 = fd.ops.mul(tv2, 3.00000)",
        "    tv4 = fd.ops.sum(tv3, dims=[2], dtype=DataType.Float)",
        "    fd.add_output(tv4)",
    ]


def test_the_version_compares_as_one():
    assert "0.2.4" < nvfuser.version() < nvfuser.nvfuser_direct_version.Version("0.10")


def test_tensor_descriptors():
    assert compute_tensor_descriptor([2, 3, 4], [1, 16, 2]) == ([False, True, True], [0, 2, 1])
    assert compute_tensor_descriptor([2, 5, 1, 3], [1, 0, 9, 2]) == ([None, None, True, True], [0, 2, 3, 1])


def test_equal_definitions_share_programs_through_a_cache():
    @nvfuser.LruFusionCache(max_fusions=2)
    def scaled(factor):
        return defined(lambda fd: [fd.ops.mul(fd.define_tensor([-1]), factor)])

    first = scaled(1.0)
    assert scaled(2.0).fec is not first.fec and scaled(1.0).fec is first.fec
    scaled(3.0)
    assert scaled.num_fusions() == 2 and scaled(1.0).fec is first.fec


def test_validate_notices_a_wrong_output():
    x = torch.randn(4, 300)
    fd = defined(lambda fd, a: [fd.ops.sum(a, 1)], [x])
    fd.validate([x], [x.sum(1)])
    for references, message in ([x.sum(1) + 0.01], "differs"), ([x.sum(0)], "shape"), ([], "0 references"):
        with pytest.raises(AssertionError, match=message):
            fd.validate([x], references)


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda fd, x: fd.ops.permute(x, [0, 0]), RuntimeError, r"permute: an axis is repeated in \[0, 0\]"),
        (lambda fd, x: fd.ops.permute(x, [0.0, 1.0]), TypeError, "permute: argument 'dims'"),
        (lambda fd, x: fd.ops.sum(x, []), RuntimeError, "sum: needs at least one axis"),
        (lambda fd, x: fd.ops.max(x, DataType.Float), RuntimeError, "max: takes no dtype"),
        (lambda fd, x: fd.ops.size(x, 2), RuntimeError, "size: axis 2 is out of range for rank 2"),
        (lambda fd, x: fd.ops.where(x, x, x), RuntimeError, "where: the condition must be of DataType.Bool"),
        (lambda fd, x: fd.ops.pad(x, [1, 1], 0), RuntimeError, "cannot be padded with DataType.Int"),
        (lambda fd, x: fd.ops.pad(x, [-4, 0]), RuntimeError, "pad: axis 1 of extent 3 cannot lose 4"),
        (lambda fd, x: fd.ops.slice(x, [0, 0], [1, 1], [1, 2]), RuntimeError, "slice: a stride must be"),
        (lambda fd, x: fd.ops.slice(x, [0, -1], [1, 1]), RuntimeError, "slice: axis 1 starts at -1"),
        (lambda fd, x: fd.ops.reshape(x, [-1, -1]), RuntimeError, "reshape: only one extent may be -1"),
        (lambda fd, x: fd.ops.reshape(x, [4, 2]), RuntimeError, "reshape: cannot fit 6 elements into 8"),
        (lambda fd, x: fd.ops.squeeze(x, [0], True), RuntimeError, "squeeze: axis 0 has size 2"),
        (lambda fd, x: fd.ops.add(x, fd.ops.iota(2)), RuntimeError, r"add: .* shapes \(2, 3\) \(2,\)"),
        (lambda fd, x: fd.ops.add(x, torch.ones(1)), TypeError, "add: argument 'rhs'"),
        (lambda fd, x: fd.ops.topk(x, 4)[0], RuntimeError, "topk: k is 4, but axis 1 has only 3"),
        (
            lambda fd, x: fd.ops.matmul(x, x),
            RuntimeError,
            "matmul: .* 3 elements, but the second one takes 2",
        ),
        (lambda fd, x: fd.ops.var_mean(fd.ops.cast(x, DataType.Half), [0]), RuntimeError, "DataType.Half"),
        (lambda fd, x: fd.ops.uniform(0, 1, [2], dtype=DataType.Int), RuntimeError, "must be floats"),
        (lambda fd, x: fd.define_tensor([-2]), RuntimeError, "define_tensor: the extent -2 of axis 0"),
        (lambda fd, x: fd.define_tensor([2], [True, True]), RuntimeError, "contiguity has 2 entries"),
        (lambda fd, x: fd.add_output(x, fd.ops.neg(x)), RuntimeError, "add_output: .* is not an input"),
        (lambda fd, x: fd.ops.cast(x, DataType.Float4_e2m1fn), fuser.UnsupportedError, "cast: 4-bit types"),
    ],
)
def test_a_mistake_names_its_op_and_line(mistake, kind, message):
    x = torch.ones(2, 3)
    with pytest.raises(kind, match=rf"{message}.*{Path(__file__).name}:{mistake.__code__.co_firstlineno}\)"):
        defined(lambda fd, a: [mistake(fd, a)], [x]).execute([x])


def test_wrong_inputs_are_refused_even_after_a_good_call():
    x = torch.ones(2, 3)
    fd = defined(lambda fd: [fd.ops.mul(fd.define_tensor([-1, 3]), fd.define_scalar(DataType.Int))])
    fd.execute([x, 2])
    for inputs, message in [
        ([x], "takes 2 inputs, but got 1"),
        ([2, 2], "input 0 must be a tensor .* the scalar 2"),
        ([x.half(), 2], "input 0 must be a tensor of DataType.Float .* torch.float16"),
        ([x.T, 2], r"shape \[-1, 3\], but got .* \[3, 2\]"),
        ([x, 2.5], "input 1 must be a scalar of DataType.Int"),
        ([x, x], "input 1 must be a scalar"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            fd.execute(inputs)


def test_what_is_refused_by_name():
    with FusionDefinition() as fd:
        x = fd.define_tensor([-1])
    for attempt, message in [
        (lambda: FusionDefinition().execute([]), "Fusion does not exist"),
        (lambda: fd.execute([]), "Fusion is empty"),
        (lambda: fd.sched.inline_most, "fd.sched.inline_most: manual scheduling"),
        (lambda: fd.manual_execute([]), "manual_execute: manual scheduling"),
        (lambda: x.split(0, 4), "TensorView.split: manual scheduling"),
        (lambda: x.set_device_mesh(None), "set_device_mesh: multi-device"),
        (lambda: nvfuser.multidevice.DeviceMesh, "multidevice.DeviceMesh: multi-device"),
        (lambda: fd.ops.nv_block_quantize(x), "nv_block_quantize: 4-bit"),
    ]:
        with pytest.raises(NotImplementedError, match=message):
            attempt()
    with pytest.raises(RuntimeError, match="no fusion is being defined"):
        fd.ops.neg(x)
    with pytest.raises(RuntimeError, match="belongs to another fusion"), FusionDefinition() as other:
        other.ops.neg(x)
