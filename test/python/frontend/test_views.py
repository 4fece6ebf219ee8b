"""A write reaches whatever shares its memory in NumPy, or else is refused. It is never lost."""

import numpy as np
import pytest
from agreement import assert_same, check

import fuser

X = np.arange(6).reshape(3, 2)

RELATIVES = """
    y[1]; y[k]; y[k, ...]; y[k, None]; y[:, k]; y[k, k]; y[k, k, ...]; y[y.sum(1).argmin()]; y[np.array(1)]
    y[y[0, 1, ...]]; y[[0, 1]]; y[()]; y[...]; next(iter(y)); y.T; y.mT; y.real; y.imag; y.view(); +y
    y.view(np.uint64); y.conj(); y.conjugate(); np.conj(y); (y > 0).conj(); y.round(); np.around(y, 1)
    y.round(-1); y.clip(); y.copy(); y.flatten(); y.ravel(); y.squeeze(); y.reshape(3, 2); y.take(0, 0)
    np.reshape(y, -1, copy=True); np.flip(axis=0, m=y); np.flipud(y); np.fliplr(y); np.rot90(y, 0)
    np.swapaxes(y, 0, 1); np.moveaxis(y, 0, 0); np.expand_dims(y, 0); np.real(y); np.imag(y); np.diff(y, 0)
    np.atleast_1d(y); np.atleast_2d(x, y)[1]; np.atleast_3d(y); np.broadcast_to(y, y.shape)
    np.broadcast_arrays(y, x)[0]; np.broadcast_arrays(x, y[0])[1]; np.broadcast_arrays(y, x[None])[0]
    np.split(y, 3)[1]; np.array_split(y, 2)[0]; np.hsplit(y, 2)[0]; np.vsplit(y, 3)[0]
    np.dsplit(y[None], 2)[0]; np.unstack(y)[0]; np.unstack(y[0])[0]; np.nan_to_num(y); np.tile(y, 1)
    np.roll(y, 0); np.pad(y, 0); np.concatenate([y]); y.sum(()); np.repeat(y, 1, 0); np.copy(y)
    y.astype(y.dtype); y.astype(y.dtype, copy=False); y.astype(y.dtype, "F", copy=False)
    np.asarray(y, like=y); np.asarray(y, order="F", like=y); np.array(y, like=y)
    np.array(y, copy=None, ndmin=3, like=y); np.ascontiguousarray(y, like=y)
    np.ascontiguousarray(y.T, like=y)
    s[...]; s[()]; s[None]; s.reshape(()); s.reshape(1); s.T; s.real; s.imag; s.view(); s.conj(); s.squeeze()
    np.atleast_1d(s); np.broadcast_to(s, ()); np.broadcast_arrays(s, s)[0]; np.expand_dims(s, ()); np.flip(s)
    np.flip(y[0, 0, ...]); np.asarray(s, like=y); np.ravel(s); np.transpose(s); np.moveaxis(s, (), ())
"""
EXPRESSIONS = [each.strip() for line in RELATIVES.strip().splitlines() for each in line.split(";")]


def writing(expression, target):
    """A function that takes a relative of `y`, writes to one of the two, and gives both."""

    def function(x, k):
        y = x * 1
        relative = eval(expression, {"np": np, "x": x, "y": y, "k": k, "s": y.max()})
        alias = relative
        if target == "y":
            y += y + 1
        else:
            relative += relative == relative
        return y, relative, alias

    return function


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("target", ["y", "relative"])
def test_every_relative(target):
    def outcomes(x, k):
        found = {}
        for expression in EXPRESSIONS:
            try:
                found[expression] = [
                    np.copy(a) if isinstance(a, np.ndarray) else a for a in writing(expression, target)(x, k)
                ]
            except fuser.UnsupportedError:
                found[expression] = "refused"
            except ValueError:
                found[expression] = "read-only"
        return found

    ours, numpys = fuser.jit(outcomes, dynamic=True)(X, np.int64(1)), outcomes(X, np.int64(1))
    for expression in EXPRESSIONS:
        if ours[expression] != "refused":
            assert_same({expression: ours[expression]}, {expression: numpys[expression]})
    if target == "relative":
        assert all(ours[each] != "refused" for each in ("y[k]", "y.conj()", "np.diff(y, 0)", "s[...]"))


def test_writes_at_computed_positions(target):
    def function(x, k):
        y = x * 1
        row = y[x.sum(1).argmax()]
        row += 100
        y[k - 2][:] = 7
        y[:, k] *= 2
        y[k, x[0, 0]] += 1
        y[None, x[0, 1, ...], ::-1] = x[0]
        return y

    jitted = check(function, (X, np.int64(0)), (X, np.int64(1)), target=target, dynamic=True)
    with pytest.raises(IndexError):
        jitted(X, np.int64(5))


def test_a_stale_view_names_the_write():
    def function(x):
        y = x * 1
        turned = y.T.ravel()
        y += 1
        return turned

    with pytest.raises(
        fuser.UnsupportedError, match=f"another view of it at .*:{function.__code__.co_firstlineno + 3},"
    ):
        fuser.jit(function)(X)


def test_a_view_of_a_plain_array_sees_later_writes():
    def function(x, n):
        w = np.zeros(4)
        tail, (_, piece) = w[n:], np.split(w, [n])
        w[3] = 1
        piece += 1
        return x.sum() * tail

    check(function, (X, 1), (X, 2))
