import pickle

import numpy as np
import pytest
from agreement import assert_same, sample

import fuser

WIDEN = """
!id = !iterdomain.id
func.func @widen(%x: tensor<?x4xf32>, %left: index, %fill: f32) -> tensor<?x?xf32> {
  %c1 = arith.constant 1 : index
  %rows, %cols = "iterdomain.axes"(%x) : (tensor<?x4xf32>) -> (!id, !id)
  %wide = "iterdomain.resize"(%cols, %left, %c1) {kind = "symbolic"} : (!id, index, index) -> !id
  %y = arith.negf %x : tensor<?x4xf32>
  %p = "iterdomain.pad"(%y, %fill, %rows, %wide) : (tensor<?x4xf32>, f32, !id, !id) -> tensor<?x?xf32>
  return %p : tensor<?x?xf32>
}
"""


def test_written_by_hand(target):
    widen = fuser.from_mlir(WIDEN, target=target)
    for rows, left, fill in (3, 2, 0.5), (5, 6, -1.0), (2, -2, 7):
        x = sample(rows, 4)
        assert_same(widen(x, left, fill), fuser.ops.pad(-x, ((0, 0), (left, 1)), fill))
    assert widen.cache_info().compiles <= 2
    assert_same(pickle.loads(pickle.dumps(widen))(x, 1, 2.0), widen(x, 1, 2.0))


def test_traced_text_runs_again(target):
    def function(x, ids):
        return x[ids] + 1, x.max(axis=0)

    x, ids = sample(5, 3, dtype=np.uint8), np.array([4, -1, 0])
    text = fuser.jit(function, dynamic=True).compile(x, ids).ir()
    assert_same(fuser.from_mlir(text, target=target)(x, ids), function(x, ids))
    with pytest.raises(IndexError):
        fuser.from_mlir(text, target=target)(x, ids + 1)
    clamping = fuser.from_mlir(text, target=target, check_indices=False)
    assert_same(clamping(x, ids + 1), function(x, np.array([4, 0, 1])))


@pytest.mark.parametrize(
    ("args", "error", "pattern"),
    [
        ((sample(3, 4), 1), TypeError, "takes 3"),
        ((sample(3, 4, dtype=np.float64), 1, 0.0), TypeError, r"argument 0 .*float32.*float64\[3, 4\]"),
        ((sample(4), 1, 0.0), TypeError, "rank 2"),
        ((sample(3, 4), 1.5, 0.0), TypeError, "argument 1 must be an integer"),
        ((sample(3, 4), 1, "zero"), TypeError, "argument 2 must be a number"),
        ((sample(3, 5), 1, 0.0), ValueError, r"5.*4|4.*5"),
        ((sample(3, 4), -9, 0.0), ValueError, "negative"),
    ],
)
def test_bad_arguments(args, error, pattern):
    with pytest.raises(error, match=pattern) as caught:
        fuser.from_mlir(WIDEN)(*args)
    assert isinstance(caught.value, fuser.FuserError)


def test_malformed_text_is_refused_at_once():
    with pytest.raises(fuser.FuserError, match=r":7:\d+: error"):
        fuser.from_mlir(WIDEN.replace("negf %x", "negf %missing"))
