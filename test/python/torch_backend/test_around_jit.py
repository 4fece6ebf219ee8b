"""`fuser.jit` among PyTorch's own tracers and special tensors: the right answer, or a refusal by name."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import fuser

X = torch.arange(4.0)


@pytest.fixture
def warm():
    """A function whose next call on a tensor like X would stay in C."""
    jitted = fuser.jit(lambda x: x * 2 + 1)
    assert jitted(X).tolist() == [1, 3, 5, 7]
    return jitted


def test_torch_compile_breaks_its_graph_at_the_call(warm):
    class Scaler(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("w", X + 1)

        @fuser.jit
        def scale(self, x):
            return x * self.w

    scaler, cold, program = Scaler(), fuser.jit(lambda x: -x), warm.compile(X)

    def function(x):
        return program(scaler.scale(warm(cold(x.sin()) + 1))).cos()

    compiled = torch.compile(function, backend="eager")
    for x in X, X + 1:
        scaler.w += 1
        assert torch.equal(compiled(x), function(x))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("make_fx", lambda f: make_fx(f)(X)),
        ("make_fx", lambda f: make_fx(f, pre_dispatch=True)(X)),
        ("torch.jit.trace", lambda f: torch.jit.trace(f, X)),
    ],
)
def test_a_tracer_is_refused_before_it_records_a_constant(warm, name, record):
    program = warm.compile(X)
    for function in (lambda x: warm(x)), (lambda x: program(x)):
        with pytest.raises(fuser.UnsupportedError, match=name):
            record(function)
    assert warm(X + 1).tolist() == [3, 5, 7, 9]


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_tangent_is_not_dropped(warm):
    with forward_ad.dual_level():
        assert warm(X).tolist() == [1, 3, 5, 7]
        with pytest.raises(fuser.UnsupportedError, match="forward-mode"):
            warm(forward_ad.make_dual(X, torch.ones(4)))
    for transform in torch.func.vmap, torch.func.jacfwd, torch.func.jacrev:
        with pytest.raises(fuser.FuserError):
            transform(warm)(X)


def test_tensors_with_no_memory(warm):
    zeros = torch._efficientzerotensor(8)
    assert warm(zeros[:4]).tolist() == warm(zeros[4:]).tolist() == [1] * 4
    whole = torch.ones(8)
    parts = whole[:4], whole[4:]
    whole.untyped_storage().resize_(0)
    for part in parts:
        with pytest.raises(fuser.UnsupportedError, match="no memory"):
            warm(part)


def test_a_gradient_with_no_memory():
    x = torch.ones(4, requires_grad=True)
    y = torch.compile(lambda x: (x * 2).sin(), backend="fuser")(x)
    torch.cat([torch.ones(4), y]).sgn().sum().backward()
    assert x.grad.tolist() == [0] * 4
