"""An episode is one jitted function, and a seeded sequence of changes and calls."""

import copy
import functools
import pickle
import random
from collections import Counter

import numpy as np
from agreement import assert_same, eager

import fuser
from fuser.signature import flatten
from stateful.nests import NESTS, Plain, replace, unwrap, wrap
from stateful.roles import ROLES

CALLS_PER_EPISODE = 250
FORMS = ("partial", "bound method", "decorated method")


def evaluate(recipe, gain, x, item):
    role, path = recipe
    return ROLES[role].use(x, unwrap(path, item)), gain * 2


class Model:
    """Owns a jitted function. A partial captures `gain`, and the other forms read it through `self`."""

    def __init__(self, recipe, form, item):
        self.recipe, self.form, self.item, self.gain = recipe, form, item, np.ones(1)
        if form == "partial":
            self.jitted = fuser.jit(functools.partial(evaluate, recipe, self.gain))
        else:
            self.jitted = fuser.jit(self.forward) if form == "bound method" else self.decorated

    def forward(self, x, item):
        return evaluate(self.recipe, self.gain, x, item)

    decorated = fuser.jit(forward)


class Episode:
    def __init__(self, seed):
        self.random = random.Random(seed)
        role = list(ROLES)[seed % len(ROLES)]
        self.role = ROLES[role]
        self.path = tuple(self.random.sample(list(NESTS), self.random.randint(0, 3)))
        self.path += ("object",) * self.role.needs_object
        Model.decorated.cache_clear()
        self.model = Model((role, self.path), FORMS[seed % len(FORMS)], self._fresh_item())
        self.length = 4
        self.title = f"episode {seed}: {role} in {list(self.path)}, through a {self.model.form}"
        self.log = []

    def _fresh_item(self):
        return wrap(self.path, self.role.draw(self.random))

    def change(self):
        """Copies and clearing are rare, since each costs every Program that the episode has."""
        weights = {
            self.repeat: 30,
            self.mutate: 30,
            self.rebuild: 15,
            self.write_in_place: 10,
            self.resize: 10,
            self.change_gain: 1,
            self.duplicate: 2,
        }
        (action,) = self.random.choices(list(weights), list(weights.values()))
        action()
        self.log.append(action.__name__)

    def repeat(self):
        pass

    def mutate(self):
        self.model.item = replace(self.path, self.model.item, self.role.draw(self.random))

    def rebuild(self):
        self.model.item = self._fresh_item()

    def write_in_place(self):
        item = unwrap(self.path, self.model.item)
        if isinstance(item, np.ndarray):
            item[0] = self.random.choice([1, 2])

    def resize(self):
        self.length = self.random.choice([4, 5, 6, 7])

    def change_gain(self):
        self.model.gain[0] = 3 - self.model.gain[0]
        if self.model.form == "partial":
            self.model.jitted.cache_clear()

    def duplicate(self):
        """The copy has not been called, so even what it captured can still be changed."""
        data = pickle.dumps(self.model)
        self.model = self.random.choice([pickle.loads(data), copy.deepcopy(self.model)])
        self.model.gain[0] = 3 - self.model.gain[0]

    def call(self):
        model = self.model
        x = np.array(self.random.choices(range(-100, 101), k=self.length), np.int8)
        reference = copy.deepcopy(model.item)
        expected = _outcome(lambda: eager(model.forward, x, reference))
        by_keyword = self.random.random() < 0.2
        actual = _outcome(
            lambda: model.jitted(item=model.item, x=x) if by_keyword else model.jitted(x, model.item)
        )
        assert_same(actual, expected)
        assert_same(self._state(model.item), self._state(reference))

    def _state(self, holder):
        """What the function may have changed, as plain values."""
        leaves, _ = flatten(unwrap(self.path, holder))
        states = [[leaf.item, getattr(leaf, "previous", None)] for leaf in leaves if isinstance(leaf, Plain)]
        return states + [leaf for leaf in leaves if isinstance(leaf, float)]


def _outcome(call):
    try:
        return call()
    except OverflowError:
        return "overflow"


def run(calls, seed=0):
    """Runs episodes until there have been so many calls, and counts what they did. A disagreement raises."""
    counts = Counter()
    for number, done in enumerate(range(0, calls, CALLS_PER_EPISODE)):
        episode = Episode(seed + number)
        try:
            for _ in range(min(CALLS_PER_EPISODE, calls - done)):
                episode.change()
                episode.call()
        except Exception as error:
            error.add_note(f"{episode.title}, on call {len(episode.log)}, after {episode.log[-5:]}")
            error.add_note(
                f"To repeat it: python -m stateful --seed {seed + number} --calls {len(episode.log)}"
            )
            raise
        counts.update(episode.log, calls=len(episode.log))
    return counts
