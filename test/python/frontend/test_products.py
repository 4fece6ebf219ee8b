"""Matrix products, `einsum` and diagonals."""

import numpy as np
import pytest
from agreement import bfloat16, check, expressions, sample
from refusals import assert_raises_as_numpy, assert_unsupported

X, Y, Z = sample(5, 19), sample(19), sample(6, 3, 3)
either_sizes = pytest.mark.parametrize("dynamic", [False, True])

PRODUCTS = expressions(
    """
    x @ y
    x[:, 0] @ x
    y @ y
    x @ x[:3].T
    x @ (x.T + 1)[:, :2].copy()
    z @ z[0]
    z[:2, None] @ z
    z[0, 0] @ z
    x[:, :0] @ x[:0]
    np.dot(z, z[:2])
    x.dot(2.0)
    np.inner(z, z[0])
    np.vdot(x, x)
    np.vecdot(x, x[:, :1], axis=0, keepdims=True)
    np.linalg.vecdot(z, y[:3])
    np.tensordot(z, z, ([0, 2], [0, 1]))
    np.tensordot(x, x)
    np.tensordot(y[:2], y, 0)
    np.kron(z[0], x)
    np.kron(y, z[0, :2])
    np.cross(z, y[:3])
    np.cross(z[0], z[1], axisa=0, axisc=0)
    """
)
EINSUMS = expressions(
    """
    np.einsum("nij,nj->ni", z, z[:, 0])
    np.einsum("i,ij,j", x[:, 0], x, y)
    np.einsum("ba", x)
    np.einsum("nii", z)
    np.einsum("nii->in", z)
    np.einsum("...ij, ...jk", z, z[:1], optimize=True)
    np.einsum("i...,i...->...", z, x[0, :6])
    np.einsum("ij,ij->j", x, x[:1], dtype=np.float64)
    np.einsum(",j", 2, y)
    np.einsum(z, [..., 0, 1], y[:3], [1], [0, ...])
    """
)
DIAGONALS = expressions(
    """
    x.diagonal()
    np.diagonal(x * 2, 16)
    np.diagonal(x, -7)
    np.diagonal(z, -1, 2, 0)
    np.linalg.diagonal(z)
    x.trace(1)
    np.trace(z > 0, axis1=1, axis2=2)
    np.diag(x, -1)
    np.diag(y, 2)
    np.diagflat(z[0], -1)
    """
)


@either_sizes
@pytest.mark.parametrize("function", [PRODUCTS, EINSUMS], ids=["products", "einsums"])
def test_values(function, target, dynamic):
    check(function, (X, Y, Z), ulps=8, scale=8, target=target, dynamic=dynamic)


@either_sizes
def test_diagonals(target, dynamic):
    check(DIAGONALS, (X, Y, Z), ulps=4, scale=1, target=target, dynamic=dynamic)


@either_sizes
def test_filling_diagonals(dynamic):
    def filled(x, y, z):
        tall, wrapped, wide, cube = x.T.copy(), x.T.copy(), x.copy(), z[:3].astype(int)
        np.fill_diagonal(tall, y)
        np.fill_diagonal(wrapped, y[:7], wrap=True)
        np.fill_diagonal(wide[1:], np.inf)
        np.fill_diagonal(cube, [4, 5])
        return tall, wrapped, wide, cube

    check(filled, (X, Y, Z), dynamic=dynamic)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float16, bfloat16])
def test_dtypes(dtype):
    def products(x, y):
        return x @ y, np.dot(x[:, :3], y[:3]), np.inner(x, y.astype(np.uint8)), np.kron(y, y)

    check(products, (sample(5, 19, dtype=dtype), abs(sample(19, dtype=dtype))), ulps=1, scale=8)


def test_halves_are_rounded_once_and_a_sum_of_negative_zeros_is_positive():
    check(
        lambda x: (x @ x[::-1], -x[:2] @ (x[:2] * 0)), (np.array([300, 1, 0.25, -300, 300, 300], np.float16),)
    )


def test_in_place():
    def rotated(z):
        result = z * 2
        result @= z[0]
        return result

    check(rotated, (Z,), ulps=4, scale=4)


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (lambda image, m: np.clip(image @ m.T, 0, 1), (sample(40, 50, 3), Z[0])),
        (lambda a, x: np.tanh((a * 2) @ x + 1), (sample(300, 200), sample(200))),
        (lambda a, x: np.einsum("ij,jk,k", a, a, x)[:, None] @ x[None], (Z[0], Y[:3])),
    ],
)
def test_a_product_fuses_with_its_neighbours(function, args):
    assert len(check(function, args, ulps=64, scale=8).compile(*args).kernels) == 1


def test_one_program_serves_many_sizes():
    calls = [(sample(m, n), sample(n), sample(m)) for m, n in ((20, 30), (45, 21), (7, 50))]
    jitted = check(lambda a, x, y: (a @ x, y @ a, np.trace(a)), *calls, ulps=8, scale=8, dynamic=True)
    assert jitted.cache_info().compiles == 1


def test_a_product_that_grows_large_becomes_a_library_step():
    small, large = sample(20, 20), sample(90, 90)
    jitted = check(lambda a: a @ a, (small,), (large,), ulps=8, scale=16, dynamic=True)
    assert [jitted.compile(a).kernels[-1].schedule == "library" for a in (small, large)] == [False, True]


def test_three_factors_are_taken_in_an_order_that_is_not_refused():
    check(lambda a, x: np.einsum("ij,jk,k", a, a, x), (sample(90, 90), sample(90)), ulps=64, scale=90)


@pytest.mark.parametrize(
    ("function", "error", "pattern"),
    [
        (lambda x, y, z: x @ x, ValueError, "matmul: .*size 19, .* has 5"),
        (lambda x, y, z: x @ y[:1], ValueError, "matmul: .*size 19, .* has 1"),
        (lambda x, y, z: x @ 2, ValueError, "matmul: operand 1 has 0 dimensions"),
        (lambda x, y, z: z @ z[:2], ValueError, r"matmul: .*broadcast.*\(6, 3, 3\) \(2, 3, 3\)"),
        (lambda x, y, z: np.matmul(x, y, dtype=int), TypeError, "matmul: .*int64"),
        (lambda x, y, z: np.dot(y, x), ValueError, "dot: .*not aligned"),
        (lambda x, y, z: np.vecdot(x, y, axis=1), np.exceptions.AxisError, "vecdot: axis 1"),
        (lambda x, y, z: np.tensordot(x, x, 1), ValueError, "tensordot: .*not aligned"),
        (lambda x, y, z: np.tensordot(x, x, ([0, 1], [0])), ValueError, "tensordot: .*one length"),
        (lambda x, y, z: np.einsum("ij,i", x, y), ValueError, r"einsum: .*\(5, 19\) \(19,\)"),
        (lambda x, y, z: np.einsum("ii", x), ValueError, "einsum: .*'i' .* 5 and 19"),
        (lambda x, y, z: np.einsum("ij->k", x), ValueError, "einsum: .*'k'"),
        (lambda x, y, z: np.einsum("ijk", x), ValueError, "einsum: .*too many"),
        (lambda x, y, z: np.einsum(y, [52]), ValueError, r"einsum: .*\[0, 52\)"),
        (lambda x, y, z: np.cross(x, x), ValueError, "cross: .*not 19"),
        (lambda x, y, z: np.diagonal(y), ValueError, "diagonal: .*two dimensions"),
        (lambda x, y, z: np.trace(x, 0, 1, 1), ValueError, "trace: .*repeated"),
        (lambda x, y, z: np.diag(z), ValueError, "diag: .*rank 3"),
        (lambda x, y, z: np.diagonal(x + 1).fill(0), ValueError, "read-only"),
        (lambda x, y, z: np.fill_diagonal(z + 1, 0), ValueError, "fill_diagonal: .*3 is not 6"),
    ],
)
def test_what_numpy_refuses(function, error, pattern):
    assert_raises_as_numpy(function, (X, Y, Z), error, pattern)


def test_the_view_that_einsum_gives_refuses_a_write():
    assert_unsupported(lambda z: np.einsum("nii->ni", z + 1).fill(0), (Z,), "einsum: its view")
