"""Moves for scans, scatters and library steps. As in `compositions.py`, `a` holds small whole numbers.

`i` has the shape of `a`, and holds indices into its axis `k`, many of which are equal.
"""

import re

USES_INDICES = re.compile(r"\bi\b").search

SCANS = """
    np.cumsum(a, k)
    np.cumsum(a)
    np.cumsum(a * a[::-1], k) - a
    np.flip(np.flip(a, k).cumsum(k), k)
    np.cumprod(np.sign(a), k)
    np.nancumsum(a, k)
    np.nancumprod(np.sign(a), k)
    np.cumulative_sum(a, axis=k, include_initial=True)
    np.cumulative_prod(np.sign(a), axis=k)
    np.maximum.accumulate(a, k) - np.minimum.accumulate(a, -1)
    np.logical_xor.accumulate(a > 0, k)
    np.add.accumulate(a, k, a.dtype).max(0)
"""
SCATTERS = """
    (y := a.copy(), np.put_along_axis(y, i, a[::-1], k))[0]
    (y := a.copy(), np.put(y, i, a + 1))[0]
    assigned(a, (slice(None),) * k + (np.moveaxis(i, k, 0).ravel()[: a.shape[k]],), a + 1)
    updated(a, (slice(None),) * k + (i.ravel()[:5],), 1)
    combined(np.add, np.zeros_like(a, shape=a.shape[k]), i, a)
    combined(np.add, a, (slice(None),) * k + (i.ravel()[::-1][: a.shape[k]],), a)
    combined(np.maximum, a.ravel(), i, a)
    combined(np.minimum, np.zeros_like(a, shape=(3, 5)), (i % 3, i[::-1] % 5), a)
    np.bincount(i.ravel() % 7, minlength=8)
    np.bincount(i.ravel() % 7, a.ravel(), 7).astype(float)
    np.histogram(a, 6, (-3, 3))[0]
    np.histogram(a, [-2, 0, 1, 4], weights=i)[0]
    np.histogram_bin_edges(i, 4)
    np.histogram2d(i.ravel(), i.ravel()[::-1] % 3, 4)[0]
"""
LIBRARY_STEPS = """
    np.sort(a, k)
    np.sort(a[::-1].T, None)[::2]
    np.argsort(a, k, stable=True)
    np.moveaxis(np.partition(a, 0, k), k, 0)[:1]
    np.moveaxis(np.take_along_axis(a, np.argpartition(a, -1, k), k), k, 0)[-1:]
    np.median(a, k)
    np.percentile(a, [25, 50], k, method='lower')
    np.nanpercentile(a, 75, method='higher')
    np.quantile(a, 0.5, k, keepdims=True)
    np.nanquantile(a.ravel(), [0.25]).astype(float)
    (m := np.tile(a.ravel()[:70], 70)[:4900].reshape(-1, a.ravel()[:70].size)) @ m.T
"""
_SPECTRUM = "np.nan_to_num(a[..., :16]).astype(np.float64)"
_MATRIX = "(np.nan_to_num(np.tile(a.ravel()[:9], 9)[:9]).reshape(3, 3) / 8 + 2 * np.eye(3))"
ROUNDED_STEPS = f"""
    np.fft.ifft(np.fft.fft({_SPECTRUM})).real
    np.fft.irfft(np.fft.rfft({_SPECTRUM}, 12), 9)
    abs(np.fft.ifft2(np.fft.fft2({_SPECTRUM}[None], axes=(0, -1)), axes=(0, -1)))
    np.fft.irfft2(np.fft.rfft2({_SPECTRUM}[None], (2, 6), (0, -1)), axes=(0, -1))
    np.fft.ifftn(np.fft.fftn({_SPECTRUM}, axes=[-1]), axes=[-1]).imag
    np.fft.irfftn(np.fft.rfftn({_SPECTRUM}, [8], [-1]), axes=[-1])
    np.fft.ifftshift(np.fft.hfft(np.fft.ihfft(np.fft.fftshift({_SPECTRUM}), 8)))
    np.linalg.solve({_MATRIX}, np.linalg.inv({_MATRIX}.T)) + np.linalg.pinv({_MATRIX})
    np.linalg.det({_MATRIX}) + np.linalg.slogdet({_MATRIX}).logabsdet
    np.linalg.cholesky({_MATRIX}) + np.linalg.eigvalsh({_MATRIX}) + np.linalg.eigh({_MATRIX})[0]
    np.linalg.qr({_MATRIX}).R + np.linalg.svd({_MATRIX}).S + np.linalg.svdvals({_MATRIX})
    np.linalg.matrix_power({_MATRIX}, -3)
"""


def _applied(d, x, formulas, rounds=False):
    axis, formula = d.axis(x), d.pick(*formulas.strip().splitlines()).strip()
    whole = d.add(f"np.rint(np.clip({x}.astype(np.{d.pick('float32', 'float64')}), -4, 4))")
    dtype = d.pick("a.dtype", "a.dtype", "np.int32", "np.int16")
    operand = "a" if dtype == "a.dtype" else f"np.nan_to_num(a).astype({dtype})"
    spread = "np.nan_to_num(a).astype(int) * 7 + np.arange(a.size).reshape(a.shape) // 3"
    indices = f"({spread}) % (2 * a.shape[{axis}] + (a.size == 0)) - a.shape[{axis}]"
    applied = f"(lambda a, i, k={axis}: {formula})({operand}, {indices if USES_INDICES(formula) else None})"
    return d.add(f"composed(lambda a: {applied}, {whole}, rounds={rounds})")


def scan(d, x):
    return _applied(d, x, SCANS)


def scatter(d, x):
    return _applied(d, x, SCATTERS)


def library_step(d, x):
    rounds = d.chance(0.3)
    return _applied(d, x, ROUNDED_STEPS if rounds else LIBRARY_STEPS, rounds)


WEIGHTS = {scan: 3, scatter: 3, library_step: 2}
