import functools

import numpy as np
import pytest
from agreement import INTEGERS, assert_same, check, expressions, sample

import fuser

TABLE = sample(6, 5)


def indices(*shape, dtype=np.int64, bound=4):
    return (sample(*shape, dtype=np.int64) % (2 * bound) - bound).astype(dtype)


GROUPS = {
    "one array": """
        x[y], x[:, y], x[..., y], x[1:, None, y, ::2], x[y[0, 0]], (x * 2)[y + 0], x[y[:0]]
        x[[0, -1, 2]], x[:, [[1], [0]]], x[[]], x[np.array(1)], x[:4][np.array([True, False, True, True])]
    """,
    "several arrays": """
        x[y, y[0]], x[:, y, y], x[y, :, y[:, :1]], x[y, 1], x[1, :, y], x[:, 1, y], x[y, None, y]
        x[:, y, ..., y], x[[0, 1], [1, 2], y[0, :2]], x[:, :4, :4][:, np.eye(4, dtype=bool)]
    """,
    "take": """
        np.take(x, y), x.take(y, axis=1), np.take(x, 2, -1), np.take(x, [1, 0], 0), x[0, 0].take(y[0, 0])
        np.take(x, y * 9, 1, mode="wrap"), np.take(x, y * 9, 2, mode="clip")
        np.take_along_axis(x[0, :2], y, 1), np.take_along_axis(x[0], y[:1], -1)
        np.take_along_axis(x, y[0], None)
        np.take_along_axis(x[:, :1, 0], y, 0), np.take_along_axis(x, x.argmax(1, keepdims=True), 1)
    """,
}


@pytest.mark.parametrize(("target", "dynamic"), [("cpu", False), ("cpu", True), ("sim", False)])
@pytest.mark.parametrize("group", GROUPS)
def test_ops(group, dynamic, target):
    calls = [(sample(4, 5, 6), indices(2, 3)), (sample(5, 4, 19), indices(2, 7))]
    check(expressions(GROUPS[group]), *calls[: 1 + dynamic], target=target, dynamic=dynamic)


def test_every_index_dtype(target):
    ids = [
        abs(indices(7)).astype(dtype) if dtype.kind == "u" else indices(7, dtype=dtype) for dtype in INTEGERS
    ]
    check(lambda x, ids: [x[each] for each in ids], (TABLE, ids), target=target)


def test_a_high_unsigned_index_is_not_negative(target):
    check(lambda x, ids: x[ids], (sample(300), np.array([200, 255], np.uint8)), target=target)


@pytest.mark.parametrize("index", [6, -7, 2**40])
def test_an_index_out_of_range(index, target):
    ids = np.array([0, index, -1])
    with pytest.raises(IndexError, match=rf"{index}\b.*\b6"):
        fuser.jit(lambda x, ids: x[ids], target=target)(TABLE, ids)
    clamping = fuser.jit(lambda x, ids: x[ids], target=target, check_indices=False)
    assert_same(clamping(TABLE, ids), TABLE[[0, 0 if index < 0 else 5, 5]])


def look_up_global(ids):
    return TABLE[ids]


class Embedding:
    def __init__(self):
        self.tables = {"words": sample(9, 3)}

    @fuser.jit
    def look_up(self, ids):
        return self.tables["words"][ids]


def test_captured_tables(target):
    tables = [sample(7, 2), sample(4, 3, dtype=np.int16)]

    def look_up(ids, scale, default=TABLE):
        rows = [np.take(table, ids, axis=0) for table in tables]
        return (
            rows,
            look_up_global(ids) * scale,
            (default[:, 1:] + 1)[ids, -1],
            np.take_along_axis(TABLE, ids[None], 0),
        )

    check(functools.partial(look_up, scale=2), (indices(5),), target=target)
    assert type(TABLE) is type(tables[0]) is np.ndarray


def test_a_table_on_an_instance():
    embedding, ids = Embedding(), indices(4)
    assert_same(embedding.look_up(ids), embedding.tables["words"][ids])


def test_a_table_made_inside():
    def look_up(ids):
        table = np.linspace(0, 1, 9)
        before = table[ids]
        table[1:] = 7
        return before, table[ids], np.asarray(table, like=ids)[ids]

    check(look_up, (indices(5),))
