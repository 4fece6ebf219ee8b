"""Python's loops are rolled where that changes nothing, and `fuser`'s always are."""

import math
import signal
import threading
import time
from collections import namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from agreement import assert_same, check_in_place, sample

import fuser

TABLE = np.linspace(0, 1, 64)
STEPS = 60


def smooth(u):
    u[1:-1] = 0.25 * (u[2:] + u[:-2]) + 0.5 * u[1:-1]


def arguments():
    return sample(STEPS + 3, 5, dtype=np.float64), sample(STEPS + 3, 5, dtype=np.float64, seed=1), STEPS


def loops_in(jitted):
    return jitted.compile(*arguments()).ir().count("scf.for")


def helper_writes(u, v, n):
    for _ in range(n):
        smooth(u)


def taking_turns(u, v, n):
    w = np.zeros(u.shape)
    for _ in range(n + 1):
        w[1:] = u[:-1] - 0.5 * v[1:]
        u, v, w = v, w, u
    return u + 1


def leapfrog(u, v, n):
    for _ in range(n):
        u[0] = 1
        v, u = u, 0.5 * u - 0.25 * v
    return u, v


def numbers(u, v, n):
    time, row, total = 0.0, 2, 0
    for step in range(n):
        total = total + u[row].max() * time
        u[step] += np.abs(time - 1) + TABLE[step]
        time += 0.1
        row += 1
    return time, row, total, step


def last_values(u, v, n):
    for i in reversed(range(1, n)):
        change = u[i] - u[i - 1]
        largest = change.max()
        v[i] += change
    return change, largest, i


def wrapping_positions(u, v, n):
    for i in range(n):
        v[i] = u[i - 2] + u[(3 * i + 1) % n] + u[i : i + 3].max(0) + u[-i - 1]


def over_arrays(u, v, n):
    for row, other, weight in zip(u, v, TABLE):
        row += other * weight


def numbered(u, v, n):
    for i, row in enumerate(u, 1):
        row += i


def in_containers(u, v, n):
    fields, holder = {"u": u + 1}, SimpleNamespace(pair=(v, 0.5))
    for _ in range(n):
        terms = [fields["u"] * 0.5]
        terms.append(holder.pair[0] * holder.pair[1])
        fields["u"], holder.pair = sum(terms), (fields["u"], holder.pair[1] * 0.99)
    return fields["u"]


def complex_state(u, v, n):
    z = u + 1j * v
    for _ in range(n):
        z = z * 0.5 + z.conj() * 0.25 + 1
    return z.real + z.imag


def first_step_differs(u, v, n):
    is_first = True
    for _ in range(n):
        u[1] += 3 if is_first else u[0]
        is_first = False


def writes_what_was_passed_on(u, v, n):
    for _ in range(n):
        v, u = u, 0.5 * u - 0.25 * v + 1
    v[0] = 1
    return u, v


def writes_after_exchanges(u, v, n):
    total = u + v
    for _ in range(n + 1):
        total = 0.5 * total + u - 2 * v + 1
        u, v = v, u
    u[0] = 1
    return total


def keeps_two_rows(u, v, n):
    older = old = u[0]
    for i in range(n):
        v[i] = older - 2 * old + u[i]
        older, old = old, u[i]
    return older + 1


@pytest.mark.parametrize(
    "function",
    [
        helper_writes,
        taking_turns,
        leapfrog,
        numbers,
        last_values,
        wrapping_positions,
        over_arrays,
        numbered,
        in_containers,
        complex_state,
        first_step_differs,
        writes_what_was_passed_on,
        writes_after_exchanges,
        keeps_two_rows,
    ],
)
def test_loops_that_are_rolled(function, target):
    assert loops_in(check_in_place(function, arguments, target=target)) == 1


def branches(u, v, n):
    for i in range(n // 5):
        u[0] += 1 if i % 3 else u[1]


def collects(u, v, n):
    rows = []
    for i in range(n // 5):
        u[0] += v[i]
        rows.append(u[0] * 2)
    return np.stack(rows)


def leaves_early(u, v, n):
    for i in range(n):
        u[0] += v[i]
        if i == 11:
            break
    return i


def needs_plain_numbers(u, v, n):
    time = 0.0
    for _ in range(n // 5):
        u[0] += math.sin(time)
        time += 0.5


def indexes_a_list(u, v, n):
    weights = [1 / (1 + k) for k in range(n)]
    for i in range(n // 5):
        u[0] += weights[i]


def changes_a_table(u, v, n):
    table = np.ones(5)
    for _ in range(n // 5):
        u[0] += table
        np.multiply(table, 0.5, table)


def counts_in_a_closure(u, v, n):
    calls = 0

    def count():
        nonlocal calls
        calls += 1
        return calls

    for _ in range(n // 5):
        u[0] += count()


def takes_from_an_iterator(u, v, n):
    weights = iter(range(100))
    for _ in range(n // 5):
        for weight in weights:
            u[0] += weight
            break


def grows(u, v, n):
    for i in range(1, n // 5):
        u[i] += u[:i].max(0)


def keeps_a_moving_view(u, v, n):
    for i in range(n // 5):
        row = u[i]
        row += 1
    row *= 2


def writes_to_a_row_passed_on(u, v, n):
    older = old = total = u[0]
    for i in range(n):
        total = 0.5 * total + older - 2 * old + 1
        older, old = old, u[i]
    older += 1
    return total


def writes_to_one_of_two_names(u, v, n):
    twin = u + 1
    for _ in range(n):
        v, other = u, twin
        u = twin = 0.5 * u + 0.25 * twin + 1
    v += 1
    return other


@pytest.mark.parametrize(
    "function",
    [
        branches,
        collects,
        leaves_early,
        needs_plain_numbers,
        indexes_a_list,
        changes_a_table,
        counts_in_a_closure,
        takes_from_an_iterator,
        grows,
        keeps_a_moving_view,
        writes_to_a_row_passed_on,
        writes_to_one_of_two_names,
    ],
)
def test_loops_that_must_be_unrolled(function):
    assert loops_in(check_in_place(function, arguments)) == 0


def test_an_inner_loop_is_rolled_though_the_outer_is_not():
    def function(u, v, n):
        for i in range(4):
            for _ in range(n):
                smooth(u)
            u[0] += [1, 2, 4, 8][i]

    assert loops_in(check_in_place(function, arguments)) == 4


def test_an_inner_count_may_follow_the_outer_counter(target):
    def function(u, v, n):
        for i in range(12, 20):
            for j in range(i):
                u[i] += 0.1 * u[j]

    assert loops_in(check_in_place(function, arguments, target=target)) == 2


def test_a_method_that_rebinds_attributes():
    @dataclass
    class Rod:
        heat: np.ndarray
        time: float = 0.0

        def step(self):
            self.heat = 0.5 * (self.heat + np.roll(self.heat, 1))
            self.time += 0.25

        def run(self, steps):
            for _ in range(steps):
                self.step()

    ours, theirs = Rod(sample(9)), Rod(sample(9))
    jitted = fuser.jit(Rod.run)
    jitted(ours, 500)
    theirs.run(500)
    assert_same(ours, theirs)
    assert "scf.for" in jitted.compile(ours, 500).ir()


def test_a_count_that_changes_needs_one_more_compile():
    makers = [lambda n=n: (*arguments()[:2], n) for n in (20, 30, 41, 1000, 7)]
    assert check_in_place(helper_writes, *makers).cache_info().compiles == 2


def test_an_index_that_leaves_its_axis_is_refused_before_any_write():
    def function(u, n):
        for i in range(n):
            u[i] += 1

    jitted, u = fuser.jit(function, dynamic=True), np.zeros(40)
    jitted(u, 40)
    with pytest.raises(IndexError, match=r"index 40 is out of bounds for axis 0 with size 40.*test_loops.py"):
        jitted(u, 41)
    assert (u == 1).all()


def test_a_trace_that_stays_too_long_is_refused():
    def function(u):
        for i in range(1_000_000):
            u[i % 2] += 1 if i % 3 else 2

    loop = f"test_loops.py:{function.__code__.co_firstlineno + 1} is unrolled, because a comparison"
    with pytest.raises(fuser.UnsupportedError, match=rf"limit of 20,000 operations.*{loop}.*fuser.loop"):
        fuser.jit(function)(np.zeros(9))


def test_a_test_of_array_values_names_what_to_use():
    def function(u):
        for _ in range(1000):
            smooth(u)
            if u.max() < 0.1:
                break

    with pytest.raises(fuser.FuserError, match=r"np.where.*fuser.while_loop"):
        fuser.jit(function)(np.ones(9))


def counted(u, v, n):
    def body(i, state):
        v[i % 7] += state["u"][i % 5]
        return {"u": state["old"] * 0.5 + i, "old": state["u"], "k": state["k"] * 3 % 11 + 1}

    return fuser.loop(n, body, {"u": u + 1, "old": v.copy(), "k": 2})


def test_loop(target):
    makers = [lambda n=n: (*arguments()[:2], n) for n in (9, 30, 12, 1, 0, -2)]
    check_in_place(counted, *makers, target=target)


def converged(u, v, most):
    def body(state):
        old, _, count = state
        new = old.copy()
        smooth(new)
        v[count] = new[1]
        return new, np.abs(new - old).max(), count + 1

    return fuser.while_loop(
        lambda state: (state[1] > 0.02) & (state[2] < most), body, (u, np.float64("inf"), 0)
    )


def test_while_loop(target):
    makers = [lambda n=n: (*arguments()[:2], n) for n in (60, 3, 0)]
    check_in_place(converged, *makers, target=target, dynamic=True)


def test_a_state_that_is_changed_in_place():
    def function(u, v, n):
        def body(state):
            state["u"] = state["u"] * 0.5 + v
            state["count"] += 1
            return state

        state = fuser.loop(n, lambda i, state: body(state), {"u": u, "count": 0})
        return fuser.while_loop(lambda state: state["count"] < 2 * n, body, state)

    check_in_place(function, arguments)


def test_states_of_records():
    @dataclass(frozen=True)
    class Frozen:
        u: np.ndarray
        gain: float

    Pair = namedtuple("Pair", "first second")

    def function(u, v, n):
        state = Pair(Frozen(u, 1.0), v)
        for _ in range(4 * n):
            state = state._replace(first=Frozen(state.first.u * state.first.gain + state.second, 0.5))
        return state.first.u

    assert loops_in(check_in_place(function, arguments)) == 1


def test_both_are_plain_python_outside_jit():
    assert fuser.loop(4, lambda i, digits: digits + str(i), "") == "0123"
    assert fuser.while_loop(lambda n: n < 100, lambda n: n * 3, 1) == 243


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: fuser.loop(99, lambda i, x: np.append(x, 1), x), r"state changes from float64\[\d+\] to"),
        (lambda x: fuser.loop(99, lambda i, x: x + x[:i].sum(), x), "shape of a slice cannot change"),
        (lambda x: fuser.loop(99, lambda i, x: x + (1 if i > 9 else 2), x), "comparison.* cannot change"),
        (lambda x, seen=[]: fuser.loop(99, lambda i, x: seen.append(i) or x, x), "because it calls append"),
        (lambda x: fuser.while_loop(lambda x: x > 0, lambda x: x - 1, x), "condition has 3 elements"),
        (lambda x: fuser.while_loop(lambda s: s[0][0] > 0, lambda s: (s[0], 1), (x,)), "nested differently"),
        (lambda x: fuser.loop(99, lambda i, x: x[::-1], x).fill(0), "passes arrays from one"),
    ],
)
def test_what_no_loop_can_do(function, message):
    with pytest.raises(fuser.FuserError, match=rf"{message}.*test_loops.py:\d+"):
        fuser.jit(function)(np.ones(3))


def test_a_signal_stops_an_endless_loop(target, interruptible):
    jitted = fuser.jit(
        lambda x: fuser.while_loop(lambda x: x[0] > 0, lambda x: -x * x * x * x[1], x), target=target
    )
    assert jitted(np.array([1.0, 1.0]))[0] == -1

    def interrupt():
        time.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        jitted(np.array([1.0, -1.0]))
    assert jitted(np.array([1.0, 1.0]))[0] == -1


def test_a_later_loop_reads_what_an_earlier_one_overwrites(target):
    def function(a, b, n):
        old = a.copy()
        for _ in range(n):
            a[:-1, 1:] -= 0.01 * b[1:, :-1]
            b += 0.01 * (old + a)
        a[:-1] -= np.sort(b, 0)[1:]
        for i in range(n):
            b[i] = old[-1]

    check_in_place(function, arguments, target=target)
