"""Numbers beside tensors are checked and rounded as in eager, where that differs from op to op."""

import pytest
import torch
import torch.nn.functional as F

from fuser.torch_backend import reporting

aten = torch.ops.aten


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_beside_halves(dtype):
    def function(x, point):
        one = torch.ones_like(x)
        results = [F.hardshrink(x, 0.3), F.leaky_relu(x, 0.3), F.threshold(x, 0.3, 5)]
        results += aten.threshold_backward(one, x, 0.3), aten.native_dropout_backward(x, x > 0, 1.7)
        results += torch.addcmul(one, x, point), torch.add(one, x, alpha=0.3)
        for s in 0.3, point:
            results += (
                x + s,
                s - x,
                x * s,
                torch.mul(s, x),
                x / s,
                x // s,
                x % s,
                x.fmod(s),
                x.clamp(s),
                x > s,
            )
            results.append(torch.div(x, s, rounding_mode="trunc"))
        return results

    # Whole vectors only, since eager's loop over the last few elements rounds in yet another way.
    x, point = torch.cat([torch.tensor([0.3, -0.3]), torch.randn(254) * 8]).to(dtype), torch.tensor(0.3)
    with reporting() as report:
        actual = torch.compile(function, backend="fuser")(x, point)
    torch.testing.assert_close(actual, function(x, point), rtol=0, atol=0)
    assert report.fused_fraction == 1


@pytest.mark.parametrize(
    ("dtype", "function"),
    [
        (torch.uint8, lambda x: x.clamp(0, 300)),
        (torch.int8, lambda x: x.masked_fill(x > 1, -200)),
        (torch.int8, lambda x: x.masked_fill(x > 1, x.sum() * 9)),
        (torch.int32, lambda x: F.pad(x, (1, 1), value=2**40)),
        (torch.uint8, lambda x: torch.addcmul(x, x, x, value=300)),
        (torch.float16, lambda x: x.masked_fill(x > 1, -1e9)),
    ],
)
def test_outside_the_dtype(dtype, function):
    x = torch.tensor([0, 44, 100], dtype=dtype)
    for run in function, torch.compile(function, backend="fuser"):
        with pytest.raises(RuntimeError, match="without overflow"):
            run(x)


def test_a_number_that_changes_is_checked_on_every_call():
    x = torch.tensor([0, 44, 255], dtype=torch.uint8)
    compiled = torch.compile(lambda x, high: x.clamp(max=high) + 300, backend="fuser", dynamic=True)
    with reporting() as report:
        assert [compiled(x, high).tolist() for high in (40, 50)] == [[44, 84, 84], [44, 88, 94]]
    assert (report.fused_fraction, report.compiles) == (1, 1)
    with pytest.raises(RuntimeError, match="without overflow"):
        compiled(x, 300)
