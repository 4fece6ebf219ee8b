"""What a function does with an item, and the items that could be mistaken for one another there."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stateful.nests import Frozen, Plain

TABLE = np.arange(12.0) ** 2


@dataclass(frozen=True)
class Role:
    """`draw` makes an item from a `random.Random`. `use` takes an int8 vector and the item.

    A role that `needs_object` works only on an item that an object holds.
    """

    draw: Callable
    use: Callable
    needs_object: bool = False


def _one_of(*items):
    return lambda random: random.choice(items)


def _number(random):
    return random.choice([2, 2.0, 0.0, -0.0, True, 3, np.float32(2)])


def _matrix(random):
    """A fresh array, or a view with other strides."""
    rows = random.choice([3, 3, 4])
    whole = np.array(random.choices(range(-9, 10), k=4 * rows), float).reshape(rows, 4)
    return whole[::-1, ::2] if random.random() < 0.3 else whole[:, :2].copy()


def _write_through_views(x, matrix):
    y = matrix * 1
    row = y[y.sum(1).argmax()]
    row += 100
    y.conj()[:, 1] *= 2
    np.diff(y, 0)[x[0] % 2][...] = x[-1]
    return y


def _use_size(x, n):
    scale = n if type(n) is int else 0
    return x[n % 3 :] * (scale * 0.5), TABLE[n % 5 :][:2], x / (n**3 + 1), min(n, 4)


def _store(x, holder):
    holder.item, holder.previous = (holder.item + x.max()) % 7, holder.item
    return holder.itself.item


def _store_in_one_of_two(x, lists):
    lists[0][0] = (lists[0][0] + 1.5) % 7
    return x * lists[1][0]


def _two_lists(random):
    one = [1.0]
    return one, random.choice([one, [1.0]])


def _two_objects(random):
    one = Plain(1.0)
    return one, random.choice([one, Plain(1.0), Plain(2.0)])


ROLES = {
    "key": Role(lambda random: {_number(random): 1}, lambda x, keyed: x * next(iter(keyed))),
    "table": Role(
        lambda random: np.array([random.choice([1.0, 2.0]), 3.0]), lambda x, t: x[:2] * np.cumsum(t), True
    ),
    "views": Role(_matrix, _write_through_views),
    "size": Role(_one_of(1, 2, 5, 7, 3_000_000), _use_size),
    "store": Role(lambda random: Plain(np.array([random.randrange(7)], float)), _store),
    "number": Role(_number, lambda x, number: x * number),
    "set": Role(lambda random: frozenset([Frozen(_number(random))]), lambda x, s: x * next(iter(s)).item),
    "range": Role(_one_of(range(0, 5, 2), range(0, 6, 2), range(0), range(1, 1)), lambda x, r: x + r.stop),
    "library": Role(_one_of(1, 2, 3), lambda x, n: x * statistics.mean([pow(n, 2, 5), 1])),
    "branch": Role(_one_of(0.0, -0.0, 1.0, None), lambda x, s: -x if s is None else x * math.copysign(1, s)),
    "lists": Role(_two_lists, _store_in_one_of_two),
    "objects": Role(_two_objects, lambda x, pair: x * pair[1].item * (pair[0] is pair[1])),
    "overflow": Role(_one_of(1, 100, 127, 128), lambda x, n: x + n),
}
