"""Complex arrays, which are traced as pairs of real ones."""

import itertools

import numpy as np
import pytest
from agreement import assert_same, eager, expressions, sample
from refusals import assert_raises_as_numpy, assert_unsupported

import fuser
from fuser.signature import flatten


def complex_sample(*shape, dtype=np.complex64, seed=0):
    return (sample(*shape, dtype=float, seed=seed) + 1j * sample(*shape, dtype=float, seed=seed + 9)).astype(
        dtype
    )


Z, W, X = complex_sample(5, 19), complex_sample(19, dtype=np.complex128), sample(5, 19)
either_sizes = pytest.mark.parametrize("dynamic", [False, True])


def check(function, *calls, ulps=0, scale=0.0, **options):
    """As `agreement.check`, with each part's error measured in units of the complex number's magnitude."""
    jitted = fuser.jit(function, **options)
    for args in calls:
        (got, structure), (wanted, expected) = flatten(jitted(*args)), flatten(eager(function, *args))
        assert structure == expected
        for path, a, b in zip(structure.paths(), got, wanted):
            if not np.iscomplexobj(b):
                assert_same({path: a}, {path: b}, ulps, scale)
                continue
            assert (type(a), a.dtype) == (type(b), b.dtype), path
            magnitude = np.maximum(np.nan_to_num(eager(abs, b), posinf=0), scale)
            parts = (
                {path: (np.array(each.real, order="C"), np.array(each.imag, order="C"))} for each in (a, b)
            )
            assert_same(*parts, ulps, magnitude)
    return jitted


ARITHMETIC = expressions(
    """
    x * y + z, 2 - x / y, 1j * z, z / (x + 1), -x.conj(), np.square(x), np.multiply.outer(y[:2], z[0])
    x**3, x**-2, x**0.5, x**0, abs(x), np.angle(y, deg=True), np.angle(z), x == x[0], np.isfinite(x / 0)
    np.exp(x), np.log(y), np.sqrt(y), np.cos(x), np.tanh(y), x[0, 0] * 2, x[0, 0].imag
    """
)
MOVEMENT = expressions(
    """
    x.T[::-2], x.reshape(-1)[[1, -1]], np.roll(x, 3, axis=1), np.pad(y, 2, constant_values=1j), x.real, x.imag
    np.concatenate([x, z]), np.stack([y, x[0]], -1), np.split(y, [4]), np.where(z > 0, x, 2j), np.diag(y[:3])
    z.astype(complex), y.astype("complex64"), x.astype(bool), np.array([x[0, 0], 1, z[0, 0]]), np.diff(x)
    np.zeros_like(x), np.ones_like(z, complex), np.full_like(y, 2 + 1j), np.zeros_like(x, float)
    np.complex64(z), np.complex128(x[0, 0]), np.append(y, 1), np.isclose(x, x[0] + 1e-7), np.ones(2) * 1j
    x.shape, x.dtype, len(x), x.nbytes, np.iscomplexobj(x), np.iscomplexobj(z), np.result_type(x, z, 1.0)
    """
)
SUMS = expressions(
    """
    x.sum(), x.mean(0), np.add.reduce(x), x.std(1, ddof=1), np.linalg.norm(y), x.any(), x[z > 0].mean()
    x @ y, z @ y, np.vdot(y, x[0]), np.vecdot(x, z), np.einsum("j,ij,j->i", y, x, y), np.correlate(y, y[:3])
    np.tensordot(x, x)
    """
)


@either_sizes
def test_arithmetic(target, dynamic):
    check(ARITHMETIC, (Z, W, X), ulps=6, target=target, dynamic=dynamic)


@either_sizes
def test_movement(target, dynamic):
    check(MOVEMENT, (Z, W, X), target=target, dynamic=dynamic)


@either_sizes
def test_sums(target, dynamic):
    check(SUMS, (Z, W, X), ulps=8, scale=8, target=target, dynamic=dynamic)


def test_other_functions():
    function = expressions(
        "np.sin(x), np.sinh(x), np.tan(x), np.log10(x), x**y, 2**x, np.log(x / abs(x) * 1.01)"
    )
    check(function, (Z, Z[0]), ulps=24)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_branch_cuts_infinities_and_extremes(dtype):
    limits = np.finfo(dtype)
    sizes = [0.0, 1.0, 3.0, float(limits.smallest_subnormal) * 5, float(limits.max), np.inf]
    parts = [*sizes, *(-size for size in sizes), np.nan]
    z = np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    function = expressions("np.sqrt(x), np.log(x), np.exp(x), abs(x), np.angle(x), (1 + 2j) / y, x * 2")
    jitted = check(
        function, (z, z[np.isin(abs(z.real), sizes[:3]) & np.isin(abs(z.imag), sizes[:3])]), ulps=4
    )
    on_the_cut = np.array([complex(-4, 0.0), complex(-4, -0.0)] * 2, dtype)
    roots, *_ = next(iter(jitted(on_the_cut, on_the_cut).values()))
    assert roots.tolist() == [2j, -2j] * 2


@either_sizes
def test_writes(dynamic):
    def written(z, x):
        a, b, made = z.copy(), z + 0, np.zeros(x.shape, complex)
        a[1:] += z[:-1]
        a[x > 0] *= 1j
        a[0, 0] = 5
        b.imag = x
        b[0].real[::2] = 7
        made[:, 1:] = z[:, :-1]
        np.add(made, x, out=made)
        return a, b, made

    check(written, (Z, X), dynamic=dynamic)


def test_layouts_and_later_calls(tmp_path):
    calls = [(z,) for z in (Z, Z + 1, Z[:4, :7].copy(), Z[::-1, ::2], Z.T, Z.T * 2, Z[0, 0, ...], Z[:0])]
    jitted = check(lambda z: z.conj() + 1, *calls)
    pairs = np.stack([Z.real, Z.imag], -1)
    assert_same(jitted(pairs), pairs + 1)
    jitted.compile(Z).save(tmp_path / "saved.fuser")
    loaded = fuser.load(tmp_path / "saved.fuser")
    assert np.array_equal(loaded(Z), Z.conj() + 1)
    with pytest.raises(TypeError, match="complex_array, but got float32"):
        loaded(pairs)


def test_a_complex_number_counts_by_its_value():
    jitted = check(lambda x, c: x + c, (X, 1j), (X, 2j), (X, np.complex128(2j)), (X, 1j))
    assert jitted.cache_info().compiles == 3


def test_a_plain_table():
    check(lambda x: W[(x > 0) * 3] + np.polyval([1, 2j], x), (X,))


def test_a_phase_is_one_kernel():
    function = check(lambda psi, v: psi * np.exp(-0.5j * v), (Z, X), ulps=4)
    assert len(function.compile(Z, X).kernels) == 1


def test_casting_to_real_warns():
    with pytest.warns(np.exceptions.ComplexWarning):
        assert_same(fuser.jit(lambda z: z.astype(float))(Z), Z.real.astype(float))


@pytest.mark.parametrize(
    ("function", "pattern"),
    [
        (lambda z: z.prod(), "prod is not supported for complex"),
        (lambda z: z.max(), "max is not supported for complex"),
        (lambda z: z < 1, "less is not supported for complex"),
        (lambda z: np.arcsin(z), "arcsin is not supported for complex"),
        (lambda z: z.sum(initial=1), "sum with these arguments"),
    ],
)
def test_what_is_not_supported(function, pattern):
    assert_unsupported(function, (Z,), pattern)


@pytest.mark.parametrize(
    ("function", "error", "pattern"),
    [
        (lambda z: np.floor(z), TypeError, "floor"),
        (lambda z: np.add(z, 1, out=abs(z)), TypeError, "add: cannot cast from complex64 to float32"),
        (lambda z: z + z.T, ValueError, r"add: .*\(5, 19\) \(19, 5\)"),
        (lambda z: z.sum(2), np.exceptions.AxisError, "sum: axis 2 .* dimension 2"),
    ],
)
def test_what_numpy_refuses(function, error, pattern):
    assert_raises_as_numpy(function, (Z,), error, pattern)
