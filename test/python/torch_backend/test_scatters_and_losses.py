"""Scatters, embedding bags and losses: what is refused, what is kept, and what runs in parallel."""

import re

import pytest
import torch
import torch.nn.functional as F
from gradients import agree, programs_of, saved_by, schedules_of

pytestmark = pytest.mark.usefixtures("default_device")

WRITES = {
    "index_put": lambda x, i: x.index_put((i,), x[:2] * 2),
    "index_copy": lambda x, i: x.index_copy(0, i, x[:2] * 2),
    "scatter_add": lambda x, i: x.scatter_add(0, i[:, None].expand(2, 4), x * 2),
    "embedding_bag": lambda x, i: F.embedding_bag(i[None], x),
}


@pytest.mark.parametrize("name", WRITES)
def test_indices_are_refused_where_eager_refuses_them(name, device):
    if device.type == "cuda":
        pytest.skip("eager PyTorch asserts on the GPU, which ends the process's use of it")
    function, x = WRITES[name], torch.randn(5, 4)
    compiled = torch.compile(function, backend="fuser")
    for index in 4, 5, -1, -6:
        indices = torch.tensor([0, index])
        try:
            expected = function(x, indices)
        except (IndexError, RuntimeError) as error:
            with pytest.raises(type(error), match="out of bounds"):
                compiled(x, indices)
        else:
            torch.testing.assert_close(compiled(x, indices), expected)


@pytest.mark.parametrize("offsets", [[1, 2], [0, 5]])
def test_offsets_outside_the_indices_are_refused(offsets):
    with pytest.raises(RuntimeError, match="offsets must start at 0"):
        torch.compile(F.embedding_bag, backend="fuser")(
            torch.arange(3), torch.ones(3, 2), torch.tensor(offsets)
        )


@pytest.mark.parametrize(("mode", "padding"), [("sum", None), ("mean", 2)])
def test_long_lists_of_bags_are_pooled_in_pieces(mode, padding, device):
    """Some bags are empty, one starts with a piece, and one spans three."""

    def function(table, indices, offsets, weights):
        weights = weights if mode == "sum" else None
        return F.embedding_bag(
            indices, table, offsets, mode=mode, per_sample_weights=weights, padding_idx=padding
        )

    table = torch.randn(9, 5, dtype=torch.float64, requires_grad=True)
    offsets = torch.tensor([0, 0, 700, 1024, 1024, 1030, 3500, 3600])
    weights = torch.randn(3600, dtype=torch.float64, requires_grad=mode == "sum")
    report = agree(function, table, torch.randint(9, (3600,)), offsets, weights)
    assert report.fused_fraction == 1
    assert ("{apart" in programs_of(report.graphs[0])[0].ir(after="fuse")) == (device.type == "cpu")


@pytest.mark.parametrize("is_deterministic", [False, True])
def test_deterministic_algorithms_add_no_floats_atomically(is_deterministic, device):
    def function(table, indices):
        counts = torch.zeros_like(indices).index_add(0, indices, indices)
        return F.embedding(indices, table).index_add(0, counts % 5, table[indices]) * 2

    target = "sim" if device.type == "cpu" else "cuda"
    torch.use_deterministic_algorithms(is_deterministic)
    try:
        table, indices = torch.randn(5, 4, requires_grad=True), torch.randint(5, (20,))
        report = agree(function, table, indices, options={"target": target})
    finally:
        torch.use_deterministic_algorithms(False)
    code = "".join(
        program.ir(after="lower-to-gpu") for graph in report.graphs for program in programs_of(graph)
    )
    assert "atomicrmw add" in code
    assert ("atomicrmw fadd" in code) != is_deterministic


@pytest.mark.parametrize(
    ("dtype", "widens"), [(torch.float32, False), (torch.bfloat16, False), (torch.bfloat16, True)]
)
def test_cross_entropy_reads_the_logits_once_each_way_and_keeps_no_copy(dtype, widens):
    def loss(logits, labels):
        return F.cross_entropy(logits.float() if widens else logits, labels)

    logits, labels = torch.randn(16, 5003, dtype=dtype, requires_grad=True), torch.randint(5003, (16,))
    labels[3] = -100
    # One ulp of a bfloat16 logarithm near -10 is 1/16, and so is the share of its exponential.
    tolerances = {"rtol": 0.08, "atol": 0} if dtype == torch.bfloat16 and not widens else {}
    for graph in agree(loss, logits, labels, **tolerances).graphs:
        (program,) = programs_of(graph)
        reads = [
            int(count.replace(",", "")) for count in re.findall(r"reads ([\d,]+) bytes", program.explain())
        ]
        assert logits.nbytes <= sum(reads) < 1.1 * logits.nbytes, program.explain()
    large = [each for each in saved_by(loss, logits, labels) if each.numel() > labels.numel()]
    assert [each.data_ptr() for each in large] == [logits.data_ptr()]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_gives_eager_numbers_and_fuses_all_but_the_draw(dtype, device):
    x = torch.randn(7, 33, dtype=dtype).t().requires_grad_()
    report = agree(lambda x: F.dropout(x * 2, 0.3), x, rtol=0, atol=0)
    if device.type == "cpu":
        assert [name for graph in report.graphs for name, _ in graph.left] == ["bernoulli"]
        assert [len(schedules_of(graph)) for graph in report.graphs] == [1, 1]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: x.index_copy(0, i.int(), x * 2),
        lambda x, i: x.index_reduce(0, i, x * 2, "sum"),
        lambda x, i: F.cross_entropy(x, i.int()),
        lambda x, i: F.binary_cross_entropy(x * 2, x),
    ],
    ids=["int32 index", "unknown reduction", "int32 class", "no probability"],
)
@pytest.mark.filterwarnings("ignore:index_reduce")
def test_what_only_eagers_kernels_refuse_is_refused(function, device):
    if device.type == "cuda":
        pytest.skip("eager PyTorch asserts on the GPU, which ends the process's use of it")
    for contender in function, torch.compile(function, backend="fuser"):
        with pytest.raises(RuntimeError, match=r"(?i)long|one of prod|between 0 and 1"):
            contender(torch.ones(2, 3), torch.arange(2))


def test_a_long_running_total_is_as_exact_as_eagers():
    agree(lambda x: x.cumsum(1), torch.rand(20, 50_000))
