"""Data movement is exact, for any strides, whether sizes are specialized or not."""

import numpy as np
import pytest
from agreement import DTYPES, check, expressions, sample

GROUPS = {
    "slices": """
        x[1], x[-1, 2], x[1, -2, 3], x[1, 2, 3, ...], x[...], x[()], x[None, ..., None, 1], x[:, None, -1]
        x[1:], x[:, :-1], x[..., 2:100], x[..., -100:3], x[:, 3:1], x[5:], x[..., :2**63 - 1], x[np.int8(1):]
        x[::-1], x[..., ::2], x[..., 1::3], x[..., 5:0:-2]
        x[..., 100::-3], x[..., -100::-1], x[..., :-100:-4]
        x[..., : x.shape[-1] // 2], x[..., x.shape[-1] // 2 :], x[:, x.shape[1] - 1], x[..., -x.shape[0] :]
    """,
    "axes": """
        x.T, x.mT, x.transpose(1, 0, 2), x.transpose((2, 0, 1))
        np.transpose(x, [-1, 1, 0]), x.swapaxes(0, -1)
        np.moveaxis(x, 0, -1), np.moveaxis(x, (0, 1), (2, 0))
        np.rot90(x), np.rot90(x, 2), np.rot90(x, -1, (2, 1))
        np.flip(x), np.flip(x, (0, 2)), np.flipud(x), np.fliplr(x)
    """,
    "reshapes": """
        x.reshape(-1), x.reshape(x.shape[0], -1), x.reshape((-1, x.shape[1])), x.reshape(x.shape[::-1])
        x.reshape(-1, x.shape[1], order="F"), x.ravel()
        x.T.flatten(), np.ravel(x, "F"), x[:1, :1, :1].reshape(())
        np.expand_dims(x, 1), np.expand_dims(x, (0, -1))
        x[:1, :, :1].squeeze(), np.squeeze(x[:1, :1], axis=1)
        np.atleast_1d(x[0, 0, 0]), np.atleast_2d(x[0, 0], x), np.atleast_3d(x[0]), np.atleast_3d(x[0, 0])
        np.broadcast_to(x[:, :1], (2, *x.shape)), np.broadcast_arrays(x[0, 0], x[0, :, :1])
    """,
    "joins": """
        np.concatenate([x, -x]), np.concatenate([x, x[:, 1:], x[:, :0]], 1)
        np.concatenate((x, x.T), axis=None)
        np.concatenate([x[0, 0], [1, 2]]), np.concatenate(x, -1), np.concatenate([x, x], -1, dtype=np.float64)
        np.stack([x, -x]), np.stack([x, x, -x], axis=-1), np.stack([x[0, 0, 0], x[1, 1, 1]]), np.append(x, 1)
        np.hstack([x, x]), np.hstack([x[0, 0], 1]), np.vstack([x[0, 0], x[1]]), np.dstack([x[0], x[1]])
        np.column_stack([x[0, :, 0], x[1]])
    """,
    "splits": """
        np.split(x[:, :4], 2, axis=1), np.split(x, [1, 5, 3, -1], axis=-1), np.array_split(x, 4, axis=2)
        np.hsplit(x, [2]), np.vsplit(x, 1), np.dsplit(x, [3])
        [row * 2 for row in x[:2]], np.unstack(x[:2, 0])
    """,
    "constant pads": """
        np.pad(x, 1), np.pad(x, (1, 2), constant_values=-3.5)
        np.pad(x, [(0, 0), (2, 0), (0, 9)]), np.pad(x, 0)
        np.pad(x[0], [[1], [2]], constant_values=(1, 2)), np.pad(x[0], 1, constant_values=((1, 2), (3, 4)))
        np.pad(x[0], np.array([1, 2]), constant_values=x[0, 0, 0]), np.pad(x[0, :0], (x.shape[0], 1))
        ops.pad(x, -1), ops.pad(x[0], ((-1, 2), (3, -2)), 7), ops.pad(x[0, 0], (-20, 20), 1)
    """,
    "other pads": """
        [np.pad(x[0], ((1, 2), (3, 0)), mode) for mode in ("edge", "reflect", "symmetric", "wrap")]
        [np.pad(x[0, 0], (23, 31), mode) for mode in ("edge", "reflect", "symmetric", "wrap")]
        [np.pad(x[0, :1, :2], 3, mode) for mode in ("reflect", "symmetric", "wrap")]
    """,
    "repeats": """
        np.roll(x, 2), np.roll(x, -1, 1), np.roll(x, (1, 30), (0, 2))
        np.roll(x, 1, (1, 1)), np.roll(x[:0], 1, 0)
        np.tile(x[0], 2), np.tile(x[0, 0], (2, 3)), np.tile(x, (2, 1, 0)), np.tile(x[0, 0], x.shape[0])
        np.repeat(x[0], 3), x.repeat(2, axis=1), np.repeat(x, 0, -1), np.repeat(x[:, :3], [2, 0, 3], 1)
        np.diff(x), np.diff(x, 2, 1), np.diff(x, 0)
        np.diff(x[0], prepend=0, append=x[1]), np.diff(x > 0, axis=0)
    """,
    "creation": """
        np.zeros_like(x), np.ones_like(x, np.int8), np.full_like(x, 2.5)
        np.full_like(x, x[0, 0], shape=x.shape[1:])
        np.zeros(x.shape[1:], like=x), np.ones(x.shape[0], bool, like=x), np.full((2, x.shape[1]), 7, like=x)
        np.arange(x.shape[2], like=x), np.arange(x.shape[2], -3, -2, np.float32, like=x)
        np.arange(0, 1, 0.25, like=x)
        np.array([x[0, 0], x[1, 1]], like=x)
        np.asarray(x, np.float64, like=x), np.ascontiguousarray(x.T, like=x)
        np.tril(x), np.triu(x, 1), np.tril(x[0, 0], -2)
        np.eye(*x.shape[1:], 1, like=x), np.tri(x.shape[0], like=x)
    """,
}


@pytest.mark.parametrize(("target", "dynamic"), [("cpu", False), ("cpu", True), ("sim", False)])
@pytest.mark.parametrize("group", GROUPS)
def test_ops(group, dynamic, target):
    calls = [(sample(3, 4, 7),), (sample(2, 5, 18),)]
    check(expressions(GROUPS[group]), *calls[: 1 + dynamic], target=target, dynamic=dynamic)


def shuffle(x):
    joined = np.concatenate([x[:, 3:], np.pad(x, ((0, 0), (2, 1)), constant_values=1)], axis=1)
    return joined, x.T[::-2]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype(dtype, target):
    check(shuffle, (sample(5, 37, dtype=dtype),), target=target)


def misaligned(x):
    memory = np.zeros(x.nbytes + 1, np.uint8)
    copy = memory[1:].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


@pytest.mark.parametrize("dynamic", [False, True])
def test_every_kind_of_stride(dynamic, target):
    x = sample(12, 40)
    layouts = [x[:6, :20].copy(), x[::2, ::2], x[5::-1, 19::-1], x[1:7, 3:23], np.asfortranarray(x[:6, :20])]
    layouts += [
        np.broadcast_to(x[0, :20], (6, 20)),
        np.broadcast_to(x[:6, :1], (6, 20)),
        misaligned(x[:6, :20]),
    ]
    check(shuffle, *((layout,) for layout in layouts), target=target, dynamic=dynamic)


def test_moves_avoid_gathers():
    function = expressions("""
        np.roll(x, 3, 1), np.tile(x, 2), np.repeat(x, 2, 0), x[1]
        [np.pad(x, 2, mode) for mode in ("edge", "reflect", "symmetric", "wrap")]
    """)
    x = sample(4, 6)
    assert "gather" not in check(function, (x,)).compile(x).ir()


def writes(x):
    y = x * 2
    y += 1
    y[0] = 7
    y[1:, ::2] *= x[1:, ::2]
    y[-1, ::-3] = x[0, ::-3]
    y[:, 5:2] = 0
    y[y < 0] = -1
    row = y[1]
    row[1:3] -= 4
    z = np.zeros_like(x, np.int32)
    z[..., None, 1:] = x[:, None, :-1] * 10
    np.maximum(z, 1, out=z)
    total = x[0, 0]
    total += 1
    return y, row, z, total


@pytest.mark.parametrize("dynamic", [False, True])
def test_writes_to_intermediates(dynamic, target):
    check(writes, (sample(3, 8),), (sample(4, 13),), target=target, dynamic=dynamic)
