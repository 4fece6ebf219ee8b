"""What is not bound by memory runs in the arguments' own library, between kernels."""

import numpy as np
import pytest
import torch
from agreement import assert_same, check, check_in_place, expressions, sample

import fuser
from fuser.signature import flatten


def matrix(*shape, seed=0):
    return sample(*shape, dtype=np.float64, seed=seed)


def steps_of(jitted, *arguments):
    return [
        kernel.name if kernel.schedule == "library" else "kernel"
        for kernel in jitted.compile(*arguments).kernels
    ]


PRODUCTS = """
    x @ y
    np.maximum(x @ y + 1, 0) @ y.T
    x[::-1, 5:75] @ y[:70, ::-1]
    x.reshape(2, 40, 90) @ y
    np.einsum("bik,bkj->jbi", x.reshape(2, 40, 90), np.stack([y, -y]))
    np.tensordot(x.reshape(80, 9, 10), y.reshape(10, 9, 70), ([1, 2], [1, 0]))
    np.cov(x)
"""
ORDERS = """
    np.sort(x)
    np.sort(x.T * 2, 0)[:3]
    np.sort(x, None)
    np.argsort(np.round(x), 0, stable=True)
    np.take_along_axis(x, x.argsort(1), 1)
    np.partition(x, [2, -1])[:, 2]
    np.argpartition(x, 5, 0)[5]
    np.median(x)
    x - np.median(x, 1, keepdims=True)
    np.nanmedian(np.where(x > 1, np.nan, x), 0)
    np.percentile(x, 30, 0)
    np.quantile(x.reshape(8, 10, 90), [[0.1], [0.9]], (0, 2), keepdims=True)
    np.nanpercentile(np.where(x > 1, np.nan, x), [25, 75], 1, method="lower")
"""
ALGEBRA = """
    np.linalg.solve(x, y)
    np.linalg.solve(np.stack([x] * 6), y[:, 0])
    np.linalg.solve(x * 1j, y)
    np.linalg.inv(x.T)
    np.linalg.pinv(y)
    np.linalg.det(x)
    np.linalg.slogdet(x + 1j)
    np.linalg.cholesky(x @ x.T, upper=True)
    np.linalg.eigvalsh(x, "U")
    abs(np.linalg.eigh(x + 1j * np.tril(x, -1)).eigenvectors)
    [abs(part) for part in np.linalg.qr(y, "complete")]
    abs(np.linalg.qr(y, "r"))
    [abs(part) for part in np.linalg.svd(y, full_matrices=False)]
    np.linalg.svdvals(y)
    [np.linalg.matrix_power(x, n) for n in (0, 5, -2)]
"""
TRANSFORMS = """
    np.fft.fft(x)
    np.fft.ifft(np.fft.fft(x, 9, 0) * 2, 4, 0, "ortho")
    np.fft.irfft(np.fft.rfft(x) * np.fft.rfftfreq(x.shape[1]))
    np.fft.irfft2(np.fft.rfft2(x, (4, 13)), (4, 13))
    abs(np.fft.fftshift(np.fft.fft2(x.T)))
    np.fft.ifftn(np.fft.ifftshift(x + 1j))
    np.fft.hfft(np.fft.ihfft(x), 7)
"""
CASES = {
    "products": (PRODUCTS, (matrix(80, 90), matrix(90, 70))),
    "orders": (ORDERS, (matrix(80, 90),)),
    "algebra": (ALGEBRA, (matrix(6, 6) + 4 * np.eye(6), matrix(6, 3))),
    "transforms": (TRANSFORMS, (matrix(5, 12),)),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_they_agree_with_numpy(case, dynamic, target):
    lines, arguments = CASES[case]
    check(expressions(lines), arguments, ulps=1000, scale=10, target=target, dynamic=dynamic)


@pytest.mark.parametrize("case", CASES)
def test_tensors_go_to_pytorch(case, monkeypatch):
    lines, arguments = CASES[case]
    function = expressions(lines.replace("* 1j", "* 2").replace("+ 1j", "+ 2"))
    function = _with_real_results(function)
    expected = function(*arguments)
    monkeypatch.setattr("fuser.runtime.library_steps._call", None)
    for ours, theirs in zip(fuser.jit(function)(*map(torch.from_numpy, arguments)), expected, strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs, rtol=1e-9, atol=1e-9)


def _with_real_results(function):
    return lambda *arguments: [np.real(leaf) + np.imag(leaf) for leaf in flatten(function(*arguments))[0]]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.float16, np.float32, np.complex64], ids=str)
def test_other_dtypes(dtype):
    lines = "np.sort(x)\nx @ x.T\nnp.fft.fft(x[:2, :4])"
    lines += "\nnp.median(x)\nnp.quantile(+x, [0.5])\nnp.percentile(x, 50)" * (
        dtype not in (bool, np.complex64)
    )
    check(expressions(lines), ((sample(70, 70, dtype=np.int8) % 4).astype(dtype),), ulps=4, scale=1)


def test_views_are_passed_as_they_are():
    x = matrix(100, 100)
    jitted = check(lambda x: x.T[10:] @ x[:, ::2], (x,), ulps=100, scale=10)
    assert steps_of(jitted, x) == ["matmul"]
    explanation = jitted.compile(x).explain()
    assert "0 kernels for cpu, and 1 library step" in explanation
    assert f"matmul: library step (at {__file__}:" in explanation


def test_neighbours_fuse_on_both_sides():
    x = matrix(100, 100)
    jitted = check(lambda x: np.tanh(np.sort(np.exp(x) + 1) * 2), (x,), ulps=4)
    assert steps_of(jitted, x) == ["kernel", "sort", "kernel"]
    assert "sort" in jitted.compile(x).graphviz()


def test_one_result_in_several_places(target):
    def function(x):
        x[:] = y = np.sort(x)
        return y, y.copy(), y.ravel() + 0

    check_in_place(function, lambda: (matrix(4, 9),), target=target)


def test_in_a_loop_and_in_place(target):
    def function(stack, state, rows):
        for i in range(len(stack)):
            state = np.tanh(stack[i] @ state)
            state = state @ stack[i].T
            rows[i] += state[0] * 0.5 - 1
        rows.sort(0)
        return state

    def arguments():
        return matrix(12, 70, 70) / 10, matrix(70, 70), matrix(12, 70)

    jitted = check_in_place(function, arguments, ulps=1000, scale=1, target=target)
    assert "loop, 12 times" in jitted.compile(*arguments()).explain()


def test_empty_arrays():
    lines = (
        "np.sort(x)\nnp.argpartition(x, 0)\nnp.fft.rfft(x)\nnp.percentile(x, 5, 1)\nnp.linalg.det(x[:, :0])"
    )
    check(expressions(lines), (matrix(0, 40),))


def test_a_saved_program_names_its_steps(tmp_path, target):
    x = matrix(4, 9)
    fuser.jit(lambda x: np.sort(x) + 1, target=target).compile(x).save(tmp_path / "sorted")
    assert_same(fuser.load(tmp_path / "sorted")(x), np.sort(x) + 1)
    assert_same(fuser.from_mlir(fuser.load(tmp_path / "sorted").ir())(x), np.sort(x) + 1)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: np.linalg.inv(x[:, :2]), np.linalg.LinAlgError, "linalg.inv: Singular matrix"),
        (lambda x: np.linalg.inv(x), np.linalg.LinAlgError, "must be square, not 2 x 3"),
        (lambda x: np.linalg.solve(x[:, :2], x[0]), ValueError, "2 rows, and the right side has 3"),
        (lambda x: np.linalg.eig(x), fuser.UnsupportedError, "eig is not supported"),
        (lambda x: np.partition(x, 3), ValueError, r"kth\(3\) is out of bounds for size 3"),
        (lambda x: np.percentile(x, 101), ValueError, "percentile: Percentiles must be in the range"),
        (lambda x: np.quantile(x[:0], 0.5, 0), IndexError, "quantile: index -1 is out of bounds"),
        (lambda x: np.sort(x, 2), np.exceptions.AxisError, "sort: axis 2 is out of bounds"),
        (lambda x: np.fft.fft(x, 0), ValueError, "number of points must be positive"),
    ],
)
def test_bad_input(function, error, message, target):
    with pytest.raises(error, match=rf"{message}.*test_library_steps.py:\d+"):
        fuser.jit(function, target=target)(np.ones((2, 3)))
