"""Draws the statements of a simulation. Its named arrays have one shape, of at least 4 on each axis."""

ARRAYS = ("a", "b", "c")


def draw_body(random, rank, dtype, is_square):
    writer = _Writer(random, rank, dtype, is_square)
    writer.lines += ["s = a.min()", "k = 1", "t = 0.5"]
    writer.block(random.choice((1, 1, 2, 2, 3, 4)))
    returned = random.sample([*writer.arrays, *writer.views, "s", "k", "t"], random.choice((0, 1, 1, 2)))
    return [*writer.lines, f"return [{', '.join(returned)}]"]


class _Writer:
    def __init__(self, random, rank, dtype, is_square):
        self.random, self.rank, self.is_square = random, rank, is_square
        self.is_float = dtype.startswith("float")
        self.lines, self.arrays, self.views = [], list(ARRAYS), []
        self.counters = []
        """Of the loops around the next line: each name, and the axis that it runs inside of, if any."""
        self.depth = self.names = 0
        self.may_rebind = True

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def emit(self, line):
        self.lines.append("    " * self.depth + line)

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def block(self, count):
        for _ in range(count):
            kinds = (
                [self.write_window] * 6
                + [self.write_whole] * 2
                + [self.keep_copy, self.keep_view, self.scatter]
            )
            kinds += [self.rebind, self.change_number] * self.may_rebind
            kinds += [self.python_loop, self.python_loop, self.fuser_loop] * (3, 1, 0)[min(self.depth, 2)]
            self.pick(*kinds)()

    def window(self):
        """For each axis: how many positions to leave out, "step", or "one" for a single position."""
        return [self.pick(0, 0, 1, 2, 2, "one", "one", "step") for _ in range(self.rank)]

    def position(self, axis):
        own = [name for name, inside in self.counters if inside == axis]
        if own and self.chance(0.85):
            return self.pick(*own) + self.pick("", "", " - 1", " + 1", " - 2")
        if self.counters and self.chance(0.4):
            return f"{self.pick(*self.counters)[0]} % a.shape[{axis}]"
        return str(self.pick(0, 0, 1, -1, -1, -2))

    def key(self, window):
        items = []
        for axis, kind in enumerate(window):
            if kind == "one":
                items.append(self.position(axis))
            elif kind == "step":
                items.append(self.pick(":-1:2", "1::2"))
            else:
                before = self.random.randint(0, kind)
                items.append(
                    "::-1" if not kind and self.chance(0.1) else f"{before or ''}:{before - kind or ''}"
                )
        return ", ".join(items)

    def array(self):
        name = self.pick(*self.arrays, *self.views)
        return f"{name}.T" if self.is_square and self.chance(0.2) else name

    def number(self):
        counters = [f"({name} % 3)" for name, _ in self.counters]
        return self.pick("2", "3", "s", "(k % 5)", *counters, *["t"] * self.is_float)

    def expression(self, window, depth=2):
        if depth == 0 or self.chance(0.25):
            return self.array() if window is None else f"{self.array()}[{self.key(window)}]"
        left, right = self.expression(window, depth - 1), self.expression(window, depth - 1)
        is_array = window is None or any(kind != "one" for kind in window)
        forms = [f"({left} + {right})", f"({left} - {right})", f"np.maximum({left}, {right})"]
        forms += [
            f"({left} * {'0.5' if self.is_float else '3'} + {right})",
            f"({left} + {self.number()})",
        ] * 2
        if is_array:
            forms += [f"({left} - {right}.max(-1, keepdims=True))", f"({left} + np.roll({right}, 1, 0))"]
            forms += [f"({left} - {right}.min())"]
            forms += [self.pick(f"np.maximum.accumulate({left}, -1)", f"np.sort({left}, 0)")]
        return self.pick(*forms)

    def write_window(self):
        window = self.window()
        value = self.number() if self.chance(0.15) else self.expression(window)
        self.emit(f"{self.array()}[{self.key(window)}] {self.pick('=', '=', '+=', '-=')} {value}")

    def write_whole(self):
        target, value, mask = self.array(), self.expression(None, 1), f"{self.array()} > 1"
        self.emit(
            self.pick(
                f"{target}[...] = {value}",
                f"{target}[...] += {value}",
                f"np.subtract({value}, {self.array()}, out={target})",
                f"np.add({value}, {self.array()}, out={target}, where={mask})",
                f"np.copyto({target}, {value}, where={mask})",
                f"{target}[{mask}] = {self.number()}",
                f"{target}.fill({self.number()})",
            )
        )

    def scatter(self):
        target, value = self.array(), self.expression(None, 1)
        rows = f"({self.array()} > 1).reshape(a.shape[0], -1).sum(1) % 3 - np.arange(a.shape[0]) // 2"
        self.emit(self.pick(f"{target}[{rows}] = {value}", f"np.maximum.at({target}, {rows}, {value})"))

    def keep_copy(self):
        name = self.name("u")
        self.emit(f"{name} = {self.expression(None, 1)}.copy()")
        self.arrays.append(name)
        self.write_window()

    def keep_view(self):
        name = self.name("w")
        self.emit(f"{name} = {self.pick(*self.arrays)}[{self.pick('...', '::-1', '..., ::-1')}]")
        self.views.append(name)
        self.write_window()

    def rebind(self):
        first, second, third = self.random.sample(self.arrays, 3)
        self.emit(
            self.pick(
                f"{first}, {second} = {second}, {first}",
                f"{first}, {second}, {third} = {second}, {third}, {first}",
                f"{first} = {self.expression(None)} + 1",
                f"{first}, {second} = {self.expression(None, 1)} + 1, {first}",
                f"{first} = {second}",
            )
        )

    def change_number(self):
        self.emit(self.pick("k += 2", "t = t * 0.5 + 1", f"s = s - {self.expression(None, 1)}.max()"))

    def inside(self, counter, may_rebind, is_scope):
        """Writes a loop's body. What it names is gone afterwards, since it may not have run."""
        outside = self.arrays[:], self.views[:], self.counters[:], self.may_rebind
        self.counters += [counter] if counter else []
        self.depth, self.may_rebind = self.depth + 1, may_rebind
        self.block(self.pick(1, 1, 2, 2, 3))
        self.arrays, self.views, self.counters, self.may_rebind = outside
        self.depth -= not is_scope

    def python_loop(self):
        name, axis = self.name("i"), self.random.randrange(self.rank)
        # Going along one axis inside a loop along another could take the simulator minutes.
        is_sweep = self.chance(0.5) and all(inside is None for _, inside in self.counters) and self.rank > 1
        positions = f"range(1, a.shape[{axis}] - 1)" if is_sweep else self.pick("range(steps)", "range(2, 7)")
        self.emit(f"for {name} in {f'reversed({positions})' if self.chance(0.2) else positions}:")
        self.inside((name, axis if is_sweep else None), self.may_rebind, is_scope=False)

    def fuser_loop(self):
        """Its state is new arrays, which the body writes to or replaces."""
        body, counter, first, second = (self.name(stem) for stem in ("body", "i", "u", "u"))
        is_counted, initial = self.chance(0.6), f"{self.array()} + 1, {self.array()}.copy()"
        self.emit(f"def {body}({counter}, state):" if is_counted else f"def {body}(state):")
        self.emit(f"    {first}, {second}, n = state")
        self.arrays += first, second
        self.inside((counter, None) if is_counted else None, may_rebind=False, is_scope=True)
        new = f"{self.expression(None, 1)} + 1"
        state = self.pick(f"{first}, {second}", f"{second}, {first}", f"{new}, {second}", f"{new}, {first}")
        self.emit(f"return {state}, n + 1")
        self.depth -= 1
        loop = "fuser.loop(steps" if is_counted else "fuser.while_loop(lambda state: state[2] < steps"
        self.emit(f"{first}, {second}, _ = {loop}, {body}, ({initial}, 0))")
