import handmade
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from fuser.errors import UnsupportedError
from fuser.runtime.arrays import describe, from_host
from fuser.runtime.dtypes import DTYPES


class OnlyDLPack:
    """An array of some library that fuser has never heard of, from before DLPack 1.0."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("target", ["cpu", "sim"])
@pytest.mark.parametrize(
    ("convert", "kind"),
    [(torch.from_numpy, torch.Tensor), (jnp.asarray, type(jnp.ones(1))), (OnlyDLPack, np.ndarray)],
    ids=["torch", "jax", "other"],
)
def test_results_are_of_the_arguments_kind(target, convert, kind):
    program = handmade.program(target)
    for size in (200, 200, 0):
        x = np.random.default_rng(size).random(2 * size, np.float32)[::2]
        result = program(convert(x), 2.0)
        assert type(result) is kind
        np.testing.assert_array_equal(np.asarray(result), x * 2 + 1, strict=True)


@pytest.mark.parametrize("name", DTYPES)
def test_every_dtype_crosses_without_a_copy(name):
    array = np.arange(24).reshape(4, 6).astype(DTYPES[name])
    tensor = from_host(array, torch)
    assert tensor.dtype == getattr(torch, name)
    assert tensor.double().tolist() == array.astype(float).tolist()
    expected = describe(array.T[1:])
    for view in describe(tensor.T[1:]), describe(OnlyDLPack(tensor.T[1:])):
        assert view[1:6] == expected[1:6]


def test_results_are_shared_where_numpy_knows_no_dlpack_versions(monkeypatch):
    class OfNumPy20(np.ndarray):
        def __dlpack__(self, *, stream=None):
            return np.asarray(self).__dlpack__()

    monkeypatch.setattr("fuser.runtime.dlpack._NUMPY_KNOWS_VERSIONS", False)
    assert from_host(np.arange(3.0).view(OfNumPy20), torch).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: np.ma.array([1.0]), "masked arrays"),
        (lambda: np.ones(2, ">f4"), "byte order"),
        (lambda: np.ones(2, np.clongdouble), "complex"),
        (lambda: np.ones(2, object), "object"),
        (lambda: np.ones(2, "M8[s]"), "datetime64"),
        (lambda: torch.ones(2, dtype=torch.complex64), "complex64"),
        (lambda: OnlyDLPack(np.ones(2, np.complex64)), "complex64"),
        (lambda: torch.ones(2).to_sparse(), "sparse"),
        (lambda: torch.ones(2, device="meta"), "meta"),
        (lambda: torch.ones(2, dtype=torch.complex64).conj().imag, "resolve_neg"),
    ],
)
def test_refused_by_name(make, message):
    program = handmade.program()
    for familiar in torch.ones(2), torch.ones(5)[1::2], np.ones(2, np.float32):
        program(familiar, 1.0)
    with pytest.raises(UnsupportedError, match=message):
        program(make(), 1.0)


def test_gradients_are_never_dropped_silently():
    program = handmade.program()
    weight = torch.nn.Parameter(torch.ones(4))
    with torch.no_grad():
        assert program(weight, 2.0).tolist() == program(weight, 2.0).tolist() == [3] * 4
    with pytest.raises(TypeError, match=r'torch.compile\(fn, backend="fuser"\)'):
        program(weight, 2.0)


def test_span_covers_negative_and_zero_strides():
    base = np.zeros((4, 6), np.int32)
    assert describe(base[::-1, 1:3]).span() == (base.ctypes.data + 4, 3 * 24 + 8)
    assert describe(np.broadcast_to(base[0], (9, 6))).span() == (base.ctypes.data, 24)
    assert describe(base[:0]).span()[1] == 0
