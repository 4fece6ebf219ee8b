"""Whatever a function reaches through an argument is read on every call, and what it stores there stays."""

import collections
import copy
import dataclasses
import decimal
import enum
import functools
import logging
import pickle
import threading
import types

import numpy as np
import pytest
from agreement import assert_same

import fuser
from fuser.runtime.memo import MISS

X = np.arange(3.0)


def follows(function, argument, *changes, in_c=True):
    """Calls `function(argument, X)` before and after each change. A repeated call must stay in C."""
    jitted = fuser.jit(function)
    for change in (lambda argument: None), *changes:
        change(argument)
        assert_same(jitted(argument, X), function(argument, X))
        assert (jitted._memo.recall((argument, X), {}) is not MISS) == in_c
    return jitted


def setting(**attributes):
    return lambda owner: [setattr(owner, name, value) for name, value in attributes.items()]


class Bag:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Slotted:
    __slots__ = ("gain", "u")


@dataclasses.dataclass
class State:
    u: np.ndarray
    gain: float = 2.0
    extra: object = None

    def scaled(self):
        return self.u * self.gain


@pytest.mark.parametrize("state", [Bag(), Slotted(), types.SimpleNamespace(), State(X)], ids=type)
def test_arrays_and_floats_are_run_time_inputs(state):
    state.u, state.gain = X + 1, 2.0
    changes = setting(u=X + 2), lambda state: state.u.fill(5), setting(gain=-0.5)
    jitted = follows(lambda s, x: s.u * s.gain + x, state, *changes)
    assert_same(jitted(copy.deepcopy(state), X), state.u * state.gain + X)
    assert jitted.cache_info().compiles == 1


def test_what_is_not_read_does_not_matter():
    unread = {"rng": np.random.default_rng(0), "history": [], "waves": X * 1j, "rows": iter(X)}
    model = Bag(w=X, lock=threading.Lock(), log=logging.getLogger("model"), **unread)

    def forward(model, x):
        with model.lock:
            model.log.debug("forward")
            return x * model.w

    jitted = follows(forward, model, lambda model: model.history.append(model.rng.random()))
    assert jitted.cache_info().compiles == 1


class Base:
    SHIFT = 1.0

    def apply(self, x):
        return x + self.SHIFT


class Layer(Base):
    def __init__(self, parent):
        self.parent, self._w = parent, X + 1

    @property
    def w(self):
        return self._w * self.parent.gain

    def apply(self, x):
        return super().apply(x) * self.w * type(self).SHIFT

    def __call__(self, x):
        return self.apply(x) + getattr(self, "bias", 0)


def test_methods_properties_classes_and_cycles(monkeypatch):
    model = Bag(gain=2.0)
    model.layers = [Layer(model)]
    follows(
        lambda model, x: sum(layer(x) for layer in model.layers),
        model,
        setting(gain=3.0),
        lambda model: monkeypatch.setattr(Base, "SHIFT", 5.0),
        lambda model: setting(bias=X)(model.layers[0]),
        lambda model: setting(apply=np.negative)(model.layers[0]),
        lambda model: model.layers.append(Layer(Bag(gain=7.0))),
    )


class Settings:
    """Keeps its attributes as `torch.nn.Module` keeps its parameters."""

    def __init__(self):
        self.__dict__["values"] = {"gain": 2.0}

    def __getattr__(self, name):
        return self.__dict__["values"][name] if name in self.__dict__["values"] else super().__getattr__(name)

    def __setattr__(self, name, value):
        self.values[name] = value


def test_attributes_that_are_computed_or_listed():
    follows(lambda s, x: x * s.gain, Settings(), setting(gain=3.0))
    follows(lambda s, x: x * sum(vars(s).values()), Bag(a=1.0), setting(a=3.0), setting(b=4.0))
    follows(lambda s, x: x * copy.copy(s).a, Bag(a=1.0), setting(a=3.0))


def test_classes_modules_functions_and_enum_members():
    class Mode(enum.IntEnum):
        A = 1

    for owner in type("Config", (), {}), types.ModuleType("config"), lambda: None, Mode.A:
        owner.gain = 2.0
        follows(lambda c, x, owner=owner: x * c.gain * (c is owner), owner, setting(gain=3.0))


def test_a_class_is_read_in_constructors_and_its_own_methods():
    class Config:
        gain = 2.0

        @classmethod
        def scale(cls, x):
            return x * cls.gain

    class Helper:
        def __init__(self, config):
            self.gain = config.gain + vars(config)["gain"]

    follows(lambda c, x: c.scale(x) * len(c.__name__), Config, setting(gain=3.0))
    follows(lambda c, x: x * Helper(c).gain, Config, setting(gain=4.0), in_c=False)


def test_bound_methods_and_partials_as_arguments():
    state, w = State(X + 1), X + 1
    follows(lambda f, x: f() + x, state.scaled, lambda f: setting(gain=4.0)(state))
    follows(lambda f, x: f(x), functools.partial(np.multiply, w), lambda f: w.fill(3))
    follows(lambda f, x: f() + x, fuser.jit(state.scaled), lambda f: setting(gain=5.0)(state))
    assert_same(fuser.jit(fuser.jit(state.scaled))(), state.scaled())


def test_identity():
    special = Bag()
    gains = {special: 3}
    for function in (
        lambda a, b, x: x * (a is b),
        lambda a, b, x: x * (a is special),
        lambda a, b, x: x * gains.get(a, 1),
    ):
        jitted, other = fuser.jit(function), Bag()
        for a, b in (other, special), (special, special), (special, other), (other, other):
            assert_same(jitted(a, b, X), function(a, b, X))
            assert_same(jitted(b=b, x=X, a=a), function(a, b, X))


@pytest.mark.parametrize(
    ("value", "read", "change"),
    [
        ({1}, len, lambda value: value.add(2)),
        (collections.deque([1]), sum, lambda value: value.append(2)),
        (collections.defaultdict(list, a=[X + 1]), lambda v: v["a"][0], lambda v: v["a"][0].fill(4)),
        (
            collections.OrderedDict(a=1.0, b=2.0),
            lambda v: next(iter(v.values())),
            lambda v: v.move_to_end("a"),
        ),
        (X.astype(np.longdouble), lambda value: value.astype(float), lambda value: value.fill(2)),
        (X + 1, np.unique, lambda value: value.fill(2)),
        (X + 1, lambda value: 1 if value[0] > 1 else 2, lambda value: value.fill(2)),
    ],
)
def test_other_contents_are_guarded(value, read, change):
    in_c = isinstance(value, set)
    follows(lambda s, x: x * read(s.value), Bag(value=value), lambda s: change(s.value), in_c=in_c)


Frozen = dataclasses.make_dataclass("Frozen", ["s"], frozen=True)


@pytest.mark.parametrize(
    ("read", "first", "second"),
    [
        (lambda c: c.s, Frozen(2), Frozen(2.0)),
        (lambda c: next(iter(c)), frozenset([0.0]), frozenset([-0.0])),
        (lambda c: next(iter(c)).s, {Frozen(2): None}, {Frozen(2.0): None}),
        (lambda c: next(iter(c))[0], {(True,): None}, {(1.5,): None}),
        (lambda c: next(iter(c)), {0.0: None}, {-0.0: None}),
        (lambda c: c.stop, range(0, 5, 2), range(0, 6, 2)),
        (lambda c: c.start[0], slice((2,), None), slice((2.0,), None)),
        (lambda c: c.imag, complex(0, 0.0), complex(0, -0.0)),
        (lambda c: len(str(c)), decimal.Decimal("1.0"), decimal.Decimal("1.00")),
    ],
)
def test_arguments_that_are_equal_but_differ(read, first, second):
    jitted = fuser.jit(lambda c: [read(c)])
    for argument in first, second, first:
        assert_same(jitted(argument), [read(argument)])


class Simulation:
    def __init__(self):
        self.u, self.previous, self.steps, self.spare = X + 1, X, 0, None
        self.log = {"sums": collections.deque(maxlen=1), "last": [0.0]}

    def step(self, dt):
        self.previous, self.u = self.u, self.u * (1 + dt)
        self.steps += 1
        self.log["last"][0] = self.u.max()
        if hasattr(self, "spare"):
            del self.spare
        return self


def test_what_is_stored_in_arguments_stays(target):
    ours, numpys = Simulation(), Simulation()
    step = fuser.jit(Simulation.step, target=target)
    for _ in range(5):
        u, log = ours.u, ours.log
        assert step(ours, 0.5) is ours and ours.previous is u and ours.log is log
        assert_same(vars(ours), vars(numpys.step(0.5)))
    assert step.cache_info().compiles <= 3


def test_a_changed_list_that_is_passed_twice():
    def function(a, b):
        a[0] = a[0] + 1
        return b[0]

    jitted, shared = fuser.jit(function), [X]
    assert_same((jitted([X], [X]), jitted(shared, shared), shared), (X, X + 1, [X + 1]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.log["sums"].append(s.u.sum()), "changed a deque"),
        (lambda s: setattr(s, "spare", Bag(u=s.u * 2)), "stored a Bag"),
    ],
)
def test_a_change_that_cannot_be_repeated_is_refused_and_not_made(change, message):
    simulation = Simulation()
    with pytest.raises(fuser.FuserError, match=message):
        fuser.jit(change)(simulation)
    assert_same(vars(simulation), vars(Simulation()))


def test_dataclasses_nest_in_results_and_saved_programs(tmp_path):
    def advance(state):
        return dataclasses.replace(state, u=state.scaled()), Frozen([state.u + 1])

    jitted, extra = fuser.jit(advance), Bag()
    jitted.compile(State(X, 2.0, extra)).save(tmp_path / "program")
    state = State(X + 1, 3.0, extra)
    assert_same(jitted(state), advance(state))
    loaded, _ = fuser.load(tmp_path / "program")(state)
    assert_same(
        dataclasses.asdict(dataclasses.replace(loaded, extra=1)), {"u": X * 3 + 3, "gain": 3.0, "extra": 1}
    )
    assert loaded.extra is extra


def test_a_bound_method_or_a_callable_object_reads_itself_afresh(tmp_path):
    model = Bag(gain=2.0)
    layer = Layer(model)
    for function in layer.apply, layer:
        jitted = fuser.jit(function)
        program = jitted.compile(X)
        model.gain += 1
        assert_same((jitted(X), program(X), jitted.__wrapped__(X)), (function(X),) * 3)
        assert jitted.cache_info().compiles == 1
    program.save(tmp_path / "program")
    assert_same(fuser.load(tmp_path / "program")(x=X), layer(X))


def scale(w, x):
    return x * w


class Model:
    def __init__(self):
        self.w = X + 1
        self.bound, self.captured = fuser.jit(self.forward), fuser.jit(functools.partial(scale, self.w))

    def forward(self, x):
        return x * self.w

    decorated = fuser.jit(forward)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies_have_their_own_state(duplicate):
    model = Model()
    model.kept = model.decorated
    model.captured(X)
    for gain in 2, 3:
        twin = duplicate(model)
        twin.w[:] = gain
        assert_same([twin.bound(X), twin.captured(X), twin.kept(X)], [X * gain] * 3)
    assert_same(model.bound(X), X * (X + 1))


GAIN = 1


def scale_by_global(x):
    return x * GAIN


def test_clearing_the_cache_reaches_later_pickles(monkeypatch):
    jitted = fuser.jit(scale_by_global)
    assert_same(pickle.loads(pickle.dumps(jitted))(X), X)
    monkeypatch.setitem(globals(), "GAIN", 2)
    jitted.cache_clear()
    assert_same(pickle.loads(pickle.dumps(jitted))(X), X * 2)
