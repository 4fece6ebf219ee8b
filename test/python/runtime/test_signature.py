import collections

import numpy as np
import pytest

from fuser.signature import Call, Parameters, Pinned, Returned, Signature, flatten

Pair = collections.namedtuple("Pair", "left right")


def test_flatten_round_trip():
    value = {"b": [1, (2,)], "a": Pair(None, {}), 3: ()}
    leaves, structure = flatten(value)
    assert leaves == [1, 2, None]
    assert structure.paths("x") == ["x['b'][0]", "x['b'][1][0]", "x['a'].left"]
    assert repr(structure.unflatten(leaves)) == repr(value)


def test_structures_tell_containers_and_key_order_apart():
    values = [(1, 2), [1, 2], Pair(1, 2), {"a": 1, "b": 2}, {"b": 1, "a": 2}, ((1,), 2)]
    assert len({flatten(value)[1] for value in values}) == len(values)


def test_a_list_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="nest at most"):
        flatten(loop)


def test_keyword_and_positional_calls_agree():
    parameters = Parameters.of(lambda x, y, z=0, *, a, b: None)
    calls = [
        Call(parameters, (1, 2), {"a": 3, "b": 4}),
        Call(parameters, (1,), {"b": 4, "a": 3, "y": 2}),
        Call(parameters, (), {"y": 2, "b": 4, "x": 1, "a": 3}),
    ]
    assert {(call.structure, tuple(call.leaves)) for call in calls} == {(calls[0].structure, (1, 2, 3, 4))}
    assert parameters.leaf_names(calls[2].structure) == ["x", "y", "a", "b"]


def test_arranging_keeps_the_meaning_of_a_call():
    def function(p=0, /, q=1, r=2, *rest, s=3, **extra):
        return p, q, r, rest, s, list(extra.items())

    calls = [((), {"p": 9}), ((), {"q": 9}), ((7,), {"r": 9}), ((1, 2, 3, 4), {"z": 1, "s": 5, "p": 2})]
    for args, kwargs in calls:
        arranged, named = Parameters.of(function).arrange(args, kwargs)
        assert function(*arranged, **named) == function(*args, **kwargs)


def test_pinned_values_match_by_type_and_bits():
    values = [
        1,
        1.0,
        True,
        np.int64(1),
        np.float32(1),
        0.0,
        -0.0,
        "1",
        None,
        np.float32,
        np.dtype("f4"),
        slice(1),
    ]
    for position, value in enumerate(values):
        assert [Pinned(other).matches(value) for other in values].count(True) == 1
        assert Pinned(values[position]).matches(value)
    assert len({Pinned(float("nan")), Pinned(float("nan"))}) == 1


def test_results_take_their_forms():
    leaves = (Returned(), Returned("numpy_scalar"), Pinned("text"), Returned("python_scalar"))
    signature = Signature(
        "f", Parameters(), flatten(((), {}))[1], (), flatten([0, 0, {"k": 0}, 0])[1], leaves
    )
    results = signature.nest_results([np.array(1.0), np.array(2.0), np.array(3)], (), {})
    assert [type(result) for result in results] == [np.ndarray, np.float64, dict, int]
    assert results == [1, 2, {"k": "text"}, 3]
