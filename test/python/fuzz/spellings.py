"""Moves for the rarer ways to say things: aliases, options, ufunc methods, and arrays made from nothing."""

from fuzz.draft import Rejected
from fuzz.moves import key_at, partner


def alias(d, x):
    axis = d.axis(x)
    choices = [
        lambda: f"np.{d.pick('ravel', 'squeeze', 'real', 'imag', 'flipud', 'fliplr')}({x})",
        lambda: f"np.{d.pick('matrix_transpose', 'linalg.matrix_transpose', 'radians', 'degrees')}({x})",
        lambda: f"np.atleast_{d.pick(1, 2, 3)}d({x})",
        lambda: f"np.{d.pick('amax', 'amin')}({x}, axis={axis})",
        lambda: f"np.around({x}, {d.pick(0, 1, -1)})",
        lambda: f"np.{d.pick('array', 'asarray', 'asanyarray', 'ascontiguousarray')}({x}, like={x})",
        lambda: f"np.broadcast_arrays({x}, {partner(d, x)})[{d.pick(0, 1)}]",
        lambda: f"np.split({x}, {d.pick(2, [1, 3], [5, 2])}, axis={axis})[{d.pick(0, 1)}]",
        lambda: f"np.{d.pick(*'hvd')}split({x}, [{d.integer(0, 4)}])[{d.pick(0, 1)}]",
        lambda: f"({x}, *np.unstack({x}[{key_at(axis, ':3')}], axis={axis}))[-1]",
        lambda: f"np.astype({x}, np.result_type({x}, np.int8))",
        lambda: f"np.reshape({x}, [np.size({x}), *[1] * (np.ndim({x}) - 1)])",
        lambda: f"np.reshape({x}, np.shape({x})[::-1], order='F')",
    ]
    return d.add(d.pick(*choices)())


def option(d, x):
    axis = d.axis(x)
    extent = d.shape(x)[axis]
    if d.chance(0.15) and all(shape[axis] for shape in d.shapes(x)):  # NumPy wraps an empty axis forever.
        indices = d.argument([(d.pick(1, 5, 33),)] * len(d.calls), "int8")
        return d.add(f"np.take({x}, {indices}, axis={axis}, mode={d.pick('wrap', 'clip')!r})")
    choices = [
        lambda: f"np.divmod({x}, {partner(d, x)})[{d.pick(0, 1)}]",
        lambda: f"np.{d.pick('sum', 'prod', 'any', 'all')}({x}, axis={axis}, where={x} > 1)",
        lambda: f"np.{d.pick('max', 'min')}({x}, axis={axis}, where={x} > 1, initial=2)",
        lambda: f"np.{d.pick('add', 'multiply', 'maximum', 'logical_or')}.reduce({x}, axis={axis})",
        lambda: f"np.{d.pick('subtract', 'minimum', 'less')}.outer({x}, np.ravel({x})[:{d.pick(1, 3, 8)}])",
        lambda: f"np.concatenate([{x}, {x}], axis=None, dtype=np.float64)",
        lambda: f"np.pad({x}, {d.pick(1, 2)}, constant_values=(1, 2))",
        lambda: f"np.roll({x}, ({d.integer(-3, 3)}, 1), axis=({axis}, 0))",
        lambda: f"np.repeat({x}, {[k % 3 for k in range(min(extent, 9))]}, axis={axis})",
        lambda: f"{x}[{key_at(axis, str([k % 3 > 0 for k in range(min(extent, 9))]))}]",
        lambda: f"updated({x}, np.s_[{key_at(axis, d.pick('1:', '::2', '::-1'))}], {d.integer(1, 3)})",
    ]
    return d.add(d.pick(*choices)())


def creation(d, x):
    if not d.rank(x):
        raise Rejected
    columns, like = f"{x}.shape[-1]", f"dtype=np.int8, like={x}"
    choices = [
        f"np.{d.pick('zeros', 'ones')}({columns}, {like}) + {x}",
        f"np.full({x}.shape, 3, {like}) * {x}",
        f"assigned(np.empty_like({x}), ..., {x})",
        f"assigned(np.empty({x}.shape, dtype={x}.dtype, like={x}), ..., {x})",
    ]
    if d.rank(x) > 1:
        choices.append(
            f"np.{d.pick('eye', 'tri')}({x}.shape[-2], {columns}, {d.integer(-2, 2)}, {like}) * {x}"
        )
    return d.add(d.pick(*choices))


WEIGHTS = {alias: 2, option: 2, creation: 1}
