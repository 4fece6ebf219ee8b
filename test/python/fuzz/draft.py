"""A program under construction, which knows the shape and dtype of each value in each call."""

import math
from dataclasses import replace

import numpy as np

from fuzz.arguments import Array
from fuzz.case import NAME, NAMESPACE, quietly

DTYPES = (
    *("float32",) * 9,
    *("float64", "float16", "bfloat16", "bfloat16", "int32", "int32", "int64"),
    *("bool", "int8", "int16", "uint8", "uint16", "uint32", "uint64"),
)
MAX_RANK = 5


class Rejected(Exception):
    """NumPy refuses the step, or it does not suit its operands."""


class Draft:
    def __init__(self, random, calls, spare_calls, most_elements):
        """Steps must suit the first `calls`. NumPy may refuse the spare ones that follow."""
        self.random = random
        self.valid_calls = calls
        self.most_elements = most_elements
        self.steps = {}
        self.calls = [{} for _ in range(calls + spare_calls)]
        self.arrays = []
        self.dtype_bias = random.choice(DTYPES)
        self._stand_ins = [{} for _ in self.calls]

    def chance(self, probability):
        return self.random.random() >= 1 - probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def shapes(self, name):
        return [np.shape(values[name]) for values in self._stand_ins]

    def shape(self, name):
        return self.shapes(name)[0]

    def rank(self, name):
        return len(self.shape(name))

    def dtype(self, name):
        return self._stand_ins[0][name].dtype

    def axis(self, name):
        """Innermost axes are favoured, as that is where vectors are."""
        if not self.rank(name):
            raise Rejected
        return self.pick(*range(self.rank(name)), self.rank(name) - 1)

    def recent(self):
        return self.arrays[-1] if self.chance(0.6) else self.random.choice(self.arrays)

    def can_broadcast(self, x, y):
        """Whether the two broadcast in the valid calls, and never to a size that is not allowed."""
        for number, pair in enumerate(zip(self.shapes(x), self.shapes(y))):
            try:
                if math.prod(np.broadcast_shapes(*pair)) > self.most_elements:
                    return False
            except ValueError:
                if number < self.valid_calls:
                    return False
        return True

    def size(self, name):
        return max(map(math.prod, self.shapes(name)))

    def add(self, expression):
        """Appends a step, and gives its name."""
        values = []
        for stand_ins in self._stand_ins:
            try:
                with quietly():
                    value = np.asarray(eval(expression, NAMESPACE, stand_ins))
            except (ValueError, IndexError, TypeError, OverflowError, ZeroDivisionError):
                if len(values) < self.valid_calls:
                    raise Rejected from None
                value = values[0]
            if value.size > self.most_elements or value.ndim > MAX_RANK or value.dtype.name not in DTYPES:
                raise Rejected
            values.append(value)
        if len({(value.dtype, value.ndim) for value in values}) > 1 or not NAME.search(expression):
            raise Rejected
        name = f"v{len(self.steps)}"
        self.steps[name] = expression
        self._define(name, [np.zeros(value.shape, value.dtype) for value in values])
        self.arrays.append(name)
        return name

    def scalar(self, choose):
        """A scalar argument, with a value from `choose` for each call."""
        name = f"s{len(self.calls[0])}"
        for call in self.calls:
            call[name] = choose()
        self._define(name, [call[name] for call in self.calls])
        return name

    def integer(self, low, high):
        """The text of an int: a literal, or an argument that changes."""
        if self.chance(0.15):
            return self.scalar(lambda: self.random.randint(low, high))
        return str(self.random.randint(low, high))

    def argument(self, shapes, dtype=None):
        """An array argument with these shapes, one for each call."""
        if max(map(math.prod, shapes)) > self.most_elements:
            raise Rejected
        name = f"x{len(self.calls[0])}"
        dtype = dtype or (self.dtype_bias if self.chance(0.8) else self.pick(*DTYPES))
        array = self._laid_out(
            Array(dtype, shapes[0], self.pick("small", "small", "small", "normal", "wild"))
        )
        for call, shape in zip(self.calls, shapes):
            own = self._laid_out(Array(dtype, shape, array.fill)) if self.chance(0.1) else array
            call[name] = replace(own, shape=shape)
        self._define(name, [np.zeros(shape, dtype) for shape in shapes])
        self.arrays.append(name)
        return name

    def _laid_out(self, array):
        rank, itemsize = len(array.shape), np.dtype(array.dtype).itemsize
        if self.chance(0.15):
            array = replace(array, order=tuple(self.random.sample(range(rank), rank)))
        if self.chance(0.15):
            array = replace(array, steps=tuple(self.pick(1, 1, 1, 2, -1, -1, 0, 3, -2) for _ in range(rank)))
        if self.chance(0.1):
            array = replace(array, row_gap=self.pick(1, 3, 4, 16))
        if self.chance(0.12):
            array = replace(array, shift=self.pick(itemsize, itemsize, 2 * itemsize, 16, 1, 3))
        return array

    def _define(self, name, values):
        for stand_ins, value in zip(self._stand_ins, values):
            stand_ins[name] = value
