"""The ways to extend a program. Each takes the draft and one of its arrays, and gives the array it adds."""

import numpy as np

from fuzz.draft import DTYPES, Rejected
from fuzz.enclosure import is_float

_words = str.split

COSTLY = _words("np.sin np.cos np.exp np.tanh ops.sigmoid ops.erf np.log1p ops.rsqrt")
UNARY = _words("""
    negative positive absolute fabs sign square sqrt floor ceil trunc rint round nan_to_num isnan isinf
    isfinite isposinf isneginf signbit logical_not invert bitwise_count conjugate cbrt exp2 expm1 log log2
    log10 tan arcsin arccos arctan sinh cosh arcsinh arccosh arctanh deg2rad rad2deg copy zeros_like
    ones_like
""")
BINARY = _words("""
    divide floor_divide remainder fmod maximum minimum fmax fmin copysign heaviside hypot arctan2 equal
    not_equal less less_equal greater greater_equal logical_and logical_or logical_xor bitwise_and
    bitwise_or bitwise_xor left_shift right_shift float_power isclose
""")
REDUCTIONS = _words("""
    sum sum sum sum max max min mean mean var std prod any all argmax argmin ptp count_nonzero
""")
WRITTEN_PARTS = "1:", ":-2", "::2", "1:5", "-1"
PAD_MODES = "edge", "reflect", "symmetric", "wrap"


def key_at(axis, part):
    return ", ".join([":"] * axis + [part])


def _widths(d, x, axis, low):
    def width():
        return f"({d.integer(low, d.pick(1, 2, 4, 9))}, {d.integer(low, d.pick(1, 2, 4, 19))})"

    return f"[{', '.join(width() if a == axis or d.chance(0.2) else '(0, 0)' for a in range(d.rank(x)))}]"


def _dtype_name(name):
    return name if name in ("bool", "bfloat16") else f"np.{name}"


def _number(d, x):
    if d.chance(0.2):
        return d.scalar(lambda: d.pick(0.5, -1.25, 3.0, 0.1, -0.0))
    if d.chance(0.05):
        kind = d.pick(np.float32, np.int16, np.uint8)
        return d.scalar(lambda: kind(d.random.randint(0, 9)))
    if d.rank(x) and d.chance(0.1):
        return f"{x}.shape[{d.axis(x)}]"
    return d.pick("0.5", "1.5", "0.0", "-0.0", "-1.0") if d.chance(0.3) else d.integer(-2, 7)


def partner(d, x):
    """An array that broadcasts with `x`: one that exists, one cut to fit, or a new argument."""
    shapes = d.shapes(x)
    existing = [y for y in d.arrays if y != x and d.can_broadcast(x, y)]
    if existing and d.chance(0.6):
        return d.pick(*existing)
    y = d.pick(*d.arrays)
    if y != x and d.rank(y) == d.rank(x) > 0 and d.chance(0.6):
        gaps = (f"{x}.shape[{a}] - {y}.shape[{a}]" for a in range(d.rank(x)))
        widths = ", ".join(d.pick("(0, {})", "({}, 0)").format(gap) for gap in gaps)
        return d.add(f"ops.pad({y}, [{widths}], 1)")
    first = d.random.randint(0, d.rank(x)) if d.chance(0.3) else 0
    ones = [d.chance(0.15) for _ in shapes[0]]
    return d.argument([tuple(1 if one else n for n, one in zip(shape, ones))[first:] for shape in shapes])


def _combine(d, x, y):
    if x in d.arrays and y in d.arrays and not d.can_broadcast(x, y):
        raise Rejected
    if d.chance(0.75):
        return d.add(f"{x} {d.pick('+', '+', '-', '*')} {y}")
    if d.chance(0.1):  # These are accurate to a few ulp only where nothing cancels.
        return d.add(f"np.{d.pick('logaddexp', 'logaddexp2', 'power')}(np.fabs({x}), {y})")
    return d.add(f"np.{d.pick(*BINARY)}({x}, {y})")


def unary(d, x):
    if d.chance(0.1):
        return d.add(f"np.power({x}, {d.pick(2, 3, 0, 1.5)})")
    if d.chance(0.05) and is_float(d.dtype(x)):
        return d.add(d.pick("np.reciprocal({})", "np.round({}, 1)").format(x))
    return d.add(f"{d.pick(*COSTLY)}({x})" if d.chance(0.55) else f"np.{d.pick(*UNARY)}({x})")


def binary(d, x):
    y = _number(d, x) if d.chance(0.25) else partner(d, x)
    return _combine(d, *d.pick((x, y), (y, x)))


def ternary(d, x):
    if d.chance(0.3):
        return d.add(f"np.clip({x}, {d.integer(0, 2)}, {d.pick('3', '2.5')})")
    other = _number(d, x) if d.chance(0.4) else partner(d, x)
    return d.add(f"np.where({partner(d, x)} > {d.integer(0, 2)}, {x}, {other})")


def cast(d, x):
    if d.chance(0.1) and d.dtype(x).kind != "b":
        return d.add(f"{x}.view(np.{d.pick('int', 'uint')}{8 * d.dtype(x).itemsize})")
    return d.add(f"{x}.astype({_dtype_name(d.pick(*DTYPES))})")


def slices(d, x):
    def part(axis):
        extent, size = d.shape(x)[axis], f"{x}.shape[{axis}]"
        if d.chance(0.1):
            return d.integer(-min(extent, 3), max(0, min(extent - 1, 3)))
        start = d.pick("", d.integer(0, 3), d.integer(0, extent // 2), f"{size} // 2", d.integer(-9, 9))
        stop = d.pick("", "", d.integer(-3, -1), d.integer(extent // 2, extent + 2), f"{size} - {size} // 3")
        step = d.pick(1, 1, 1, 1, 1, 2, 2, 3, -1, -1, -2, 5)
        ends = f"{start}:{stop}" if step > 0 else f"{stop}:{start}"
        return ends if step == 1 else f"{ends}:{step}"

    chosen = d.axis(x)
    parts = [part(axis) if axis == chosen or d.chance(0.2) else ":" for axis in range(d.rank(x))]
    if d.chance(0.1):
        parts.insert(d.random.randint(0, len(parts)), "None")
    return d.add(f"{x}[{', '.join(parts)}]")


def pad(d, x):
    axis = d.axis(x)
    if d.chance(0.3):
        return d.add(f"np.pad({x}, {_widths(d, x, axis, 0)}, mode={d.pick(*PAD_MODES)!r})")
    if d.chance(0.4):
        return d.add(f"ops.pad({x}, {_widths(d, x, axis, -3)}, {d.integer(0, 3)})")
    fill = d.pick("0", "0", "1", "-np.inf" if is_float(d.dtype(x)) else "7")
    return d.add(f"np.pad({x}, {_widths(d, x, axis, 0)}, constant_values={fill})")


def join(d, x):
    axis, stacks = d.axis(x), d.chance(0.25)

    def others(name):
        return [
            shape if stacks else (len(shape), *shape[:axis], *shape[axis + 1 :])
            for shape in d.shapes(name)[: d.valid_calls]
        ]

    parts = [x]
    for _ in range(d.pick(1, 1, 1, 2, 3)):
        if d.chance(0.6):
            parts.append(d.pick(*(y for y in d.arrays if others(y) == others(x))))
        else:
            extent = None if stacks or d.chance(0.3) else d.pick(0, 1, 1, 2, 3, 8, 17, 32)
            shapes = [(*s[:axis], s[axis] if extent is None else extent, *s[axis + 1 :]) for s in d.shapes(x)]
            parts.append(d.argument(shapes))
    d.random.shuffle(parts)
    if stacks:
        return d.add(f"np.stack([{', '.join(parts)}], axis={d.pick(axis, -1)})")
    return d.add(f"np.concatenate([{', '.join(parts)}], axis={axis})")


def reshape(d, x):
    extents = [f"{x}.shape[{axis}]" for axis in range(d.rank(x))]
    axis = d.axis(x)
    match d.random.randrange(6):
        case 0 | 1:
            extents[max(axis - 1, 0) : axis + 1] = [" * ".join(extents[max(axis - 1, 0) : axis + 1])]
        case 2 | 3:
            factors = [f for f in (2, 3, 4, 5, 8, 16, 32) if d.shape(x)[axis] % f == 0]
            factor = d.pick(*factors or [1])
            extents[axis : axis + 1] = d.random.sample([str(factor), f"{extents[axis]} // {factor}"], 2)
        case 4:
            d.random.shuffle(extents)
        case 5:
            extents = d.pick(["-1"], [extents[axis], "-1"], ["-1", extents[axis]], [*extents, "1"])
    return d.add(f"np.reshape({x}, [{', '.join(extents)}])")


def transpose(d, x):
    if d.rank(x) < 2:
        raise Rejected
    if d.chance(0.5):
        return d.add(f"np.swapaxes({x}, {d.random.randrange(d.rank(x) - 1)}, -1)")
    return d.add(f"np.transpose({x}, {d.random.sample(range(d.rank(x)), d.rank(x))})")


def rearrange(d, x):
    axis = d.axis(x)
    choices = [
        lambda: f"np.repeat({x}, {d.integer(1, 4)}, axis={axis})",
        lambda: f"np.tile({x}, {[d.pick(1, 1, 2, 3) for _ in range(d.random.randint(1, d.rank(x)))]})",
        lambda: f"np.diff({x}, axis={axis})",
        lambda: f"np.{d.pick('tril', 'triu')}({x}, {d.integer(-2, 2)})" if d.rank(x) > 1 else x,
        lambda: f"np.broadcast_to({x}, ({d.integer(1, 5)}, *{x}.shape))",
        lambda: f"np.expand_dims({x}, {axis})",
        lambda: f"np.lib.stride_tricks.sliding_window_view({x}, {d.integer(1, 4)}, axis={axis})",
        lambda: f"np.array_split({x}, 3, axis={axis})[{d.random.randrange(3)}]",
        lambda: f"np.outer({x}[..., :3], {x}[..., -1:])" if d.size(x) < 300 else x,
        lambda: f"np.moveaxis({x}, {axis}, {d.axis(x)})",
        lambda: f"np.{d.pick('hstack', 'vstack', 'dstack', 'column_stack')}([{x}, {x}[::-1]])",
        lambda: f"np.append({x}, {d.recent()})",
        lambda: f"np.roll({x}, {d.integer(-40, 40)})",
        lambda: f"np.full_like({x}, {d.integer(0, 3)})",
        lambda: f"assigned({x}, {x} > 1, {d.integer(0, 3)})",
        lambda: f"np.rot90({x}, {d.pick(1, 2, 3)})",
        lambda: f"np.arange({x}.shape[-1], dtype=np.int16, like={x}) + {x}",
        lambda: f"np.arange({d.shape(x)[-1]}, dtype=np.int8) * {x}",
        lambda: f"assigned({x}, np.s_[{key_at(axis, d.pick(*WRITTEN_PARTS))}], {d.integer(0, 3)})",
        lambda: f"assigned({x}, np.s_[{key_at(axis, '1::2')}], {x}[{key_at(axis, ':-1:2')}])",
    ]
    return d.add(d.pick(*choices)())


def displace(d, x):
    """Moves elements, and keeps the shape."""
    axis = d.axis(x)
    half = f"{x}.shape[{axis}] // 2"
    match d.random.randrange(5):
        case 0:
            return d.add(f"np.roll({x}, {d.integer(-5, 5)}, axis={axis})")
        case 1:
            return d.add(f"np.flip({x}, {axis})")
        case 2:
            halves = f"{x}[{key_at(axis, half + ':')}], {x}[{key_at(axis, ':' + half)}]"
            return d.add(f"np.concatenate([{halves}], axis={axis})")
    shift = d.pick(1, -1, 1, -1, 2, -3, 8)
    return d.add(f"ops.pad({x}, {[(shift, -shift) if a == axis else (0, 0) for a in range(d.rank(x))]})")


def conflict(d, x):
    """Uses one computed value at two indices."""
    x = d.add(f"{d.pick(*COSTLY)}({x})") if d.chance(0.5) else x
    axis = d.axis(x)
    if d.chance(0.6):
        return _combine(d, transpose(d, x) if d.chance(0.15) else displace(d, x), x)
    pairs = ("1:", ":-1"), ("2:", ":-2"), (":-1:2", "1::2"), (":", "-1:"), (":", ":1"), ("3:-1", ":-4")
    return _combine(d, *(f"{x}[{key_at(axis, part)}]" for part in d.pick(*pairs)))


def gather(d, x):
    axis = d.axis(x)
    extent, dtype = f"{x}.shape[{axis}]", d.pick("int64", "int64", "int32", "int16", "uint32")
    if d.chance(0.15):
        return d.add(f"{x}[{key_at(axis, str([d.random.randint(-2, 1) for _ in range(d.pick(1, 3, 8))]))}]")
    if axis and d.chance(0.15):
        rows, columns = (
            d.argument([d.pick((5,), (5,), (4, 1), (1,))] * len(d.calls), dtype) for _ in range(2)
        )
        first = d.random.randrange(axis)
        between = ":, " * (axis - first - 1)
        return d.add(f"{x}[{key_at(first, f'{rows} % {x}.shape[{first}]')}, {between}{columns} % {extent}]")
    along = d.chance(0.3)
    count = d.pick((), (1,), (5,), (16,), (33,), (3, 4), (0,))
    computed = [y for y in d.arrays if d.dtype(y).kind == "i"]
    if along and d.chance(0.3):
        indices = d.add(f"np.argmax({x}, axis={axis}, keepdims=True)")
    elif computed and d.chance(0.3):
        indices = d.pick(*computed)
    else:
        shapes = [(*s[:axis], *(count[:1] or s[axis : axis + 1]), *s[axis + 1 :]) for s in d.shapes(x)]
        indices = d.argument(shapes if along else [count] * len(shapes), dtype)
    if d.size(indices) * d.size(x) > 100 * d.most_elements:
        raise Rejected
    wrapped = d.chance(0.4) and d.dtype(indices).kind == "i"
    if d.chance(0.05):
        return d.add(f"np.asarray(np.arange(7, dtype=np.float32) / 4, like={x})[{indices} % 7]")
    if d.chance(0.95):  # Otherwise some are out of range, and must not be followed.
        indices = d.add(f"{indices} % (2 * {extent}) - {extent}" if wrapped else f"{indices} % {extent}")
    if along:
        return d.add(f"np.take_along_axis({x}, {indices}, axis={axis})")
    return d.add(d.pick(f"np.take({x}, {indices}, axis={axis})", f"{x}[{key_at(axis, indices)}]"))


def reduce(d, x, keepdims=None):
    name, axis = d.pick(*REDUCTIONS), d.axis(x)
    if d.chance(0.3):
        several = tuple(a for a in range(d.rank(x)) if a == axis or d.chance(0.5))
        axis = None if name.startswith("arg") or d.chance(0.3) else several
    options = f"axis={axis}" + (", keepdims=True" if keepdims or d.chance(0.3) else "")
    if name in ("var", "std") and d.chance(0.3):
        options += ", ddof=1"
    elif name in ("max", "min") and d.chance(0.1):
        options += ", initial=1"
    elif name == "std" and d.chance(0.5):
        return d.add(f"ops.welford({x}, {options})[{d.pick(0, 1, 1, 2)}]")
    elif name == "mean" and d.dtype(x) == np.float32 and isinstance(axis, int) and d.chance(0.3):
        return d.add(f"np.linalg.norm({x}, {options})")
    if name == "var" and d.chance(0.5):
        return d.add(f"ops.var_mean({x}, {options})[{d.pick(0, 1)}]")
    return d.add(f"np.{name}({x}, {options})")


def normalize(d, x):
    if d.chance(0.25):
        return d.add(f"ops.softmax({x}, axis={d.axis(x)})")
    reduced = reduce(d, d.add(f"{x} * {x}") if d.chance(0.2) else x, keepdims=True)
    return d.add(f"{x} {d.pick('-', '-', '*', '/', '+')} {reduced}")


WEIGHTS = {
    unary: 3,
    binary: 5,
    ternary: 1,
    cast: 1,
    slices: 4,
    pad: 3,
    join: 3,
    reshape: 3,
    transpose: 3,
    rearrange: 2,
    displace: 1,
    conflict: 4,
    gather: 2,
    reduce: 4,
    normalize: 3,
}
