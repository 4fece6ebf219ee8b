import numpy as np
import pytest
from agreement import assert_same, eager, sample
from upstream_text import function, generic

import fuser

UNARY = {
    **{name: getattr(np, name) for name in ("abs", "ceil", "exp", "floor", "log", "sqrt", "square", "tanh")},
    "negf": np.negative,
    "reciprocal": np.reciprocal,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "round": lambda x: np.copysign(np.floor(abs(x) + 0.5), x),
    "copy": np.copy,
    "elementwise kind=#linalg.elementwise_kind<exp>": np.exp,
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "powf": np.power,
}


def test_named_elementwise_ops(target):
    inputs = ["%x : <?xf32>"] * len(UNARY) + ["%x, %y : <?xf32>, <?xf32>"] * len(BINARY)
    lines = (
        f"%r{number} = linalg.{name} ins({operands}) outs(%x : <?xf32>) -> <?xf32>\n"
        for number, (name, operands) in enumerate(zip(UNARY | BINARY, inputs))
    )
    results = ", ".join(f"%r{number}: <?xf32>" for number in range(len(inputs)))
    run = fuser.from_mlir(function("%x: <?xf32>, %y: <?xf32>", "".join(lines), results), target=target)
    x, y = np.float32([2.5, -0.5, 0.3, 1.7, -3.0]), sample(5)
    expected = *(eager(each, x) for each in UNARY.values()), *(eager(each, x, y) for each in BINARY.values())
    assert_same(run(x, y), expected, ulps=4)
    with pytest.raises(ValueError, match=r"linalg.add: axis 0 of operand 1 has extent 1, but .* has 5"):
        run(x, y[:1])


PARALLEL = function(
    "%x: <?x4xi8>, %y: <4x?xi8>, %column: <?x2xi8>, %s: i8",
    """
    %n = tensor.dim %x, %c0 : <?x4xi8>
    %cube = tensor.empty(%n) : <4x3x?xi8>
    %floats = tensor.empty(%n) : <?x4xf32>
    %turned = linalg.transpose ins(%x : <?x4xi8>) outs(%y : <4x?xi8>) permutation = [1, 0]
    %spread = linalg.broadcast ins(%turned : <4x?xi8>) outs(%cube : <4x3x?xi8>) dimensions = [1]
    %rolled = tensor.empty(%n) : <3x?x4xi8>
    %cycled = linalg.transpose ins(%spread : <4x3x?xi8>) outs(%rolled : <3x?x4xi8>) permutation = [1, 2, 0]
    %filled = linalg.fill ins(%s : i8) outs(%x : <?x4xi8>) -> <?x4xi8>
    %shares = linalg.div_unsigned ins(%x, %filled : <?x4xi8>, <?x4xi8>) outs(%x : <?x4xi8>) -> <?x4xi8>
    %least = linalg.map { arith.minui } ins(%x, %filled : <?x4xi8>, <?x4xi8>) outs(%x : <?x4xi8>)
    %bytes = linalg.copy {cast = #linalg.type_fn<cast_unsigned>} ins(%x : <?x4xi8>) outs(%floats : <?x4xf32>)
      -> <?x4xf32>
    """
    + generic(
        "%mixed, %placed",
        "i,j: j,i | i,1 | | i,j | j,0,i",
        "%y: <4x?xi8>, %column: <?x2xi8>, %s: i8",
        "%x: <?x4xi8>, %spread: <4x3x?xi8>",
        """
        %i = linalg.index 0 : index
        %j = linalg.index 1 : index
        %flat = affine.apply affine_map<(i, j)[n] -> ((i * 4 + j - n) mod 7)>(%i, %j)[%n]
        %position = arith.index_cast %flat : index to i8
        %a = arith.muli %e0, %e1 : i8
        %b = arith.addi %a, %e3 : i8
        %c = arith.subi %b, %e2 : i8
        %d = arith.xori %position, %s : i8
        linalg.yield %c, %d : i8, i8
        """,
    ),
    "%cycled: <3x?x4xi8>, %shares: <?x4xi8>, %least: <?x4xi8>, %bytes: <?x4xf32>, %mixed: <?x4xi8>, "
    "%placed: <4x3x?xi8>",
)


@pytest.mark.parametrize("n", [5, 1])
def test_maps_scalars_and_signs(target, n):
    x, y, column = (sample(*shape, dtype=np.int8) for shape in ((n, 4), (4, n), (n, 2)))
    s, unsigned = np.int8(9), x.view(np.uint8)
    placed = np.stack([x.T] * 3, axis=1)
    placed[:, 0] = ((np.arange(4 * n).reshape(n, 4) - n) % 7).T ^ s
    shares, least = (each.view(np.int8) for each in (unsigned // 9, np.minimum(unsigned, 9)))
    expected = (
        np.stack([x] * 3),
        shares,
        least,
        unsigned.astype(np.float32),
        y.T * column[:, 1:] + x - s,
        placed,
    )
    assert_same(fuser.from_mlir(PARALLEL, target=target)(x, y, column, s), expected)


def row_reduction(element, steps):
    """Each step makes %v from the term %x and the accumulator %acc, and has a result of its own."""
    matrix, vector = f"<?x?x{element}>", f"<?x{element}>"
    lines = (
        f"%r{number} = linalg.reduce ins(%rows : {matrix}) outs(%init : {vector}) dimensions = [1] "
        f"(%x: T, %acc: T) {{\n{step} : T\nlinalg.yield %v : T }}\n".replace("T", element)
        for number, step in enumerate(steps)
    )
    results = ", ".join(f"%r{number}: {vector}" for number in range(len(steps)))
    return function(f"%rows: {matrix}, %init: {vector}", "".join(lines), results)


def folded(step, rows, init):
    """The loop that linalg means."""
    for column in rows.T:
        init = step(column, init)
    return init.copy()


def without_sign(ufunc):
    return lambda x, acc: ufunc(x.view(np.uint32), acc.view(np.uint32)).view(np.int32)


STEPS = {
    "f32": {
        "%v = arith.addf %x, %acc": np.add,
        "%v = arith.mulf %acc, %x": np.multiply,
        "%v = arith.subf %acc, %x": lambda x, acc: acc - x,
        "%v = math.fma %x, %x, %acc": lambda x, acc: x * x + acc,
        "%t = arith.addf %acc, %x : T\n%v = arith.addf %x, %t": lambda x, acc: acc + 2 * x,
        "%v = arith.minimumf %x, %acc": np.minimum,
        "%v = arith.maxnumf %x, %acc": np.fmax,
        "%t = arith.cmpf olt, %x, %acc : T\n%v = arith.select %t, %x, %acc": lambda x, acc: np.where(
            x < acc, x, acc
        ),
    },
    "i32": {
        "%v = arith.subi %acc, %x": lambda x, acc: acc - x,
        "%v = arith.xori %acc, %x": np.bitwise_xor,
        "%v = arith.maxsi %acc, %x": np.maximum,
        "%v = arith.maxui %acc, %x": without_sign(np.maximum),
        "%t = arith.cmpi uge, %x, %acc : T\n%v = arith.select %t, %acc, %x": without_sign(np.minimum),
    },
    "i1": {
        "%v = arith.addi %acc, %x": np.logical_xor,
        "%v = arith.ori %acc, %x": np.logical_or,
        "%v = arith.maxsi %acc, %x": np.logical_and,
    },
}


@pytest.mark.parametrize(("element", "dtype"), [("f32", np.float32), ("i32", np.int32), ("i1", np.bool_)])
def test_reductions_start_from_their_init(target, element, dtype):
    run = fuser.from_mlir(row_reduction(element, STEPS[element]), target=target)
    rows, init = sample(8, 3, dtype=dtype), sample(8, dtype=dtype)
    if element == "f32":
        rows[0, 1] = rows[1] = rows[2] = init[2] = init[3] = np.nan
    for terms in rows, rows[:, :0]:
        expected = tuple(folded(step, terms, init) for step in STEPS[element].values())
        assert_same(run(terms, init), expected, ulps=4, scale=1)


# torch-mlir's `max.dim`, with `keepdim`.
SEARCH = function(
    "%x: <?x?xf32>, %floor: <?x1xf32>, %none: <?x1xi64>",
    generic(
        "%best, %where",
        "i,j: i,j | i,0 | i,0",
        "%x: <?x?xf32>",
        "%floor: <?x1xf32>, %none: <?x1xi64>",
        """
        %j = linalg.index 1 : index
        %position = arith.index_cast %j : index to i64
        %max = arith.maximumf %e0, %e1 : f32
        %is_better = arith.cmpf ogt, %e0, %e1 : f32
        %found = arith.select %is_better, %position, %e2 : i64
        linalg.yield %max, %found : f32, i64
        """,
    ),
    "%best: <?x1xf32>, %where: <?x1xi64>",
)


def test_the_position_of_a_maximum(target):
    x = np.float32([[1, 5, 5, 2], [-3, -2, -1, -4], [1, 2, np.nan, 9], [np.nan, 1, 2, 3]])
    floor, none = np.zeros((4, 1), np.float32), np.full((4, 1), -7)
    run = fuser.from_mlir(SEARCH, target=target)
    best = np.float32([[5], [0], [np.nan], [np.nan]])
    assert_same(run(x, floor, none), (best, np.array([[1], [-7], [1], [-7]])))
    assert_same(run(x[:, :0], floor, none), (floor, none))


def test_reductions_over_several_loops_and_softmax(target):
    product = "%p = arith.mulf %e0, %e1 : f32\n%v = arith.addf %e2, %p : f32\nlinalg.yield %v : f32"
    count = "%one = arith.constant 1.0 : f32\n%v = arith.addf %e1, %one : f32\nlinalg.yield %v : f32"
    body = (
        "%zeros = arith.constant dense<0.0> : <5x3xf32>\n%zero = arith.constant dense<0.0> : <f32>\n"
        + generic(
            "%sums", "i,j,k: i,j,k | j | k,i", "%x: <3x?x5xf32>, %w: <?xf32>", "%zeros: <5x3xf32>", product
        )
        + generic("%count", "i,j,k: i,j,k | ", "%x: <3x?x5xf32>", "%zero: <f32>", count)
        + "%soft = linalg.softmax dimension(1) ins(%x : <3x?x5xf32>) outs(%x : <3x?x5xf32>) -> <3x?x5xf32>"
    )
    text = function(
        "%x: <3x?x5xf32>, %w: <?xf32>", body, "%sums: <5x3xf32>, %count: <f32>, %soft: <3x?x5xf32>"
    )
    x, w = sample(3, 7, 5), sample(7)
    sums, count, soft = fuser.from_mlir(text, target=target)(x, w)
    expected = np.einsum("ijk,j->ki", x, w), np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    assert_same((sums, soft), expected, ulps=8, scale=1)
    assert count == x.size


LOOKUPS = function(
    "%table: <?x?xf32>, %ids: <?xi32>, %row: <?xf32>",
    """
    %n = tensor.dim %table, %c0 : <?x?xf32>
    %m = tensor.dim %table, %c1 : <?x?xf32>
    %count = tensor.dim %ids, %c0 : <?xi32>
    %width = tensor.dim %row, %c0 : <?xf32>
    %out = tensor.empty(%count, %m) : <?x?xf32>
    %guarded = tensor.generate %m { ^bb0(%j: index):
      %next = arith.addi %j, %c2 : index
      %is_inside = arith.cmpi ult, %next, %m : index
      %v = scf.if %is_inside -> f32 {
        %e = tensor.extract %table[%c1, %next] : <?x?xf32>
        scf.yield %e : f32
      } else {
        %zero = arith.constant 0.0 : f32
        scf.yield %zero : f32
      }
      tensor.yield %v : f32 } : <?xf32>
    """
    + generic(
        "%taken",
        "i,j: i | i,j",
        "%ids: <?xi32>",
        "%out: <?x?xf32>",
        """
        %id = arith.index_cast %e0 : i32 to index
        %is_valid = arith.cmpi sge, %id, %c0 : index
        cf.assert %is_valid, "an id is negative"
        %j = linalg.index 1 : index
        %back = affine.apply affine_map<(j)[m] -> (m - 1 - j)>(%j)[%m]
        %e = tensor.extract %table[%id, %back] : <?x?xf32>
        %is_single = arith.cmpi eq, %width, %c1 : index
        %at = arith.select %is_single, %c0, %j : index
        %bias = tensor.extract %row[%at] : <?xf32>
        %v = arith.addf %e, %bias : f32
        linalg.yield %v : f32
        """,
    ),
    "%taken: <?x?xf32>, %guarded: <?xf32>",
)


def test_extract_gathers_flips_and_broadcasts(target):
    run, table, ids = fuser.from_mlir(LOOKUPS, target=target), sample(5, 6), np.int32([4, 0, 2])
    for row in sample(6), sample(1):
        assert_same(run(table, ids, row), (table[ids, ::-1] + row, np.pad(table[1, 2:], (0, 2))))
    with pytest.raises(ValueError, match="an id is negative"):
        run(table, ids - 1, row)
    with pytest.raises(IndexError):
        run(table, ids + 1, row)
