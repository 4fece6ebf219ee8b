"""Moves for the functions that the front end composes. `composed.py` is their reference.

In each formula `a` and `b` hold whole numbers from -4 to 4, or NaN, and `k` is an axis of `a`.
"""

from fuzz.draft import Rejected

WINDOWS = "np.lib.stride_tricks.sliding_window_view"

# `b` is a matrix with a row for each position on the last axis of `a`.
PRODUCTS = """
    a @ b
    np.matmul(a, b[:, 0])
    np.dot(np.nan_to_num(b).T, np.moveaxis(np.nan_to_num(a), -1, 0).reshape(b.shape[0], -1))
    np.inner(np.nan_to_num(a), np.nan_to_num(b).T)
    np.vecdot(a, b[:, -1])
    np.matvec(a[None], b[:, 0])
    np.vecmat(a, b)
    np.tensordot(np.nan_to_num(a), np.nan_to_num(b), 1)
    np.einsum('...j,jk,k', a, b, b[0])
    np.einsum('...j,...j,jk->k...', a, a, b)
    np.vdot(a, a[::-1])
    np.kron(a, b[:2, :3])
    np.cross(a[..., :3], b[:3, 0])
    np.convolve(a.ravel(), b[:9, 0], 'same')
    np.convolve(b[:40, 0], a.ravel())
    np.correlate(a.ravel(), b[:5, 0], 'full')
    np.polyval(b[:3, 0], a)
    np.select([a > 1, b[:, 0] < 0], [a, b[:, -1]], 7)
    np.meshgrid(a[..., :1], b[:5, 0], indexing='ij')[0]
"""
EXACT = f"""
    np.diagonal(a, k - 1, k, k - 1)
    np.trace(a, 1 - k, -1, -2)
    np.diag(a.ravel()[:40], k - 1)
    np.diagflat(a[..., :2].ravel()[:9])
    (y := a.copy(), np.fill_diagonal(y, [1, 2, 3], wrap=bool(k)))[0]
    (y := a.copy(), y.flat.__setitem__(slice(k, None, 3), [5, 6]))[0]
    a.flat[k::2]
    (y := np.ndarray(a.shape), np.copyto(y, 1), np.copyto(y, a, where=a > 0))[0]
    np.asfortranarray(a)[..., :5] @ np.identity(a[..., :5].shape[-1])
    {WINDOWS}(a, (2, 3), (k, -1)).max((-2, -1))
    {WINDOWS}(np.pad(a, 1, 'edge'), 3, k)[::2].sum(-1)
    np.searchsorted(np.arange(-20, 20) / 4, a, ('left', 'right')[k % 2])
    np.digitize(a, [3, 1, 0, -2], right=bool(k))
    np.interp(a / 2, np.arange(-12, 12) / 8, np.arange(24) % 5)
    np.gradient(a, axis=k, edge_order=1 + k % 2)
    np.trapezoid(a, axis=k)
    np.linspace(a, 4, 5, axis=k)
    np.piecewise(a, [a < -1, a > 1], [np.negative, np.square, 9])
    np.median(np.moveaxis(a, k, 0)[:9], 0)
    np.nanmedian(a[..., :4], -1)
    np.nansum(a, k)
    np.nanprod(a[..., :5], -1)
    np.nanmax(a, k)
    np.nanmin(a, k, keepdims=True)
    np.nanargmax(np.nan_to_num(a), k)
    np.nanargmin(np.nan_to_num(a))
    np.bool_(np.allclose(a, a[::-1], atol=7))
    np.bool_(np.array_equal(a > -4, a[::-1] > -4, equal_nan=bool(k)))
    np.stack(np.unravel_index(a.argmax(), a.shape, "CF"[k % 2]))
    a[a > 0].sum()
    a[a > 0].max(initial=-9)
    a[a[..., 0] > 0].sum(0)
    assigned(a, a < 0, a[a < 0] * a[a < 0])
    updated(a, a != 1, 2)
    (np.complex64(a) * (1 + 2j) + a[::-1]).conj().sum(k).imag
    np.roll(np.complex128(a) * (a + 1j), 1, k).real
    a + np.iscomplexobj(a * 1j) + np.isrealobj(a)
"""
ROUNDED = """
    np.average(a, k, abs(a) + 1)
    np.cov(a.reshape(-1, a.shape[-1])[:4], bias=True)
    np.corrcoef(np.append(a, [5, 6]), np.append([7, 5], a))
    scipy.stats.zscore(np.append(a.ravel()[:99], [5, 6]))
    np.nanmean(a, k)
    np.nanvar(a[..., :99], -1)
    np.nanstd(a[..., :99], -1, ddof=1)
    np.linalg.vector_norm(a, axis=k)
    a[a > -2].mean()
    np.sinc(a / 8)
    np.angle(a + 1j)
    abs(np.exp(a / 4 + 1j * a[::-1]) + np.sqrt(a - 1j))
    scipy.special.expit(a) + scipy.special.log_expit(a) + scipy.special.ndtr(a)
    scipy.special.logit(a / 4) + scipy.special.erfinv(a / 5) + scipy.special.entr(a + 4)
    scipy.special.gammaln(a * 3 + 0.5) + scipy.special.xlogy(a, 3) + scipy.special.xlog1py(a, 3)
    scipy.special.softmax(a[..., :99], -1)
    scipy.special.log_softmax(a[..., :99], -1)
    scipy.special.logsumexp(a[..., :99], -1)
"""
SCALAR_TYPES = str.split("""
    np.bool np.int8 np.int16 np.int32 np.int64 np.uint8 np.uint16 np.uint32 np.uint64 np.float16 bfloat16
    np.float32 np.float64
""")


def _formula(d, formulas):
    return d.pick(*formulas.strip().splitlines()).strip()


def _whole(d, x, dtype):
    return d.add(f"np.rint(np.clip({x}.astype(np.{dtype}), -4, 4))")


def product(d, x):
    if not d.rank(x):
        raise Rejected
    dtype, columns = d.pick("float32", "float32", "float64"), d.pick(1, 2, 3, 3, 4, 8, 11)
    matrix = d.argument([(shape[-1], columns) for shape in d.shapes(x)])
    return d.add(
        f"composed(lambda a, b: {_formula(d, PRODUCTS)}, {_whole(d, x, dtype)}, {_whole(d, matrix, dtype)})"
    )


def scalar_type(d, x):
    whole = _whole(d, x, "float32")
    return d.add(f"composed(lambda a: {d.pick(*SCALAR_TYPES)}(abs(np.nan_to_num(a))), {whole})")


def composition(d, x):
    axis, rounds = d.axis(x), d.chance(0.3)
    formula, whole = _formula(d, ROUNDED if rounds else EXACT), _whole(d, x, d.pick("float32", "float64"))
    return d.add(f"composed(lambda a, k={axis}: {formula}, {whole}, rounds={rounds})")


WEIGHTS = {product: 2, composition: 3, scalar_type: 1}
