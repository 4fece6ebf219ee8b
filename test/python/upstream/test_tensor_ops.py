import numpy as np
import pytest
from agreement import assert_same, sample
from upstream_text import function

import fuser

MOVEMENT = function(
    "%x: <?x?xf32>, %fill: f32, %k: index",
    """
    %n = tensor.dim %x, %c0 : <?x?xf32>
    %m = tensor.dim %x, %c1 : <?x?xf32>
    %padded = tensor.pad %x low[%k, 0] high[1, %k] {
      ^bb0(%i: index, %j: index): tensor.yield %fill : f32 } : <?x?xf32> to <?x?xf32>
    %ramp = tensor.pad %x low[0, 2] high[0, 1] { ^bb0(%i: index, %j: index):
      %int = arith.index_cast %j : index to i32
      %float = arith.sitofp %int : i32 to f32
      tensor.yield %float : f32 } : <?x?xf32> to <?x?xf32>
    %odd = affine.apply affine_map<(m) -> ((m - 1) ceildiv 2)>(%m)
    %row = tensor.extract_slice %x[%k, 1] [1, %odd] [1, 2] : <?x?xf32> to <?xf32>
    %unit = tensor.extract_slice %x[0, %k] [%n, 1] [1, 1] : <?x?xf32> to <?x1xf32>
    %put = tensor.insert_slice %row into %x[0, 0] [1, %odd] [1, %c2] : <?xf32> into <?x?xf32>
    %both = affine.apply affine_map<(m) -> (m + 1)>(%m)
    %blank = tensor.empty(%n, %both) : <?x?xf32>
    %first = tensor.insert_slice %unit into %blank[0, 0] [%n, 1] [1, 1] : <?x1xf32> into <?x?xf32>
    %joined = tensor.insert_slice %x into %first[0, 1] [%n, %m] [1, 1] : <?x?xf32> into <?x?xf32>
    %stacked = tensor.concat dim(0) %x, %put, %x : (<?x?xf32>, <?x?xf32>, <?x?xf32>) -> <?x?xf32>
    %split = tensor.expand_shape %stacked [[0, 1], [2]] output_shape [%n, 3, %m] : <?x?xf32> into <?x3x?xf32>
    %merged = tensor.collapse_shape %split [[0], [1, 2]] : <?x3x?xf32> into <?x?xf32>
    %shape = tensor.from_elements %m, %n : <2xindex>
    %turned = tensor.reshape %x(%shape) : (<?x?xf32>, <2xindex>) -> <?x?xf32>
    %poked = tensor.insert %fill into %x[%k, %c1] : <?x?xf32>
    """,
    "%padded: <?x?xf32>, %ramp: <?x?xf32>, %row: <?xf32>, %joined: <?x?xf32>, %merged: <?x?xf32>, "
    "%turned: <?x?xf32>, %poked: <?x?xf32>",
)


def movement(x, fill, k):
    n, m = x.shape
    ramp = np.tile(np.arange(m + 3, dtype=np.float32), (n, 1))
    ramp[:, 2:-1] = x
    row, put, poked = x[k, 1::2].copy(), x.copy(), x.copy()
    put[0, : 2 * row.size : 2], poked[k, 1] = row, fill
    padded = np.pad(x, ((k, 1), (0, k)), constant_values=fill)
    merged = np.concatenate([x, put, x]).reshape(n, 3 * m)
    return padded, ramp, row, np.hstack([x[:, k : k + 1], x]), merged, x.reshape(m, n), poked


def test_movement(target):
    run = fuser.from_mlir(MOVEMENT, target=target)
    for arguments in (sample(5, 7), 0.5, 2), (sample(6, 9), -1.0, 3):
        assert_same(run(*arguments), movement(*arguments))
    with pytest.raises(ValueError, match=r"would end at 6, past its 5 \(at <text>:\d+\)"):
        run(sample(5, 7), 0.0, 5)


# What StableHLO's dynamic_slice and dynamic_update_slice become, without the clamping.
WINDOWS = function(
    "%x: <6x?xi32>, %at: <i32>, %step: index",
    """
    %m = tensor.dim %x, %c1 : <6x?xi32>
    %narrow = tensor.extract %at[] : <i32>
    %start = arith.index_cast %narrow : i32 to index
    %rows = tensor.extract_slice %x[%start, 0] [2, %m] [1, 1] : <6x?xi32> to <2x?xi32>
    %spaced = tensor.extract_slice %x[1, 0] [1, 3] [1, %step] : <6x?xi32> to <3xi32>
    %put = tensor.insert_slice %spaced into %x[%start, 1] [1, 3] [1, %step] : <3xi32> into <6x?xi32>
    """,
    "%rows: <2x?xi32>, %spaced: <3xi32>, %put: <6x?xi32>",
)


def test_offsets_that_are_data_and_run_time_strides(target):
    run, x = fuser.from_mlir(WINDOWS, target=target), sample(6, 11, dtype=np.int32)
    for start, step in (4, 2), (0, 4):
        spaced, put = x[1, : 3 * step : step].copy(), x.copy()
        put[start, 1 : 3 * step : step] = spaced
        assert_same(run(x, np.array(start, np.int32), step), (x[start : start + 2], spaced, put))
    for start, step in (5, 2), (-1, 2), (0, 5):
        with pytest.raises(ValueError, match="_slice: the window is out of bounds"):
            run(x, np.array(start, np.int32), step)


# As torch-mlir writes them: sizes go through i64, and are asserted on.
ASSERTED = function(
    "%x: <?xf32>, %y: <?xf32>",
    """
    %n = tensor.dim %x, %c0 : <?xf32>
    %m = tensor.dim %y, %c0 : <?xf32>
    %wide = arith.index_cast %n : index to i64
    %two = arith.constant 2 : i64
    %rest = arith.remsi %wide, %two : i64
    %is_a_bit = arith.cmpi ult, %rest, %two : i64
    %is_longer = arith.cmpi sgt, %n, %m : index
    %holds = arith.andi %is_a_bit, %is_longer : i1
    cf.assert %holds, "x must be the longer"
    %halved = arith.floordivsi %wide, %two : i64
    %half = arith.index_cast %halved : i64 to index
    %pairs = tensor.expand_shape %x [[0, 1]] output_shape [%half, 2] : <?xf32> into <?x2xf32>
    %three = tensor.cast %y : <?xf32> to <3xf32>
    """,
    "%pairs: <?x2xf32>, %three: <3xf32>",
)


def test_sizes_are_checked_at_each_call():
    run, x, y = fuser.from_mlir(ASSERTED), sample(8), sample(3)
    assert_same(run(x, y), (x.reshape(4, 2), y))
    for n, m, message in (2, 3, "x must be the longer"), (7, 3, "multiply to 6"), (8, 4, "its type says 3"):
        for call in run, run.compile(x, y):
            with pytest.raises(ValueError, match=message if call is run else None):
                call(sample(n), sample(m))


CONSTANTS = (
    function(
        "%x: <3xui8>",
        """
        %bits = builtin.unrealized_conversion_cast %x : <3xui8> to <3xi8>
        %sevens = arith.constant dense<7> : <3xi8>
        %once = func.call @share(%bits, %sevens) : (<3xi8>, <3xi8>) -> <3xi8>
        %twice = func.call @share(%bits, %once) : (<3xi8>, <3xi8>) -> <3xi8>
        %shares = builtin.unrealized_conversion_cast %twice : <3xi8> to <3xui8>
        %weights = arith.constant dense_resource<weights> : <3xf32>
        %floats = arith.uitofp %bits : <3xi8> to <3xf32>
        %weighted = arith.mulf %floats, %weights : <3xf32>
        %exponents = arith.constant dense<[3, -2, 0]> : <3xi32>
        %fives = arith.constant dense<-5> : <3xi32>
        %powers = math.fpowi %weights, %exponents : <3xf32>, <3xi32>
        %fifths = math.fpowi %weights, %fives : <3xf32>, <3xi32>
        %leading = math.ctlz %bits : <3xi8>
        %trailing = math.cttz %bits : <3xi8>
        %indices = arith.constant dense<[2, 0, -1]> : <3xindex>
        %narrow = arith.index_cast %indices : <3xindex> to <3xi16>
        """,
        "%shares: <3xui8>, %weighted: <3xf32>, %powers: <3xf32>, %fifths: <3xf32>, %leading: <3xi8>, "
        "%trailing: <3xi8>, %narrow: <3xi16>",
    )
    + """
    func.func private @share(%a: tensor<3xi8>, %b: tensor<3xi8>) -> tensor<3xi8> {
      %q = arith.ceildivui %a, %b : tensor<3xi8>
      return %q : tensor<3xi8>
    }
    {-# dialect_resources: { builtin: { weights: "0x04000000000000C0000000400000003F" } } #-}
    """
)


def test_constants_calls_and_unsigned_integers(target):
    x, weights = np.array([200, 14, 1], np.uint8), np.float32([-2, 2, 0.5])
    floats = x * weights, np.float32([-8, 0.25, 1]), weights**-5
    expected = np.uint8([7, 7, 1]), *floats, np.int8([0, 4, 7]), np.int8([3, 1, 0]), np.int16([2, 0, -1])
    assert_same(fuser.from_mlir(CONSTANTS, target=target)(x), expected, ulps=1)


def test_a_loop_may_hold_upstream_ops(target):
    body = """
    %sums = scf.for %i = %c1 to %c3 step %c1 iter_args(%rows = %x) -> <3x4xf32> {
      %above = arith.subi %i, %c1 : index
      %a = tensor.extract_slice %rows[%above, 0] [1, 4] [1, 1] : <3x4xf32> to <4xf32>
      %b = tensor.extract_slice %rows[%i, 0] [1, 4] [1, 1] : <3x4xf32> to <4xf32>
      %sum = linalg.add ins(%a, %b : <4xf32>, <4xf32>) outs(%b : <4xf32>) -> <4xf32>
      %next = tensor.insert_slice %sum into %rows[%i, 0] [1, 4] [1, 1] : <4xf32> into <3x4xf32>
      scf.yield %next : <3x4xf32>
    }"""
    x = sample(3, 4)
    run = fuser.from_mlir(function("%x: <3x4xf32>", body, "%sums: <3x4xf32>"), target=target)
    assert_same(run(x), np.cumsum(x, axis=0))
    assert_same(x, sample(3, 4))
